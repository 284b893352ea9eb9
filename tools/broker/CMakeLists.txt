# ringlane-broker. All but main() is a library, which the fuzzers link too.
find_package(PkgConfig REQUIRED)
pkg_check_modules(BROKER_LIBRARIES REQUIRED IMPORTED_TARGET
                  libevent_core libevent_extra libevent_openssl
                  openssl libconfuse libsodium librabbitmq)

file(GLOB_RECURSE sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM sources main.c)
add_library(ringlane_broker_core STATIC ${sources})
target_include_directories(ringlane_broker_core PUBLIC .)
target_link_libraries(ringlane_broker_core PUBLIC ringlane_common PkgConfig::BROKER_LIBRARIES)
add_subdirectory(console)

add_executable(ringlane-broker main.c)
target_link_libraries(ringlane-broker PRIVATE ringlane_broker_core)
install(TARGETS ringlane-broker)
