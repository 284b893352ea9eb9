/*
 * Consumer groups: each entry of a stream goes to one of a group's consumers, and is pending until
 * it is acked.
 *
 * A consumer is a name. It outlasts handles and processes, and so do its pending entries: they stay
 * taken until they are acked, failed or claimed, or the group's ttr passes. From there they go the
 * way of a queue's messages (see jobs.h): ready, delayed, and at last dead-lettered or buried.
 * In all of those states but a dead letter's they are still pending.
 *
 * A group is as durable as its stream, and is dropped with it. Takes, acks and claims do not wait
 * for the disk, so a power loss may repeat recent deliveries. It never skips an entry. A pending
 * entry does not hold retention back.
 *
 * Threads:   a group handle belongs to one thread at a time.
 * Ownership: an entry's bytes are valid until the handle's next take or claim.
 */
#ifndef RINGLANE_GROUP_H
#define RINGLANE_GROUP_H

#include <ringlane/stream.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct rlq_group rlq_group;

enum rlq_group_flags {
    /** Fail with -ENOENT rather than create the group. */
    RLQ_GROUP_EXISTING = 1 << 0,
    /** Fail with -EEXIST if the group exists. */
    RLQ_GROUP_NEW = 1 << 1,
    /** A new group gets only what is appended from now on. */
    RLQ_GROUP_FROM_END = 1 << 2,
    /** Sleep at once in a wait, without spinning first. */
    RLQ_GROUP_NO_SPIN = 1 << 3,
    /** A new group starts with `read_count`, rather than an unknown one. */
    RLQ_GROUP_COUNTED = 1 << 4,
};

typedef struct rlq_group_options {
    uint32_t struct_size;
    uint32_t flags; /**< enum rlq_group_flags */
    /** A new group gets the entries after this id. Default: all. */
    rlq_entry_id after;
    uint64_t read_count; /**< See rlq_group_stats. */

    /*
     * The group's own settings, which mean what a queue's do and have the same defaults. For a
     * group that exists, those that are given must match; rlq_group_configure() changes them.
     * A dead letter is a message with the entry's body and headers, whose origin is the stream and
     * whose origin_id is the entry's number.
     */
    int64_t ttr_ns;
    uint64_t max_attempts;
    int64_t backoff_ns;
    int64_t max_backoff_ns;
    uint32_t backoff;
    uint32_t reserved;
    const char *dead_letter;
    const char *dead_letter_exchange;
    const char *dead_letter_key;
} rlq_group_options;

/**
 * Open a handle on the group `name` of a stream, creating the group if need be.
 *
 * Returns as rlq_queue_open() does, with -ENOENT also if there is no such stream.
 */
RLQ_API int rlq_group_open(rlq_store *store, const char *stream, const char *name,
                           const rlq_group_options *options, rlq_group **out);

/** What was taken stays pending. NULL is ignored. */
RLQ_API void rlq_group_close(rlq_group *group);

/** As rlq_configure(). `flags` and `after` must be zero. */
RLQ_API int rlq_group_configure(rlq_group *group, const rlq_group_options *options);

/** Remove a group, with its consumers and pending list. Returns 0 or -ENOENT. */
RLQ_API int rlq_group_drop(rlq_store *store, const char *stream, const char *name);

/**
 * The handle as rlq_sync(), rlq_cancel() and pollers know it. Other calls refuse it. Do not close
 * it. RLQ_POLL_MESSAGE means that rlq_group_take() would not wait.
 */
RLQ_API rlq_queue *rlq_group_handle(rlq_group *group);

/**
 * Have the group go on with the entries after `after`; with RLQ_SEEK_END, after the stream's last.
 * An entry that it comes to again starts from attempt 1, even if it is pending. For `read_count`,
 * see rlq_group_stats. Waits for the disk.
 */
RLQ_API int rlq_group_seek(rlq_group *group, rlq_entry_id after, uint32_t flags,
                           uint64_t read_count);

/**
 * Pass over the entries up to `after`, unless the group is there already. Like a take, it does not
 * wait for the disk. It leaves read_count as it is.
 */
RLQ_API int rlq_group_skip(rlq_group *group, rlq_entry_id after);

/* Consuming. A consumer is 1 to 255 bytes, and is added if need be when it gets an entry. */

/**
 * Take up to `capacity` entries for `consumer`, waiting only for the first: those that are ready
 * again, and then the stream's next. Entries that are no longer in the stream are counted and
 * passed over.
 *
 * Crash: each entry is pending with that consumer, or has not been taken.
 *
 * Returns 0 with *count at least 1, or with *count 0:
 *   -EAGAIN     nothing came within timeout_ns
 *   -ECANCELED  rlq_cancel() ended the wait
 *   -ENOSPC     the store has no room for another pending entry, or the disk is full
 *   -EROFS      the log cannot be written
 */
