/* What each Criterion suite includes. */
#ifndef TESTS_API_SUITE_H
#define TESTS_API_SUITE_H

#include "traffic.h"

#include <criterion/criterion.h>

void run_test(void (*body)(void));

/* Criterion's Test(), with the fixture around it. */
#define TEST(suite, name)                                                                          \
    static void name(void);                                                                        \
    Test(suite, name, .timeout = TEST_TIMEOUT_SECONDS)                                             \
    {                                                                                              \
        run_test(name);                                                                            \
    }                                                                                              \
    static void name(void)

void skip_unless_privileged(void);

/* For the few tests that do not fit in a container's 64 MB. */
void skip_unless_room_for(uint64_t bytes);

#endif
