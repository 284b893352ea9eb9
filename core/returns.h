/*
 * RLQ_QUEUE_SORT_RETURNS: putting each lane's returned ring in the order of its ids.
 *
 * A ring grows only at its end, so a sorter leaves the lowest ids that are in order already, and
 * moves each of the others to the end in turn. Those are ordinary transfers, so a death, a stop or
 * a rival can leave the ring out of order but do no other harm. It is done before a take and not
 * after a release, so many releases cost one sort.
 *
 * Nothing is shared. A handle sorts whenever the queue's count of redeliveries is not what it was
 * at its own last sort.
 */
#ifndef CORE_RETURNS_H
#define CORE_RETURNS_H

#include "core/lanes.h"

void returns_sort(rlq_queue *queue);

/* Before a look at what is next to be delivered. */
ALWAYS_INLINE void returns_sort_if_wanted(rlq_queue *queue)
{
    if (unlikely(queue->sorts_returns) && !lanes_are_quiet(queue->shared))
        returns_sort(queue);
}

#endif
