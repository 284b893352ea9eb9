/*
 * What a queue has to do as time passes. There is no daemon, so it is done at the start
 * of a call on the queue, or by a sweep. Any number may do it at once.
 */
#ifndef CORE_TIMERS_H
#define CORE_TIMERS_H

#include "core/handle.h"

/* When a handle should next run the timers; NEVER if there is nothing to wait for. */
ALWAYS_INLINE int64_t timers_next_ns(const rlq_queue *queue)
{
    return MAX(queue_next_timer_ns(queue->shared), queue->timers_rest_until_ns);
}

/* Ends overdue leases, and fires up to a few thousand parked records that are due. */
void timers_run(rlq_queue *queue);

/* Fires all that are due, expires the messages that are first in their lanes, and trims. */
void timers_catch_up(rlq_queue *queue);

ALWAYS_INLINE void timers_run_if_due(rlq_queue *queue, int64_t coarse_ns)
{
    if (unlikely(time_has_come(timers_next_ns(queue), coarse_ns)))
        timers_run(queue);
}

/* For calls that need not read the clock otherwise. */
ALWAYS_INLINE void timers_poll(rlq_queue *queue)
{
    if (unlikely(queue_next_timer_ns(queue->shared) < FAR_NS))
        timers_run_if_due(queue, coarse_now_ns());
}

/*
 * Expires messages at the head of a ring until one is good, and sets *put_at_ms to when
 * that was put. Returns as ring_state() does, or -ENOSPC if one has nowhere to go.
 */
int timers_expire_head(rlq_queue *queue, struct ring_view *ring, uint64_t *put_at_ms);

/* Does that for every ring, and returns the earliest such time, or UINT64_MAX. */
uint64_t timers_expire_heads(rlq_queue *queue);

#endif
