/* The client that outlives a victim, and holds the store to its promises. */
#ifndef TESTS_CRASH_WITNESS_H
#define TESTS_CRASH_WITNESS_H

#include "tests/crash/scenario.h"

#define LATECOMERS 4

struct witness {
    const struct scenario *scenario;
    rlq_store *store;
    struct tracked *queues[WITNESSED_QUEUES];
    struct desk desks[JOB_QUEUES]; /* If the scenario has jobs. */
    struct stage early;            /* If it has another subject. */

    /* Enough new handles to get every dead holder's record. Each holds a message and a draft. */
    struct tracked *latecomers[LATECOMERS];
    struct tracked_draft drafts[LATECOMERS];
    struct stage late;
};

void witness_open(struct witness *witness, const struct scenario *scenario);

/* Drops the job queues that the scenario names, unless it has already. */
void witness_drop_queues(struct witness *witness);

/* Puts, takes, releases and acks past a victim, enough to reuse whatever is wrongly free. */
void witness_work(struct witness *witness);

/* Does what the scenario's rival does, to the victim's second job or its only one. */
void witness_contest(struct witness *witness);

/* Lets the time that is promised pass, and requires that what the dead held can be taken. */
void witness_recover(struct witness *witness, uint32_t first_since_stop);

/* Opens the latecomers, and creates a queue unless a stopped process may be doing so. */
void witness_move_in(struct witness *witness, bool victim_is_stopped);

/*
 * Once nobody else is left: audits the store and its log, and destroys it. Says whether calls
 * may have overlapped.
 */
void witness_close(struct witness *witness, bool calls_overlapped);

#endif
