/*
 * A desk is a handle on one of the job queues, whose every call is entered in the fates.
 * An error that the call may not return fails the test, so results say only whether,
 * or how much, it did. Calls on a lease are for the latest, and do nothing if there is none.
 */
#ifndef TESTS_CRASH_DESK_H
#define TESTS_CRASH_DESK_H

#include "tests/crash/fates.h"

#include <ringlane/jobs.h>

#define DESK_LEASES 16

struct desk {
    rlq_queue *queue; /* NULL once it is closed. */
    enum job_queue index;
    bool auto_acks;
    uint32_t held_count;
    rlq_message held[DESK_LEASES];
    uint32_t numbers[DESK_LEASES];
    int64_t taken_ns[DESK_LEASES];
};

const char *desk_name(enum job_queue index);

/* Starts the fates afresh, and creates the job queues. `work` may name the dead queue. */
void desks_create(rlq_store *store, rlq_queue_options work, rlq_queue_options next);

void desk_open(struct desk *desk, rlq_store *store, enum job_queue index, uint32_t flags);
void desk_close(struct desk *desk);

/* Each of these is for one desk on every queue. */
void desks_open(struct desk *desks, rlq_store *store);
void desks_close(struct desk *desks);

/* Returns the job's number, or 0 if there was no room. An order may be for a schedule. */
uint32_t desk_put(struct desk *desk, struct job_order order);
bool desk_unschedule(struct desk *desk, uint32_t name);

uint32_t desk_take(struct desk *desk, uint32_t capacity);

/* VERB_ACK to VERB_TOUCH. A delay is for VERB_RELEASE. */
bool desk_settle(struct desk *desk, enum job_verb verb, int64_t delay_ns);
bool desk_ack_and_put(struct desk *desk, struct desk *target, struct job_order order);
bool desk_ack_all(struct desk *desk);
bool desk_release_all(struct desk *desk);

/* VERB_PEEK, VERB_KICK, VERB_DELETE or VERB_MOVE, in the queue that the job was put to. */
bool desks_apply_to_job(struct desk *desks, enum job_verb verb, uint32_t number);

/* VERB_KICK, VERB_PURGE or VERB_MOVE. */
uint64_t desks_apply_to_states(struct desk *desks, enum job_verb verb, enum job_queue index,
                               uint32_t states);

/* Sets the work queue's first and longest back-off, which are always the same. */
bool desks_configure(rlq_store *store, int64_t backoff_ns);

/* The message that it puts there is in no ledger, but its memory must all come back. */
bool desks_create_and_drop(rlq_store *store);

bool desks_compact(rlq_store *store);

/* Creates an owned queue, leaves a delayed message there, and closes it. */
#define OWNED_QUEUE "owned"
bool desks_own_a_queue(rlq_store *store);

#endif
