# The examples, which tests/cli runs, and the man page.
foreach(example hello zero_copy event_loop jobs demo fanout topic headers request_reply stream_group
        frames)
  add_executable(example-${example} examples/${example}.c)
  target_link_libraries(example-${example} PRIVATE ringlane)
endforeach()

find_program(SCDOC scdoc)
if(SCDOC)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/man/ringlane.1.scd)
  add_custom_command(OUTPUT ringlane.1 COMMAND ${SCDOC} < ${source} > ringlane.1 DEPENDS ${source})
  add_custom_target(man ALL DEPENDS ringlane.1)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/ringlane.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()
