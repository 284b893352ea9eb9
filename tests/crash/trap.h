/*
 * Traps at the library's crash points. They are shared: whichever exposed process
 * reaches a point for the chosen time sends itself the chosen signal.
 */
#ifndef TESTS_CRASH_TRAP_H
#define TESTS_CRASH_TRAP_H

#include <stdint.h>

/* Points are numbered from 0. */
extern const uint32_t trap_point_count;
const char *trap_point_name(uint32_t point);
uint32_t trap_point_named(const char *name);

/* Once, before any fork. */
void traps_create(void);

/* As a point to set a trap at: the hits of all points count. */
#define ANY_POINT trap_point_count

/* `hit` counts from 1, and from now. */
void trap_set(uint32_t point, uint32_t hit, int signal_number);

/* Sets every point to count its hits and do no harm. */
void traps_survey(void);
uint32_t trap_surveyed_hits(uint32_t point);

void traps_clear(void);

/* Makes the calling process subject to traps from here on, or no longer. */
void traps_expose(void);
void traps_shelter(void);

/* Makes an exposed process also give up its core at about one in `period` of the points it passes.
 */
void traps_jostle(uint64_t seed, uint32_t period);

/* How many different points have had a trap sprung. */
uint32_t traps_points_sprung(void);

#endif
