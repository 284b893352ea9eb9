/* Judging the stream against the chronicle. */
#ifndef TESTS_CRASH_STREAM_AUDIT_H
#define TESTS_CRASH_STREAM_AUDIT_H

#include "tests/crash/scribe.h"

/*
 * For the store's only client, with no handle open. Reads every entry both ways, and requires that
 * those which are missing were allowed to go, that counts add up, and that retention still works.
 * Returns how many entries are known to have been appended.
 */
uint64_t stream_audit(rlq_store *store);

#endif
