/*
 * A pair of Unix sockets. SOCK_SEQPACKET keeps bodies apart, so that any number of workers can
 * share each end. Variant "stream", for one producer and one consumer, is SOCK_STREAM with no
 * framing at all, where a batch is one write. Bodies too large for a packet always use it.
 */
#include "ledger.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

/* What the kernel's default limit on socket buffers lets through in one piece. */
#define MAX_PACKET_BYTES (128 * KIB)

struct socket_pair {
    int fds[2]; /* The producers' end and the consumers'. Replies go back the same way. */
};

struct port {
    int fd;
    int flags;
    enum waiting waiting;
    bool stream;
    unsigned char *bodies;
};

static bool is_stream(const struct run *run)
{
    return setting_is_variant(&run->setting, "stream") ||
           run->workload.size_bytes > MAX_PACKET_BYTES;
}

HOT void port_open(struct port *port, const struct worker *worker, unsigned channel, bool sending)
{
    const struct run *run = worker->run;
    const struct socket_pair *pair = run->channels;

    (void)channel, (void)sending;
    port->fd = pair->fds[worker->producer ? 0 : 1];
    port->waiting = run->setting.waiting;
    port->flags = port->waiting == WAIT_BLOCK ? 0 : MSG_DONTWAIT;
    port->stream = is_stream(run);
    port->bodies = worker_alloc(run->workload.batch * run->workload.size_bytes);
}

/* The bytes that a call moved, or 0 after a wait if it should be repeated. */
static size_t progress(const struct port *port, ssize_t result, const char *call)
{
    if (result > 0)
        return (size_t)result;
    if (result == 0 || (errno != EAGAIN && errno != EINTR))
        worker_fail("%s: %s", call, result == 0 ? "the socket closed" : strerror(errno));
    wait_to_retry(port->waiting);
    return 0;
}

HOT void port_send_batch(struct port *port, uint64_t first_stamp, size_t size_bytes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        body_fill(port->bodies + i * size_bytes, size_bytes, first_stamp + i);
    for (size_t done = 0, total = count * size_bytes; done < total;) {
        size_t piece = port->stream ? total - done : size_bytes;
        done += progress(port, send(port->fd, port->bodies + done, piece, port->flags), "send");
    }
}

HOT void port_receive_batch(struct port *port, struct ledger *ledger, size_t most)
{
    const size_t size_bytes = ledger->size_bytes;
    size_t done = 0;

    do {
        ssize_t result = recv(port->fd, port->bodies + done, most * size_bytes - done, port->flags);
        done += progress(port, result, "recv");
    } while (done == 0 || done % size_bytes != 0);
    for (size_t at = 0; at < done; at += size_bytes)
        ledger_accept(ledger, port->bodies + at, size_bytes);
}

HOT void port_send(struct port *port, uint64_t stamp, size_t size_bytes)
{
    port_send_batch(port, stamp, size_bytes, 1);
}

HOT void port_receive(struct port *port, struct ledger *ledger)
{
    port_receive_batch(port, ledger, 1);
}

#define PORT_HAS_BATCHES
#include "loop.h"

static const char *refuse(const struct workload *workload)
{
    bool too_large = workload_workers(workload) > 2 && workload->size_bytes > MAX_PACKET_BYTES;
    return too_large ? "a shared socket needs each body to fit in one packet" : NULL;
}

static int create(struct run *run)
{
    int type = is_stream(run) ? SOCK_STREAM : SOCK_SEQPACKET;
    struct socket_pair *pair = malloc(sizeof *pair);
    if (!pair || socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, pair->fds) < 0) {
        run_fail(run, "socketpair: %s", strerror(errno));
        free(pair);
        return -1;
    }
    run->channels = pair;

    /* The kernel lowers this to net.core.wmem_max. */
    size_t capacity_bytes = run->setting.capacity_bytes;
    int buffer_bytes = capacity_bytes < INT_MAX ? (int)capacity_bytes : INT_MAX;
    for (int i = 0; buffer_bytes > 0 && i < 2; i++)
        if (setsockopt(pair->fds[i], SOL_SOCKET, SO_SNDBUF, &buffer_bytes, sizeof buffer_bytes) < 0)
            return run_fail(run, "SO_SNDBUF: %s", strerror(errno));
    return 0;
}

static void destroy(struct run *run)
{
    struct socket_pair *pair = run->channels;
    for (int i = 0; pair && i < 2; i++)
        close(pair->fds[i]);
    free(pair);
}

static const struct setting settings[] = {
    {FOR_PAIRS, WAIT_BACK_OFF, 1 * MIB, "stream"},
    {FOR_MEDIUM | FOR_LARGE, WAIT_PAUSE, 1 * MIB, NULL},
    {FOR_MANY, WAIT_YIELD, 128 * KIB, NULL},
    {FOR_MANY, WAIT_BLOCK, 128 * KIB, NULL},
    {FOR_POLLING, WAIT_SPIN, 0, "stream"},
    {FOR_BLOCKING, WAIT_BLOCK, 0, "stream"},
};

const struct peer peer_unix = {
    .name = "unix",
    .settings = settings,
    .setting_count = COUNT_OF(settings),
    .refuse = refuse,
    .create = create,
    .destroy = destroy,
    .work = loop_work,
};
