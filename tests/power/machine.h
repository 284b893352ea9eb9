/*
 * The rest of the simulated machine: its clocks, random numbers and threads. The linker puts
 * them in place of the system's.
 */
#ifndef TESTS_POWER_MACHINE_H
#define TESTS_POWER_MACHINE_H

#include "ipc/base.h"

#define FIRST_DATE_NS (1800000000 * SECOND)

/*
 * At the first two, time moves a little at each reading and at once by the whole of a wait. So a
 * seed fixes every step, as long as one process runs at a time.
 */
enum pace {
    PACE_NO_THREAD, /* None can be started, so the library does that work at once. */
    PACE_IN_TURNS,  /* See turns.h. */
    PACE_REAL
};

/* While no process is left. The monotonic clock starts again, and the date is an hour later. */
void machine_boot(enum pace pace, uint64_t seed);

/* Sets the date back to its beginning. Call it before the first boot. */
void machine_reset(void);

/* At the real pace: what the system's monotonic clock will read when this machine's reads `time`.
 */
int64_t machine_real_time_ns(const struct timespec *time);

#endif
