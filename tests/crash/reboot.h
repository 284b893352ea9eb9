/* Losing a store's memory, and holding its log to what the memory had. */
#ifndef TESTS_CRASH_REBOOT_H
#define TESTS_CRASH_REBOOT_H

#include "tests/crash/snapshot.h"

/* Each of these is for the store's only client, with no handle open. */

/* Syncs and closes the store, deletes its memory, and returns what that had. */
struct snapshot reboot_begin(rlq_store *store, bool has_order);

/* Opens the store, and requires that it is as it was. */
rlq_store *reboot_end(struct snapshot *before);

/* Both, for a store that has no timers. */
rlq_store *reboot(rlq_store *store);

/*
 * Does both to a copy of the store's files, since an audit needs the totals and the leaks that
 * a reboot would clear. Closes the store, and returns it opened again.
 */
rlq_store *reboot_a_copy(rlq_store *store, bool has_order);

#endif
