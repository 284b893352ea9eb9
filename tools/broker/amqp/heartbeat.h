/* Sends heartbeats on a connection, and closes it if the other end falls silent. */
#ifndef AMQP_HEARTBEAT_H
#define AMQP_HEARTBEAT_H

#include "connection.h"

struct heartbeat {
    struct connection *connection;
    struct event *timer; /* NULL if there are none. */
    int64_t tick_ns;
    uint64_t sent_bytes; /* As at the last tick, like the next. */
    uint64_t received_bytes;
    unsigned silent_ticks;
};

void heartbeat_start(struct heartbeat *heartbeat, struct connection *connection, uint16_t seconds);
void heartbeat_stop(struct heartbeat *heartbeat);

#endif
