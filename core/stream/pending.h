/*
 * The message that stands for a group's pending entry. Its consumer's name takes the place of
 * headers.
 */
#ifndef CORE_STREAM_PENDING_H
#define CORE_STREAM_PENDING_H

#include "core/stream/group.h"

/* Its strings point into the source. Returns 0 or -EUCLEAN. */
int pending_read(const struct source *source, rlq_pending *out);

/* Returns 0 with a use of the source's pin, -ENOENT with no sentence, or an error. */
int pending_find(rlq_group *group, rlq_entry_id id, struct source *source, rlq_pending *out);

int fail_not_pending(const rlq_group *group, rlq_entry_id id);

/* An entry that a consumer is about to have. */
struct delivery {
    rlq_entry_id id;
    const char *consumer;
    uint32_t attempts;
    int64_t idle_ns;
    struct source *pending;          /* As it is now, or NULL. */
    const struct memo_version *memo; /* Needed if it is NULL. */
    event_set counted;
};

/* Returns 0, SOURCE_GONE, -ENOSPC or another error. */
int pending_deliver(rlq_group *group, const struct delivery *delivery);

typedef int pending_visitor(const struct source *source, const rlq_pending *pending, void *context);

/* Calls `visit` for each pending entry in no set order, until it returns non-zero. */
int pending_each(rlq_group *group, pending_visitor *visit, void *context);

#endif
