/*
 * The message that stands for a group's pending entry. Its consumer's name takes the place of
 * headers.
 */
#ifndef CORE_STREAM_PENDING_H
#define CORE_STREAM_PENDING_H

#include "core/stream/group.h"

bool pending_is_sound(const struct parcel *parcel);

/* Its strings point into the source, and idle_ns is 0. Returns 0 or -EUCLEAN. */
int pending_read(const struct source *source, rlq_pending *out);

/* Of a source that has been read. It is apart because acks and most looks need no clock. */
int64_t pending_idle_ns(const struct source *source);

/* Returns 0 with a use of the source's pin, -ENOENT with no sentence, or an error. */
int pending_find(rlq_group *group, rlq_entry_id id, struct source *source, rlq_pending *out);

static inline bool pending_is_taken_by(const rlq_pending *pending, const char *consumer)
{
    return pending->state == RLQ_TAKEN && strcmp(pending->consumer, consumer) == 0;
}

int fail_not_pending(const rlq_group *group, rlq_entry_id id);

#define MAX_IDLE_NS (10 * RLQ_MAX_DELAY_NS)

/* An entry that a consumer is about to have. */
struct delivery {
    rlq_entry_id id;
    const char *consumer;
    uint64_t attempts;
    int64_t now_ns;
    uint64_t now_ms; /* The date. */
    int64_t idle_ns;
    struct source *pending;          /* As it is now, or NULL. */
    const struct memo_version *memo; /* Needed if it is NULL. */
    event_set counted;
};

/* Returns 0, SOURCE_GONE, -ENOSPC or another error. */
int pending_deliver(rlq_group *group, const struct delivery *delivery);

/* How many entries pending_deliver_row() may have room for. */
uint32_t pending_room_for_row(rlq_group *group, const struct delivery *like);

/*
 * Delivers entries that are not pending, all or none, with only their ids taken from `entries`.
 * Returns as transfer_run() does.
 */
int pending_deliver_row(rlq_group *group, const struct delivery *like, const rlq_entry *entries,
                        uint32_t count);

/*
 * Makes a source that has been read stand also for the first few of `ids`, as far as those lie
 * after it in its slab and are the same consumer's. Returns how many that is.
 */
size_t pending_extend_row(struct source *source, const rlq_pending *pending,
                          const rlq_entry_id *ids, size_t count);

/* `pending` is as pending_read() leaves it. */
typedef int pending_visitor(const struct source *source, rlq_pending *pending, void *context);

/* A group's parking ranks its entries by id. */
int64_t pending_rank_of_key(uint64_t key);

/*
 * In the parking, a taken entry's start is when its idle time was 0. That of a delayed or buried
 * one goes by the date, which may be changed, so no look passes those over.
 */
int64_t pending_start_of(const struct bay *bay, const struct cell *record);

/* No entry up to this id has a higher rank. */
int64_t pending_ceiling_for(rlq_entry_id id);

/* A hash that is wide enough to stand for a consumer, as one does in the log. */
uint64_t pending_owner_for(const rlq_queue *group, const char *consumer);

/* A pending entry's goes by its consumer. A consumer's own record has BADGE_APART. */
uint32_t pending_badge_of(const rlq_queue *group, const struct target *target);

/*
 * Calls `visit` for each pending entry, in no set order, until it returns non-zero. It may pass
 * over those above *ceiling or below the filter's min_id, and those that it would refuse for their
 * state, consumer or idle time.
 */
int pending_each(rlq_group *group, const rlq_pending_filter *filter, const int64_t *ceiling,
                 pending_visitor *visit, void *context);

#endif
