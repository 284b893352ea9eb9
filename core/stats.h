/* Figures, summed from the holders' ledgers by whoever asks. */
#ifndef CORE_STATS_H
#define CORE_STATS_H

#include "core/store.h"

struct totals {
    uint64_t of[COUNTS];
    uint64_t leases; /* Lost ones too. */
    uint64_t draft_bytes;
    uint32_t handles;
    uint32_t waiting[SIDES];
};

/* Needs no holder; the caller checks afterwards that the queue is still live. */
struct totals queue_totals(const rlq_store *store, uint32_t index);

/* Checks a call's arguments, and brings the figures up to date with any deaths. */
int stats_begin(rlq_store *store, const uint32_t *struct_size, const char *type, size_t expected);

/* One holder can count a step's result before another has counted the step, hence the floors. */
static inline uint64_t totals_held(const struct totals *totals, enum gauge gauge)
{
    return less(totals->of[COUNT_IN + gauge], totals->of[COUNT_OUT + gauge]);
}

static inline uint64_t totals_parked(const struct totals *totals, enum kind kind)
{
    return (uint64_t)MAX((int64_t)totals->of[COUNT_PARKED + kind], 0);
}

/* Those that are ready or taken. */
static inline uint64_t totals_in_rings(const struct totals *totals)
{
    return less(totals_held(totals, GAUGE_MESSAGES),
                totals_parked(totals, KIND_DELAYED) + totals_parked(totals, KIND_BURIED));
}

#endif
