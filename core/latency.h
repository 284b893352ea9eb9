/*
 * Sampling how old messages are when they are first taken.
 *
 * A take only counts down. At zero it reads the clock, and if a sample is not due yet, it doubles
 * the count. So a flood pays for few readings, and a trickle has every message sampled.
 *
 * The samples are in a small table in the store's header, so they cost a queue no memory. A queue
 * takes a free record, or else one whose queue has been idle for a minute, or else goes without.
 */
#ifndef CORE_LATENCY_H
#define CORE_LATENCY_H

#include "core/handle.h"

rlq_latency latency_of_queue(const rlq_store *store, struct queue_ref queue);

/* Returns 0, so that a quick take can end in it. */
int latency_sample_if_due(rlq_queue *queue, const rlq_message *message);

/* After each call that has taken messages, with the first. Returns 0. */
ALWAYS_INLINE int latency_note_take(rlq_queue *queue, const rlq_message *message)
{
    return likely(--queue->sampling.takes_left >= 0) ? 0 : latency_sample_if_due(queue, message);
}

#endif
