/*
 * All that a reboot must keep: each queue that has no owner, each stream, group and exchange, and
 * all that the durable ones hold.
 */
#ifndef TESTS_CRASH_SNAPSHOT_H
#define TESTS_CRASH_SNAPSHOT_H

#include "ipc/base.h"

#include <ringlane/ringlane.h>

struct snapshot {
    bool has_order; /* Of ready messages. Puts that overlap may be logged in either order. */
    size_t count;
    struct fact {
        char text[200];
        int64_t due_date_ns;
        int64_t expiry_date_ns;
    } * facts;
};

/* For a store that has just been swept. Changes nothing that it has listed. */
struct snapshot snapshot_take(rlq_store *store, bool has_order);

/* Requires that the store is as it was, and frees the snapshot. */
void snapshot_require(struct snapshot *before, rlq_store *store);

#endif
