/*
 * A queue handle: the private side of one holder. For the other roles it is the start of a
 * larger struct (roles.h).
 */
#ifndef CORE_HANDLE_H
#define CORE_HANDLE_H

#include "core/catalog.h"
#include "core/record.h"
#include "core/store.h"
#include "core/warming.h"
#include "ipc/ring.h"

/* Why the last put found no room: a gauge of the queue, or one of these. */
#define SHORT_OF_BUDGET GAUGES
#define SHORT_OF_READING (GAUGES + 1)  /* A lossless stream's reader is behind. */
#define SHORT_OF_TRIMMING (GAUGES + 2) /* A stream's deleted entries lie behind a live one. */
#define SHORT_OF_DISK (GAUGES + 3)

/* The longest body that rlq_put() copies by itself. */
#define MAX_SHORT_BYTES 128

/* No policy has this version, so a fast path that compares with it is never taken. */
#define NOT_PLAIN UINT64_MAX

struct rlq_queue {
    rlq_store *store;
    struct queue *shared;
    struct holder *holder;
    const _Atomic uint64_t *entry; /* In the catalog. */
    struct queue_ref ref;
    struct ring_view rings[FIRST_RINGS];
    struct ring_view *more_rings; /* See lanes.h. */
    struct pins pins;
    struct lot lot;

    /* The policy's version, if that lets this handle use the fast path. */
    uint64_t plain_put_version;
    uint64_t plain_take_version;
    uint32_t policy_version;
    enum role role;
    bool is_traced;
    bool wants_tracing; /* By rlq_trace_handle(). */

    /* Producing. */
    bool is_admitted; /* Its next put has been paid for: see exchange/fanout.h. */
    bool has_exact_limit;
    bool has_ready_limit;
    uint32_t highest_lane;
    uint32_t max_inline_bytes;
    uint32_t max_run_bytes;
    uint32_t max_joining_bytes; /* Of a body that follows another in a run, unchecked. */
    uint32_t shortage;
    char *scratch;           /* For one small draft at a time. */
    uint64_t scratch_serial; /* Odd while in use. */
    char *headers;           /* Those of the put in progress, encoded. */
    struct tick {
        uint64_t ms;         /* The date, as last read. */
        uint64_t first_put;  /* To have had it, by the ledger's count. */
        time_t flood_second; /* The same date, once a flood of puts has had it. */
    } tick;
    struct warming warming;
    int64_t last_deliver_at_ns;
    int64_t last_due_ns;

    /* Consuming. */
    bool is_taker;
    bool is_getter;
    bool sorts_returns;
    bool auto_acks;
    bool is_forwarder;
    bool has_begun_returns; /* Its take in order must reach them, whatever comes first. */
    bool took_suspect;      /* Its latest run was one. */
    bool took_short_batch;
    uint32_t window; /* As rlq_consume() gave it. */
    uint32_t max_leases;
    uint32_t lease_limit;        /* max_leases, or 0 while it holds a suspect that must be alone. */
    uint64_t leased_block_bytes; /* Of those that are not pinned. */
    uint32_t returns_sorted;     /* See returns.h. */
    uint64_t max_pinned_bytes;
    uint64_t announced_bytes; /* The memory settled in all, when producers were last told. */
    uint64_t announce_every_bytes;
    uint32_t streak;    /* Takes since the queue was last found empty. */
    uint32_t chases;    /* See let_flood_pass(). */
    uint32_t turn_lane; /* With weights: whose turn it is, and for how many more messages. */
    uint32_t turn_left;
    struct ring_view *last_ring; /* Of fresh messages, where its latest quick take was. */
    struct sampling {            /* See latency.h. */
        int32_t takes_left;
        int32_t skipped;
        uint64_t sampled_ms;
        rlq_message timed; /* Its id is 0 if there is none. */
        int64_t taken_ns;
    } sampling;
    int64_t swept_clock_ns;
    int64_t coarse_ns;            /* As last read, for the deadlines of leases. */
    int64_t timers_rest_until_ns; /* They found no room. */

    /* The bodies of timed leases, or what an auto-ack take returned. */
    TAILQ_HEAD(loans, pin) lent;

    /* Durability. Positions are in the journal. */
    bool is_logged;
    rlq_queue *journal;
    uint64_t last_entry;    /* After the latest that this handle has written. */
    uint64_t last_ticket;   /* Of its asynchronous puts. */
    uint64_t reported;      /* How far its poller has said that they are confirmed. */
    uint32_t seen_failures; /* Likewise. */
    bool is_unpaced;        /* These three are for a handle on the journal itself. */
    uint64_t unpaced_bytes;
    uint64_t paced_position;

    /* See backlog/state.h. */
    bool may_use_disk;
    bool is_loaders; /* What it puts has been in a store before, so its share is no limit. */
    uint64_t relogged_bytes;
    int64_t pause_ends_ns; /* 0 if it has none. See backlog_pace_retries(). */
    int64_t next_recount_ns;
    block_ref fetched_segment;
    struct read_ahead through_segments;
    struct read_ahead through_bodies;

    /* What the latest peek or browse copied. */
    char *copy;
    size_t copy_bytes;

    /* Waiting. */
    int64_t spin_ns;
    bool spin_adapts;
    bool waits_are_short[SIDES];
    _Atomic bool cancelled;

    struct membership {
        struct rlq_poller *poller;
        void *context;
        uint32_t events;
        bool wants_room;
        bool is_awake; /* These three are poll_set.c's. */
        TAILQ_ENTRY(rlq_queue) turn;
        LIST_ENTRY(rlq_queue) neighbours;
    } polled;

