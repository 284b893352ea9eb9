/*
 * Finding a message by its id.
 *
 * A parked one is in the index. One in a ring is where the signposts lead (signposts.h), or in
 * a segment that a holder has pinned. A message may move while the search is under way, to a place
 * that has been searched. So the seeker first posts the id, and whoever is about to move that
 * message says so, and the search is made again.
 */
#ifndef CORE_SEEK_H
#define CORE_SEEK_H

#include "core/source.h"

/* Plus a kind that is not a message's, stands for all records of that kind. */
#define SEEK_ANY (UINT64_C(1) << 63)

/* Returns 0 with a use of the source's pin, or -ENOENT. */
int seek_message(rlq_queue *queue, uint64_t id, struct source *out);

void seek_begin(rlq_queue *queue, uint64_t id);

/* Returns whether what was sought stayed where it was. */
bool seek_end(struct queue *queue, struct holder *holder);

/* For a mover that has locked all of its cells. */
void seek_disturb(rlq_queue *queue, uint64_t id);

/*
 * Calls `visit` for each segment that the rings have now, in the order of strict
 * priority, until it returns non-zero.
 */
int each_ready_segment(rlq_queue *queue, int (*visit)(struct pin *segment, void *context),
                       void *context);

/* The same for one ring. */
int each_ring_segment(rlq_queue *queue, struct ring *ring,
                      int (*visit)(struct pin *segment, void *context), void *context);

#endif
