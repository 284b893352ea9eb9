/*
 * What rlq_message.internal holds: enough to find the lease with no table.
 *
 *   [0]  the segment, plus the handle's address, as two stores can have the same history
 *   [1]  bits 0-4 the cell's place in its run, 8-23 the cell's offset and 24-39
 *        the run's, both in cell units, 40-63 the index of the segment's pin
 *
 * The lease itself is a bit in the run's word, so a stale or foreign token is
 * refused, and so is a second ack.
 */
#ifndef CORE_LEASE_H
#define CORE_LEASE_H

#include "core/handle.h"

static_assert(MAX_SEGMENT_BYTES / CELL_UNIT <= 1 << 16, "offsets must fit in a token");

static inline uint64_t token_of_segment(const rlq_queue *queue, const struct pin *pin)
{
    return pin->block.ref + (uintptr_t)queue;
}

static inline uint64_t token_of_run(const struct cursor *run)
{
    return (uint64_t)run->pin->index << 40 | (uint64_t)(run->offset / CELL_UNIT) << 24;
}

static inline uint64_t token_of_cell(uint64_t run_token, uint32_t offset, uint32_t place)
{
    return run_token | (uint64_t)(offset / CELL_UNIT) << 8 | place;
}

static inline bool in_same_run(const rlq_message *a, const rlq_message *b)
{
    return a->internal[0] == b->internal[0] && a->internal[1] >> 24 == b->internal[1] >> 24;
}

static inline uint32_t lease_bit(const rlq_message *message)
{
    return UINT32_C(1) << bit_field(message->internal[1], 0, 5);
}

static inline uint32_t lease_cell_offset(const rlq_message *message)
{
    return bit_field(message->internal[1], 8, 16) * CELL_UNIT;
}

/* Finds the message's run and its word. Returns false unless this handle holds the message. */
ALWAYS_INLINE bool lease_find(const rlq_queue *queue, const rlq_message *message,
                              struct cursor *run, uint64_t *word)
{
    run->pin = pins_find(&queue->pins, bit_field(message->internal[1], 40, 24));
    run->offset = bit_field(message->internal[1], 24, 16) * CELL_UNIT;
    if (unlikely(run->pin == NULL || run->pin->uses == 0 ||
                 token_of_segment(queue, run->pin) != message->internal[0] ||
                 MAX(run->offset, lease_cell_offset(message)) >= run->pin->block.bytes))
        return false;

    /* Relaxed: while we live, only we change a run that we hold. */
    *word = load_relaxed(cursor_word(run));
    return likely(cell_leases(*word, queue->pins.holder) & lease_bit(message));
}

#endif
