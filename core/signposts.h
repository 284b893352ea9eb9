/*
 * Finding the segments of a ring that may hold an id, without a look at the others.
 *
 * Ids mostly rise along a ring, so each segment's header says which was the highest before it. A
 * message with a higher one is in order, and only one segment can hold it: the last of which that
 * is true. Any other is a stray, as after a delay, a kick or a release, and its segment has bounds
 * on those.
 *
 * A segment links back once for each power of 8: to the latest whose serial number is a multiple
 * of that. Each link has bounds on the strays in the segments that it skips. Its maker works all
 * this out from the segment before, and writes it before the segment is linked. It never changes,
 * so no death or stop can leave it half done. A stream's links are fewer (stream/finger.h), but
 * making them reads an older segment, which here may be on disk.
 *
 * They prove that an id is absent, because it is noted before its cell is claimed. Every claim in a
 * segment comes before its seal, and the next one's maker has seen that seal. A note whose claim
 * fails, or whose message has left, only costs a look.
 */
#ifndef CORE_SIGNPOSTS_H
#define CORE_SIGNPOSTS_H

#include "core/handle.h"

/* Both ends are included. */
struct id_range {
    uint64_t lowest;
    uint64_t highest;
};

/* The lowest is inverted, so that zeros hold no id and both ends only rise. */
struct id_bounds {
    uint64_t not_lowest;
    uint64_t highest;
};

/* Fills them in for the segment that is to follow ring_full_segment(). */
void signposts_write(const rlq_queue *queue, struct ring_view *ring, struct segment_start *start);

/* A claim_notice, for records whose ids are not their positions. `ids` is a struct id_range. */
void signposts_note(struct segment *segment, const void *ids);

bool signposts_may_hold(const struct pin *segment, uint64_t id);

/*
 * Calls `visit` for each segment that may hold `id`, until it returns non-zero. It may leave out
 * one that the head has passed. It can also return -EUCLEAN.
 */
typedef int signposts_tour(struct pins *pins, struct ring *ring, uint64_t id,
                           int (*visit)(struct pin *segment, void *context), void *context);

/* Each covers one of the two ways in which a segment can hold it. */
signposts_tour signposts_visit_in_order, signposts_visit_strays;

/* A check of one ring from its head. It starts as zeros. */
struct signposts_audit {
    struct segment_start least; /* What the segments before call for in this one. */
    struct id_bounds strays;    /* These two are of the ids that this one has shown. */
    uint64_t highest;
};

/* Call the first for each message in a segment, and then the second. False means damage. */
bool signposts_check_id(struct signposts_audit *audit, const struct pin *segment, uint64_t id);
bool signposts_check_segment(struct signposts_audit *audit, const struct pin *segment);

#endif
