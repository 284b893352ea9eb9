/* The roles that threads or processes play on the stream "events", and the ledger that they share.
 */
#ifndef TESTS_API_STREAM_FLOW_H
#define TESTS_API_STREAM_FLOW_H

#include "entries.h"

enum {
    WRITERS = 3,
    PER_WRITER = 4000,
    ENTRIES = WRITERS * PER_WRITER
};

/* The arrays are by tag. */
extern struct ledger {
    uint64_t seed;
    size_t max_bytes;
    rlq_entry_id ids[ENTRIES]; /* As the writers were told. */
    _Atomic uint32_t wins[ENTRIES];
    _Atomic uint64_t total;
    _Atomic uint64_t missed;
    _Atomic size_t readers_ready; /* Writers must wait for all who read or work. */
} * ledger;

void ledger_begin(size_t max_bytes);

/* Appends PER_WRITER consecutive tags, singly and in batches. */
void write_share(rlq_store *store, size_t index);

/* Until it has read each entry or been told that it missed it. */
void read_along(rlq_store *store, size_t index);

/* Until the group "workers" has acked each entry. Every tenth fails once. */
void work_along(rlq_store *store, size_t index);
void require_all_worked(rlq_store *store);

/* Runs the writers, and as many followers, on one store handle. */
void flow_in_threads(rlq_store *store, void (*follower)(rlq_store *store, size_t index));

#endif