RLQ_API int rlq_group_take(rlq_group *group, const char *consumer, int64_t timeout_ns,
                           rlq_entry *out, size_t capacity, size_t *count);

/**
 * As rlq_group_take(), but each entry is acked as it is taken, so a crash loses it. One that the
 * group comes to again while it is pending stays pending.
 */
RLQ_API int rlq_group_take_acked(rlq_group *group, const char *consumer, int64_t timeout_ns,
                                 rlq_entry *out, size_t capacity, size_t *count);

/**
 * Remove entries from the pending list: those that `consumer` has taken, or with NULL, whatever
 * their state. Needs no room. *acked, if not NULL, is set to how many that was.
 *
 * Returns 0, or this if any one fails; the others are acked:
 *   -ENOENT     it is not pending
 *   -ETIMEDOUT  it is, but its ttr has passed or another consumer has it
 */
RLQ_API int rlq_group_ack(rlq_group *group, const char *consumer, const rlq_entry_id *ids,
                          size_t count, size_t *acked);

/** As rlq_fail(), for an entry that `consumer` has taken. Returns as rlq_group_ack() or -ENOSPC. */
RLQ_API int rlq_group_fail(rlq_group *group, const char *consumer, rlq_entry_id id,
                           const char *reason);

/** Likewise, as rlq_release(). */
RLQ_API int rlq_group_release(rlq_group *group, const char *consumer, rlq_entry_id id);

enum rlq_claim_flags {
    /** The claim does not count as a delivery. On one's own entry, this is a touch. */
    RLQ_CLAIM_UNCOUNTED = 1 << 0,
    /** Set the count of deliveries to `attempts` instead. */
    RLQ_CLAIM_SET_ATTEMPTS = 1 << 1,
    /** An entry of the stream that is not pending becomes so, as if delivered once before. */
    RLQ_CLAIM_FORCE = 1 << 2,
    /** An entry that is no longer in the stream is reported, and leaves the pending list. */
    RLQ_CLAIM_DROP_GONE = 1 << 3,
    /**
     * For rlq_group_claim_idle(): only what the consumer itself has, as after a restart. An entry
     * that is no longer in the stream is reported, and left as it is unless it is to be dropped.
     */
    RLQ_CLAIM_OWN = 1 << 4,
};

typedef struct rlq_claim_options {
    uint32_t struct_size;
    uint32_t flags; /**< enum rlq_claim_flags */
    /** Leave an entry that was delivered or claimed less than this long ago. */
    int64_t min_idle_ns;
    /** The idle time that it starts with, up to 36,500 days. Its ttr starts afresh regardless. */
    int64_t idle_ns;
    uint64_t attempts;
    /**
     * For rlq_group_claim_idle(), if not NULL: the most taken entries to look at, idle or not. It
     * is lowered by one for each. Those that are no longer in the stream then need not be idle.
     */
    uint64_t *looks_left;
} rlq_claim_options;

/**
 * Take one pending entry for `consumer`, whatever its state and whoever has it. Of several who
 * claim it with a min_idle_ns, one succeeds. If it is no longer in the stream, out->data is NULL,
 * and then min_idle_ns does not apply; ack it.
 *
 * Returns 0, -ENOSPC, or:
 *   -ENOENT  it is not pending
 *   -EBUSY   it has not been idle for long enough
 */
RLQ_API int rlq_group_claim(rlq_group *group, const char *consumer, rlq_entry_id id,
                            const rlq_claim_options *options, rlq_entry *out);

/**
 * Claim up to `capacity` taken entries that have been idle for long enough, by rising id from
 * *cursor. That is then where to go on from, or 0-0 at the end. Costs as rlq_list_pending().
 * RLQ_CLAIM_FORCE is refused.
 *
 * Returns 0, with *count possibly 0; or -ENOSPC if there was no room for the first.
 */
RLQ_API int rlq_group_claim_idle(rlq_group *group, const char *consumer,
                                 const rlq_claim_options *options, rlq_entry_id *cursor,
                                 rlq_entry *out, size_t capacity, size_t *count);

/** Returns 0, -EEXIST or -ENOSPC. */
RLQ_API int rlq_group_add_consumer(rlq_group *group, const char *consumer);

/**
 * Remove a consumer, and release what it has taken, as rlq_release() does. *released, if not NULL,
 * is set to how many entries that was. Returns 0, -ENOENT or -ENOSPC.
 */
RLQ_API int rlq_group_remove_consumer(rlq_group *group, const char *consumer, uint64_t *released);

