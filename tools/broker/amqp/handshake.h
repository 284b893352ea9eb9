/* Channel 0: the greeting, the login, tuning, heartbeats and the close. */
#ifndef AMQP_HANDSHAKE_H
#define AMQP_HANDSHAKE_H

#include "session.h"

/* Returns whether the client has sent a good one. */
bool read_greeting(struct session *session);

void handle_connection_method(struct session *session, const struct frame *frame);

#endif
