/*
 * Making room for one message in several queues before any of them gets it.
 *
 * Each queue has a holder of its own, so all can have a place under their exact limits at once, and
 * their shares are paid in advance. A ring's room is only looked for, and a bay is held until just
 * before the put. If another producer gets there first, the put draws on the reserve.
 */
#ifndef CORE_EXCHANGE_FANOUT_H
#define CORE_EXCHANGE_FANOUT_H

#include "core/handle.h"

struct outlet {
    rlq_queue *queue;
    struct pin *block; /* A draft that has the payload, unless that is inline. */
    uint32_t bay_count;
    struct bay bays[2]; /* In place of a delayed message and a deduplication key. */
};

struct fanout {
    struct outlet *outlets;
    size_t count;

    const struct parcel *message; /* It gives the payload, the lane and the note. */
    bool is_delayed;
    const char *dedup_key;

    rlq_queue *full; /* After -EAGAIN. */
};

/*
 * Makes room in every queue or in none, and never waits. It leaves out any that has been dropped.
 * Returns 0, -EAGAIN or an error.
 */
int fanout_prepare(struct fanout *fanout);

/* Just before the put. */
void fanout_vacate(struct outlet *outlet);

/* Gives back whatever has not been used. */
void fanout_release(struct fanout *fanout);

#endif
