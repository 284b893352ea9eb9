#include "core/tidy.h"

#include "core/catalog.h"
#include "core/lanes.h"
#include "core/lifetime.h"
#include "core/roles.h"
#include "core/segments.h"
#include "core/stats.h"
#include "core/timers.h"

/* Bounds what one sweep costs the call that happens to run it. */
#define QUEUES_PER_TURN 256
#define QUEUES_PER_SHORT_TURN 32

/* The barrier is slow, so the evictions of many queues share one. */
#define EVICTIONS_PER_BARRIER 256

struct evictions {
    rlq_store *store;
    struct queue_ref queue; /* The one being searched, */
    rlq_queue *visitor;     /* and a handle on it, once one is needed. */
    bool needs_barrier;
    size_t count;
    struct eviction {
        struct queue_ref queue;
        block_ref segment;
    } list[EVICTIONS_PER_BARRIER];
};

static rlq_queue *visit(struct evictions *evictions)
{
    if (evictions->visitor == NULL)
        (void)handle_attach(evictions->store, evictions->queue, &evictions->visitor);
    return evictions->visitor;
}

static void carry_out(struct evictions *evictions)
{
    if (evictions->needs_barrier)
        barrier_heavy();

    rlq_queue *queue = NULL;
    for (size_t i = 0; i < evictions->count; i++) {
        const struct eviction *next = &evictions->list[i];
        if (evictions->visitor != NULL &&
            evictions->visitor->ref.live_word == next->queue.live_word &&
            evictions->visitor->ref.index == next->queue.index) {
            pins_evict(&evictions->visitor->pins, next->segment);
            continue;
        }
        if (queue == NULL || queue->ref.index != next->queue.index) {
            handle_detach(queue);
            queue = NULL;
            if (handle_attach(evictions->store, next->queue, &queue) != 0)
                continue;
        }
        pins_evict(&queue->pins, next->segment);
    }
    handle_detach(queue);
    evictions->count = 0;
    evictions->needs_barrier = false;
}

static void add_eviction(block_ref segment, bool needs_barrier, void *context)
{
    /* Neighbours often rest on one segment, and each eviction scans them all. */
    struct evictions *evictions = context;
    if (evictions->count > 0 && evictions->list[evictions->count - 1].segment == segment)
        return;

    evictions->list[evictions->count++] = (struct eviction){evictions->queue, segment};
    evictions->needs_barrier |= needs_barrier;
    if (evictions->count == EVICTIONS_PER_BARRIER)
        carry_out(evictions);
}

/* Shrinking takes a small block before it frees a large one, which a full store has to find. */
static bool shrink(struct evictions *evictions, rlq_queue *queue, struct ring_view *ring,
                   bool is_large)
{
    if (segments_shrink(queue, ring, HEAP_NORMAL))
        return true;
    if (evictions->count > 0) {
        carry_out(evictions);
        if (segments_shrink(queue, ring, HEAP_NORMAL))
            return true;
    }
    return is_large && segments_shrink(queue, ring, HEAP_RESERVE);
}

/* A small segment is replaced too if it lies in the reserve, or idle rings would use that up. */
static bool shrink_if_empty(struct evictions *evictions, uint32_t number)
{
    rlq_store *store = evictions->store;
    struct roster roster = store_roster(store, evictions->queue.index);
    /* Only a handle keeps the table of rings from being freed. */
    if (number >= FIRST_RINGS && visit(evictions) == NULL)
        return false;
    const struct ring *shared = roster_ring(&roster, &store->heap, number);
    if (shared == NULL)
        return false;
    block_ref tail = atomic_load(&shared->tail);
    bool is_large = ring_tail_bytes(&store->heap, shared) > IDLE_SEGMENT_BYTES;
    bool in_reserve = tail != 0 && !block_is_on_disk(tail) &&
                      block_page(tail) < store->heap.pages.budget->reserve_pages;

    rlq_queue *queue;
    struct ring_view *ring;
    if (!(is_large || in_reserve) || (queue = visit(evictions)) == NULL ||
        lanes_ring(queue, number, &ring) != 0)
        return false;
    bool shrank = ring_state(ring) == RING_EMPTY && shrink(evictions, queue, ring, is_large);
    (void)ring_state(ring); /* Moves the head past the old segment. */
    ring_view_leave(ring);
    return shrank;
}

