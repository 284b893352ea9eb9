/*
 * Sending one target its messages, and acking each here once that has confirmed it.
 *
 * A lease is held until then, through any number of refusals and connections. So a retry costs no
 * attempt, and comes before the target's later messages.
 */
#ifndef LINKS_OUTBOX_H
#define LINKS_OUTBOX_H

#include "link.h"

/* Each is for the whole life of the target. */
void outbox_open(struct target *target);
void outbox_close(struct target *target);

void outbox_add(struct target *target, const rlq_message *message);

/* Sends what it can, and returns how many more it could send now. */
size_t outbox_send(struct target *target);

/* The target's answers. A return comes before its message's ack. */
void outbox_confirm(struct target *target, const struct settlement *settlement);
bool outbox_return(struct target *target, struct properties *properties);

/* What is in flight is to be sent again, on the next connection. */
void outbox_rewind(struct target *target);

/* The handle is about to be closed, which gives the leases back. */
void outbox_forget(struct target *target);

#endif
