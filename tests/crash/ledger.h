/*
 * A shared record of every message, kept outside the store, against which each
 * delivery is judged as it happens.
 *
 * An actor notes what it is about to do before a call and
 * the outcome after it. So the ledger knows which calls were in flight at a kill,
 * and only those may have gone either way.
 */
#ifndef TESTS_CRASH_LEDGER_H
#define TESTS_CRASH_LEDGER_H

#include "tests/crash/actor.h"

#include <ringlane/ringlane.h>

#define LEDGER_QUEUES 4
#define LEDGER_ENTRIES (1U << 21)
#define LEDGER_ACTORS 4096

/* Begins the name of whatever is created while faults fall. */
#define BRIEF_PREFIX "brief"

enum put_state {
    UNPUBLISHED, /* A draft, or a put that failed. */
    PUTTING,
    COMMITTED
};

enum lease_state {
    UNHELD,
    IN_HAND,
    RELEASING,
    ACKING,
    ACKED
};

/* Times are ticks of a shared counter, of which each message of a batch gets its own. */
struct entry {
    _Atomic uint64_t id;
    _Atomic uint32_t put_state;
    _Atomic uint32_t lease;   /* The actor << 8 | its lease_state */
    _Atomic uint32_t attempt; /* Of the latest delivery; 0 before the first. */
    uint32_t size;
    uint32_t put_began;
    _Atomic uint32_t put_returned;
    uint8_t queue;
    uint8_t batch_before; /* How many messages of the same call precede it, */
    uint8_t batch_after;  /* and follow it. */

    /* A published message has an entry for each queue in turn, and its body names the first. */
    bool is_copy;
    bool is_letter; /* It was put where it is to be dead-lettered from. */
};

struct message_ledger {
    _Atomic uint32_t entry_count;
    _Atomic uint32_t actor_count;
    _Atomic uint32_t ticks;
    bool is_durable;                      /* The queues that are created. */
    _Atomic uint32_t creations_in_flight; /* Of anything brief. */
    _Atomic uint32_t changes_in_flight;   /* To the work queue's back-off. */
    struct {
        _Atomic uint32_t newest_delivered; /* The latest put_began of any first delivery. */
        _Atomic bool may_be_dropped;
    } queues[LEDGER_QUEUES];
    struct {
        _Atomic bool doomed;     /* Set before it is killed. */
        _Atomic uint32_t taking; /* How many leases it may have and not know of yet. */
    } actors[LEDGER_ACTORS];
    struct entry entries[LEDGER_ENTRIES];
};

extern struct message_ledger *the_ledger;

/* Starts an empty ledger, with the caller as its only actor. */
void ledger_reset(void);

/* The flag with which to create a queue. */
static inline uint32_t ledger_queue_kind(void)
{
    return the_ledger->is_durable ? 0 : RLQ_QUEUE_MEMORY;
}

/* Adds `count` unpublished entries, and returns the first one's number. */
uint32_t ledger_add(uint32_t count);

void ledger_put_begins(uint32_t first, uint32_t count, uint32_t queue);

/* `ids`, unless it is NULL, has the ids of the `committed` that were put. */
void ledger_put_returned(uint32_t first, uint32_t count, uint32_t committed, const uint64_t *ids);

/* Requires that a body is whole and was put to `queue`, and returns its entry's number. */
uint32_t ledger_identify(uint32_t queue, const void *data, size_t size);

/* Returns what to pass to ledger_take_returned(). */
uint32_t ledger_take_begins(uint32_t queue, uint32_t capacity);

/* Judges each delivery, and gives its entry's number. */
void ledger_take_returned(uint32_t queue, uint32_t newest_before, const rlq_message *messages,
                          size_t count, uint32_t *numbers);

/* Moves the caller's lease on. Fails if someone else was given it, unless it was RELEASING. */
void ledger_move_lease(uint32_t number, enum lease_state from, enum lease_state to);

static inline bool came_before(uint32_t tick, uint32_t later)
{
    return tick != 0 && tick < later;
}

static inline enum lease_state lease_state_of(uint32_t lease)
{
    return lease & 0xff;
}

static inline bool lease_is_of_the_dead(uint32_t lease)
{
    return the_ledger->actors[lease >> 8].doomed;
}

#endif
