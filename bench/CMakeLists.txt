# ringlane-bench. Each peer that needs a package is built in only if that package is installed.

option(RINGLANE_BENCH_NATIVE "Compile ringlane-bench, but not the library, for this CPU" ON)

include(CheckCCompilerFlag)
include(CheckLanguage)
find_package(PkgConfig REQUIRED)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(BENCH_URING REQUIRED IMPORTED_TARGET liburing)

# The harness is a library so that its own test can drive it with a faulty peer.
add_library(bench-harness STATIC cpus.c histogram.c offer.c run.c setting.c system.c units.c
  worker.c)
target_include_directories(bench-harness PUBLIC .)
# Header-only peers are compiled here, so they must be optimised whatever the build type.
target_compile_options(bench-harness PUBLIC -O3)
target_compile_definitions(bench-harness PUBLIC NDEBUG)
check_c_compiler_flag(-march=native HAVE_MARCH_NATIVE)
if(RINGLANE_BENCH_NATIVE AND HAVE_MARCH_NATIVE)
  target_compile_options(bench-harness PUBLIC -march=native)
endif()

add_executable(ringlane-bench
  machine.c main.c options.c peer.c placement.c report_json.c report_table.c rounds.c scenario.c
  series.c study.c target.c peers/bare.c peers/beanstalkd.c peers/broker.c peers/disk.c
  peers/loopback.c peers/ringlane.c peers/ringlane_direct.c peers/ringlane_durable.c
  peers/ringlane_jobs.c peers/ringlane_stream.c peers/server.c peers/unix.c studies/backlog.c
  studies/backlog_trial.c studies/backward.c studies/bandwidth.c
  studies/costs.c studies/delayed.c studies/direct.c studies/fanout.c studies/footprint.c
  studies/group.c studies/memory.c studies/patterns.c studies/punctuality.c studies/recovery.c
  studies/router.c studies/seek.c studies/shallow.c studies/shelf.c studies/subject.c
  studies/topic.c)
target_sources(ringlane-bench PRIVATE peers/ringlane_spread.c studies/verbs.c
  studies/verbs_queue.c studies/verbs_store.c studies/verbs_stream.c)
target_sources(ringlane-bench PRIVATE studies/cli.c studies/cli_bulk.c studies/cli_calls.c
  studies/command.c)
target_link_libraries(ringlane-bench PRIVATE bench-harness ringlane PkgConfig::JANSSON
  PkgConfig::BENCH_URING)
set_target_properties(ringlane-bench PROPERTIES INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}")
install(TARGETS ringlane-bench)
if(TARGET ringlane-broker)
  add_dependencies(ringlane-bench ringlane-broker ringlane_cli)
endif()

# bench_peer(NAME PACKAGES text IF_FOUND variable... SOURCES file... [INCLUDE dir] [LINK library])
function(bench_peer name)
  cmake_parse_arguments(PEER "" "PACKAGES" "IF_FOUND;SOURCES;INCLUDE;LINK" ${ARGN})
  foreach(variable IN LISTS PEER_IF_FOUND)
    if(NOT ${variable})
      message(STATUS "ringlane-bench: leaving out ${name}, which needs ${PEER_PACKAGES}")
      return()
    endif()
  endforeach()
  string(TOUPPER ${name} upper_name)
  target_compile_definitions(ringlane-bench PRIVATE HAVE_${upper_name})
  target_sources(ringlane-bench PRIVATE ${PEER_SOURCES})
  target_include_directories(ringlane-bench SYSTEM PRIVATE ${PEER_INCLUDE})
  target_link_libraries(ringlane-bench PRIVATE ${PEER_LINK})
endfunction()

find_path(CK_INCLUDE_DIR ck_ring.h)
bench_peer(ck_ring PACKAGES libck-dev IF_FOUND CK_INCLUDE_DIR
  SOURCES peers/ck_ring.c INCLUDE ${CK_INCLUDE_DIR})

find_path(BOOST_INCLUDE_DIR boost/interprocess/ipc/message_queue.hpp)
check_language(CXX)
if(BOOST_INCLUDE_DIR AND CMAKE_CXX_COMPILER)
  enable_language(CXX)
  set_target_properties(ringlane-bench PROPERTIES CXX_STANDARD 20)
endif()
bench_peer(boost PACKAGES "libboost-dev and g++" IF_FOUND BOOST_INCLUDE_DIR CMAKE_CXX_COMPILER
  SOURCES peers/boost.cpp INCLUDE ${BOOST_INCLUDE_DIR})

