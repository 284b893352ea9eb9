# A user's project. It fetches Ringlane from GIT_URL, or else finds an installed one.
cmake_minimum_required(VERSION 3.22)
project(user LANGUAGES C CXX)

if(GIT_URL)
  include(FetchContent)
  FetchContent_Declare(ringlane GIT_REPOSITORY ${GIT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(ringlane)
else()
  find_package(ringlane 0.1 REQUIRED)
endif()

add_executable(shared user.c)
target_link_libraries(shared PRIVATE ringlane::ringlane)
add_executable(static user.c)
target_link_libraries(static PRIVATE ringlane::ringlane_static)
add_executable(cplusplus user.cpp)
target_link_libraries(cplusplus PRIVATE ringlane::ringlane)
