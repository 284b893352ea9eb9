/* Publisher confirms. A channel's acks go out in order, and its nacks at once. */
#ifndef AMQP_CONFIRM_H
#define AMQP_CONFIRM_H

#include "session.h"

void confirm_select(struct channel *channel, const struct method *method);

/* Each answers the channel's next publishes. */
void confirm_accepted(struct channel *channel, size_t count, bool needs_disk);
void confirm_refused(struct channel *channel);

/* Acks are gathered until this is called. */
void send_ready_confirms(struct session *session);

/* Sends what is ready, and forgets the rest. */
void end_confirms(struct channel *channel);

#endif
