#include "core/wal/weigh.h"

#include "core/catalog.h"
#include "core/summary.h"
#include "core/wal/bodies.h"
#include "core/wal/format.h"

#include <stdlib.h>

/* The totals of one queue, as far as they bear on the size of its copies. */
struct holding {
    uint64_t entry_bytes;
    uint64_t body_bytes;
    uint64_t memory_bytes;
    uint64_t draft_bytes;
};

static struct holding holding_of(rlq_store *store, struct queue_ref ref)
{
    struct summary summary;
    if (!summary_read(store, ref, &summary) || !summary.is_durable)
        return (struct holding){0};
    return (struct holding){summary.held.of[GAUGE_MESSAGES] * sizeof(struct record_entry),
                            summary.held.of[GAUGE_BYTES], summary.held.of[GAUGE_MEMORY],
                            summary.draft_bytes};
}

/* Headers and notes are in the memory's count alone, but that rounds blocks up. */
static uint64_t unshared_bytes(struct holding holding, struct shares shares)
{
    return MAX(holding.entry_bytes + less(holding.body_bytes, shares.payload_bytes),
               less(holding.memory_bytes, less(shares.block_bytes, holding.draft_bytes)) * 2 / 3);
}

/*
 * The shares are weighed on both sides of the totals, or a body that came or went meanwhile would
 * count for each queue. That errs low by at most what came or went.
 */
uint64_t log_live_bytes(rlq_store *store)
{
    int64_t start_ns = now_ns();
    uint32_t count = table_used(&store->queues);
    struct holding *holdings = calloc(count, sizeof *holdings);
    struct shares *before = calloc(2 * (size_t)count, sizeof *before);
    uint64_t bytes = store_budget_bytes(store);
    if (holdings != NULL && before != NULL) {
        struct shares *after = before + count;
        (void)bodies_weigh(store, before, count);
        bytes = 0;
        FOR_EACH_QUEUE (ref, store) {
            bytes += sizeof(struct queue_entry);
            if (ref.index < count)
                holdings[ref.index] = holding_of(store, ref);
        }
        bytes += bodies_weigh(store, after, count);
        for (uint32_t i = 0; i < count; i++)
            bytes +=
                MIN(unshared_bytes(holdings[i], before[i]), unshared_bytes(holdings[i], after[i]));
    }
    free(holdings);
    free(before);
    store_relaxed(&store->log.weighing_ns, now_ns() - start_ns);
    return bytes;
}
