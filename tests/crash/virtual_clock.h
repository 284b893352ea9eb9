/*
 * Clocks that make a scenario take the same steps in every run, on any machine.
 * The linker puts them in place of the system's.
 *
 * The coarse clock, which paces sweeps, moves only when a test says so. The
 * precise one, which ends waits, moves a little at each reading, and at once by
 * the whole length of a sleep.
 */
#ifndef TESTS_CRASH_VIRTUAL_CLOCK_H
#define TESTS_CRASH_VIRTUAL_CLOCK_H

#include <stdint.h>

/* For the calling process and its later children. Until then, the clocks are real. */
void virtual_clock_start(void);

/* Moves the coarse clock of them all. */
void virtual_clock_advance(int64_t duration_ns);

#endif
