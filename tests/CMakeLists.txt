find_package(PkgConfig REQUIRED)
pkg_check_modules(CRITERION REQUIRED IMPORTED_TARGET criterion)

add_subdirectory(api)
add_subdirectory(crash)
add_subdirectory(model)
if(RINGLANE_TOOLS)
  add_subdirectory(cli)
endif()
