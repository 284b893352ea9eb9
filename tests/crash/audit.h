/* Judging a store against the ledger, while nothing else runs. */
#ifndef TESTS_CRASH_AUDIT_H
#define TESTS_CRASH_AUDIT_H

#include <ringlane/ringlane.h>

/* Fails if rlq_check() finds a fault. */
void audit_check(rlq_store *store);

/*
 * For a queue that has just been drained: whatever was committed has been acked,
 * or is with a live actor. One that is stopped in a take may hold messages
 * unawares, but none numbered `first_since_stop` or later.
 */
void audit_drained(uint32_t queue, uint32_t first_since_stop);

/*
 * For the store's only client, with no handle open. Drains the ledger's queues,
 * requiring that messages and counts add up.
 */
void audit_and_drain(rlq_store *store);

/* Every queue, stream and exchange. */
void audit_drop_everything(rlq_store *store);

/*
 * Drains, drops everything, and requires that no memory is left.
 * Returns how many messages were ever delivered.
 */
uint32_t audit_and_empty(rlq_store *store);

#endif
