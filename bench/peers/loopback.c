/*
 * A floor for a server's answer: each put is one body sent over loopback TCP, and one byte sent
 * back. Both sides sleep in recv(), as a client and a server would.
 */
#include "ledger.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

struct port {
    int fd;
    void *body;
    size_t size_bytes;
};

static void check(bool succeeded, const char *call)
{
    if (!succeeded)
        worker_fail("%s: %s", call, strerror(errno));
}

static void port_open(struct port *port, const struct worker *worker)
{
    port->size_bytes = worker->run->workload.size_bytes;
    port->body = worker_alloc(port->size_bytes);
    port->fd =
        worker->producer ? server_connect(&run_server) : accept(run_server.port_fd, NULL, NULL);
    check(port->fd >= 0 &&
              setsockopt(port->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0,
          "connecting");
}

static void port_put(struct port *port, uint64_t first_stamp, size_t count)
{
    (void)count;
    body_fill(port->body, port->size_bytes, first_stamp);
    check(send(port->fd, port->body, port->size_bytes, 0) == (ssize_t)port->size_bytes, "send");
}

static size_t port_confirm(struct port *port)
{
    check(recv(port->fd, port->body, 1, 0) == 1, "recv");
    return 1;
}

static void port_take(struct port *port, struct ledger *ledger, size_t most)
{
    (void)most;
    check(recv(port->fd, port->body, port->size_bytes, MSG_WAITALL) == (ssize_t)port->size_bytes,
          "recv");
    check(send(port->fd, port->body, 1, 0) == 1, "send");
    ledger_accept(ledger, port->body, port->size_bytes);
}

#include "durable_loop.h"

static int create(struct run *run)
{
    if (server_reserve(&run_server, run) < 0)
        return -1;
    return listen(run_server.port_fd, 1) == 0 ? 0 : run_fail(run, "listen: %s", strerror(errno));
}

static const struct setting setting = {FOR_CLIENTS, WAIT_BLOCK, 0, NULL};

const struct peer peer_loopback = {
    .name = "loopback",
    .bare = true,
    .durable = true,
    .settings = &setting,
    .setting_count = 1,
    .refuse = peer_refuse_many,
    .create = create,
    .destroy = run_server_stop,
    .work = loop_work,
};
