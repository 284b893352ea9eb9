#include "core/tidy.h"

#include "core/catalog.h"
#include "core/segments.h"
#include "core/stats.h"
#include "core/wait.h"

/* Bounds what one sweep costs the call that happens to run it. */
#define QUEUES_PER_TURN 256

/* The barrier is slow, so the evictions of many queues share one. */
#define EVICTIONS_PER_BARRIER 256

struct evictions {
    rlq_store *store;
    struct queue_ref queue; /* The one being searched. */
    bool needs_barrier;
    size_t count;
    struct eviction {
        struct queue_ref queue;
        block_ref segment;
    } list[EVICTIONS_PER_BARRIER];
};

static void leave(rlq_queue *queue)
{
    if (queue != NULL) {
        announce_room(queue);
        handle_detach(queue);
    }
}

static void carry_out(struct evictions *evictions)
{
    if (evictions->needs_barrier)
        barrier_heavy();

    rlq_queue *queue = NULL;
    for (size_t i = 0; i < evictions->count; i++) {
        const struct eviction *next = &evictions->list[i];
        if (queue == NULL || queue->ref.index != next->queue.index) {
            leave(queue);
            queue = NULL;
            if (handle_attach(evictions->store, next->queue, &queue) != 0)
                continue;
        }
        pins_evict(&queue->pins, next->segment);
    }
    leave(queue);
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
static bool shrink_if_empty(struct evictions *evictions, enum ring_name name)
{
    rlq_store *store = evictions->store;
    const struct ring *shared = &store_queue(store, evictions->queue.index)->rings[name];
    block_ref tail = atomic_load(&shared->tail);
    bool is_large = ring_tail_bytes(&store->heap, shared) > IDLE_SEGMENT_BYTES;
    bool in_reserve = tail != 0 && block_page(tail) < store->heap.pages.budget->reserve_pages;

    rlq_queue *queue;
    if (!(is_large || in_reserve) || atomic_load(&shared->head) != tail ||
        handle_attach(store, evictions->queue, &queue) != 0)
        return false;

    struct ring_view *ring = &queue->rings[name];
    bool shrank = ring_state(ring) == RING_EMPTY && shrink(evictions, queue, ring, is_large);
    (void)ring_state(ring); /* Moves the head past the old segment. */
    leave(queue);
    return shrank;
}

static bool tidy_queue(struct evictions *evictions, enum tidiness tidiness)
{
    rlq_store *store = evictions->store;
    struct queue_ref ref = evictions->queue;
    struct totals totals = queue_totals(store, ref.index);

    bool quiet[RINGS_PER_ROSTER];
    for (enum ring_name name = 0; name < RINGS_PER_ROSTER; name++) {
        _Atomic uint64_t *before = &store_queue(store, ref.index)->puts_when_tidied[name];
        uint64_t puts = totals.in.of[name == RING_FRESH ? COUNT_MESSAGES : COUNT_RETURNED];
        quiet[name] = atomic_exchange(before, puts) == puts || tidiness == TIDY_ALL_QUEUES;
    }

    bool shrank = quiet[RING_RETURNED] && shrink_if_empty(evictions, RING_RETURNED);
    if (quiet[RING_FRESH] && totals_ready(&totals) == 0)
        shrank |= shrink_if_empty(evictions, RING_FRESH);

    struct roster roster = store_roster(store, ref.index);
    if (shrank || quiet[RING_FRESH])
        pins_find_stale_rests(&store->heap, &roster, add_eviction, evictions);
    return shrank;
}

bool tidy(rlq_store *store, enum tidiness tidiness)
{
    uint32_t queues = table_used(&store->queues);
    uint32_t count = tidiness == TIDY_ALL_QUEUES ? queues : MIN(queues, QUEUES_PER_TURN);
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
