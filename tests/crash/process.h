/* Processes and files that cannot outlive their test, however it ends. */
#ifndef TESTS_CRASH_PROCESS_H
#define TESTS_CRASH_PROCESS_H

#include "ipc/base.h"

#include <sys/types.h>

/*
 * Runs `body` in a child with an empty directory in /dev/shm, and removes that
 * directory afterwards. Returns whether the child succeeded.
 */
bool sandbox_run(void (*body)(const void *argument), const void *argument);

/* Within a sandbox: its directory, and the path for a store there. */
const char *sandbox_directory(void);
const char *sandbox_store(void);

/* As fork(), but the child dies with its parent. */
pid_t process_fork(void);

/* Fails unless this is called again, or the process ends, within a very generous time. */
void process_expect_progress(void);

/* Zeroed memory that later children share. */
void *process_share(size_t bytes);

#endif
