/*
 * Housekeeping with no daemon: whichever client first sees that it is due does
 * it, be that client busy or waiting. Sweeps may overlap, and may be cut short.
 */
#ifndef CORE_SWEEP_H
#define CORE_SWEEP_H

#include "core/handle.h"

/* Recovers from deaths, frees dropped queues, and tidies some of the others. */
void sweep(rlq_store *store);

void sweep_if_due(rlq_store *store, int64_t coarse_ns);

/* Sweeps and tidies every queue, for a producer that has found the store full. */
void sweep_for_room(rlq_store *store);

/* Needs no client of its own. */
void sweep_dead_clients(rlq_store *store);

ALWAYS_INLINE void sweep_if_clock_moved(rlq_queue *queue)
{
    int64_t now = coarse_now_ns();
    if (unlikely(now != queue->checked_clock_ns)) {
        queue->checked_clock_ns = now;
        sweep_if_due(queue->store, now);
    }
}

#endif
