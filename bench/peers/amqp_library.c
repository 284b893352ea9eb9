/* The AMQP client that calls librabbitmq for each message, as most C programs would. */
#include "amqp_session.h"
#include "clients.h"
#include "ledger.h"

struct port {
    amqp_connection_state_t out;
    amqp_connection_state_t in;
    amqp_bytes_t queue;
    amqp_basic_properties_t properties;
    amqp_bytes_t body;
    struct confirms confirms;
};

static void port_open(struct port *port, const struct worker *worker)
{
    const struct workload *workload = &worker->run->workload;

    if (worker->producer) {
        port->queue = session_queue(worker->run);
        port->properties = session_properties(workload);
        port->body = (amqp_bytes_t){workload->size_bytes, worker_alloc(workload->size_bytes)};
        port->confirms = confirms_open(workload);
        port->out = session_open_publisher(worker->run);
    }
    if (!worker->producer || workload->pattern == PATTERN_CYCLE)
        port->in = session_open_consumer(worker->run);
}

static void port_put(struct port *port, uint64_t first_stamp, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        body_fill(port->body.bytes, port->body.len, first_stamp + i);
        check_status(amqp_basic_publish(port->out, CHANNEL, amqp_empty_bytes, port->queue, false,
                                        false, &port->properties, port->body),
                     "basic.publish");
    }
}

static size_t port_confirm(struct port *port)
{
    size_t count;

    while ((count = confirms_collect(&port->confirms)) == 0) {
        amqp_method_t method;
        amqp_maybe_release_buffers(port->out);
        check_status(amqp_simple_wait_method(port->out, CHANNEL, AMQP_BASIC_ACK_METHOD, &method),
                     "a publisher confirm");
        const amqp_basic_ack_t *ack = method.decoded;
        confirms_note(&port->confirms, ack->delivery_tag, ack->multiple);
    }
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

void amqp_library_work(struct worker *worker)
{
    loop_work(worker);
}
