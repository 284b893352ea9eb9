/* Judging the job queues against the fates, while nothing else runs. */
#ifndef TESTS_CRASH_JOB_AUDIT_H
#define TESTS_CRASH_JOB_AUDIT_H

#include "tests/crash/desk.h"

/* Acks whatever is ready or buried in the open ones of these desks, which hold nothing. */
void jobs_drain(struct desk *desks);

/*
 * Drains them until every timer has had its time, and then requires that each job
 * has had one fate, or is with a live actor whose lease cannot run out.
 */
void jobs_finish(struct desk *desks);

/*
 * For the store's only client, with no handle open. Finishes the jobs and requires that
 * the queues' statistics agree with their fates. Returns how many messages there were.
 */
uint64_t jobs_audit(rlq_store *store);

#endif
