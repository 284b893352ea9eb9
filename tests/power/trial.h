/* A new store that is put to random work through several cuts, and audited after each. */
#ifndef TESTS_POWER_TRIAL_H
#define TESTS_POWER_TRIAL_H

#include "ipc/base.h"

enum activity {
    RECOVERING,
    WORKING,
    COMPACTING,
    ACTIVITIES
};

struct trial_totals {
    uint64_t cuts;
    uint64_t cuts_while[ACTIVITIES];
    uint64_t cuts_with_threads;
    uint64_t messages;
    uint64_t published; /* Of those. */
    uint64_t entries;
};

/* All of it follows from the seed, but for the scheduling of the trials that have threads. */
void trial_run(uint64_t seed, struct trial_totals *totals);

/* The same, with many bodies that queues share, and nothing else of pub/sub. */
void trial_run_sharing(uint64_t seed, struct trial_totals *totals);

/* Runs one short workload again and again, to cut it at each of its steps in turn. */
void trial_cut_every_step(uint64_t seed, uint32_t pubsub_rate, struct trial_totals *totals);

#endif