static void run_timers(struct evictions *evictions, const struct totals *totals)
{
    const struct queue *shared = store_queue(evictions->store, evictions->queue.index);
    bool is_due = time_has_come(queue_next_timer_ns(shared), coarse_now_ns());
    bool may_expire = atomic_load(&shared->has_ttls) && totals_in_rings(totals) > 0;
    rlq_queue *queue = is_due || may_expire ? visit(evictions) : NULL;
    if (queue != NULL && is_due)
        timers_run(queue);
    if (queue != NULL && may_expire)
        timers_expire_heads(queue);
}

static uint64_t count_parked(const struct totals *totals)
{
    uint64_t parked = 0;
    for (enum kind kind = 0; kind < KINDS; kind++)
        parked += totals_parked(totals, kind);
    return parked;
}

void tidy_index(rlq_queue *queue)
{
    struct totals totals;
    do
        totals = queue_totals(queue->store, queue->ref.index);
    while (index_fit(&queue->pins, &queue->shared->parking.index, count_parked(&totals)));
}

static bool fit_index(struct evictions *evictions, const struct totals *totals)
{
    uint64_t parked = count_parked(totals);
    rlq_store *store = evictions->store;
    struct index *index = &store_queue(store, evictions->queue.index)->parking.index;
    rlq_queue *queue = index_is_loose(&store->heap, index, parked) ? visit(evictions) : NULL;
    return queue != NULL && index_fit(&queue->pins, index, parked);
}

static bool tidy_queue(struct evictions *evictions, enum tidiness tidiness)
{
    rlq_store *store = evictions->store;
    struct queue *shared = store_queue(store, evictions->queue.index);
    struct totals totals = queue_totals(store, evictions->queue.index);
    run_timers(evictions, &totals);
    if (role_needs_tidying(store, evictions->queue, &totals) && visit(evictions) != NULL)
        role_tidy(evictions->visitor);
    lifetime_sweep(store, evictions->queue);

    bool quiet[RINGS_PER_LANE];
    for (enum ring_name name = 0; name < RINGS_PER_LANE; name++) {
        uint64_t puts = totals.of[name == RING_FRESH ? COUNT_IN + GAUGE_MEMORY : COUNT_REDELIVERED];
        if (evictions->queue.index == JOURNAL_INDEX) /* It keeps no counts. */
            puts = atomic_load(&store->header->log.durable);
        quiet[name] =
            atomic_exchange(&shared->puts_when_tidied[name], (uint32_t)puts) == (uint32_t)puts ||
            tidiness == TIDY_ALL_QUEUES;
    }

    /* With one lane, the counts can tell that its fresh ring is not empty. */
    uint32_t rings = rings_in_use(shared);
    bool may_be_empty = rings > FIRST_RINGS || totals_in_rings(&totals) <= totals.leases;
    bool shrank = fit_index(evictions, &totals);
    for (uint32_t number = rings; number-- > 0;) {
        enum ring_name name = number % RINGS_PER_LANE;
        if (quiet[name] && (name == RING_RETURNED || may_be_empty))
            shrank |= shrink_if_empty(evictions, number);
    }

    struct roster roster = store_roster(store, evictions->queue.index);
    if ((shrank || quiet[RING_FRESH]) && (rings == FIRST_RINGS || visit(evictions) != NULL))
        pins_find_stale_rests(&store->heap, &roster, add_eviction, evictions);
    handle_detach(evictions->visitor);
    evictions->visitor = NULL;
    return shrank;
}

bool tidy(rlq_store *store, enum tidiness tidiness)
{
    uint32_t queues = table_used(&store->queues);
    uint32_t turn = tidiness == TIDY_FEW_QUEUES ? QUEUES_PER_SHORT_TURN : QUEUES_PER_TURN;
    uint32_t count = tidiness == TIDY_ALL_QUEUES ? queues : MIN(queues, turn);
    uint32_t first = atomic_fetch_add(&store->header->tidy_rover, count);

    struct evictions evictions = {.store = store};
    bool shrank = false;
    for (uint32_t step = 0; step < count; step++) {
        if (catalog_read(store, (first % queues + step) % queues, &evictions.queue))
            shrank |= tidy_queue(&evictions, tidiness);
    }
    carry_out(&evictions);
    return shrank;
}
