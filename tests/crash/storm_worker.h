/* The clients that a storm falls on. Each does random things until it is told to finish. */
#ifndef TESTS_CRASH_STORM_WORKER_H
#define TESTS_CRASH_STORM_WORKER_H

#include "ipc/base.h"

#include <ringlane/ringlane.h>

void storm_create_queues(rlq_store *store);

void storm_work(bool produces, uint64_t seed, const _Atomic bool *finish);

#endif
