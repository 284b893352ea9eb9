/* The sockets that the broker listens on. */
#ifndef BROKER_LISTENER_H
#define BROKER_LISTENER_H

#include "broker.h"

/* Binds the configured addresses, and sets broker->serves. A failure has been reported. */
bool listeners_open(struct broker *broker);

/* A line for each on standard output. */
void listeners_print(const struct broker *broker);

/* HTTP clients go with their listeners. */
void listeners_close(struct broker *broker);

#endif
