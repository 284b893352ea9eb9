/* What each suite about streams and groups includes. */
#ifndef TESTS_API_STREAM_SUITE_H
#define TESTS_API_STREAM_SUITE_H

#include "entries.h"
#include "job_suite.h"

#define STREAM_BUDGET_BYTES (32 * MIB)

/* The ways for a store to lose its memory and come back. */
enum restart {
    BY_REBOOT,
    BY_COMPACTION, /* And then a reboot. */
    BY_IMPORT,     /* Of its export, into a new store in its place; and then a reboot. */
    RESTARTS
};

/* Closes every handle, and returns a new client of the fixture's store, which must be sound. */
rlq_store *restart(rlq_store *store, enum restart how);

/* One run of a test. */
extern struct variant {
    uint32_t flags; /* RLQ_STREAM_MEMORY, or 0 */
    size_t size;
    enum restart restart;
} variant;

typedef void stream_test(rlq_store *store, rlq_stream *stream, size_t size);

enum variety {
    EACH_KIND,
    EACH_KIND_AND_SIZE,
    EACH_RESTART
};

void run_stream_test(stream_test *body, const rlq_stream_options *options, enum variety variety);

#define DEFINE_STREAM_TEST(suite, name, variety, ...)                                              \
    static stream_test suite##_##name;                                                             \
    Test(suite, name, .timeout = TEST_TIMEOUT_SECONDS)                                             \
    {                                                                                              \
        run_stream_test(suite##_##name, STREAM_OPTIONS(__VA_ARGS__), variety);                     \
    }                                                                                              \
    static void suite##_##name(MAY_BE_UNUSED rlq_store *store, MAY_BE_UNUSED rlq_stream *stream,   \
                               MAY_BE_UNUSED size_t size)

/*
 * As TEST(), given a `store` and its `stream` "events", made with the options that follow. It runs
 * once in memory and once durable.
 */
#define STREAM_TEST(suite, name, ...) DEFINE_STREAM_TEST(suite, name, EACH_KIND, __VA_ARGS__)

/* The same, and for each of BODY_SIZES. */
#define SIZED_STREAM_TEST(suite, name, ...)                                                        \
    DEFINE_STREAM_TEST(suite, name, EACH_KIND_AND_SIZE, __VA_ARGS__)

/* On a durable stream, once for each variant.restart. */
#define RESTART_TEST(suite, name, ...) DEFINE_STREAM_TEST(suite, name, EACH_RESTART, __VA_ARGS__)

/*
 * Runs `work` in `count` children, which start together. Each has a client of its own, and its
 * index. `children` is for children_join().
 */
void children_race(pid_t *children, size_t count, void (*work)(rlq_store *store, size_t index));

#endif
