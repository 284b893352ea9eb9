/*
 * Housekeeping with no daemon: whichever client first sees that it is due does
 * it, be that client busy or waiting. Sweeps may overlap, and may be cut short.
 */
#ifndef CORE_SWEEP_H
#define CORE_SWEEP_H

#include "core/timers.h"

/*
 * Recovers from deaths, frees dropped queues, and tidies and runs the timers of some of the others.
 */
void sweep(rlq_store *store);

/* The same with fewer queues to tidy, for a process that may be about to make just one call. */
void sweep_briefly(rlq_store *store);

void sweep_if_due(rlq_store *store, int64_t coarse_ns);

/* Sweeps and tidies every queue, for a producer that has found the store full. */
void sweep_for_room(rlq_store *store);

/* Needs no client of its own. */
void sweep_dead_clients(rlq_store *store);

/* Does whatever the time calls for, in the store and in the handle's queue. */
ALWAYS_INLINE void keep_time(rlq_queue *queue)
{
    queue->coarse_ns = coarse_now_ns();
    if (unlikely(queue->coarse_ns != queue->swept_clock_ns)) {
        sweep_if_due(queue->store, queue->coarse_ns);
        queue->swept_clock_ns = queue->coarse_ns = coarse_now_ns();
    }
    timers_run_if_due(queue, queue->coarse_ns);
}

#endif
