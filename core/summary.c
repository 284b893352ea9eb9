#include "core/summary.h"

#include "core/catalog.h"
#include "core/holder.h"
#include "core/segments.h"
#include "core/stats.h"

static struct stored_summary *stored_at(const rlq_store *store, uint32_t index)
{
    return (struct stored_summary *)store->queues.labels + index;
}

void summary_note_attachment(const rlq_store *store, uint32_t index)
{
    atomic_fetch_add(&stored_at(store, index)->attachments, 1);
}

uint64_t summary_attachments(const rlq_store *store, uint32_t index)
{
    return atomic_load(&stored_at(store, index)->attachments);
}

/* Each step can be undone, so a change to any one word changes the result. */
static uint64_t stir(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

static uint64_t seal_for(struct queue_ref queue, uint64_t attachments,
                         const struct summary *summary)
{
    uint64_t hash = stir(stir(0, queue.live_word), attachments);
    for (enum gauge gauge = 0; gauge < GAUGES; gauge++)
        hash = stir(hash, summary->held.of[gauge]);
    return stir(hash, (uint64_t)summary->idle_ring_bytes << 1 | summary->is_durable);
}

static struct summary add_up(const rlq_store *store, uint32_t index)
{
    const struct queue *shared = store_queue(store, index);
    struct totals totals = queue_totals(store, index);
    struct summary summary = {
        .draft_bytes = totals.draft_bytes,
        .is_durable = __atomic_load_n(&shared->settings.is_durable, __ATOMIC_RELAXED) != 0,
    };
    for (enum gauge gauge = 0; gauge < GAUGES; gauge++)
        summary.held.of[gauge] = totals_held(&totals, gauge);
    for (int ring = 0; ring < FIRST_RINGS; ring++)
        summary.idle_ring_bytes +=
            (uint32_t)MIN(ring_tail_bytes(&store->heap, &shared->rings[ring]), IDLE_SEGMENT_BYTES);
    atomic_thread_fence(memory_order_acquire); /* Keeps the settings before the caller's check. */
    return summary;
}

static bool is_in_use(const rlq_store *store, uint32_t index)
{
    struct roster roster = store_roster(store, index);
    FOR_EACH_BOARD (id, &roster) {
        if (holder_is_in_use(holder_word(store, id)))
            return true;
    }
    return false;
}

/*
 * Whoever is in the count that we read has a holder in use, or has finished. Anyone else breaks
 * the seal before it changes what we add up.
 */
void summary_save(const rlq_store *store, struct queue_ref queue)
{
    uint64_t attachments = summary_attachments(store, queue.index);
    if (is_in_use(store, queue.index))
        return;
    struct summary summary = add_up(store, queue.index);
    CRASH_POINT("summary.added_up");

    /* Relaxed, here and in summary_read(): the seal tells whether the words belong together. */
    struct stored_summary *stored = stored_at(store, queue.index);
    for (enum gauge gauge = 0; gauge < GAUGES; gauge++)
        store_relaxed(&stored->held[gauge], summary.held.of[gauge]);
    store_relaxed(&stored->idle_ring_bytes, summary.idle_ring_bytes);
    store_relaxed(&stored->is_durable, summary.is_durable);
    CRASH_POINT("summary.unsealed");
    store_relaxed(&stored->seal, seal_for(queue, attachments, &summary));
}

bool summary_read(const rlq_store *store, struct queue_ref queue, struct summary *out)
{
    struct stored_summary *stored = stored_at(store, queue.index);
    *out = (struct summary){.idle_ring_bytes = load_relaxed(&stored->idle_ring_bytes),
                            .is_durable = load_relaxed(&stored->is_durable) != 0};
    for (enum gauge gauge = 0; gauge < GAUGES; gauge++)
        out->held.of[gauge] = load_relaxed(&stored->held[gauge]);

    uint64_t attachments = summary_attachments(store, queue.index);
    if (load_relaxed(&stored->seal) != seal_for(queue, attachments, out)) {
        stats_prefetch_after(store, queue.index);
        *out = add_up(store, queue.index);
    }
    return catalog_is_live(store, queue);
}
