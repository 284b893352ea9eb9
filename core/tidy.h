/*
 * Looking after queues that nobody may be calling. It runs their timers, and takes
 * back the memory that idleness keeps: large segments that are empty, segments that
 * the ring has passed but an unused cursor still rests on, and an oversized index.
 */
#ifndef CORE_TIDY_H
#define CORE_TIDY_H

#include "core/store.h"

enum tidiness {
    TIDY_QUIET_QUEUES, /* The next few in turn, if nothing was put since their last visit. */
    TIDY_FEW_QUEUES,   /* The same, with a shorter turn. */
    TIDY_ALL_QUEUES,   /* Memory is short. */
};

/* Returns whether it shrank anything. */
bool tidy(rlq_store *store, enum tidiness tidiness);

/* For a call that has removed many parked records: sweeps would take long to shrink their index. */
void tidy_index(rlq_queue *queue);

#endif
