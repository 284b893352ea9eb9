/*
 * Assertions that work anywhere in a test: in its own thread, where they fail it
 * through Criterion, and in other threads and children, where they end the process.
 */
#ifndef TESTS_API_REQUIRE_H
#define TESTS_API_REQUIRE_H

#include "ipc/base.h"

#define HERE __FILE__, __LINE__

/* Has this thread's failures passed to `report`, which does not return. */
void report_failures_to(void (*report)(const char *sentence));

_Noreturn void fail_at(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Prints a seed or a measurement. */
void note(const char *format, ...) __attribute__((format(printf, 1, 2)));

#define require(condition) ((condition) ? (void)0 : fail_at(HERE, "%s is false", #condition))

#define REQUIRE_COMPARISON(left, comparison, right, text)                                          \
    do {                                                                                           \
        int64_t left_value = (int64_t)(left);                                                      \
        int64_t right_value = (int64_t)(right);                                                    \
        if (!(left_value comparison right_value))                                                  \
            fail_at(HERE, "%s is false: %ld against %ld", text, left_value, right_value);          \
    } while (0)

#define require_eq(left, right) REQUIRE_COMPARISON(left, ==, right, #left " == " #right)
#define require_le(left, right) REQUIRE_COMPARISON(left, <=, right, #left " <= " #right)
#define require_ge(left, right) REQUIRE_COMPARISON(left, >=, right, #left " >= " #right)

_Noreturn void fail_call(const char *file, int line, const char *call, int rc);
void check_error(const char *file, int line, const char *call, int rc, int error,
                 const char *words);

static inline void check_ok(const char *file, int line, const char *call, int rc)
{
    if (rc != 0)
        fail_call(file, line, call, rc);
}

/* For calls of the library. A failure must have a sentence that contains `words`. */
#define require_ok(call) check_ok(HERE, #call, call)
#define require_error(call, error, words) check_error(HERE, #call, call, error, words)

static inline int check_system(const char *file, int line, const char *call, int64_t result)
{
    if (result < 0)
        fail_at(file, line, "%s failed with errno %d", call, errno);
    return (int)result;
}

/* For system calls. Gives the call's result. */
#define require_system(call) check_system(HERE, #call, call)

/* Longer than any delay of a busy machine: only a hang lasts this long. */
#define PATIENCE_NS (20 * SECOND)

/* Waits for a state that has no event of its own. */
#define await(condition)                                                                           \
    do {                                                                                           \
        for (int64_t give_up_ns = now_ns() + PATIENCE_NS; !(condition);                            \
             sleep_ns(50 * MICROSECOND)) {                                                         \
            if (now_ns() > give_up_ns)                                                             \
                fail_at(HERE, "%s never became true", #condition);                                 \
        }                                                                                          \
    } while (0)

#endif
