/*
 * RabbitMQ: a durable classic queue, persistent messages, publisher confirms and manual acks.
 * The variant, "v1" or "v2", is the queue's x-queue-version.
 */
#include "ledger.h"
#include "rabbitmq_node.h"

#include <amqp.h>
#include <amqp_tcp_socket.h>
#include <stdio.h>

#define CHANNEL 1

/* Each run has a new queue, which the broker deletes when its consumers have gone. */
static char queue_name[32];

struct port {
    amqp_connection_state_t out;
    amqp_connection_state_t in;
    amqp_bytes_t body;
    size_t window;
    bool *confirmed; /* For each put in flight, by its tag modulo the window. */
    uint64_t oldest_tag;
};

static void check_status(int status, const char *call)
{
    if (status != AMQP_STATUS_OK)
        worker_fail("%s: %s", call, amqp_error_string2(status));
}

static void check_reply(amqp_rpc_reply_t reply, const char *call)
{
    if (reply.reply_type == AMQP_RESPONSE_LIBRARY_EXCEPTION)
        check_status(reply.library_error, call);
    if (reply.reply_type != AMQP_RESPONSE_NORMAL)
        worker_fail("%s: RabbitMQ refused", call);
}

static amqp_connection_state_t open_channel(const struct run *run)
{
    amqp_connection_state_t connection = amqp_new_connection();
    amqp_socket_t *socket = connection ? amqp_tcp_socket_new(connection) : NULL;
    if (!socket)
        worker_fail("out of memory");
    check_status(amqp_socket_open(socket, LOOPBACK, rabbitmq_node.port), "connect");
    check_reply(amqp_login(connection, "/", 0, AMQP_DEFAULT_FRAME_SIZE, 0, AMQP_SASL_METHOD_PLAIN,
                           "guest", "guest"),
                "login");
    amqp_channel_open(connection, CHANNEL);
    check_reply(amqp_get_rpc_reply(connection), "channel.open");

    amqp_table_entry_t arguments[] = {
        {amqp_cstring_bytes("x-queue-version"),
         {AMQP_FIELD_KIND_I32, {.i32 = setting_is_variant(&run->setting, "v2") ? 2 : 1}}},
    };
    amqp_queue_declare(connection, CHANNEL, amqp_cstring_bytes(queue_name), /* passive */ false,
                       /* durable */ true, /* exclusive */ false, /* auto-delete */ true,
                       (amqp_table_t){COUNT_OF(arguments), arguments});
    check_reply(amqp_get_rpc_reply(connection), "queue.declare");
    return connection;
}

static void port_open(struct port *port, const struct worker *worker)
{
    const struct workload *workload = &worker->run->workload;

    port->window = workload->window;
    if (worker->producer) {
        port->body = (amqp_bytes_t){workload->size_bytes, worker_alloc(workload->size_bytes)};
        port->confirmed = worker_alloc(port->window * sizeof *port->confirmed);
        port->oldest_tag = 1;
        port->out = open_channel(worker->run);
        amqp_confirm_select(port->out, CHANNEL);
        check_reply(amqp_get_rpc_reply(port->out), "confirm.select");
    }
    if (!worker->producer || workload->pattern == PATTERN_CYCLE) {
        port->in = open_channel(worker->run);
        /* Twice the window, so that deliveries do not wait for the acks of the last take. */
        amqp_basic_qos(port->in, CHANNEL, 0, (uint16_t)(2 * port->window), false);
        check_reply(amqp_get_rpc_reply(port->in), "basic.qos");
        amqp_basic_consume(port->in, CHANNEL, amqp_cstring_bytes(queue_name), amqp_empty_bytes,
                           /* no-local */ false, /* no-ack */ false, /* exclusive */ false,
                           amqp_empty_table);
        check_reply(amqp_get_rpc_reply(port->in), "basic.consume");
    }
}

static void port_put(struct port *port, uint64_t first_stamp, size_t count)
{
    static const amqp_basic_properties_t persistent = {
        ._flags = AMQP_BASIC_DELIVERY_MODE_FLAG,
        .delivery_mode = AMQP_DELIVERY_PERSISTENT,
    };

    for (size_t i = 0; i < count; i++) {
        body_fill(port->body.bytes, port->body.len, first_stamp + i);
        check_status(amqp_basic_publish(port->out, CHANNEL, amqp_empty_bytes,
                                        amqp_cstring_bytes(queue_name), false, false, &persistent,
                                        port->body),
                     "basic.publish");
    }
}

/* Confirms may come out of order. */
static void read_confirm(struct port *port)
{
    amqp_method_t method;

    amqp_maybe_release_buffers(port->out);
    check_status(amqp_simple_wait_method(port->out, CHANNEL, AMQP_BASIC_ACK_METHOD, &method),
                 "a publisher confirm");
    const amqp_basic_ack_t *ack = method.decoded;
    for (uint64_t tag = ack->multiple ? port->oldest_tag : ack->delivery_tag;
         tag <= ack->delivery_tag; tag++)
        port->confirmed[tag % port->window] = true;
}

static size_t port_confirm(struct port *port)
{
    size_t count = 0;

    while (!port->confirmed[port->oldest_tag % port->window])
        read_confirm(port);
    for (; port->confirmed[port->oldest_tag % port->window]; count++)
        port->confirmed[port->oldest_tag++ % port->window] = false;
    return count;
}

static void port_take(struct port *port, struct ledger *ledger, size_t most)
{
    uint64_t tag;

    do {
        amqp_envelope_t envelope;
        amqp_maybe_release_buffers(port->in);
        check_reply(amqp_consume_message(port->in, &envelope, NULL, 0), "a delivery");
        ledger_accept(ledger, envelope.message.body.bytes, envelope.message.body.len);
        tag = envelope.delivery_tag;
        amqp_destroy_envelope(&envelope);
    } while (--most > 0 && amqp_data_in_buffer(port->in));
    check_status(amqp_basic_ack(port->in, CHANNEL, tag, /* multiple */ true), "basic.ack");
}

#include "durable_loop.h"

static const char *refuse(const struct workload *workload)
{
    (void)workload;
    return server_absence(RABBITMQ_PROGRAM);
}

static int create(struct run *run)
{
    static unsigned runs;
    snprintf(queue_name, sizeof queue_name, "jobs-%u", ++runs);
    return rabbitmq_node_start(run);
}

static const struct setting settings[] = {
    {FOR_BROKERS, WAIT_BLOCK, 0, "v1"},
    {FOR_BROKERS, WAIT_BLOCK, 0, "v2"},
};

const struct peer peer_rabbitmq = {
    .name = "rabbitmq",
    .durable = true,
    .settings = settings,
    .setting_count = COUNT_OF(settings),
    .refuse = refuse,
    .create = create,
    .shut_down = rabbitmq_node_stop,
    .work = loop_work,
};
