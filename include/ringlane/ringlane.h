/*
 * Ringlane: a crash-safe message queue in shared memory.
 *
 * This header is the API reference for stores, queues and messages.
 * <ringlane/poll.h> waits on several queues; <ringlane/admin.h> inspects and
 * removes them.
 *
 * Errors:  calls return 0 or a negative errno, and rlq_last_error() explains it.
 *          Besides those listed, any call may return:
 *            -EINVAL   an argument is wrong
 *            -EIDRM    the queue was dropped
 *            -ECHILD   the handle was inherited through fork(); open a new one
 *            -EUCLEAN  the store is damaged
 * Threads: a store handle is thread-safe. A queue handle belongs to one thread
 *          at a time; open one for each thread.
 * Options: pass NULL for the defaults. Otherwise set struct_size to the size of
 *          the struct; a field left zero keeps its default.
 * Signals: a signal does not end a wait. Call rlq_cancel() from its handler.
 */
#ifndef RINGLANE_RINGLANE_H
#define RINGLANE_RINGLANE_H

#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

#ifdef __cplusplus
extern "C" {
#endif

#define RLQ_API __attribute__((visibility("default")))

#define RLQ_VERSION "0.1.0"

/** A timeout that never ends. Timeouts are in nanoseconds; 0 does not wait. */
#define RLQ_FOREVER INT64_C(-1)

#define RLQ_MAX_NAME_BYTES 255
#define RLQ_MAX_BODY_BYTES (UINT64_C(1) << 30)

typedef struct rlq_store rlq_store;
typedef struct rlq_queue rlq_queue;

/** The version of the library that is running, which RLQ_VERSION may not be. */
RLQ_API const char *rlq_version(void);

/**
 * A sentence on the cause and remedy of this thread's latest failed call. It is
 * valid until the thread's next call, and means nothing after a success.
 */
RLQ_API const char *rlq_last_error(void);

/* Stores ------------------------------------------------------------------ */

enum rlq_store_flags {
    /** Fail with -ENOENT rather than create the store. */
    RLQ_STORE_EXISTING = 1 << 0,
    /** Take the whole budget now and map it, so that no put meets a page fault. */
    RLQ_STORE_PREFAULT = 1 << 1,
    /**
     * Prefault, and mlock() the memory. RLIMIT_MEMLOCK must allow the budget. A
     * program that uses mlockall() must call it first, or with MCL_ONFAULT.
     */
    RLQ_STORE_LOCK = 1 << 2,
    /** Ask for transparent huge pages. The kernel may decline. */
    RLQ_STORE_HUGE_PAGES = 1 << 3,
};

enum rlq_numa_policy {
    RLQ_NUMA_DEFAULT = 0,
    RLQ_NUMA_BIND = 1,
    RLQ_NUMA_INTERLEAVE = 2,
};

/**
 * The flags apply to this attachment. The other fields are the store's own:
 * they are fixed when it is created, except that the budget can be raised.
 */
typedef struct rlq_store_options {
    uint32_t struct_size;
    uint32_t flags; /**< enum rlq_store_flags */
    /**
     * The most memory that the store may take, from 1 MiB to 256 GiB. An existing
     * store's budget is raised to this. Default: half of the memory file
     * system, at most 4 GiB.
     */
    uint64_t budget_bytes;
    /** A Unix group, by name or number, that may use the store. Default: owner only. */
    const char *group;
    /** The directory for the memory file. Default: /dev/shm. */
    const char *memory_dir;
    /** NUMA nodes for numa_policy, such as "0" or "0-1,3". Default: all. */
    const char *numa_nodes;
    /** enum rlq_numa_policy. Advisory: rlq_info() tells where the memory is. */
    uint32_t numa_policy;
    uint32_t reserved;
} rlq_store_options;

/**
 * Attach to the store in the directory `path`, creating it if need be. A NULL
 * path means $RINGLANE_STORE, else "ringlane" under $XDG_STATE_HOME or
 * ~/.local/state.
 *
 * Crash: the store's descriptors are what tells others that this client lives.
 *        Do not close them behind its back, with closefrom() for instance.
 *
 * Returns 0, or leaves *out untouched and returns:
 *   -ENOENT   RLQ_STORE_EXISTING was set and there is no store
 *   -EACCES   the store belongs to someone else
 *   -EEXIST   the store has another group, memory directory or NUMA policy; or
 *             the directory has files that a new store would overwrite
 *   -ESTALE   the store's memory is in use, but was deleted or is out of sight
 *   -EPROTO   the store was made by an incompatible version of Ringlane
 *   -ENOSPC   the memory file system is full
 *   -EUSERS   2,048 clients are attached already
 *   -EBUSY    a stopped process is in the middle of creating the store
 */
RLQ_API int rlq_open(const char *path, const rlq_store_options *options, rlq_store **out);

/**
 * Detach, closing every queue handle and poller of this store. Messages stay in
 * the store. No other thread may be using it. NULL is ignored.
 */
RLQ_API void rlq_close(rlq_store *store);

/* Queues ------------------------------------------------------------------ */

enum rlq_queue_flags {
    /** The queue lives in memory alone: it survives any process, but no reboot. */
    RLQ_QUEUE_MEMORY = 1 << 0,
    /** At a limit, discard and count the oldest ready message instead of waiting. */
    RLQ_QUEUE_DROP_OLDEST = 1 << 1,
    /** Never create the queue: wait up to wait_ns for it, then fail with -ENOENT. */
    RLQ_QUEUE_EXISTING = 1 << 2,
    /** Sleep at once in a wait, without spinning first. */
    RLQ_QUEUE_NO_SPIN = 1 << 3,
};

typedef struct rlq_queue_options {
    uint32_t struct_size;
    uint32_t flags; /**< enum rlq_queue_flags */

    /* The queue's own settings. A message counts from the start of its put to its ack. */

    /** The most messages in the queue. Exact. Default: no limit. */
    uint64_t max_messages;
    /** The most bytes of bodies in the queue. Exact. Default: no limit. */
    uint64_t max_bytes;
    /**
     * The queue's share of the store's memory, overhead included; at least
     * 128 KiB. Approximate, and an empty queue accepts one message of any size.
     * Default: half of the budget.
     */
    uint64_t max_memory_bytes;
    /**
     * Bodies of at least this many bytes start at a multiple of it: a power of
     * two up to 4096. Every body is aligned to 16, and one over 2 KiB to 1024.
     */
    uint32_t alignment;

    /* This handle's settings. */

    /** The most messages taken and not yet settled. Default: 4096. */
    uint32_t max_leases;
    /**
     * How long a wait spins before it sleeps; RLQ_FOREVER never sleeps.
     * Default: up to 50 µs, and only while recent waits were that short.
     */
    int64_t spin_ns;
    /** With RLQ_QUEUE_EXISTING, how long to wait for the queue to be created. */
    int64_t wait_ns;
} rlq_queue_options;

/**
 * Open a handle on the queue `name`, creating the queue if need be. A name is
 * any 1 to 255 bytes.
 *
 * Returns 0, or leaves *out untouched and returns:
 *   -ENOTSUP  a new queue would be durable, which this version cannot provide;
 *             set RLQ_QUEUE_MEMORY
 *   -ENOENT   RLQ_QUEUE_EXISTING was set and the queue did not appear
 *   -EEXIST   the queue exists with other settings than those given
 *   -ENOSPC   the store has no room for another queue or handle
 *   -EBUSY    a stopped process is in the middle of creating a queue
 */
RLQ_API int rlq_queue_open(rlq_store *store, const char *name, const rlq_queue_options *options,
                           rlq_queue **out);

/** Abort the handle's drafts, release its messages and free it. NULL is ignored. */
RLQ_API void rlq_queue_close(rlq_queue *queue);

/**
 * End the handle's wait with -ECANCELED, or its next wait if it is not waiting.
 *
 * Threads: any thread, and safe in a signal handler.
 */
RLQ_API void rlq_cancel(rlq_queue *queue);

/* Producing --------------------------------------------------------------- */

enum rlq_put_flags {
    /** Fail with -EAGAIN rather than wait for room. */
    RLQ_PUT_NO_WAIT = 1 << 0,
};

typedef struct rlq_put_options {
    uint32_t struct_size;
    uint32_t flags; /**< enum rlq_put_flags */
    /** How long to wait for room. Default: for ever. */
    int64_t timeout_ns;
    /** If not NULL, receives the id of each message once it is committed. */
    uint64_t *ids;
} rlq_put_options;

/**
 * Copy one message into the queue.
 *
 * Waiting: while the queue or the store is full, for as long as options allows.
 * Crash:   the message is delivered whole or not at all.
 *
 * Returns 0, or puts nothing and returns:
 *   -EAGAIN     there was still no room when the wait ended
 *   -EMSGSIZE   the message could never fit in this queue
 *   -ENOSPC     the memory file system ran out before the budget did
 *   -ECANCELED  rlq_cancel() ended the wait
 */
RLQ_API int rlq_put(rlq_queue *queue, const void *data, size_t size,
                    const rlq_put_options *options);

/**
 * Put `count` messages in order, much faster than one at a time. The batch is
 * not atomic: other producers' messages may come between its own, and an error
 * or a crash leaves a prefix of it in the queue.
 *
 * Returns as rlq_put() does. *put_count, if not NULL, is how many were put.
 */
RLQ_API int rlq_put_batch(rlq_queue *queue, const struct iovec *bodies, size_t count,
                          const rlq_put_options *options, size_t *put_count);

/** A message being written. */
typedef struct rlq_draft {
    void *data;
    size_t size; /**< May be lowered before rlq_commit(). */
    uint64_t internal[4];
} rlq_draft;

/**
 * Reserve room for one message, to be written in place. A draft holds up
 * nobody: it takes its place in the queue at commit. A handle may have many
 * drafts and settle them in any order. Bodies up to 2 KiB are copied once at
 * commit, which is faster than sharing a block of that size.
 *
 * Ownership: out->data is the caller's until rlq_commit() or rlq_abort().
 * Waiting:   while the queue or the store is full, for as long as options allows.
 * Crash:     a message never committed is never delivered.
 *
 * Returns 0, or leaves *out untouched and returns as rlq_put() does.
 */
RLQ_API int rlq_reserve(rlq_queue *queue, size_t size, const rlq_put_options *options,
                        rlq_draft *out);

/**
 * Publish the first draft->size bytes of a draft.
 *
 * Waiting: if the queue has filled since rlq_reserve(), as its options allowed.
 *
 * Returns as rlq_put() does. After an error the draft is still open: commit it
 * again or abort it.
 */
RLQ_API int rlq_commit(rlq_queue *queue, rlq_draft *draft);

/** Discard a draft. */
RLQ_API int rlq_abort(rlq_queue *queue, rlq_draft *draft);

/* Consuming --------------------------------------------------------------- */

/** One delivery. The struct may be copied; the lease can be settled once. */
typedef struct rlq_message {
    const void *data;
    size_t size;
    /** Never 0 and never reused, and the same in each delivery. Ids have gaps. */
    uint64_t id;
    /** 1 at the first delivery. */
    uint32_t attempt;
    uint32_t reserved;
    uint64_t internal[2];
} rlq_message;

/**
 * Lease the next message, to be read in place. Redeliveries come first. A handle
 * may hold many leases and settle them in any order.
 *
 * Ownership: out->data is valid until the message is acked or released, or the
 *            handle is closed.
 * Crash:     the message is delivered again, within 250 ms.
 *
 * Returns 0, or:
 *   -EAGAIN     nothing came within timeout_ns
 *   -ENOBUFS    the handle holds max_leases messages, or its messages pin half
 *               of the queue's share of memory; settle some first
 *   -ECANCELED  rlq_cancel() ended the wait
 */
RLQ_API int rlq_take(rlq_queue *queue, int64_t timeout_ns, rlq_message *out);

/**
 * Lease up to `capacity` messages, waiting only for the first.
 *
 * Returns 0 with *count at least 1, or as rlq_take() does with *count 0.
 */
RLQ_API int rlq_take_batch(rlq_queue *queue, int64_t timeout_ns, rlq_message *out, size_t capacity,
                           size_t *count);

/**
 * Remove a message for good. Never waits, and needs no room.
 *
 * Returns 0, or -EINVAL if this handle does not hold the message.
 */
RLQ_API int rlq_ack(rlq_queue *queue, const rlq_message *message);

/**
 * Ack `count` messages, fastest in the order in which they were taken.
 *
 * Returns 0, or -EINVAL if the handle does not hold one; the others are acked.
 */
RLQ_API int rlq_ack_batch(rlq_queue *queue, const rlq_message *messages, size_t count);

/**
 * Give a message back. It is delivered again, ahead of undelivered messages,
 * with the same id and the next attempt. Never waits for room.
 *
 * Returns 0, or:
 *   -EINVAL  this handle does not hold the message
 *   -ENOSPC  the store is full and so is its reserve; the lease is still held
 */
RLQ_API int rlq_release(rlq_queue *queue, const rlq_message *message);

#ifdef __cplusplus
}
#endif

#endif
