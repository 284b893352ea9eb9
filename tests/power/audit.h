#ifndef TESTS_POWER_AUDIT_H
#define TESTS_POWER_AUDIT_H

#include "tests/power/client.h"

/*
 * Requires that a store which has just been recovered shows only what the oracle allows, and
 * records what it shows as durable. The power may be cut at any point of it.
 */
void audit_recovery(struct client *client);

/* Requires that rlq_check() passes. */
void audit_check(struct client *client);

#endif
