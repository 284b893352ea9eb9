/* The methods on exchanges, and on bindings. */
#ifndef AMQP_EXCHANGES_H
#define AMQP_EXCHANGES_H

#include "session.h"

void exchange_declare(struct channel *channel, const struct method *method);
void exchange_delete(struct channel *channel, const struct method *method);

void exchange_bind(struct channel *channel, const struct method *method);
void exchange_unbind(struct channel *channel, const struct method *method);
void queue_bind(struct channel *channel, const struct method *method);
void queue_unbind(struct channel *channel, const struct method *method);

#endif
