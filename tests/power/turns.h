/*
 * Runs the library's thread in turns with the test's own, so that a seed can interleave them.
 * Its turn lasts until it has nothing to do or has a write in flight, and now and then only until
 * the next step of a flush or a checkpoint.
 */
#ifndef TESTS_POWER_TURNS_H
#define TESTS_POWER_TURNS_H

#include <stdbool.h>

/* To start it, pass the result of the first to the second in a new thread. */
void *turns_adopt(void *(*run)(void *), void *argument);
void *turns_run(void *adopted);

/* Returns once its turn has ended; or false, at once, if there is none or the caller is it. */
bool turns_give(void);

/* Ends its turn. Does nothing in any other thread. */
void turns_yield(void);

#endif