/** The same, but what it has taken leaves the pending list and is not delivered again. */
RLQ_API int rlq_group_drop_consumer(rlq_group *group, const char *consumer, uint64_t *dropped);

/* Inspecting. `visit` may use any handle but this one, and a non-zero result ends the list. */

typedef struct rlq_pending {
    rlq_entry_id id;
    const char *consumer; /**< Who has it, or had it last. */
    const char *reason;   /**< From the latest rlq_group_fail(); never NULL. */
    int64_t idle_ns;      /**< Since it was last delivered or claimed. */
    uint64_t attempts;
    uint32_t state; /**< enum rlq_state */
} rlq_pending;

typedef struct rlq_pending_filter {
    uint32_t struct_size;
    uint32_t states; /**< enum rlq_state. Default: all. */
    rlq_entry_id min_id;
    rlq_entry_id max_id;  /**< Default, or 0-0: no limit. */
    const char *consumer; /**< Default: any. */
    int64_t min_idle_ns;
    uint64_t limit; /**< The most entries to list. Default: all. */
} rlq_pending_filter;

/**
 * Call `visit` for each pending entry that passes `filter`, by rising id. One that changes
 * meanwhile may be missed. It looks at all the ready ones, if they are wanted. Of the rest, it
 * passes over those before min_id and those of other consumers. With a min_idle_ns, it passes over
 * the taken ones that have not been idle so long, but not over those in other states. Calls that
 * page through thousands, each from where the last ended, share a look for up to a second.
 */
RLQ_API int rlq_list_pending(rlq_group *group, const rlq_pending_filter *filter,
                             int (*visit)(const rlq_pending *pending, void *context),
                             void *context);

typedef struct rlq_consumer_stats {
    const char *name;
    uint64_t taken;
    rlq_entry_id min_id; /**< Of those. 0-0 if there are none. */
    rlq_entry_id max_id;
    /** Since its latest take or claim, within 20 ms. A power loss may lengthen it. */
    int64_t idle_ns;
} rlq_consumer_stats;

/**
 * Call `visit` for each consumer, in the order of strcmp(). It reads the parts of the pending list
 * that have changed since the last such call, by any handle.
 */
RLQ_API int rlq_list_consumers(rlq_group *group,
                               int (*visit)(const rlq_consumer_stats *stats, void *context),
                               void *context);

typedef struct rlq_group_stats {
    uint32_t struct_size;
    uint32_t consumers;
    char name[RLQ_MAX_NAME_BYTES + 1];
    char stream[RLQ_MAX_NAME_BYTES + 1];

    rlq_entry_id position; /**< It goes on with the entries after this id. */
    uint64_t entries_read; /**< The number of the entry before its next. */
    uint64_t lag;          /**< How many entries the stream has after there. */
    /**
     * Entries that left the stream's start before the group came to them. If its position was past
     * the stream's last id, this may include some from before that position.
     */
    uint64_t missed;
    /**
     * What Redis calls entries-read, or RLQ_UNLIMITED if it is unknown. A seek sets it, and taking
     * the next entry adds one, unless a later entry has been deleted. Failing that, it is known at
     * the stream's last entry, and at its first if no later one has been deleted.
     */
    uint64_t read_count;

    /* The pending list, by state. */
    uint64_t taken;
    uint64_t ready;
    uint64_t delayed;
    uint64_t buried;

    /* The settings in force, as in rlq_queue_stats. */
    int64_t ttr_ns;
    uint64_t max_attempts;
    int64_t backoff_ns;
    int64_t max_backoff_ns;
    uint32_t backoff;
    uint32_t reserved;
    char dead_letter[RLQ_MAX_NAME_BYTES + 1];
    char dead_letter_exchange[RLQ_MAX_NAME_BYTES + 1];
    char dead_letter_key[RLQ_MAX_NAME_BYTES + 1];

    /* Since the group was created, or rebuilt from the log. */
    uint64_t total_acked;
    uint64_t total_claimed;
    uint64_t total_failed;
    uint64_t total_timed_out;
    uint64_t total_given_up;
    uint64_t total_dead_lettered;
    uint64_t total_dropped; /**< No longer in the stream, or dropped with their consumer. */
} rlq_group_stats;

/**
 * Set out->struct_size first. For the lag, it reads each 32 KiB segment after the position that
 * an entry was deleted from since the last such call, by any handle; and at most two more.
 */
RLQ_API int rlq_group_stat(rlq_group *group, rlq_group_stats *out);

/** Call `visit` for each group of a stream (NULL: of all), in no set order. Also returns -ENOENT.
 */
RLQ_API int rlq_list_groups(rlq_store *store, const char *stream,
                            int (*visit)(const rlq_group_stats *stats, void *context),
                            void *context);

#ifdef __cplusplus
}
#endif

#endif
