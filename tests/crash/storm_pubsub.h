/* A storm's exchanges, and its stream with one group. */
#ifndef TESTS_CRASH_STORM_PUBSUB_H
#define TESTS_CRASH_STORM_PUBSUB_H

#include "tests/crash/storm_worker.h"

/* Also chooses the stream's settings for the round, and whether it may have gaps. */
void storm_pubsub_create(rlq_store *store, uint64_t *seed);

/* For the trades from PUBLISHES on. */
void storm_pubsub_work(rlq_store *store, enum trade trade, uint64_t *seed,
                       const _Atomic bool *finish);

/* Returns how many entries were appended. The ledger's audit must follow. */
uint64_t storm_pubsub_audit(rlq_store *store);

#endif
