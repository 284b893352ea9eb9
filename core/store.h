/* One client's view of a store. */
#ifndef CORE_STORE_H
#define CORE_STORE_H

#include "core/identity.h"
#include "core/layout.h"
#include "ipc/error.h"
#include "ipc/pins.h"

#include <pthread.h>
#include <ringlane/trace.h>

/*
 * Someone sweeps at most this often, and no waiter sleeps longer than
 * MAX_SLEEP_NS. So a death is noticed within 130 ms, or within 210 ms if the
 * client whose turn it was dies or stops.
 */
#define SWEEP_PERIOD_NS (50 * MILLISECOND)
#define MAX_SLEEP_NS (80 * MILLISECOND)

#define LOG_TIMERS 4
#define NAME_HINTS 16384

/* One client's side of the log. */
struct log_client {
    int dir_fd;
    char path[PATH_MAX + sizeof "/" LOG_DIR];
    bool is_loading; /* The queues are being rebuilt from the log, so nothing is logged. */
    bool is_async;   /* RLQ_STORE_ASYNC */
    _Atomic bool has_written;
    _Atomic uint32_t files_made;
    _Atomic int64_t weighing_ns; /* How long it last took to tell what is live. */
    struct log_writer *_Atomic idle_writer;
    _Atomic uint64_t open_segment; /* Its number above its descriptor, or 0: see wal/writer.h. */

    /* See wal/service.h. The last four are the thread's. */
    _Atomic bool uses_durable_queues;
    _Atomic bool is_serving_itself;
    _Atomic bool is_listed;
    _Atomic int64_t flushed_ns;
    _Atomic uint32_t wants;
    _Atomic uint64_t last_entry;
    _Atomic uint64_t last_urgent;
    TAILQ_ENTRY(rlq_store) link;
    rlq_queue *journal;
    int64_t upkeep_at_ns;
    struct log_timer {
        int64_t at_ns; /* 0 if it is not running. */
        uint64_t position;
    } timers[LOG_TIMERS];
};

struct tracer {
    void (*report)(const rlq_request *request, void *context); /* NULL if there is none. */
    void *context;
    uint32_t flags;
};

struct rlq_store {
    struct store_header *header;
    struct table queues;
    struct table holders;
    struct heap heap;
    struct region region;
    uint32_t client;

    struct store_dir dir;
    struct identity identity;
    bool has_unrecorded_budgets; /* That has them, and its file does not. */
    struct ownership ownership;
    char memory_file[PATH_MAX];

    struct log_client log;
    struct backlog backlog;
    struct tracer tracer;
    _Atomic uint32_t next_doorbell;
    _Atomic int64_t next_scavenge_ns;

    pthread_mutex_t mutex; /* For these lists alone; no put, take or ack needs it. */
    LIST_HEAD(, rlq_queue) handles;
    LIST_HEAD(, rlq_poller) pollers;

    _Atomic uint16_t name_hints[NAME_HINTS]; /* By a name's hash: where it last was found. */
};

static inline struct queue *store_queue(const rlq_store *store, uint32_t index)
{
    return table_record(&store->queues, index);
}

static inline struct holder *store_holder(const rlq_store *store, uint32_t id)
{
    return table_record(&store->holders, id);
}

static inline struct roster store_roster(const rlq_store *store, uint32_t index)
{
    struct queue *queue = store_queue(store, index);
    return (struct roster){&store->holders, &queue->first_holder, queue->rings, &queue->ring_table,
                           &queue->stripes};
}

static inline bool store_is_inherited(const rlq_store *store)
{
    return store->dir.locks.inherited;
}

static inline uint64_t store_budget_bytes(const rlq_store *store)
{
    return atomic_load(&store->header->heap.budget.bytes);
}

/* As rlq_open(). With `salvage`, a damaged log is read as far as it can be. */
struct salvage;
int store_attach(const char *path, const rlq_store_options *options, struct salvage *salvage,
                 rlq_store **out);

int store_become_client(rlq_store *store);

/* Returns 0 if the handle can be used. */
int store_check_handle(const rlq_store *store);

void store_lock_lists(rlq_store *store);
void store_unlock_lists(rlq_store *store);

/* For option and result structs, which all start with struct_size and most with flags. */
int fail_struct(const char *type, uint32_t struct_size, size_t expected, uint32_t unknown_flags);

#define CHECK_OPTIONS(type, options, known_flags)                                                  \
    (likely((options)->struct_size == sizeof(type) &&                                              \
            !((options)->flags & ~(uint32_t)(known_flags)))                                        \
         ? 0                                                                                       \
         : fail_struct(#type, (options)->struct_size, sizeof(type),                                \
                       (options)->flags & ~(uint32_t)(known_flags)))

/* Grows the table of queues or of holders. For `essential`, see pages_grow_table(). */
int store_grow_table(rlq_store *store, const struct table *table, uint32_t count, bool essential);

/* Sets aside `count` positions, which are never used again, even after a reboot. */
int store_take_positions(rlq_store *store, uint64_t count, uint64_t *first);

/* An id for a message that does not start in a ring, or needs its id beforehand. */
int store_new_id(rlq_store *store, uint64_t *id);

/* Hands back positions that were not used, if nobody has taken any since. */
void store_return_positions(rlq_store *store, uint64_t count, uint64_t first);

/* What fits beside the tables, the reserve and idle rings. Reads every queue's summary. */
uint64_t store_max_body_bytes(const rlq_store *store);

#endif
