/*
 * How large a ring's next segment is, and who pays for it. Segments start at
 * 1 KiB, grow while they fill quickly, and shrink when traffic slows.
 */
#ifndef CORE_SEGMENTS_H
#define CORE_SEGMENTS_H

#include "core/handle.h"

/* What an idle ring may keep. */
#define IDLE_SEGMENT_BYTES (2 * KIB)

/* Holds two of the largest records, or the log's entries for any one transfer. */
#define RESERVE_SEGMENT_BYTES (8 * KIB)

enum purpose {
    FOR_NEW_MESSAGE, /* Counts against the queue's share. */
    FOR_LATER,       /* Worth having, if there is room. */
    FOR_DRAFT,       /* Paid for already; and it may be the draft that has filled the store. */
    FOR_RECOVERY,
};

uint32_t largest_segment_bytes(const rlq_queue *queue);

/* Returns 0 once a claim is worth retrying, -EAGAIN with queue->shortage set, or an error. */
int segments_add(rlq_queue *queue, struct ring_view *ring, uint32_t span, enum purpose purpose);

/* Starts the ring of returned messages while there is room, to spare the reserve. */
void segments_prepare_for_returns(rlq_queue *queue);

/* Ends the ring's last segment and starts the smallest possible one. */
bool segments_shrink(rlq_queue *queue, struct ring_view *ring, enum heap_zone zone);

/* As ring_claim(), adding segments as needed. */
ALWAYS_INLINE int segments_claim_with(rlq_queue *queue, struct ring_view *ring, uint32_t span,
                                      const struct claim_notice *notice, enum purpose purpose)
{
    for (;;) {
        int rc = ring_claim(ring, span, notice);
        if (likely(rc != RING_NEEDS_SEGMENT))
            return rc;
        rc = segments_add(queue, ring, span, purpose);
        if (rc < 0)
            return rc;
    }
}

/* For records that carry no id. */
ALWAYS_INLINE int segments_claim(rlq_queue *queue, struct ring_view *ring, uint32_t span,
                                 enum purpose purpose)
{
    return segments_claim_with(queue, ring, span, NULL, purpose);
}

#endif
