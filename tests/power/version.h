/* Whatever is created, changed and removed by calls that wait for the disk. */
#ifndef TESTS_POWER_VERSION_H
#define TESTS_POWER_VERSION_H

#include "tests/power/oracle.h"

/* Returns a number that no version has had, for the settings to carry. */
uint32_t version_attempt_next(struct version *version);

/* Confirms the attempt. After an error only a recovery can tell what came of it, so this cuts. */
void version_conclude(struct version *version, int rc, const char *call);

/* Requires that `found` is the one last confirmed or last attempted, and records which. */
void version_audit(struct version *version, uint32_t found, const char *what);

#endif
