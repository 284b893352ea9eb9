/* A second producer, in a process of its own, that is stopped or killed while it uses the disk. */
#ifndef TESTS_POWER_RIVAL_H
#define TESTS_POWER_RIVAL_H

#include "tests/power/client.h"

#include <sys/types.h>

struct rival {
    int signal_number; /* These three are as for seam_stall(). */
    uint32_t calls;
    uint32_t steps;
    uint64_t seed;
    uint32_t pubsub_rate;
    bool only_shares;
    pid_t pid; /* 0 unless it is stalled. */
};

/* Returns once it has stalled, or has exited without reaching that step. */
void rival_start(struct rival *rival);

/* Lets its late write land. If it was only stopped, it puts a little more and exits. */
void rival_finish(struct rival *rival);

#endif
