/* A channel's delivery tags: which lease each stands for, until the client settles it. */
#ifndef AMQP_UNACKED_H
#define AMQP_UNACKED_H

#include "session.h"
#include "taker.h"

/* Gives the channel's latest tag to a lease. */
void add_delivery(struct channel *channel, struct taker *taker, const rlq_message *message);

/* In a transaction it only makes a note. Returns false, with nothing done, for an unknown tag. */
bool settle(struct channel *channel, const struct settlement *settlement);

/* Each ends the transaction's notes. The first returns whether any was for a durable queue. */
bool commit_settlements(struct channel *channel);
void undo_settlements(struct channel *channel);

/* In order, but for those that a transaction has settled. */
void requeue_deliveries(struct channel *channel);

void basic_recover(struct channel *channel, const struct method *method);

bool has_unacked_deliveries(const struct session *session);

#endif
