/*
 * Making room for one message in several queues before any of them gets it.
 *
 * Each queue has a holder of its own, so all can have a place under their exact limits at once. A
 * ring's room is only looked for, and the put then draws on the reserve if that has gone.
 */
#ifndef CORE_EXCHANGE_FANOUT_H
#define CORE_EXCHANGE_FANOUT_H

#include "core/handle.h"

struct outlet {
    rlq_queue *queue;
    struct pin *block; /* A draft that has the payload, unless that is inline. */
};

struct fanout {
    struct outlet *outlets;
    size_t count;
    rlq_queue *full; /* After -EAGAIN. */
};

/*
 * Makes room in every queue or in none, and never waits. It leaves out any that has been dropped.
 * `message` gives the payload, the lane and the note. Returns 0, -EAGAIN or an error.
 */
int fanout_prepare(struct fanout *fanout, const struct parcel *message, bool is_delayed);

/* Gives back whatever has not been used. */
void fanout_release(struct fanout *fanout);

#endif
