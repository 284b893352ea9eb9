/*
 * A storm's jobs: a pipeline from the work queue, whose leases run out, through
 * rlq_ack_and_put() to the next, with every other verb mixed in.
 */
#ifndef TESTS_CRASH_STORM_JOBS_H
#define TESTS_CRASH_STORM_JOBS_H

#include "tests/crash/desk.h"

void storm_create_job_queues(rlq_store *store);

/* Does one random thing. */
void storm_job_step(rlq_store *store, struct desk *desks, uint64_t *seed);

#endif
