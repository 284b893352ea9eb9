#include "core/sweep.h"

#include "core/catalog.h"
#include "core/holder.h"
#include "core/recover.h"
#include "core/segments.h"
#include "core/stats.h"
#include "core/take.h"
#include "core/wait.h"
#include "ipc/doorbell.h"

#include <stdlib.h>

/* Bounds what one sweep costs the call that happens to run it. */
#define QUEUES_TIDIED_PER_SWEEP 256

/* Producers that search a full store in vain rest this many times as long. */
#define SCAVENGE_REST_FACTOR 10

void sweep_dead_clients(rlq_store *store)
{
    struct client_table *clients = &store->header->clients;
    uint32_t used = MIN(atomic_load(&clients->used), MAX_CLIENTS);
    for (uint32_t slot = 0; slot < used; slot++) {
        /* A description cannot see its own locks. */
        if (store->client != NO_CLIENT && slot == store->client % MAX_CLIENTS)
            continue;
        uint32_t dead = client_find_dead(clients, store->dir.locks.fd, slot);
        if (dead == NO_CLIENT)
            continue;

        atomic_fetch_add(&store->header->deaths, 1);
        CRASH_POINT("sweep.death_counted");
        doorbell_remove_client(store->dir.fd, dead);
        client_detach(clients, dead);
    }
}

/* The page table can be long, so it is searched only when someone has died since the last time. */
static void reap_pages(rlq_store *store)
{
    uint64_t deaths = atomic_load(&store->header->deaths);
    if (deaths == atomic_load(&store->header->deaths_reaped))
        return;
    pages_reap(&store->heap.pages, &store->header->clients);
    raise_to64(&store->header->deaths_reaped, deaths);
}

/* Whether a ring's last segment is worth giving up if nothing is happening. */
static bool has_large_tail(const rlq_store *store, const struct ring *ring)
{
    block_ref tail = atomic_load(&ring->tail);
    return tail != 0 && block_is_in_range(&store->heap, tail) &&
           heap_locate(&store->heap, tail).bytes > IDLE_SEGMENT_BYTES;
}

/* Empty, and with `patient`, nothing put since the last visit either. */
static bool is_idle(rlq_store *store, uint32_t index, bool patient)
{
    struct totals totals = queue_totals(store, index);
    uint64_t puts = totals.in.of[COUNT_MESSAGES] + totals.in.of[COUNT_RETURNED];
    bool unchanged = atomic_exchange(&store_queue(store, index)->puts_when_tidied, puts) == puts;
    return totals_ready(&totals) == 0 && (unchanged || !patient);
}

/*
 * Takes back the memory that idleness keeps: large empty segments, and cursors left behind.
 * Returns whether it shrank a ring.
 */
static bool tidy(rlq_store *store, struct queue_ref ref, bool patient)
{
    struct roster roster = store_roster(store, ref.index);
    bool shrink = false;
    for (int ring = 0; ring < RINGS_PER_ROSTER; ring++)
        shrink |= has_large_tail(store, &roster.rings[ring]);
    shrink = shrink && is_idle(store, ref.index, patient);

    rlq_queue *queue;
    if ((!shrink && !pins_have_stale_rest(&store->heap, &roster)) ||
        handle_attach(store, ref, &queue) != 0)
        return false;

    for (int ring = 0; shrink && ring < RINGS_PER_ROSTER; ring++) {
        if (has_large_tail(store, &roster.rings[ring]))
            segments_shrink(queue, &queue->rings[ring]);
    }
    (void)take_would_not_wait(queue);
    pins_evict_resting(&queue->pins);
    announce_room(queue);
    handle_detach(queue);
    return shrink;
}

static bool sweep_and_tidy(rlq_store *store, uint32_t tidy_count, bool patient)
{
    sweep_dead_clients(store);
    reap_pages(store);
    uint32_t holders = table_used(&store->holders);
    for (uint32_t id = 1; id < holders; id++) {
        uint64_t word = holder_word(store, id);
        if (holder_is_in_use(word) &&
            !client_is_alive(&store->header->clients, holder_client(word)))
            recover_holder(store, id);
    }

    uint32_t queues = table_used(&store->queues);
    for (uint32_t index = 0; index < queues; index++) {
        if (catalog_state(atomic_load(&store->queues.words[index])) >= QUEUE_DROPPED)
            catalog_try_to_free(store, index);
    }

    bool shrank = false;
    tidy_count = MIN(tidy_count, queues);
    uint32_t first = atomic_fetch_add(&store->header->tidy_rover, tidy_count);
    for (uint32_t step = 0; step < tidy_count; step++) {
        struct queue_ref ref;
        if (catalog_read(store, (first % queues + step) % queues, &ref))
            shrank |= tidy(store, ref, patient);
    }
    return shrank;
}

void sweep(rlq_store *store)
{
    sweep_and_tidy(store, QUEUES_TIDIED_PER_SWEEP, true);
}

void sweep_if_due(rlq_store *store, int64_t coarse_ns)
{
    /* The last sweeper may be in another time namespace, and seem to be in our future. */
    int64_t swept_ns = atomic_load(&store->header->swept_ns);
    if (llabs(coarse_ns - swept_ns) < SWEEP_PERIOD_NS ||
        !atomic_compare_exchange_strong(&store->header->swept_ns, &swept_ns, coarse_ns))
        return;
    CRASH_POINT("sweep.elected");
    sweep(store);
}

void sweep_for_room(rlq_store *store)
{
    int64_t start_ns = now_ns();
    if (start_ns < atomic_load(&store->next_scavenge_ns) ||
        sweep_and_tidy(store, MAX_QUEUES, false))
        return;

    int64_t end_ns = now_ns();
    int64_t rest_ns = MIN(SCAVENGE_REST_FACTOR * (end_ns - start_ns), SWEEP_PERIOD_NS);
    atomic_store(&store->next_scavenge_ns, end_ns + rest_ns);
}
