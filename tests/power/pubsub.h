/* The random work on exchanges, streams and groups, and the audit of all three. */
#ifndef TESTS_POWER_PUBSUB_H
#define TESTS_POWER_PUBSUB_H

#include "tests/power/client.h"

/* Those that do not exist. Call it before the others, but for the audit. */
void pubsub_create(struct client *client);

/* Whether the client's next call is to be one of these, by its pubsub_rate. */
bool pubsub_has_turn(struct client *client);

/* For the one thread that changes things. */
void pubsub_make_random_calls(struct client *client);

/* For any thread: a publish or an append if it has the turn, or else client_produce(). */
void pubsub_produce(struct client *client);

/* Once the queues have been audited, which covers what was published. */
void pubsub_audit(struct client *client);

#endif
