/* Blocks for payloads that are too large for a cell. Until it is published, one is a draft. */
#ifndef CORE_BODY_H
#define CORE_BODY_H

#include "core/handle.h"

static inline bool body_fits_inline(const rlq_queue *queue, size_t size, size_t header_bytes)
{
    return size <= queue->max_inline_bytes && size + header_bytes <= MAX_INLINE_BYTES;
}

/* Returns 0, -EAGAIN with queue->shortage set, or an error. The block counts against the share. */
int body_new(rlq_queue *queue, size_t bytes, struct pin **out);

/* The same, for a block that queues are to have in common. */
int body_new_shared(rlq_queue *queue, size_t bytes, struct pin **out);

/*
 * The same, for a share of the block that `from` is a share of. Sets *out to NULL if there is none.
 */
int body_share(rlq_queue *queue, struct block from, struct pin **out);

/* Copies a parcel's payload into the block, unless it is there, and points the parcel at that. */
void body_fill(const struct pin *block, struct parcel *parcel);

/* After the commit that published the block, and before the step's note comes down. */
void body_hand_over(rlq_queue *queue, struct pin *block);

void body_free(rlq_queue *queue, struct pin *block);

/* As that, but wakes nobody: the caller may itself be about to wait for room. */
void body_discard(rlq_queue *queue, struct pin *block);

#endif
