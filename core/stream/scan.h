/*
 * Going through a group's pending entries by rising id.
 *
 * The parking passes over the slabs whose ids are all too low or all too high. But claims can leave
 * far-apart ids in every slab, and a look takes in all the ready entries if those are wanted. So
 * each look notes twice as many ids as the one before, and a long list of them is kept for a
 * moment, for a call that goes on from there. Then paging through a pending list is not quadratic.
 */
#ifndef CORE_STREAM_SCAN_H
#define CORE_STREAM_SCAN_H

#include "core/source.h"

#include <ringlane/group.h>

struct scanned {
    rlq_entry_id id;
    block_ref segment; /* Where it was, if it was ready: a ring has no index. */
    uint32_t offset;
};

struct scan {
    rlq_pending_filter filter; /* Its limit is how many ids a look notes. */
    char consumer[RLQ_MAX_NAME_BYTES + 1];
    int64_t looked_ns;
    int64_t ceiling;   /* During a look: nothing of a higher rank is wanted. */
    bool has_seen_end; /* In this call. */

    struct scanned *found;
    size_t count;
    size_t capacity;
    size_t next;
};

/* The filter's limit is how many the caller expects to want. */
void scan_begin(rlq_group *group, const rlq_pending_filter *filter);

/* Returns 1 with an id that passed the filter a moment ago, 0 at the end, or an error. */
int scan_next(rlq_group *group, rlq_entry_id *out);

/* As pending_find(), for the id that scan_next() has just given. */
int scan_find(rlq_group *group, struct source *source, rlq_pending *out);

bool pending_passes(const rlq_pending *pending, const rlq_pending_filter *filter);

#endif
