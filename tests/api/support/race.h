/*
 * Deletes, kicks, moves and peeks race with takers, the ttr and the ttl. Each message
 * must meet exactly one fate: acked, deleted, moved, dead-lettered or left in the queue.
 */
#ifndef TESTS_API_RACE_H
#define TESTS_API_RACE_H

#include "jobs.h"

enum racers {
    RACERS_ARE_THREADS, /* On one store handle. */
    RACERS_ARE_PROCESSES
};

/* With a `ttr_ns` that is not 0, takers often overstay it. */
void race_run(enum racers racers, int64_t ttr_ns);

#endif
