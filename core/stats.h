/* Figures, summed from the holders' ledgers by whoever asks. */
#ifndef CORE_STATS_H
#define CORE_STATS_H

#include "core/store.h"

struct totals {
    struct tally in;
    struct tally out;
    uint64_t leases;
    uint64_t draft_bytes;
    uint32_t handles;
    uint32_t waiting[SIDES];
};

/* Needs no holder; the caller checks afterwards that the queue is still live. */
struct totals queue_totals(const rlq_store *store, uint32_t index);

/* A message can be acked before its producer has counted it, hence the floor. */
static inline uint64_t totals_held(const struct totals *totals, enum count gauge)
{
    return totals->in.of[gauge] - MIN(totals->out.of[gauge], totals->in.of[gauge]);
}

static inline uint64_t totals_ready(const struct totals *totals)
{
    uint64_t held = totals_held(totals, COUNT_MESSAGES);
    return held - MIN(totals->leases, held);
}

#endif
