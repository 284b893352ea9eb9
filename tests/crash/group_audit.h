/* Judging the group against the chronicle. */
#ifndef TESTS_CRASH_GROUP_AUDIT_H
#define TESTS_CRASH_GROUP_AUDIT_H

#include "tests/crash/clerk.h"

/*
 * Follows stream_audit(). Requires that each entry up to the group's position has one fate and none
 * after it has any, and that counts add up. Then acks all that is left, and requires it again.
 */
void group_audit(rlq_store *store);

#endif
