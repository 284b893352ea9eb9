/*
 * RLQ_QUEUE_SORT_RETURNS: putting each lane's returned ring in the order of its ids.
 *
 * A ring grows only at its end, so a sorter leaves the lowest ids that are in order already, and
 * moves each of the others to the end in turn. Those are ordinary transfers, so a death, a stop or
 * a rival can leave the ring out of order but do no other harm. It is done before a take and not
 * after a release, so many releases cost one sort.
 *
 * Each cell that is written to a returned ring is counted while it is still locked. A handle sorts
 * whenever that count has risen by more than its own moves, so it also mends what a rival has left.
 *
 * The moves are not logged, since the first take after a reboot sorts again. But a checkpoint could
 * miss a message that moves, so they are while one is seeking in the queue (seek.h).
 */
#ifndef CORE_RETURNS_H
#define CORE_RETURNS_H

#include "core/lanes.h"

void returns_sort(rlq_queue *queue);

/* For a transfer that has locked its cell in a returned ring. */
static inline void returns_note_one(rlq_queue *queue)
{
    if (queue->sorts_returns)
        atomic_fetch_add(&queue->shared->returns, 1);
}

/* Before a look at what is next to be delivered. */
ALWAYS_INLINE void returns_sort_if_wanted(rlq_queue *queue)
{
    if (unlikely(queue->sorts_returns) && !lanes_are_quiet(queue->shared))
        returns_sort(queue);
}

#endif
