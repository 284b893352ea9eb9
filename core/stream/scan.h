/*
 * Going through a group's pending entries by rising id.
 *
 * The parking has them in no such order, so finding the next few takes a look at all of them. Each
 * look notes twice as many ids as the one before, and a long list of them is kept for a moment, for
 * a call that goes on from there. So paging through a pending list is not quadratic.
 */
#ifndef CORE_STREAM_SCAN_H
#define CORE_STREAM_SCAN_H

#include "core/handle.h"

#include <ringlane/group.h>

struct scan {
    rlq_pending_filter filter; /* Its limit is how many ids a look notes. */
    char consumer[RLQ_MAX_NAME_BYTES + 1];
    int64_t looked_ns;
    bool has_seen_end; /* In this call. */

    rlq_entry_id *ids;
    size_t count;
    size_t capacity;
    size_t next;
};

/* The filter's limit is how many the caller expects to want. */
void scan_begin(rlq_group *group, const rlq_pending_filter *filter);

/* Returns 1 with an id that passed the filter a moment ago, 0 at the end, or an error. */
int scan_next(rlq_group *group, rlq_entry_id *out);

bool pending_passes(const rlq_pending *pending, const rlq_pending_filter *filter);

#endif
