/*
 * The floors: a counter on a cache line of its own in each direction, and no body. The peer
 * "line" polls it. The peer "futex" sleeps on it, and wakes the other side after each store.
 */
#include "ledger.h"

#include <errno.h>

struct channel {
    APART uint32_t sent;
};

struct port {
    uint32_t *sent;
    enum waiting waiting;
};

HOT void port_open(struct port *port, const struct worker *worker, unsigned channel, bool sending)
{
    struct channel *channels = worker->run->channels;

    (void)sending;
    port->sent = &channels[channel].sent;
    port->waiting = worker->run->setting.waiting;
}

HOT void port_send(struct port *port, uint64_t stamp, size_t size_bytes)
{
    (void)size_bytes;
    /* Release: pairs with port_receive(), as it would if there were a body to publish. */
    __atomic_store_n(port->sent, (uint32_t)stamp, __ATOMIC_RELEASE);
    if (port->waiting == WAIT_BLOCK)
        futex_wake_all(port->sent);
}

HOT void port_receive(struct port *port, struct ledger *ledger)
{
    uint32_t received = (uint32_t)ledger->score.count;

    while (__atomic_load_n(port->sent, __ATOMIC_ACQUIRE) == received) {
        if (port->waiting == WAIT_BLOCK)
            futex_wait(port->sent, received, NEVER_NS);
        else
            wait_to_retry(port->waiting);
    }
    ledger_accept_signal(ledger);
}

#include "loop.h"

static const char *refuse(const struct workload *workload)
{
    return workload->pattern == PATTERN_STREAM ? "it carries no bodies" : NULL;
}

static int create(struct run *run)
{
    run->channels = shared_alloc(MAX_CHANNELS * sizeof(struct channel));
    return run->channels ? 0 : run_fail(run, "mmap: %s", strerror(errno));
}

static void destroy(struct run *run)
{
    shared_free(run->channels, MAX_CHANNELS * sizeof(struct channel));
}

static const struct setting line_settings[] = {
    {FOR_POLLING, WAIT_SPIN, 0, NULL},
    {FOR_POLLING, WAIT_PAUSE, 0, NULL},
};

const struct peer peer_line = {
    .name = "line",
    .bare = true,
    .settings = line_settings,
    .setting_count = COUNT_OF(line_settings),
    .refuse = refuse,
    .create = create,
    .destroy = destroy,
    .work = loop_work,
};

static const struct setting futex_settings[] = {
    {FOR_BLOCKING, WAIT_BLOCK, 0, NULL},
};

const struct peer peer_futex = {
    .name = "futex",
    .bare = true,
    .settings = futex_settings,
    .setting_count = COUNT_OF(futex_settings),
    .refuse = refuse,
    .create = create,
    .destroy = destroy,
    .work = loop_work,
};
