/*
 * The latest few lengths of time of some kind, in shared memory, in a byte each.
 *
 * Nothing depends on them, so there is nothing to recover: a writer that dies or stops half way
 * leaves one sample counted, and an older one or none in its place.
 */
#ifndef CORE_SAMPLES_H
#define CORE_SAMPLES_H

#include "ipc/base.h"

#include <ringlane/admin.h>

struct samples {
    _Atomic uint64_t count;
    _Atomic uint64_t sum;
    _Atomic uint8_t latest[RLQ_LATENCY_SAMPLES]; /* 0 if there is none yet. */
};

/* `length` is in any one unit. It is kept exactly up to 15, and within a sixteenth up to 2^33. */
void samples_add(struct samples *samples, uint64_t length);

rlq_latency samples_summarize(const struct samples *samples, int64_t unit_ns);

#endif
