/* Where workers run. Only the CPUs in the harness's own affinity mask are used. */
#ifndef BENCH_CPUS_H
#define BENCH_CPUS_H

#include <sched.h>
#include <stdbool.h>

/* The mask that the program started with. The harness must call this before any worker does. */
const cpu_set_t *cpus_allowed(void);

unsigned cpus_count(void);

/*
 * Producers are dealt out from the first CPU upward, and consumers from the last downward. With
 * too few CPUs each gets both kinds, so that producers really do contend with each other.
 */
unsigned cpus_choose(bool producer, unsigned index);

/* Pin the calling thread. Returns 0, or -1 with errno set. */
int cpus_pin(unsigned cpu);

#endif
