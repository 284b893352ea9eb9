/*
 * The floor of the durable scenarios: each window of bodies is one synced write, padded to 4 KiB,
 * over a file that is already written. Variant "io_uring" uses that instead of pwrite(). The bytes
 * are the same each time and nothing reads them, so only the disk is timed.
 */
#include "ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <liburing.h>
#include <stdio.h>
#include <unistd.h>

#define BLOCK_BYTES (4 * KIB)
#define MIN_FILE_BYTES (64 * MIB)

struct port {
    int fd;
    bool uses_ring;
    struct io_uring ring;
    void *buffer;
    size_t write_bytes;
    size_t file_bytes;
    size_t offset;
    size_t window;
};

static int open_synced(const struct run *run)
{
    const int flags = O_WRONLY | O_CREAT | O_DSYNC | O_CLOEXEC;
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/blocks", run->dir);
    int fd = open(path, flags | O_DIRECT, 0600);
    if (fd < 0 && errno == EINVAL)
        fd = open(path, flags, 0600);
    if (fd < 0)
        worker_fail("%s: %s", path, strerror(errno));
    return fd;
}

static void check_written(ssize_t result, size_t size_bytes)
{
    if (result != (ssize_t)size_bytes)
        worker_fail("write: %s", result < 0 ? strerror((int)-result) : "cut short");
}

static void write_plainly(const struct port *port, size_t size_bytes)
{
    ssize_t written = pwrite(port->fd, port->buffer, size_bytes, (off_t)port->offset);
    check_written(written < 0 ? -errno : written, size_bytes);
}

static void write_through_ring(struct port *port)
{
    struct io_uring_cqe *completion;

    io_uring_prep_write(io_uring_get_sqe(&port->ring), port->fd, port->buffer,
                        (unsigned)port->write_bytes, port->offset);
    int rc = io_uring_submit_and_wait(&port->ring, 1);
    if (rc >= 0)
        rc = io_uring_wait_cqe(&port->ring, &completion);
    if (rc < 0)
        worker_fail("io_uring: %s", strerror(-rc));
    check_written(completion->res, port->write_bytes);
    io_uring_cqe_seen(&port->ring, completion);
}

static void port_open(struct port *port, const struct worker *worker)
{
    const struct run *run = worker->run;
    if (!worker->producer)
        return;

    port->window = run->workload.window;
    port->write_bytes =
        (port->window * run->workload.size_bytes + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES;
    port->file_bytes = port->write_bytes > MIN_FILE_BYTES ? port->write_bytes : MIN_FILE_BYTES;
    port->fd = open_synced(run);

    /* Not zeros, which a virtual disk may skip. */
    port->buffer = worker_alloc(port->file_bytes);
    body_fill(port->buffer, port->file_bytes, stamp_first(0));
    write_plainly(port, port->file_bytes);

    /* Where io_uring is denied, this setting is pwrite() again, as Ringlane's log would be. */
    port->uses_ring = setting_is_variant(&run->setting, "io_uring") &&
                      io_uring_queue_init(1, &port->ring, 0) == 0;
}

static void port_put(struct port *port, uint64_t first_stamp, size_t count)
{
    (void)first_stamp, (void)count;
    if (port->offset + port->write_bytes > port->file_bytes)
        port->offset = 0;
    if (port->uses_ring)
        write_through_ring(port);
    else
        write_plainly(port, port->write_bytes);
    port->offset += port->write_bytes;
}

static size_t port_confirm(struct port *port)
{
    return port->window;
}

static void port_take(struct port *port, struct ledger *ledger, size_t most)
{
    (void)port;
    while (most-- > 0)
        ledger_accept_signal(ledger);
}

#include "durable_loop.h"

/* Beside a server, too, only the writes are timed. */
static int create(struct run *run)
{
    if (run->workload.client != CLIENT_NONE)
        run->workload.pattern = PATTERN_PUTS;
    return 0;
}

static const struct setting settings[] = {
    {FOR_LONE_PUTS | FOR_BANDWIDTH | FOR_CLIENTS, WAIT_BLOCK, 0, "pwrite"},
    {FOR_LONE_PUTS | FOR_BANDWIDTH | FOR_CLIENTS, WAIT_BLOCK, 0, "io_uring"},
};

const struct peer peer_disk = {
    .name = "disk",
    .bare = true,
    .durable = true,
    .settings = settings,
    .setting_count = COUNT_OF(settings),
    .refuse = peer_refuse_many,
    .create = create,
    .work = loop_work,
};
