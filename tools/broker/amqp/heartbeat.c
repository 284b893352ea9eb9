#include "heartbeat.h"

#include "must.h"
#include "wire.h"

enum {
    /* A tick is half of the agreed time, and the other end may be silent for twice that time. */
    MAX_SILENT_TICKS = 4
};

static void tick(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct heartbeat *heartbeat = context;
    struct connection *connection = heartbeat->connection;
    bool is_silent = connection->received_bytes == heartbeat->received_bytes &&
                     !connection_is_throttled(connection);
    heartbeat->silent_ticks = is_silent ? heartbeat->silent_ticks + 1 : 0;
    heartbeat->received_bytes = connection->received_bytes;
    if (heartbeat->silent_ticks >= MAX_SILENT_TICKS)
        connection_close(connection, "it has missed its heartbeats");
    if (connection->state != CONNECTION_OPEN)
        return;

    if (connection->sent_bytes <= heartbeat->sent_bytes && buffer_size(&connection->output) == 0) {
        struct buffer *out = connection_output(connection);
        end_frame(out, begin_frame(out), AMQP_FRAME_HEARTBEAT, 0);
    }
    heartbeat->sent_bytes = connection->sent_bytes + buffer_size(&connection->output);
    timer_start(heartbeat->timer, heartbeat->tick_ns);
}

void heartbeat_start(struct heartbeat *heartbeat, struct connection *connection, uint16_t seconds)
{
    *heartbeat = (struct heartbeat){
        .connection = connection,
        .timer = must(evtimer_new(connection->broker->loop.base, tick, heartbeat)),
        .tick_ns = seconds * SECOND / 2};
    timer_start(heartbeat->timer, heartbeat->tick_ns);
}

void heartbeat_stop(struct heartbeat *heartbeat)
{
    if (heartbeat->timer != NULL)
        event_free(heartbeat->timer);
    heartbeat->timer = NULL;
}
