/*
 * The ledger's counterpart for jobs, which change queue, id and attempt, and lose leases.
 * It follows each by the number in its body, and asks only that it has one fate.
 *
 * A call is entered as possible before it is made, and as certain or impossible after.
 * Each entry is one store, so an actor may be killed between any two.
 */
#ifndef TESTS_CRASH_FATES_H
#define TESTS_CRASH_FATES_H

#include "tests/crash/bounds.h"
#include "tests/crash/ledger.h"

#define MAX_JOBS (1U << 20)

/* Deduplication keys and the names of schedules are numbers from 1 to below this. */
#define MAX_NAMES 1024

/* Every delay, ttr, ttl and period. Each has passed after JOB_WAIT_NS, with no sweep due. */
#define JOB_TIME_NS (20 * MILLISECOND)
#define JOB_WAIT_NS (JOB_TIME_NS + COARSE_LAG_NS + 5 * MILLISECOND)

#define FIRINGS 2

/* Keys last for the whole test in the work queue, and for JOB_TIME_NS in the others. */
enum job_queue {
    WORK_QUEUE,
    NEXT_QUEUE,
    DEAD_QUEUE,
    JOB_QUEUES
};

/* The calls that a queue counts. */
enum job_verb {
    VERB_ACK,
    VERB_RELEASE,
    VERB_FAIL,
    VERB_BURY,
    VERB_TOUCH,
    VERB_PEEK,
    VERB_KICK,
    VERB_DELETE,
    VERB_PURGE,
    VERB_MOVE,
    VERB_DUPLICATE,
    JOB_VERBS
};

struct job_order {
    size_t size;
    uint32_t priority;
    uint32_t key;
    uint32_t schedule; /* Then the job stands for each of its FIRINGS. */
    bool is_delayed;
    bool has_ttl;
    bool is_async;
};

/* Times are the ledger's ticks, and 0 for never. */
struct job {
    struct job_order order;
    enum job_queue queue; /* Where it was put, */
    _Atomic uint64_t id;  /* and its id there. */
    uint32_t parent;      /* What was acked to put it. */
    _Atomic uint32_t put_state;
    _Atomic bool was_seen;
    _Atomic uint32_t holder; /* One more than the actor with a lease that cannot run out. */
    _Atomic uint32_t ends;   /* Acks and deletions. A child that exists is one more. */
    _Atomic uint32_t possible_ends;
    _Atomic uint32_t ended_at;
    _Atomic uint32_t unfound_at; /* By its id. */
};

struct fates {
    _Atomic uint32_t last_job; /* Numbers start at 1. */
    _Atomic uint32_t possible_auto_acks;
    _Atomic uint32_t taking[LEDGER_ACTORS]; /* Leases that cannot run out, held unawares. */
    struct {
        bool is_timed;
        bool has_dead_letter;
        _Atomic bool is_dropped;
        struct bounds counts[JOB_VERBS];
    } queues[JOB_QUEUES];
    struct {
        _Atomic bool was_duplicate; /* As a key. */
        _Atomic bool may_be_unscheduled;
    } names[MAX_NAMES];
    struct job jobs[MAX_JOBS];
};

extern struct fates *the_fates;

void fates_reset(void);

/* Enters a job as being put, and returns its number. */
uint32_t fates_add(enum job_queue queue, struct job_order order, uint32_t parent);

/* Requires that a body is whole and was put, and returns its job's number. */
uint32_t fates_identify(const void *data, size_t size);

/* The same, for a take that began at `began_at`. */
uint32_t fates_delivered(enum job_queue queue, const rlq_message *message, uint32_t began_at);

void fates_call_begins(enum job_queue queue, enum job_verb verb, uint64_t at_most);
void fates_call_returned(enum job_queue queue, enum job_verb verb, uint64_t at_most, uint64_t done);

void fates_end_begins(uint32_t number);
void fates_end_returned(uint32_t number, bool ended);

#endif
