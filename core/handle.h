/* A queue handle: the private side of one holder. */
#ifndef CORE_HANDLE_H
#define CORE_HANDLE_H

#include "core/record.h"
#include "core/store.h"
#include "ipc/ring.h"

/* Why the last put found no room: a gauge of the queue, or this. */
#define SHORT_OF_BUDGET GAUGES

struct rlq_queue {
    rlq_store *store;
    struct queue *shared;
    struct holder *holder;
    const _Atomic uint64_t *entry; /* In the catalog. */
    struct queue_ref ref;
    struct ring_view rings[RINGS_PER_ROSTER];
    struct pins pins;

    /* Producing. */
    bool has_exact_limit;
    bool fills_drafts; /* Its last commit used most of what was reserved. */
    uint32_t max_inline_bytes;
    uint32_t max_run_bytes;
    uint32_t shortage;
    char *scratch;           /* For one small draft at a time. */
    uint64_t scratch_serial; /* Odd while in use. */

    /* Consuming. */
    bool is_taker;
    uint32_t max_leases;
    uint64_t leased_block_bytes;
    uint64_t max_pinned_bytes;
    uint64_t announced_bytes; /* The memory settled in all, when producers were last told. */
    uint64_t announce_every_bytes;
    uint32_t streak; /* Takes since the queue was last found empty. */
    int64_t checked_clock_ns;

    /* Waiting. */
    int64_t spin_ns;
    bool spin_adapts;
    bool waits_are_short[SIDES];
    _Atomic bool cancelled;

    struct membership {
        struct rlq_poller *poller;
        void *context;
        uint32_t events;
        uint32_t index;
        bool wants_room;
    } polled;

    LIST_ENTRY(rlq_queue) link;
};

/* For the library's own short-lived handles, which are in no list and so need no mutex. */
int handle_attach(rlq_store *store, struct queue_ref queue, rlq_queue **out);
void handle_detach(rlq_queue *queue);

int handle_fail(const rlq_queue *queue);

/* Leases and drafts can still be settled after a drop. */
ALWAYS_INLINE bool handle_is_ours(const rlq_queue *queue)
{
    return likely(queue != NULL && !store_is_inherited(queue->store));
}

ALWAYS_INLINE int handle_check_owner(const rlq_queue *queue)
{
    return handle_is_ours(queue) ? 0 : handle_fail(queue);
}

/* Sequentially consistent: a sleeper looks here after raising its flag. */
ALWAYS_INLINE bool handle_is_dropped(const rlq_queue *queue)
{
    return atomic_load(queue->entry) != queue->ref.live_word;
}

ALWAYS_INLINE bool handle_is_usable(const rlq_queue *queue)
{
    return handle_is_ours(queue) && likely(!handle_is_dropped(queue));
}

ALWAYS_INLINE int handle_check(const rlq_queue *queue)
{
    return handle_is_usable(queue) ? 0 : handle_fail(queue);
}

/* Relaxed, as is the store below: others read this only for statistics. */
ALWAYS_INLINE uint32_t handle_leases(const rlq_queue *queue)
{
    return load_relaxed(&queue->holder->leases);
}

ALWAYS_INLINE void handle_count_leases(rlq_queue *queue, int32_t change, int64_t block_bytes)
{
    store_relaxed(&queue->holder->leases, handle_leases(queue) + (uint32_t)change);
    if (unlikely(block_bytes != 0))
        queue->leased_block_bytes += (uint64_t)block_bytes;
}

int handle_add_pins(rlq_queue *queue);

/* Call before any step that may keep a pin after the call returns. */
ALWAYS_INLINE int handle_ensure_pins(rlq_queue *queue)
{
    return likely(queue->pins.free_count > SPARE_PINS) ? 0 : handle_add_pins(queue);
}

/* Recomputes what follows from the queue's share of memory, which moves with the budget. */
void handle_fit_to_share(rlq_queue *queue);

static inline int check_timeout(int64_t timeout_ns)
{
    return likely(timeout_ns >= RLQ_FOREVER)
               ? 0
               : fail(EINVAL, "a timeout must be RLQ_FOREVER, or 0 or more nanoseconds");
}

#endif
