#include "core/sweep.h"

#include "core/catalog.h"
#include "core/drop.h"
#include "core/exchange/binding.h"
#include "core/holder.h"
#include "core/lifetime.h"
#include "core/recover.h"
#include "core/tidy.h"
#include "core/wal/service.h"
#include "core/wal/upkeep.h"
#include "ipc/doorbell.h"

#include <stdlib.h>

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
        client_detach(clients, dead);
    }
}

/* These searches can be long, so they run only when someone has died since the last time. */
static void search_after_deaths(rlq_store *store)
{
    uint64_t deaths = atomic_load(&store->header->deaths);
    if (deaths == atomic_load(&store->header->deaths_reaped))
        return;
    pages_reap(&store->heap.pages, &store->header->clients);
    atomic_store(&store->header->backlog.needs_mending,
                 true); /* That takes too long for a sweep. */
    doorbells_reap(store->dir.fd, &store->header->clients);
    FOR_EACH_QUEUE (ref, store)
        lifetime_sweep(store, ref);
    raise_to64(&store->header->deaths_reaped, deaths);
}

static void drop_orphans(rlq_store *store)
{
    FOR_EACH_MATCH (ref, store, QUEUE_STATE_MASK | QUEUE_HAS_OWNER, QUEUE_LIVE | QUEUE_HAS_OWNER) {
        struct queue_settings settings;
        if (catalog_read_settings(store, ref, &settings) &&
            !client_is_alive(&store->header->clients, settings.owner))
            drop_queue(store, ref);
    }
}

/* Returns false if a dead holder is left, for want of room. */
static bool recover_and_free(rlq_store *store)
{
    uint64_t held[MAX_QUEUES / 64] = {0}; /* Saves a search for each dropped queue. */
    bool recovered = true;
    uint32_t holders = table_used(&store->holders);
    for (uint32_t id = 1; id < holders; id++) {
        uint64_t word = holder_word(store, id);
        if (holder_is_dead(store, word))
            recovered &= recover_holder(store, id);
        else if (holder_is_in_use(word))
            held[holder_queue_index(word) / 64] |= UINT64_C(1) << holder_queue_index(word) % 64;
    }

    static_assert(QUEUE_DYING & QUEUE_DROPPED, "one bit stands for both");
    FOR_EACH_MATCH (ref, store, QUEUE_DROPPED, QUEUE_DROPPED) {
        if (!bit_field(held[ref.index / 64], ref.index % 64, 1))
            catalog_try_to_free(store, ref.index);
    }
    return recovered;
}

static bool sweep_and_tidy(rlq_store *store, enum tidiness tidiness)
{
    sweep_dead_clients(store);
    bool recovered = recover_and_free(store);
    drop_orphans(store); /* After that, or the leases would stay for as long as any handle does. */
    search_after_deaths(store);
    bindings_finish_change(store);
    upkeep_flush_leftovers(store);

    bool shrank = tidy(store, recovered ? tidiness : TIDY_ALL_QUEUES);
    if (!recovered && shrank)
        recover_and_free(store);
    /* Upkeep follows the log's writes, and there may be no more of those. */
    if (atomic_load(&store->heap.state->freed_on_disk) != 0)
        service_request(store, WANT_FLUSH_LATER, 0);
    return shrank;
}

void sweep(rlq_store *store)
{
    sweep_and_tidy(store, TIDY_QUIET_QUEUES);
}

void sweep_briefly(rlq_store *store)
{
    sweep_and_tidy(store, TIDY_FEW_QUEUES);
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
    if (start_ns < atomic_load(&store->next_scavenge_ns) || sweep_and_tidy(store, TIDY_ALL_QUEUES))
        return;

    int64_t end_ns = now_ns();
    int64_t rest_ns = MIN(SCAVENGE_REST_FACTOR * (end_ns - start_ns), SWEEP_PERIOD_NS);
    atomic_store(&store->next_scavenge_ns, end_ns + rest_ns);
}
