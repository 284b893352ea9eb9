/*
 * Clocks that make a scenario take the same steps in every run, on any machine.
 * The linker puts them in place of the system's.
 *
 * All processes share one time. It moves a little at each precise reading, and at
 * once by the whole length of a sleep or of a wait on a futex. The coarse clocks
 * follow it in ticks, and the date at a fixed distance.
 */
#ifndef TESTS_CRASH_VIRTUAL_CLOCK_H
#define TESTS_CRASH_VIRTUAL_CLOCK_H

#include <stdint.h>

/*
 * Sets the time to its beginning, for the calling process and its later children.
 * Until the first call, the clocks are real.
 */
void virtual_clock_restart(void);

/* Sets how far the date is off for the calling process, even if the clocks are real. */
void virtual_clock_shift_date(int64_t shift_ns);

#endif
