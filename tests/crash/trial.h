/*
 * One run of a scenario in a new store, with one fault at one hit of one crash point.
 *
 * Besides the victim there is a witness, and a bystander that holds messages and is
 * killed after the fault. So every trial also needs a recovery that the victim,
 * whatever it was doing, must not prevent.
 */
#ifndef TESTS_CRASH_TRIAL_H
#define TESTS_CRASH_TRIAL_H

#include "tests/crash/scenario.h"

enum fault {
    KILL_AND_AUDIT,   /* rlq_check() recovers it, and then sees what is left in the queues. */
    KILL_AND_RECOVER, /* A consumer recovers it, and works on. */
    KILL_AND_PASS,    /* Others work on before anyone notices the death. */
    STOP_AND_PASS,    /* Others work on and recover, and then the victim resumes. */
    STOP_AND_RECOVER, /* The same, but recovery comes first. */
    STOP_AND_CONTEST, /* A rival does one thing, so that the victim's view is only just stale. */
};

/* Once in each sandbox. */
void trials_prepare(void);

/* Runs the scenario unharmed, and adds how often its victim passes each point to `hits`. */
void trial_survey(const struct scenario *scenario, uint32_t *hits);

void trial_run(const struct scenario *scenario, enum fault fault, uint32_t point, uint32_t hit);

/*
 * Instead of one victim, several that take turns of a few crash points each, and
 * of whom some are killed. Only one runs at a time, so the seed fixes everything.
 */
void trial_race(const struct scenario *scenario, uint64_t seed);

#endif
