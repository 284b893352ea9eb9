/* The clock, futexes, memory, directories and child processes, as the benchmark uses them. */
#ifndef BENCH_SYSTEM_H
#define BENCH_SYSTEM_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <time.h>

/* For code that runs once per message, where a call would be a measurable cost. */
#define HOT static inline __attribute__((always_inline))

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

#define MILLISECOND_NS INT64_C(1000000)
#define SECOND_NS INT64_C(1000000000)
#define NEVER_NS INT64_MAX

/* Two cache lines, because processors fetch them in pairs. */
#define APART __attribute__((aligned(128)))

HOT int64_t clock_ns(clockid_t clock)
{
    struct timespec now = {0, 0};
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND_NS + now.tv_nsec;
}

HOT int64_t now_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

/* This process's, with all its threads. A system call, unlike now_ns(). */
HOT int64_t cpu_ns(void)
{
    return clock_ns(CLOCK_PROCESS_CPUTIME_ID);
}

/* Another process's, with all its threads; 0 if it has gone. */
int64_t process_cpu_ns(pid_t process);

/* The same, with that of its living descendants. */
int64_t family_cpu_ns(pid_t process);

/* The number after `label` in a process's file in /proc, such as "status"; NAN if there is none. */
double process_number(pid_t process, const char *file_name, const char *label);

/* A size from its "status", such as "VmHWM:". */
double process_status_mib(pid_t process, const char *label);

/* Sleep while *word is `expected`, at most until deadline_ns. May return early. */
void futex_wait(uint32_t *word, uint32_t expected, int64_t deadline_ns);
void futex_wake_all(uint32_t *word);

/* Zeroed memory that later children share. Returns NULL, with errno set, on failure. */
void *shared_alloc(size_t size_bytes);
void shared_free(void *memory, size_t size_bytes);

#define SCRATCH_PATH_BYTES (PATH_MAX / 2)

/* Make a new directory in `parent`. Returns 0, or -1 with errno set and `out` empty. */
int scratch_make(const char *parent, char out[SCRATCH_PATH_BYTES]);

/* Remove the directory with all that it holds, and empty `dir`. An empty `dir` is ignored. */
void scratch_remove(char *dir);

/* Whether files there are kept in memory, so that a sync does nothing. */
bool dir_is_in_memory(const char *dir);

/* Sync the files under `dir`, and drop from the page cache all of them that nobody has mapped. */
void dir_drop_cached_pages(const char *dir);

/* The build tree and an installed prefix both keep the programs in one directory. */
bool find_sibling_program(const char *name, char path[PATH_MAX]);

/* From now on SIGINT, SIGTERM and SIGHUP only set interruption(), so that cleanup can run. */
void catch_interruptions(void);

/* The signal that asked the program to end, or 0. */
int interruption(void);

/* Returns early on an interruption. */
void sleep_ns(int64_t duration_ns);

/* Replace the last line of standard error, if that is a terminal. */
void show_progress(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* As fork(), but the child is killed when this process ends, however it ends. */
pid_t fork_bound(void);

/* Runs a program as such a child, in a time that does not depend on the size of this process. */
pid_t spawn_bound(const char *program, char *const *words, int input_fd, int output_fd);

/* Leaves the child unreaped, so that its pid cannot come to name another process. */
bool child_has_ended(pid_t child);

void child_kill_and_reap(pid_t child);

#endif
