/*
 * Those who sleep until someone else's flush ends.
 *
 * The first of a crowd to wake would start the next flush before the others could put again, so
 * each flush would cover half of them, and each would be woken twice. A flusher therefore lets the
 * crowd run first. It waits for them to get a processor, not to put, so it does not matter whether
 * they have more to log.
 *
 * The count of those who have yet to run is a hint. A death or a stop leaves it too high, which
 * costs one flush MAX_RISING_NS.
 */
#ifndef CORE_WAL_SLEEPERS_H
#define CORE_WAL_SLEEPERS_H

#include "ipc/base.h"

struct sleepers {
    _Atomic uint32_t flushes; /* A futex. */
    _Atomic uint32_t count;   /* Who have joined since the last wake-up began. */
    _Atomic uint32_t rising;  /* A futex: how many of those before that have yet to run. */
};

/* `flushes` is as it was before the caller saw that it must wait. May return early. */
void sleepers_join(struct sleepers *sleepers, uint32_t flushes, int64_t timeout_ns);

/* At the end of a flush. */
void sleepers_wake(struct sleepers *sleepers);

/* At the start of one. */
void sleepers_let_rise(struct sleepers *sleepers);

#endif
