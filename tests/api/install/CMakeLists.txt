# A user's project, built against an installed Ringlane.
cmake_minimum_required(VERSION 3.22)
project(user LANGUAGES C)

find_package(ringlane 0.1 REQUIRED)

add_executable(shared user.c)
target_link_libraries(shared PRIVATE ringlane::ringlane)
add_executable(static user.c)
target_link_libraries(static PRIVATE ringlane::ringlane_static)
