/*
 * Ringlane's memory stream, which retains the setting's capacity in bodies. Each reader accounts
 * for every entry: it verifies it, or if the stream is lossy, is told that it has missed it.
 *
 * With variant "no-spin" a writer that is held back sleeps at once, so that it is charged no wait.
 */
#include "client.h"
#include "ledger.h"

#include <errno.h>

struct port {
    rlq_stream *stream;
    struct iovec *batch;
    rlq_entry *entries;
    bool lossy;
};

static void port_open(struct port *port, const struct worker *worker, unsigned channel,
                      bool sending)
{
    const struct run *run = worker->run;
    const bool lossy = run->peer->features & FEATURE_LOSSY;
    rlq_stream_options options = {
        .struct_size = sizeof options,
        .flags = RLQ_STREAM_MEMORY | (lossy ? RLQ_STREAM_LOSSY : RLQ_STREAM_LOSSLESS),
        .max_entries = setting_slots(&run->setting, run->workload.size_bytes),
        .spin_ns = run->setting.waiting == WAIT_BLOCK ? 0 : RLQ_FOREVER,
    };
    rlq_store *store;

    (void)channel;
    if (sending && setting_is_variant(&run->setting, "no-spin"))
        options.flags |= RLQ_STREAM_NO_SPIN;
    must(rlq_open(run->dir, NULL, &store), "rlq_open");
    *port = (struct port){
        .stream = client_stream(worker, store, &options),
        .batch = client_batch_alloc(run->workload.batch, run->workload.size_bytes),
        .entries = worker_alloc(run->workload.batch * sizeof *port->entries),
        .lossy = lossy,
    };
}

HOT void port_send(struct port *port, uint64_t stamp, size_t size_bytes)
{
    void *body = port->batch->iov_base;
    body_fill(body, size_bytes, stamp);
    must(rlq_append(port->stream, body, size_bytes, NULL), "rlq_append");
}

HOT void port_send_batch(struct port *port, uint64_t first_stamp, size_t size_bytes, size_t count)
{
    client_batch_fill(port->batch, count, size_bytes, first_stamp);
    must(rlq_append_batch(port->stream, port->batch, count, NULL, NULL), "rlq_append_batch");
}

HOT void port_receive_batch(struct port *port, struct ledger *ledger, size_t most)
{
    const rlq_entry *entries = port->entries;
    size_t count;
    int rc = rlq_stream_read(port->stream, RLQ_FOREVER, port->entries, most, &count);

    if (rc == -EOVERFLOW && port->lossy) {
        while (count-- > 0)
            ledger_accept_signal(ledger);
        return;
    }
    must(rc, "rlq_stream_read");
    for (const rlq_entry *entry = entries, *end = entries + count; entry < end; entry++)
        ledger_enter(ledger, ledger_verify(ledger, entry->data, entry->size), 0, true);
}

HOT void port_receive(struct port *port, struct ledger *ledger)
{
    port_receive_batch(port, ledger, 1);
}

#define PORT_HAS_BATCHES
#include "loop.h"

static const char *refuse_several_writers(const struct workload *workload)
{
    return workload->producers > 1 ? "a reader could not tell whose entries it has missed" : NULL;
}

/* The depths are ck_ring's usual best, and that of Ringlane's queue, from --queue-memory. */
static const struct setting rate_settings[] = {
    {FOR_PAIRS, WAIT_SPIN, 1 * MIB, NULL},
    {FOR_PAIRS, WAIT_BLOCK, 1 * MIB, NULL},
    {FOR_PAIRS, WAIT_SPIN, 0, NULL},
    {FOR_PAIRS | FOR_MANY, WAIT_BLOCK, 0, NULL},
};

/* One each, so that a comparison of readers differs in nothing else. */
static const struct setting lossy_settings[] = {{FOR_BLOCKING, WAIT_BLOCK, 0, NULL}};
static const struct setting held_settings[] = {{FOR_BLOCKING, WAIT_BLOCK, 0, "no-spin"}};

#define STREAM_PEER(peer_name, peer_features, peer_settings)                                       \
    {                                                                                              \
        .name = (peer_name), .ringlane = true, .features = FEATURE_STREAM | (peer_features),       \
        .settings = (peer_settings), .setting_count = COUNT_OF(peer_settings),                     \
        .refuse = (FEATURE_LOSSY & (peer_features)) ? refuse_several_writers : NULL,               \
        .destroy = client_destroy_store, .work = loop_work,                                        \
    }

const struct peer peer_stream = STREAM_PEER("ringlane", 0, rate_settings);
const struct peer peer_lossy_readers = STREAM_PEER("ringlane", FEATURE_LOSSY, lossy_settings);
const struct peer peer_lossy_reader =
    STREAM_PEER("1-reader", FEATURE_LOSSY | FEATURE_ONE_READER, lossy_settings);
const struct peer peer_lossless_readers = STREAM_PEER("ringlane", 0, held_settings);
const struct peer peer_lossless_reader = STREAM_PEER("1-reader", FEATURE_ONE_READER, held_settings);