    /*
     * The handle that this one works for: an exchange that routes to it, or a group that reads it.
     * It waits as its leader and logs through its leader's journal.
     */
    rlq_queue *leader;
    rlq_queue *dead_letter_exchange; /* Kept for the routes that it has compiled. */

    bool owns_queue;
    struct policy policy; /* A private copy, as of the start of the call, cut to own_ttr_ns. */
    int64_t own_ttr_ns;   /* As rlq_set_ttr() gave it, or 0. */
    LIST_ENTRY(rlq_queue) link;
};

/* For the library's own short-lived handles, which are in no list and so need no mutex. */
int handle_attach(rlq_store *store, struct queue_ref queue, rlq_queue **out);
int handle_attach_by_name(rlq_store *store, struct catalog_name name, rlq_queue **out);

/* Tells producers of any room that the handle has made. NULL is ignored. */
void handle_detach(rlq_queue *queue);

int handle_fail(const rlq_queue *queue);

static inline rlq_queue *handle_of_pins(struct pins *pins)
{
    return (rlq_queue *)((char *)pins - offsetof(rlq_queue, pins));
}

ALWAYS_INLINE rlq_queue *handle_leader(rlq_queue *queue)
{
    return unlikely(queue->leader != NULL) ? queue->leader : queue;
}

/* Leases and drafts can still be settled after a drop. */
ALWAYS_INLINE bool handle_is_ours(const rlq_queue *queue)
{
    return likely(queue != NULL && !store_is_inherited(queue->store));
}

void handle_read_policy(rlq_queue *queue);

/* Works out which of the quick ways its policy and its tracing leave open. */
void handle_choose_ways(rlq_queue *queue);

ALWAYS_INLINE int handle_check_owner(rlq_queue *queue)
{
    if (!handle_is_ours(queue))
        return handle_fail(queue);
    if (unlikely(atomic_load(&queue->shared->policy_version) != queue->policy_version))
        handle_read_policy(queue);
    return 0;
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

/* For a handle of any role. */
ALWAYS_INLINE int handle_check_live(rlq_queue *queue)
{
    return handle_is_usable(queue) ? handle_check_owner(queue) : handle_fail(queue);
}

ALWAYS_INLINE int handle_check(rlq_queue *queue)
{
    return handle_is_usable(queue) && likely(queue->role == ROLE_QUEUE) ? handle_check_owner(queue)
                                                                        : handle_fail(queue);
}

/* A stream's ids follow from it, so there it is exact. */
ALWAYS_INLINE uint64_t handle_put_time_ms(const rlq_queue *queue)
{
    return unlikely(queue->role == ROLE_STREAM) ? (uint64_t)(wall_now_ns() / MILLISECOND)
                                                : put_time_ms();
}

/* Whether the room that its last put lacked is the whole store's. */
static inline bool handle_is_short_in_store(const rlq_queue *queue)
{
    return queue->shortage == SHORT_OF_BUDGET || queue->shortage == SHORT_OF_DISK;
}

static inline uint32_t handle_lane_for(const rlq_queue *queue, uint32_t priority)
{
    return MIN(priority, queue->highest_lane);
}

/* Whether each of its takes has to start max_unused_ns again. */
static inline bool handle_renews_by_taking(const rlq_queue *queue)
{
    return queue->is_getter && queue->policy.max_unused_ns != 0;
}

/* For a call on two handles, which must die together. */
int handle_check_pair(rlq_queue *queue, rlq_queue *target);

/* Relaxed: a change that a call misses has not returned to its caller yet. */
ALWAYS_INLINE bool handle_is_at(const rlq_queue *queue, uint64_t policy_version)
{
    return load_relaxed(&queue->shared->policy_version) == policy_version;
}

/* Relaxed: only this handle changes it. */
ALWAYS_INLINE uint32_t handle_leases(const rlq_queue *queue)
{
    return load_relaxed(&queue->holder->leases);
}

ALWAYS_INLINE void handle_count_leases(rlq_queue *queue, int32_t change, int64_t block_bytes)
{
    /* Release: pairs with overflow.c's census, which would count an acked message as ready. */
    store_release(&queue->holder->leases, handle_leases(queue) + (uint32_t)change);
    if (unlikely(block_bytes != 0))
        queue->leased_block_bytes += (uint64_t)block_bytes;
}

int handle_add_pins(rlq_queue *queue);

/* Call before any step that may keep a pin after the call returns. */
ALWAYS_INLINE int handle_ensure_pins(rlq_queue *queue)
{
    return likely(queue->pins.free_count > SPARE_PINS) ? 0 : handle_add_pins(queue);
}

/* Before the commit of a message with a ttl, so that sweeps look for it. */
static inline void handle_note_ttl(rlq_queue *queue)
{
    if (unlikely(!load_relaxed(&queue->shared->has_ttls)))
        atomic_store(&queue->shared->has_ttls, true);
}

/* Hands one use of a pin to the handle's list, until handle_end_loan(). */
static inline void handle_lend(rlq_queue *queue, struct pin *pin)
{
    if (pin->loans++ == 0)
        TAILQ_INSERT_TAIL(&queue->lent, pin, lent);
}

void handle_end_loan(rlq_queue *queue, struct pin *pin);
void handle_end_loans(rlq_queue *queue);

/* Recomputes what follows from the queue's share of memory, which moves with the budget. */
void handle_fit_to_share(rlq_queue *queue);

static inline int check_timeout(int64_t timeout_ns)
{
    return likely(timeout_ns >= RLQ_FOREVER)
               ? 0
               : fail(EINVAL, "a timeout must be RLQ_FOREVER, or 0 or more nanoseconds");
}

#endif
