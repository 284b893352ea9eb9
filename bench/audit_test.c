/*
 * The harness must refuse to time a peer that delivers wrongly. This runs it on a pipe that
 * mishandles one message in each of several ways.
 */
#include "ledger.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

/* Vectors, whole words and odd bytes are each verified by their own code. */
#define SIZE_BYTES (64 + 8 + 3)

enum fault {
    FAULT_NONE,
    FAULT_LOSE,
    FAULT_REPEAT,
    FAULT_REORDER,
    FAULT_DAMAGE,
    FAULT_CRASH,
    FAULT_HANG,
    FAULT_MISROUTE,
    FAULT_SHARE, /* Readers that are each owed everything compete, as a pipe's do. */
};

static const struct trial {
    const char *name;
    enum fault fault;
    unsigned consumers;
    size_t damaged_byte;
    const char *error; /* NULL: any. */
    int rc;
    bool lanes;
} * trial, trials[] = {
               {"a sound peer", FAULT_NONE, 2, 0, NULL, 0, false},
               {"a loss", FAULT_LOSE, 1, 0, "was due", -1, false},
               {"a loss among competing consumers", FAULT_LOSE, 2, 0, "lost", -1, false},
               {"a duplicate", FAULT_REPEAT, 1, 0, "was due", -1, false},
               {"a duplicate among competing consumers", FAULT_REPEAT, 2, 0, NULL, -1, false},
               {"disorder", FAULT_REORDER, 1, 0, "was due", -1, false},
               {"damage in a vector", FAULT_DAMAGE, 1, 63, "damaged", -1, false},
               {"damage in a word", FAULT_DAMAGE, 1, 64, "damaged", -1, false},
               {"damage in the last byte", FAULT_DAMAGE, 1, SIZE_BYTES - 1, "damaged", -1, false},
               {"a crash", FAULT_CRASH, 1, 0, "crashed", -1, false},
               {"a hang", FAULT_HANG, 1, 0, "could not finish", -ETIMEDOUT, false},
               {"a sound peer with lanes", FAULT_NONE, 1, 0, NULL, 0, true},
               {"a loss in a lane", FAULT_LOSE, 1, 0, "lost", -1, true},
               {"a duplicate in a lane", FAULT_REPEAT, 1, 0, "was due", -1, true},
               {"disorder in a lane", FAULT_REORDER, 1, 0, "was due", -1, true},
               {"a change of lane", FAULT_MISROUTE, 1, 0, "wrong lane", -1, true},
               {"a stream shared out among its readers", FAULT_SHARE, 2, 0, "lost", -1, false},
};

static int pipe_fds[2];

struct port {
    int fd;
    unsigned char body[SIZE_BYTES];
};

static void port_open(struct port *port, const struct worker *worker, unsigned channel,
                      bool sending)
{
    (void)worker, (void)channel;
    port->fd = pipe_fds[sending];
}

static void write_body(struct port *port, uint64_t stamp, bool damaged)
{
    body_fill(port->body, SIZE_BYTES, stamp);
    port->body[trial->damaged_byte] ^= damaged;
    if (write(port->fd, port->body, SIZE_BYTES) != SIZE_BYTES)
        worker_fail("write: %s", strerror(errno));
}

/* The fault strikes the first message, so that it happens however short the run. */
static void port_send(struct port *port, uint64_t stamp, size_t size_bytes)
{
    enum fault fault = stamp == stamp_first(0) ? trial->fault : FAULT_NONE;

    (void)size_bytes;
    if (trial->lanes)
        stamp += stamp_lane_bits(stamp % LANES);
    if (fault == FAULT_REORDER)
        write_body(port, stamp + LANES, false);
    if (fault != FAULT_LOSE)
        write_body(port, stamp, fault == FAULT_DAMAGE);
    if (fault == FAULT_REPEAT)
        write_body(port, stamp, false);
    if (fault == FAULT_CRASH)
        _exit(1);
    if (fault == FAULT_HANG)
        pause();
}

static void port_receive(struct port *port, struct ledger *ledger)
{
    size_t size_bytes = (size_t)read(port->fd, port->body, SIZE_BYTES);
    unsigned lane = trial->fault == FAULT_MISROUTE ? 0 : stamp_lane(body_stamp(port->body));

    if (trial->lanes)
        ledger_accept_in_lane(ledger, port->body, size_bytes, lane);
    else
        ledger_accept(ledger, port->body, size_bytes);
}

#include "loop.h"

static bool trial_passes(void)
{
    const struct peer faulty = {
        .name = "faulty",
        .features = trial->fault == FAULT_SHARE ? FEATURE_STREAM : 0,
        .work = loop_work,
    };
    struct run run = {
        .peer = &faulty,
        .workload = {PATTERN_STREAM, SIZE_BYTES, .batch = 1, .producers = 1,
                     .consumers = trial->consumers},
        .duration_ns = 5 * MILLISECOND_NS,
    };
    double figures[METRIC_COUNT];

    if (pipe(pipe_fds) < 0)
        return false;
    int rc = run_start(&run);
    if (rc == 0)
        rc = run_measure(&run, figures);
    run_end(&run);
    close(pipe_fds[0]);
    close(pipe_fds[1]);

    bool passed = rc == trial->rc && (!trial->error || strstr(run.error, trial->error));
    fprintf(stderr, "%s: %s: %s\n", passed ? "ok" : "FAILED", trial->name, run.error);
    return passed;
}

int main(void)
{
    int failures = 0;
    for (trial = trials; trial < trials + COUNT_OF(trials); trial++)
        failures += !trial_passes();
    return failures > 0;
}
