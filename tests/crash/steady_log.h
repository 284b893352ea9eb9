/*
 * A log that takes the same steps in every run. The linker denies the library its thread and
 * its io_uring, so each caller does the background work itself, at once.
 */
#ifndef TESTS_CRASH_STEADY_LOG_H
#define TESTS_CRASH_STEADY_LOG_H

#include <stdbool.h>

/* While this is set, the calling process is told that each write failed, though it has landed. */
void steady_log_fail_writes(bool fails);

#endif
