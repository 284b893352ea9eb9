/*
 * Ending leases for good.
 *
 * While a holder lives, only it writes the runs that it holds, so an ack needs
 * no exchange. It happens at the instant that the holder posts it: if the holder
 * dies after that, recovery finishes the job.
 */
#ifndef CORE_SETTLE_H
#define CORE_SETTLE_H

#include "core/handle.h"

int settle_as_dropped(rlq_queue *queue, const rlq_message *message);

/* Repeatable, and safe for several reapers at once. */
void settle_finish_for_dead(rlq_queue *reaper, struct holder *dead);

/* The handle's own books, after leases have gone from a run whose word is now `word`. */
ALWAYS_INLINE void forget_leases(rlq_queue *queue, struct pin *pin, uint64_t word, uint32_t count,
                                 uint64_t block_bytes)
{
    queue->leases -= count;
    queue->leased_block_bytes -= block_bytes;
    store_relaxed(&queue->holder->leases, queue->leases); /* Only statistics read it. */
    if (cell_detail(word) == 0)
        pin_unuse(&queue->pins, pin);
}

int fail_not_held(void);

#endif
