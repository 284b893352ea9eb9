# libringlane, shared and static, and what installs it.

find_library(RINGLANE_NUMA_LIBRARY numa REQUIRED)
find_library(RINGLANE_URING_LIBRARY uring REQUIRED)
find_package(Threads REQUIRED)
include(CMakePackageConfigHelpers)

file(GLOB RINGLANE_SOURCES CONFIGURE_DEPENDS
     ${PROJECT_SOURCE_DIR}/ipc/*.c ${PROJECT_SOURCE_DIR}/core/*.c
     ${PROJECT_SOURCE_DIR}/core/*/*.c)
set(RINGLANE_DEPENDENCIES numa uring Threads::Threads)

add_library(ringlane_objects OBJECT ${RINGLANE_SOURCES})
target_include_directories(ringlane_objects PRIVATE ${PROJECT_SOURCE_DIR} include)
target_compile_options(ringlane_objects PRIVATE -fno-plt $<$<CONFIG:RelWithDebInfo>:-O3>)
set_target_properties(ringlane_objects PROPERTIES
                      C_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON)

add_library(ringlane SHARED $<TARGET_OBJECTS:ringlane_objects>)
target_link_libraries(ringlane PRIVATE ${RINGLANE_DEPENDENCIES})
target_link_options(ringlane PRIVATE
                    LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/ringlane.map)
set_target_properties(ringlane PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)

# One object whose internal names are local, so that they cannot clash with a program's own.
set(merged ${PROJECT_BINARY_DIR}/ringlane.o)
add_custom_command(OUTPUT ${merged}
                   COMMAND ${CMAKE_LINKER} -r -o ${merged} $<TARGET_OBJECTS:ringlane_objects>
                   COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${merged}
                   DEPENDS ringlane_objects $<TARGET_OBJECTS:ringlane_objects>
                   COMMAND_EXPAND_LISTS)
add_library(ringlane_static STATIC ${merged})
target_link_libraries(ringlane_static INTERFACE ${RINGLANE_DEPENDENCIES})
set_target_properties(ringlane_static PROPERTIES OUTPUT_NAME ringlane LINKER_LANGUAGE C)

foreach(library ringlane ringlane_static)
  add_library(ringlane::${library} ALIAS ${library})
  target_include_directories(${library} INTERFACE
                             $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                             $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endforeach()

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/ringlane)
file(RELATIVE_PATH RINGLANE_PC_TO_INCLUDES
     ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/ringlane.pc.in ringlane.pc @ONLY)
write_basic_package_version_file(ringlane-config-version.cmake COMPATIBILITY SameMinorVersion)

install(TARGETS ringlane ringlane_static EXPORT ringlane)
install(DIRECTORY include/ringlane TYPE INCLUDE)
install(EXPORT ringlane NAMESPACE ringlane:: FILE ringlane-targets.cmake DESTINATION ${package_dir})
install(FILES cmake/ringlane-config.cmake ${PROJECT_BINARY_DIR}/ringlane-config-version.cmake
        DESTINATION ${package_dir})
install(FILES ${PROJECT_BINARY_DIR}/ringlane.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
