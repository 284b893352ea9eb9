/* Transactions: publishes and settlements that wait in the broker for their commit. */
#ifndef AMQP_TRANSACTION_H
#define AMQP_TRANSACTION_H

#include "content.h"

void tx_select(struct channel *channel, const struct method *method);
void tx_rollback(struct channel *channel, const struct method *method);

/* While this leaves is_committing set, it waits for room or for the disk: call it again. */
void tx_commit(struct channel *channel, const struct method *method);

void add_to_transaction(struct channel *channel, const struct run *run);
void forget_transaction(struct channel *channel);

#endif
