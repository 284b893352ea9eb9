/* The clients that a storm falls on. Each does random things until it is told to finish. */
#ifndef TESTS_CRASH_STORM_WORKER_H
#define TESTS_CRASH_STORM_WORKER_H

#include "ipc/base.h"

#include <ringlane/ringlane.h>

enum trade {
    PRODUCES,
    CONSUMES,
    HANDLES_JOBS,
    PUBLISHES,
    SUBSCRIBES,
    APPENDS,
    READS,
    WORKS_IN_A_GROUP
};

void storm_create_queues(rlq_store *store);

/* Whether the ledger, the fates and the chronicle could follow much more. */
bool storm_has_room(void);

void storm_work(enum trade trade, uint64_t seed, const _Atomic bool *finish);

#endif
