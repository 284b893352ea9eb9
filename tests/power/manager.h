/* Calls that change queues and schedules, and the check that a recovery has restored them. */
#ifndef TESTS_POWER_MANAGER_H
#define TESTS_POWER_MANAGER_H

#include "tests/power/client.h"

/* Those that do not exist. */
void manager_create_queues(struct client *client);

void manager_configure(struct client *client);
void manager_drop_scratch(struct client *client);
void manager_change_schedule(struct client *client);

/* Starts the schedule of QUEUE_TICKS, or makes its firings so far durable. */
void manager_tend_ticker(struct client *client);

/* Requires that each is as last confirmed or as last attempted, and records which. */
void manager_audit(struct client *client);

#endif
