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
    KILL_AND_RECOVER, /* Recovery finds things exactly as the victim left them. */
    KILL_AND_PASS,    /* Others work on before anyone notices the death. */
    STOP_AND_PASS,    /* Others work on and recover, and then the victim resumes. */
    STOP_AND_RECOVER, /* The same, but recovery comes first. */
};

/* Once in each sandbox. */
void trials_prepare(void);

/* Runs the scenario unharmed, after which trap_surveyed_hits() tells where it goes. */
void trial_survey(const struct scenario *scenario);

void trial_run(const struct scenario *scenario, enum fault fault, uint32_t point, uint32_t hit);

#endif
