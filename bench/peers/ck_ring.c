/*
 * Concurrency Kit's ring, multi-producer and multi-consumer, with bodies inline in its slots.
 *
 * CK_RING_PROTOTYPE fixes the slot size at compile time. This calls the functions that it
 * expands to, so that any size can be timed; at 64 B the size is a constant, as it is there.
 *
 * Variant "copy" enqueues from a private buffer, instead of writing between reserve and commit.
 */
#include "ledger.h"

#include <ck_ring.h>
#include <errno.h>

struct channel {
    APART ck_ring_t ring;
    APART unsigned char slots[];
};

struct port {
    struct channel *channel;
    void *body;
    enum waiting waiting;
    bool copy;
};

/* Slots of a line or more start on a line. */
HOT unsigned slot_bytes(size_t size_bytes)
{
    size_t unit = size_bytes < 64 ? 8 : 64;
    return (unsigned)((size_bytes + unit - 1) / unit * unit);
}

static size_t slot_count(const struct run *run)
{
    return setting_slots(&run->setting, slot_bytes(run->workload.size_bytes));
}

static size_t channel_bytes(const struct run *run)
{
    size_t bytes = sizeof(struct channel) + slot_count(run) * slot_bytes(run->workload.size_bytes);
    return (bytes / (4 * KIB) + 1) * 4 * KIB;
}

static struct channel *channel_at(const struct run *run, unsigned channel)
{
    return (void *)((char *)run->channels + channel * channel_bytes(run));
}

HOT void port_open(struct port *port, const struct worker *worker, unsigned channel, bool sending)
{
    const struct run *run = worker->run;

    port->channel = channel_at(run, channel);
    port->body = worker_alloc(slot_bytes(run->workload.size_bytes));
    port->waiting = run->setting.waiting;
    port->copy = sending && setting_is_variant(&run->setting, "copy");
}

HOT void port_send(struct port *port, uint64_t stamp, size_t size_bytes)
{
    ck_ring_t *ring = &port->channel->ring;
    void *slots = port->channel->slots;

    if (port->copy) {
        body_fill(port->body, size_bytes, stamp);
        while (!_ck_ring_enqueue_mp(ring, slots, port->body, slot_bytes(size_bytes), NULL))
            wait_to_retry(port->waiting);
        return;
    }

    unsigned ticket;
    void *slot;
    while (
        !(slot = _ck_ring_enqueue_reserve_mp(ring, slots, slot_bytes(size_bytes), &ticket, NULL)))
        wait_to_retry(port->waiting);
    body_fill(slot, size_bytes, stamp);
    _ck_ring_enqueue_commit_mp(ring, ticket);
}

HOT void port_receive(struct port *port, struct ledger *ledger)
{
    while (!_ck_ring_dequeue_mc(&port->channel->ring, port->channel->slots, port->body,
                                slot_bytes(ledger->size_bytes)))
        wait_to_retry(port->waiting);
    ledger_accept(ledger, port->body, ledger->size_bytes);
}

#include "loop.h"

static const char *refuse(const struct workload *workload)
{
    return workload->blocking ? "it has no blocking calls" : NULL;
}

static int create(struct run *run)
{
    if (channel_bytes(run) > UINT_MAX)
        return run_fail(run, "ck_ring cannot address 4 GiB of slots");
    run->channels = shared_alloc(MAX_CHANNELS * channel_bytes(run));
    if (!run->channels)
        return run_fail(run, "mmap: %s", strerror(errno));
    for (unsigned i = 0; i < MAX_CHANNELS; i++)
        ck_ring_init(&channel_at(run, i)->ring, (unsigned)slot_count(run));
    return 0;
}

static void destroy(struct run *run)
{
    shared_free(run->channels, MAX_CHANNELS * channel_bytes(run));
}

static const struct setting settings[] = {
    {FOR_PAIRS, WAIT_PAUSE, 256 * KIB, NULL},    {FOR_PAIRS, WAIT_BACK_OFF, 1 * MIB, NULL},
    {FOR_PAIRS, WAIT_BACK_OFF, 1 * MIB, "copy"}, {FOR_PAIRS, WAIT_BACK_OFF, 16 * MIB, "copy"},
    {FOR_LARGE, WAIT_PAUSE, 1 * MIB, "copy"},    {FOR_MANY, WAIT_YIELD, 1 * KIB, "copy"},
    {FOR_MANY, WAIT_YIELD, 16 * KIB, NULL},      {FOR_POLLING, WAIT_PAUSE, 4 * KIB, NULL},
    {FOR_POLLING, WAIT_SPIN, 4 * KIB, "copy"},   {FOR_POLLING, WAIT_SPIN, 128, "copy"},
};

const struct peer peer_ck_ring = {
    .name = "ck_ring",
    .settings = settings,
    .setting_count = COUNT_OF(settings),
    .refuse = refuse,
    .create = create,
    .destroy = destroy,
    .work = loop_work,
};
