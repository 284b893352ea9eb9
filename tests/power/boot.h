/* One run of the machine, from switching it on to the cut. For the first process of a sandbox. */
#ifndef TESTS_POWER_BOOT_H
#define TESTS_POWER_BOOT_H

#include "tests/power/client.h"
#include "tests/power/machine.h"

/* Removes any earlier store, and empties the drive and the oracle. */
void boot_afresh(void);

/*
 * Calls `run` in a child, which meets the cut when that returns if not before. Then waits for its
 * descendants to die, and deletes the memory file. The drive is left as it is.
 */
void boot_run(enum pace pace, uint64_t seed, void (*run)(void *context), void *context);

/* Within a boot: opens the store, audits it, and creates the queues that it lacks. */
void boot_recover(struct client *client);

/* Boots to do no more than that. */
void boot_and_audit(uint64_t seed);

#endif
