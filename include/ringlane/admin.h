/*
 * Inspecting, changing, checking and removing queues and stores.
 *
 * Before a call fills a struct, set its struct_size to its size. Figures are
 * exact while the store is quiet, after crashes too, and close while it is busy.
 */
#ifndef RINGLANE_ADMIN_H
#define RINGLANE_ADMIN_H

#include <ringlane/ringlane.h>

#ifdef __cplusplus
extern "C" {
#endif

#define RLQ_LATENCY_SAMPLES 100

/** Samples of a length of time. The percentiles are of the latest RLQ_LATENCY_SAMPLES, within 7%.
 */
typedef struct rlq_latency {
    uint64_t count; /**< Of all samples so far, as is the sum, which may wrap. */
    uint64_t sum_ns;
    int64_t p50_ns;
    int64_t p90_ns;
    int64_t p99_ns;
} rlq_latency;

typedef struct rlq_queue_stats {
    uint32_t struct_size;
    uint32_t flags; /**< enum rlq_queue_flags: the queue's own, and RLQ_QUEUE_OWNED */
    char name[RLQ_MAX_NAME_BYTES + 1];

    /* Now. A ready message whose ttl has passed counts until it is first in its lane. */
    uint64_t ready;
    uint64_t taken;
    uint64_t delayed;
    uint64_t buried;
    uint64_t schedules;
    uint64_t dedup_keys;
    uint64_t body_bytes;   /**< Of the messages in every state. */
    uint64_t memory_bytes; /**< What all of these and open drafts take in memory, */
    uint64_t disk_bytes;   /**< and in the backlog on disk. The log is not counted. */
    /** Since the put of the oldest message that is first in its lane; 0 if none is ready. */
    int64_t oldest_age_ns;
    uint32_t handles;
    uint32_t waiting_consumers;
    uint32_t waiting_producers;
    uint32_t consumers; /**< See rlq_consume(). */

    /* The settings in force, default or not. A limit, ttr or ttl of 0 is none. */
    uint32_t alignment;
    uint32_t lane_count;
    uint32_t overflow;
    uint32_t reserved;
    uint64_t max_ready; /**< This and the next may be RLQ_ZERO. */
    uint64_t max_ready_bytes;
    int64_t max_unused_ns;
    uint64_t max_messages;
    uint64_t max_bytes;
    uint64_t max_memory_bytes;
    uint64_t max_attempts;
    int64_t ttr_ns;
    int64_t ttl_ns; /**< May be RLQ_AT_ONCE. */
    int64_t dedup_window_ns;
    int64_t backoff_ns;
    int64_t max_backoff_ns;
    uint32_t backoff;
    uint32_t weight_count;
    rlq_lane_weight weights[RLQ_MAX_WEIGHTS]; /**< Highest lane first. */
    char dead_letter[RLQ_MAX_NAME_BYTES + 1];
    char dead_letter_exchange[RLQ_MAX_NAME_BYTES + 1];
    char dead_letter_key[RLQ_MAX_NAME_BYTES + 1];
    char label[RLQ_MAX_LABEL_BYTES + 1];

    /* Since the queue was created, or rebuilt from the log, in messages. */
    uint64_t total_put;  /**< By any route: also scheduled, moved or dead-lettered here. */
    uint64_t total_done; /**< Left the queue, by any route. */

    /* Calls that succeeded, by verb. A call on many messages counts once for each. */
    uint64_t total_taken;
    uint64_t total_acked;
    uint64_t total_released; /**< With or without a delay, and by rlq_release_all(). */
    uint64_t total_failed;
    uint64_t total_buried; /**< By rlq_bury(). */
    uint64_t total_rejected;
    uint64_t total_touched;
    uint64_t total_peeked;
    uint64_t total_kicked;
    uint64_t total_deleted;
    uint64_t total_purged;
    uint64_t total_moved;      /**< Out of this queue. */
    uint64_t total_duplicates; /**< Puts that a deduplication key stopped. */

    /* What the queue did by itself. */
    uint64_t total_timed_out;     /**< Leases lost to the ttr. */
    uint64_t total_abandoned;     /**< Leases whose handle died or was closed. */
    uint64_t total_redelivered;   /**< Leases that ended with the message due another attempt. */
    uint64_t total_given_up;      /**< Out of attempts. */
    uint64_t total_expired;       /**< Their ttl passed. */
    uint64_t total_dead_lettered; /**< Dead letters that were sent on. */
    uint64_t total_dropped;       /**< By RLQ_QUEUE_DROP_OLDEST or RLQ_OVERFLOW_DROP_HEAD. */
    uint64_t total_refused;       /**< Messages that max_ready or max_ready_bytes kept out. */

    /* Calls that ended with -EAGAIN. A call on many messages counts once. */
    uint64_t total_full;  /**< Puts, reserves, commits and publishes that found no room. */
    uint64_t total_empty; /**< Takes. Each handle's part of it wraps at 2^32. */

    /**
     * From a message's put_at_ns (see jobs.h) to its first delivery, so with any delay. It is in
     * ticks of the kernel's clock, 1 to 10 ms. Each handle samples at most ten takes a second.
     * A store has samples for up to 128 queues, and one that is idle may lose them to another.
     */
    rlq_latency wait;
    /** From take to rlq_ack() or rlq_ack_batch(), for those of the same messages that get one. */
    rlq_latency work;
} rlq_queue_stats;

/** Returns 0, or -ENOENT if there is no such queue. */
RLQ_API int rlq_stat(rlq_store *store, const char *name, rlq_queue_stats *out);

/** The same `ready`, at a small part of the cost. Returns 0, or -EIDRM if the queue was dropped. */
RLQ_API int rlq_count_ready(rlq_queue *queue, uint64_t *out);

/** Call `visit` for each queue, in no set order. A non-zero result ends the list and is returned.
 */
RLQ_API int rlq_list(rlq_store *store, int (*visit)(const rlq_queue_stats *stats, void *context),
                     void *context);

enum rlq_name_kinds {
    RLQ_QUEUE_NAMES = 1,
    RLQ_STREAM_NAMES = 2,
};

/**
 * As rlq_list(), for names alone, at a small part of the cost. `kinds` is a set of rlq_name_kinds.
 * `count` gets how many there were. It may be NULL, and so may `visit`, which is cheaper still.
 */
RLQ_API int rlq_list_names(rlq_store *store, uint32_t kinds,
                           int (*visit)(const char *name, void *context), void *context,
                           uint64_t *count);

typedef struct rlq_lane_stats {
    uint64_t ready;
    uint64_t taken;
    uint64_t delayed;
    uint64_t buried;
} rlq_lane_stats;

/** Count the messages in each lane. Once a queue has used priorities, this visits them all. */
RLQ_API int rlq_stat_lanes(rlq_queue *queue, rlq_lane_stats out[RLQ_MAX_PRIORITY + 1]);

typedef struct rlq_holder_stats {
    uint32_t holder; /**< As in rlq_details. Reused once its handle has closed. */
    int32_t pid;     /**< For display: it may be in another namespace. */
    uint32_t leases; /**< Taken and not settled, lost ones included. */
    uint32_t is_waiting;
} rlq_holder_stats;

/** Call `visit` for each open handle but this one, as rlq_list() does. rlq_browse() has the ids. */
RLQ_API int rlq_list_holders(rlq_queue *queue,
                             int (*visit)(const rlq_holder_stats *stats, void *context),
                             void *context);

/**
 * Change the settings of a queue that may be in use. Fields left zero stay as they
 * are. Handles follow at their next call; messages keep the ttl, and leases the
 * deadline, that they have. A lowered limit discards nothing until the next put.
 *
 * Crash: all of the change happens, or none.
 *
 * Returns 0, or:
 *   -ENOENT  there is no such queue
 *   -EINVAL  the options hold a handle's setting, or a new alignment
 *   -EBUSY   a stopped process is in the middle of creating or changing a queue
 */
RLQ_API int rlq_configure(rlq_store *store, const char *name, const rlq_queue_options *options);

/**
 * Remove a queue and its messages, or a stream and its groups. Waiters wake with -EIDRM. Messages
 * that are held stay readable, and can be settled. The last of the queue's memory is freed when its
 * last handle closes.
 *
 * Returns 0, or -ENOENT if there is no such queue.
 */
RLQ_API int rlq_drop(rlq_store *store, const char *name);

enum rlq_drop_conditions {
    /** Or else -EBUSY: it has no consumer (see rlq_consume()). */
    RLQ_IF_UNUSED = 1 << 0,
    /**
     * Or else -ENOTEMPTY: no message is ready, delayed or buried. One that is taken goes with the
     * queue. A put during the call either counts or fails with -EIDRM; but on a memory queue it may
     * succeed and go with the queue.
     */
    RLQ_IF_EMPTY = 1 << 1,
};

/**
 * rlq_drop() a queue if it meets all of `conditions`, which may be 0. *ready, if not NULL, is set
 * to how many ready messages it had.
 */
RLQ_API int rlq_drop_if(rlq_store *store, const char *name, uint32_t conditions, uint64_t *ready);

#define RLQ_MAX_NUMA_NODES 64

enum rlq_log_io {
    RLQ_LOG_IO_URING = 1 << 0, /**< Or else plain system calls. */
    RLQ_LOG_DIRECT = 1 << 1,   /**< O_DIRECT, or else through the page cache. */
};

/** Its strings are valid until rlq_close(). */
typedef struct rlq_store_info {
    uint32_t struct_size;
    uint32_t layout_version;
    const char *path;
    const char *memory_file;
    uint64_t budget_bytes;
    uint64_t backed_bytes;   /**< Taken from the system; kept for reuse once free. */
    uint64_t used_bytes;     /**< Blocks in use: rings, bodies and drafts. */
    uint64_t max_body_bytes; /**< The largest body that the budget could hold. */
    uint32_t clients;        /**< Including the caller. */
    uint32_t queues;
    uint32_t streams;
    uint32_t exchanges;
    uint32_t owner;
    int32_t group;        /**< -1 if the store is its owner's alone. */
    uint32_t numa_policy; /**< enum rlq_numa_policy */
    uint32_t reserved;
    uint64_t numa_node_mask; /**< The nodes that the policy names. */
    /** Where the memory is, from a sample of pages. All 0 if the kernel will not say. */
    uint64_t numa_node_bytes[RLQ_MAX_NUMA_NODES];

    uint64_t disk_budget_bytes;  /**< The one in force just now; 0 if it is RLQ_ZERO. */
    uint64_t disk_charged_bytes; /**< Against that: the backlog, and the log as it would peak. */
    uint64_t backlog_bytes;      /**< What the file of messages that have left memory takes. */

    const char *log_dir;
    uint64_t log_bytes; /**< Of all its files, spare ones included. */
    uint32_t log_version;
    uint32_t log_io; /**< enum rlq_log_io: how this process writes. Both ways are as safe. */
    /** 0, or why durable puts are refused just now: ENOSPC, EIO and so on. */
    int32_t log_error;
    uint32_t reserved_too;

    /* By all clients, since the store's memory was made. */
    rlq_latency log_syncs; /**< Each write of what was waiting for the disk, to 1 µs. */
    uint64_t log_written_bytes;
    uint64_t log_failures; /**< Syncs that failed. */
    uint64_t log_compactions;
} rlq_store_info;

/**
 * Adds up every queue and all of the memory: about 1 ms for each 1,000 open queues, and for each
 * GiB of bodies over 2 KiB. Smaller messages cost less than half of that.
 */
RLQ_API int rlq_info(rlq_store *store, rlq_store_info *out);

/**
 * As rlq_info(), without the adding up. It leaves these at 0: backed_bytes, used_bytes,
 * max_body_bytes, numa_node_bytes, the disk's three figures, log_bytes and log_io.
 */
RLQ_API int rlq_info_brief(rlq_store *store, rlq_store_info *out);

/**
 * Raise the budget, for every client and for good.
 *
 * Returns 0, or -EINVAL if that would lower it, or raise it beyond what the live
 * memory can address: 32 GiB, or twice the budget that it began with.
 */
RLQ_API int rlq_set_budget(rlq_store *store, uint64_t budget_bytes);

/**
 * Change disk_budget_bytes (see rlq_store_options), for every client and for good. Lowering it
 * removes nothing. Returns 0, or -EINVAL if it is under 32 MiB.
 */
RLQ_API int rlq_set_disk_budget(rlq_store *store, uint64_t bytes);

/**
 * Verify the store and its log while others use it, calling `report`, if not NULL, with a
 * sentence for each fault. A queue that nobody has open is also audited: its
 * counts must match its messages, and all its memory must be accounted for.
 *
 * Returns 0, or -EUCLEAN if there was a fault.
 */
RLQ_API int rlq_check(rlq_store *store, void (*report)(const char *fault, void *context),
                      void *context);

/**
 * Make the log of the store at `path` (NULL: the default store) sound again, calling
 * `report`, if not NULL, with a sentence for each part that was lost and one on what
 * was saved. If the store's memory is live, the log is rewritten from that and nothing
 * is lost. Otherwise every record that can be read is kept, so acked messages may come
 * back, and the damaged files are set aside in the log's directory.
 *
 * Returns 0 if the store can now be opened, or as rlq_open() and rlq_compact() do.
 */
RLQ_API int rlq_repair(const char *path, void (*report)(const char *sentence, void *context),
                       void *context);

/**
 * Rewrite the log now with only what is live, and delete its older files, so that no
 * file holds a message that was removed before the call. The log is also compacted by
 * itself as it grows.
 *
 * Returns 0, or:
 *   -ENOSPC, -EROFS, -EIO  the log cannot be written
 *   -EBUSY   an export or a check is reading the log, or as for rlq_configure()
 */
RLQ_API int rlq_compact(rlq_store *store);

/**
 * Write to `fd`, which may be a pipe, what a power loss at one instant during the call
 * would leave: every queue, stream, group, exchange and binding, and all that the durable ones
 * hold. Others may use the store meanwhile, but its log is not compacted until the call returns.
 * *messages, if not NULL, is set to how many messages and entries were written.
 */
RLQ_API int rlq_export(rlq_store *store, int fd, uint64_t *messages);

/**
 * Read an export from `fd` and create its queues, with their messages, which get new
 * ids, and all else in it. Streams' entries keep theirs. It returns once they are on disk. After an
 * error, the queues that it created have been dropped; after a crash, drop them and import again.
 *
 * Returns 0, or:
 *   -EEXIST   the store has a queue of one of those names
 *   -EUCLEAN  it is not an export, or is damaged or cut short
 *   -EPROTO   it is from a later version of Ringlane
 *   -ENOSPC   it does not fit in the store's budget, or on the disk
 */
RLQ_API int rlq_import(rlq_store *store, int fd, uint64_t *messages);

/**
 * Remove the store at `path` (NULL: the default store) with its log and its memory, damaged
 * or not. Other files in its directory are left, and then so is the directory.
 *
 * Returns 0, or:
 *   -ENOENT  there is no store there
 *   -EBUSY   a client is attached
 *   -EUCLEAN the file that tells whether one is attached has been deleted
 */
RLQ_API int rlq_destroy(const char *path);

enum rlq_gc_flags {
    /** Report what would be removed, and remove nothing. */
    RLQ_GC_DRY_RUN = 1 << 0,
    /**
     * Also judge memory that was made in another mount namespace, as a container's
     * is. Its store looks gone unless it has the same path here.
     */
    RLQ_GC_ALL_NAMESPACES = 1 << 1,
};

typedef struct rlq_orphan {
    const char *memory_file;
    const char *store_path; /**< Where its store was last seen. */
    uint64_t backed_bytes;
} rlq_orphan;

/**
 * Remove the memory files in `memory_dir` (NULL: /dev/shm) that no client has
 * open and whose store is gone, calling `report`, if not NULL, for each. A store
 * that was moved looks gone until it has been opened at its new path.
 */
RLQ_API int rlq_gc(const char *memory_dir, uint32_t flags,
                   void (*report)(const rlq_orphan *orphan, void *context), void *context);

#ifdef __cplusplus
}
#endif

#endif
