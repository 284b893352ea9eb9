cmake_minimum_required(VERSION 3.22)
project(ringlane VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "A crash-safe message queue in shared memory")

option(RINGLANE_TOOLS "Build the ringlane command and the examples" ${PROJECT_IS_TOP_LEVEL})
option(RINGLANE_BENCH "Build ringlane-bench" OFF)
option(RINGLANE_TESTS "Build the tests" OFF)
option(RINGLANE_WERROR "Treat warnings as errors" OFF)
set(RINGLANE_SANITIZE "" CACHE STRING "A value for -fsanitize=, such as address,undefined")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()

include(GNUInstallDirs)

set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wconversion -Wshadow $<$<BOOL:${RINGLANE_WERROR}>:-Werror>)
if(RINGLANE_SANITIZE)
  add_compile_options(-fsanitize=${RINGLANE_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  # ThreadSanitizer warns that it ignores fences; ours order no plain access that it could miss.
  add_compile_options($<$<C_COMPILER_ID:GNU>:-Wno-tsan>)
  # At -O1, each memcmp() of a word would otherwise be a call into the sanitizer.
  add_compile_options($<$<C_COMPILER_ID:GNU>:-foptimize-strlen>)
  add_link_options(-fsanitize=${RINGLANE_SANITIZE})
endif()

include(cmake/library.cmake)

if(RINGLANE_TOOLS)
  add_subdirectory(tools/common)
  add_subdirectory(tools/cli)
  add_subdirectory(tools/broker)
  add_subdirectory(docs)
  add_subdirectory(packaging)
endif()
if(RINGLANE_BENCH)
  add_subdirectory(bench)
endif()
if(RINGLANE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
