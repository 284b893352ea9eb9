# Power cuts and disk faults, against a library with a tiny log and a simulated disk.

set(sources ${RINGLANE_SOURCES})
list(FILTER sources EXCLUDE REGEX "/core/wal/disk\\.c$")

# With the helpers that the crash tests have, and likewise hidden from clang-tidy.
add_library(power_library OBJECT ${sources} ../crash/body.c ../crash/process.c ../crash/require.c)
target_compile_definitions(power_library PUBLIC RLQ_TINY_LOG RLQ_CRASH_POINTS)
target_include_directories(power_library PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(power_library PUBLIC ${RINGLANE_DEPENDENCIES})
set_target_properties(power_library PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_executable(test-power audit.c boot.c client.c consumer.c content.c cuts_test.c drive.c
               faults_test.c lookalikes_test.c machine.c manager.c oracle.c rival.c script.c
               seam.c trial.c turns.c)
target_link_libraries(test-power PRIVATE power_library PkgConfig::CRITERION)
foreach(call clock_gettime getrandom nanosleep pthread_cond_clockwait pthread_cond_wait
             pthread_create syscall)
  target_link_options(test-power PRIVATE LINKER:--wrap=${call})
endforeach()

add_test(NAME power.cuts COMMAND test-power --filter cuts/*)
add_test(NAME power.faults COMMAND test-power --filter "@(faults|lookalikes)/*" --jobs 1)
set_tests_properties(power.cuts power.faults PROPERTIES LABELS power TIMEOUT 1200 RUN_SERIAL ON)
