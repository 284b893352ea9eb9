/* Giving a leased message back: an atomic move to the queue's ring of returned messages. */
#ifndef CORE_REDELIVER_H
#define CORE_REDELIVER_H

#include "core/handle.h"

/*
 * Moves the cell at `offset`, whose lease is `bit` in the run's `word`.
 * Returns 1 if it moved, 0 if the run must be looked at again, or -ENOSPC.
 */
int redeliver(rlq_queue *queue, const struct cursor *run, uint64_t word, uint32_t bit,
              uint32_t offset);

#endif
