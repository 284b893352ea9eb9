/*
 * ZeroMQ PUSH and PULL over ipc://, with bodies written and read in its own messages. Each
 * receiver binds, and each sender connects to all of them.
 *
 * A worker's I/O thread may use any CPU. Variant "pinned" keeps it on the worker's.
 */
#include "cpus.h"
#include "ledger.h"

#include <errno.h>
#include <stdio.h>

#define ZMQ_BUILD_DRAFT_API /* For the sizes of the I/O thread's reads and writes. */
#include <zmq.h>

#define IO_BATCH_BYTES (128 * 1024)

struct port {
    void *socket;
    int flags;
    enum waiting waiting;
};

static void must(bool succeeded, const char *call)
{
    if (!succeeded)
        worker_fail("%s: %s", call, zmq_strerror(errno));
}

static int set_option(void *socket, int option, int value)
{
    return zmq_setsockopt(socket, option, &value, sizeof value);
}

static void *open_context(const struct setting *setting)
{
    void *context = zmq_ctx_new();
    must(context != NULL, "zmq_ctx_new");
    if (setting_is_variant(setting, "pinned"))
        return context;
    for (unsigned cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, cpus_allowed()))
            must(zmq_ctx_set(context, ZMQ_THREAD_AFFINITY_CPU_ADD, (int)cpu) == 0, "zmq_ctx_set");
    return context;
}

static void attach(void *socket, const struct run *run, unsigned channel, unsigned receiver,
                   int (*bind_or_connect)(void *, const char *))
{
    char endpoint[PATH_MAX];
    snprintf(endpoint, sizeof endpoint, "ipc://%s/%u-%u", run->dir, channel, receiver);
    must(bind_or_connect(socket, endpoint) == 0, endpoint);
}

static void port_open(struct port *port, const struct worker *worker, unsigned channel,
                      bool sending)
{
    static void *context; /* One I/O thread for both of a worker's ports. */
    const struct run *run = worker->run;

    if (!context)
        context = open_context(&run->setting);
    port->waiting = run->setting.waiting;
    port->flags = port->waiting == WAIT_BLOCK ? 0 : ZMQ_DONTWAIT;
    port->socket = zmq_socket(context, sending ? ZMQ_PUSH : ZMQ_PULL);
    must(port->socket != NULL, "zmq_socket");

    int slots = (int)setting_slots(&run->setting, run->workload.size_bytes);
    must(set_option(port->socket, sending ? ZMQ_SNDHWM : ZMQ_RCVHWM, slots) == 0, "set the HWM");
    /* A sender may start first, and the default would retry only after the warm-up. */
    must(set_option(port->socket, ZMQ_RECONNECT_IVL, 1) == 0, "set ZMQ_RECONNECT_IVL");
    /* Best effort: a libzmq built without the draft API refuses these. */
    if (run->workload.pattern == PATTERN_STREAM)
        set_option(port->socket, sending ? ZMQ_OUT_BATCH_SIZE : ZMQ_IN_BATCH_SIZE, IO_BATCH_BYTES);

    if (!sending)
        attach(port->socket, run, channel, worker->index, zmq_bind);
    for (unsigned i = 0; sending && i < run->workload.consumers; i++)
        attach(port->socket, run, channel, i, zmq_connect);
}

HOT void port_send(struct port *port, uint64_t stamp, size_t size_bytes)
{
    zmq_msg_t message;
    must(zmq_msg_init_size(&message, size_bytes) == 0, "zmq_msg_init_size");
    body_fill(zmq_msg_data(&message), size_bytes, stamp);
    while (zmq_msg_send(&message, port->socket, port->flags) < 0) {
        must(errno == EAGAIN || errno == EINTR, "zmq_msg_send");
        wait_to_retry(port->waiting);
    }
}

HOT void port_receive(struct port *port, struct ledger *ledger)
{
    zmq_msg_t message;
    zmq_msg_init(&message);
    while (zmq_msg_recv(&message, port->socket, port->flags) < 0) {
        must(errno == EAGAIN || errno == EINTR, "zmq_msg_recv");
        wait_to_retry(port->waiting);
    }
    ledger_accept(ledger, zmq_msg_data(&message), zmq_msg_size(&message));
    zmq_msg_close(&message);
}

#include "loop.h"

static const struct setting settings[] = {
    {FOR_SMALL | FOR_MEDIUM, WAIT_YIELD, 4 * MIB, "pinned"},
    {FOR_PAIRS, WAIT_BLOCK, 1 * MIB, "pinned"},
    {FOR_PAIRS, WAIT_BLOCK, 4 * MIB, NULL},
    {FOR_MANY, WAIT_BLOCK, 64 * KIB, "pinned"},
    {FOR_MANY | FOR_BLOCKING, WAIT_BLOCK, 64 * KIB, NULL},
    {FOR_POLLING, WAIT_YIELD, 64 * KIB, NULL},
};

const struct peer peer_zeromq = {
    .name = "zeromq",
    .settings = settings,
    .setting_count = COUNT_OF(settings),
    .work = loop_work,
};
