/* Calls on exchanges and bindings, each recorded in the oracle, and the check of their recovery. */
#ifndef TESTS_POWER_ROUTES_H
#define TESTS_POWER_ROUTES_H

#include "tests/power/client.h"

/* The exchanges that do not exist, and the fanout's bindings. */
void routes_create(struct client *client);
void routes_drop(struct client *client, enum exchange_number exchange);

/* Adds a random binding, or removes it if it is there. */
void routes_change_binding(struct client *client, enum exchange_number exchange);

/* Opens the client's subscription, or closes it. */
void routes_change_subscription(struct client *client);

/* A random message. Each copy is from then on a message of its queue like any other. */
void routes_publish(struct client *client, enum exchange_number exchange);

/* Requires that each is as last confirmed or as last attempted, and records which. */
void routes_audit(struct client *client);

#endif
