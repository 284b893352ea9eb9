/*
 * What holders have pinned, and the leases that lie there. Leases are in no table:
 * their segments are pinned, and walking those finds them.
 */
#ifndef CORE_HOLDINGS_H
#define CORE_HOLDINGS_H

#include "core/source.h"

#define ANY_HOLDER 0

/* One slot on a board, and what it held. */
struct holding {
    _Atomic uint64_t *slot;
    uint64_t seen;
    uint64_t order;
};

struct holdings {
    struct holding *items; /* The caller frees it. */
    size_t count;
};

/* Segments come in the order of delivery: returned messages, then fresh ones, oldest first. */
int holdings_gather(rlq_queue *queue, uint32_t holder, struct holdings *out);

/* Pins the holding, if it is a segment that may have leases in it. */
struct pin *holding_borrow_segment(rlq_queue *queue, const struct holding *holding);

/* Each of these ends at the first non-zero result of `visit`, and returns it. */

int each_held_segment(rlq_queue *queue, uint32_t holder,
                      int (*visit)(struct pin *segment, void *context), void *context);

/* LOST ones too. */
int each_lease_in(rlq_queue *queue, struct pin *segment, uint32_t holder,
                  int (*visit)(struct spot *lease, void *context), void *context);
int each_lease(rlq_queue *queue, uint32_t holder, int (*visit)(struct spot *lease, void *context),
               void *context);

/* Counts leases that are not lost, up to `enough`. */
uint64_t count_live_leases(rlq_queue *queue, uint32_t holder, uint64_t enough);

#endif