find_path(ICEORYX_INCLUDE_DIR iceoryx_binding_c/api.h PATH_SUFFIXES iceoryx/v2.0.3)
find_library(ICEORYX_LIBRARY iceoryx_binding_c)
find_program(ICEORYX_DAEMON iox-roudi)
bench_peer(iceoryx PACKAGES "libiceoryx-binding-c-dev and iceoryx"
  IF_FOUND ICEORYX_INCLUDE_DIR ICEORYX_LIBRARY ICEORYX_DAEMON
  SOURCES peers/iceoryx.c peers/roudi.c INCLUDE ${ICEORYX_INCLUDE_DIR} LINK ${ICEORYX_LIBRARY})

pkg_check_modules(ZEROMQ QUIET IMPORTED_TARGET libzmq>=4.3.3)
bench_peer(zeromq PACKAGES libzmq3-dev IF_FOUND ZEROMQ_FOUND
  SOURCES peers/zeromq.c LINK PkgConfig::ZEROMQ)

pkg_check_modules(RABBITMQ QUIET IMPORTED_TARGET librabbitmq)
bench_peer(rabbitmq PACKAGES librabbitmq-dev IF_FOUND RABBITMQ_FOUND
  SOURCES peers/amqp_frames.c peers/amqp_library.c peers/amqp_session.c peers/rabbitmq.c
    peers/rabbitmq_node.c
  LINK PkgConfig::RABBITMQ)

pkg_check_modules(HIREDIS QUIET IMPORTED_TARGET hiredis)
bench_peer(redis PACKAGES libhiredis-dev IF_FOUND HIREDIS_FOUND
  SOURCES peers/redis.c LINK PkgConfig::HIREDIS)

pkg_check_modules(BENCH_OPENSSL QUIET IMPORTED_TARGET openssl>=3)
bench_peer(wire PACKAGES "libssl-dev and librabbitmq-dev" IF_FOUND BENCH_OPENSSL_FOUND RABBITMQ_FOUND
  SOURCES wire/amqp.c wire/floor.c wire/http.c wire/pace.c wire/resp.c wire/rows.c wire/script.c
    wire/servers.c wire/socket.c
  LINK PkgConfig::BENCH_OPENSSL)

if(RINGLANE_TESTS)
  enable_testing()
  add_executable(bench-audit-test audit_test.c)
  target_link_libraries(bench-audit-test PRIVATE bench-harness)
  add_test(NAME bench_catches_wrong_deliveries COMMAND bench-audit-test)

  # Without iceoryx, whose daemon cannot run twice on one machine.
  set(smoke ringlane-bench --rounds 1 --duration 5ms --backlog 5000 --idlers 20
    --peer ringlane,unix,line,futex,disk,loopback,rabbitmq,redis,beanstalkd)
  add_test(NAME bench_runs_every_scenario COMMAND ${smoke})
  add_test(NAME bench_runs_any_shape
    COMMAND ${smoke} --scenario single,batch,lanes,lanes-batch,routed,stream-batch,durable-256,memory
      --size 3001 --producers 3 --consumers 2 --json)
  add_test(NAME bench_runs_untuned_shapes
    COMMAND ringlane-bench --scenario untuned --rounds 1 --duration 1ms --backlog 1000 --far 1s
      --peer ringlane,disk)
  add_test(NAME bench_runs_every_command
    COMMAND ringlane-bench --scenario cli-calls,cli-bulk --backlog 1000)
  # Just enough to overflow memory. Without RabbitMQ, which takes seconds to start.
  add_test(NAME bench_runs_backlogs
    COMMAND ringlane-bench --scenario backlog --duration 1ms --backlog 5000 --peer ringlane)
  if(BENCH_OPENSSL_FOUND AND RABBITMQ_FOUND)
    add_test(NAME bench_runs_wire_studies
      COMMAND ringlane-bench --scenario wire --duration 100us --backlog 1000 --peer ringlane,loopback)
    set_tests_properties(bench_runs_wire_studies PROPERTIES
      TIMEOUT 120 SKIP_REGULAR_EXPRESSION "two CPUs are needed")
  endif()
  set_tests_properties(bench_runs_every_scenario bench_runs_any_shape bench_runs_backlogs
    bench_runs_untuned_shapes bench_runs_every_command PROPERTIES
    TIMEOUT 120 SKIP_REGULAR_EXPRESSION "two CPUs are needed")
endif()
