/* What each suite about jobs includes. */
#ifndef TESTS_API_JOB_SUITE_H
#define TESTS_API_JOB_SUITE_H

#include "clock.h"
#include "suite.h"

typedef void job_test(rlq_store *store, rlq_queue *queue, size_t size);

void run_job_test(job_test *body, const rlq_queue_options *options, size_t size);

#define MAY_BE_UNUSED __attribute__((unused))

#define DEFINE_JOB_TEST(suite, name, sizes, ...)                                                   \
    static job_test suite##_##name;                                                                \
    Test(suite, name, .timeout = TEST_TIMEOUT_SECONDS)                                             \
    {                                                                                              \
        const size_t each[] = {sizes};                                                             \
        for (size_t i = 0; i < COUNT_OF(each); i++)                                                \
            run_job_test(suite##_##name, QUEUE_OPTIONS(__VA_ARGS__), each[i]);                     \
    }                                                                                              \
    static void suite##_##name(MAY_BE_UNUSED rlq_store *store, MAY_BE_UNUSED rlq_queue *queue,     \
                               MAY_BE_UNUSED size_t size)

/* As TEST(), given a `store` and its `queue` "jobs", made with the options that follow. */
#define JOB_TEST(suite, name, ...) DEFINE_JOB_TEST(suite, name, SMALL, __VA_ARGS__)

/* The same, once for each `size` of body: small, the largest in a ring, and in a block. */
#define BODY_SIZES SMALL, 2 * KIB, LARGE
#define SIZED_TEST(suite, name, ...) DEFINE_JOB_TEST(suite, name, BODY_SIZES, __VA_ARGS__)

#endif
