/* Channel 0: the greeting, the login, tuning, heartbeats and the close. */
#ifndef AMQP_HANDSHAKE_H
#define AMQP_HANDSHAKE_H

#include "session.h"

#define PRODUCT "Ringlane"

extern const char greeting[8];

struct introduction {
    amqp_table_entry_t capabilities[8];
    amqp_table_entry_t properties[4];
};

/* What the broker says of itself, as a server or as a client. `capabilities` ends with NULL. */
amqp_table_t introduce(struct introduction *room, const char *const *capabilities);

/* Returns whether the client has sent a good one. */
bool read_greeting(struct session *session);

void handle_connection_method(struct session *session, const struct frame *frame);

#endif
