/*
 * iceoryx 2.0 through its C binding: chunks are written and read in place, and a publisher
 * waits for a slow subscriber rather than discard.
 *
 * Variant "copy" writes each body in a private buffer, and copies it into its chunk.
 */
#include "ledger.h"
#include "roudi.h"

#include <iceoryx_binding_c/api.h>
#include <iceoryx_binding_c/config.h>
#include <iceoryx_binding_c/log.h>
#include <stdio.h>
#include <unistd.h>

/* Bodies start on a cache line, so that they share none with the chunk's header. */
#define BODY_ALIGNMENT 64

static const char *const topics[MAX_CHANNELS] = {"forward", "reply"};

struct port {
    iox_pub_t publisher;
    iox_sub_t subscriber;
    iox_ws_t wait_set;
    iox_pub_storage_t publisher_storage;
    iox_sub_storage_t subscriber_storage;
    iox_ws_storage_t wait_set_storage;
    enum waiting waiting;
    void *private_body; /* NULL unless copying. */
};

static size_t queue_capacity(const struct run *run)
{
    size_t slots = setting_slots(&run->setting, run->workload.size_bytes);
    size_t most = iox_cfg_max_subscriber_queue_capacity();
    return slots < most ? slots : most;
}

/* The run's directory lends its unique name. */
static void client_path(const struct run *run, unsigned number, const char *suffix,
                        char out[PATH_MAX])
{
    snprintf(out, PATH_MAX, ICEORYX_DIR "%s-%u%s", strrchr(run->dir, '/') + 1, number, suffix);
}

static void open_publisher(struct port *port, const char *topic)
{
    iox_pub_options_t options;
    iox_pub_options_init(&options);
    options.subscriberTooSlowPolicy = ConsumerTooSlowPolicy_WAIT_FOR_CONSUMER;
    port->publisher = iox_pub_init(&port->publisher_storage, "bench", "run", topic, &options);

    /* What is published before then goes nowhere. */
    while (!iox_pub_has_subscribers(port->publisher))
        sleep_ns(MILLISECOND_NS);
}

static void open_subscriber(struct port *port, const char *topic, size_t capacity)
{
    iox_sub_options_t options;
    iox_sub_options_init(&options);
    options.queueCapacity = capacity;
    options.queueFullPolicy = QueueFullPolicy_BLOCK_PRODUCER;
    port->subscriber = iox_sub_init(&port->subscriber_storage, "bench", "run", topic, &options);

    /* Only if it will be used: with one attached, every publish also posts a semaphore. */
    if (port->waiting != WAIT_BLOCK)
        return;
    port->wait_set = iox_ws_init(&port->wait_set_storage);
    if (iox_ws_attach_subscriber_state(port->wait_set, port->subscriber, SubscriberState_HAS_DATA,
                                       0, NULL) != WaitSetResult_SUCCESS)
        worker_fail("cannot attach a subscriber to a wait set");
}

static void port_open(struct port *port, const struct worker *worker, unsigned channel,
                      bool sending)
{
    const struct run *run = worker->run;

    if (channel == CHANNEL_FORWARD) {
        char path[PATH_MAX];
        client_path(run, (unsigned)(worker->tally - run->board->tallies), "", path);
        iox_set_loglevel(Iceoryx_LogLevel_Error);
        iox_runtime_init(path + strlen(ICEORYX_DIR));
    }
    *port = (struct port){.waiting = run->setting.waiting};
    if (setting_is_variant(&run->setting, "copy"))
        port->private_body = worker_alloc(run->workload.size_bytes);
    if (sending)
        open_publisher(port, topics[channel]);
    else
        open_subscriber(port, topics[channel], queue_capacity(run));
}

HOT void port_send(struct port *port, uint64_t stamp, size_t size_bytes)
{
    void *body;
    enum iox_AllocationResult result =
        iox_pub_loan_aligned_chunk(port->publisher, &body, (uint32_t)size_bytes, BODY_ALIGNMENT);
    if (result != AllocationResult_SUCCESS)
        worker_fail("iox_pub_loan_aligned_chunk: result %d", (int)result);
    body_fill(port->private_body ? port->private_body : body, size_bytes, stamp);
    if (port->private_body)
        memcpy(body, port->private_body, size_bytes);
    iox_pub_publish_chunk(port->publisher, body);
}

HOT void port_receive(struct port *port, struct ledger *ledger)
{
    const void *body;
    while (iox_sub_take_chunk(port->subscriber, &body) != ChunkReceiveResult_SUCCESS) {
        if (port->wait_set) {
            iox_notification_info_t notification;
            uint64_t missed;
            iox_ws_wait(port->wait_set, &notification, 1, &missed);
        } else {
            wait_to_retry(port->waiting);
        }
    }
    ledger_accept(ledger, body, ledger->size_bytes);
    iox_sub_release_chunk(port->subscriber, body);
}

#include "loop.h"

static const char *refuse(const struct workload *workload)
{
    if (workload->consumers > 1)
        return "its subscribers each get every message, and cannot compete";
    return workload->size_bytes > 64 * MIB ? "its pool of chunks would be too large" : NULL;
}

static int create(struct run *run)
{
    const struct workload *workload = &run->workload;

    /* Beyond those queued, a worker has one chunk in hand, and a publisher keeps its last. */
    size_t chunks = queue_capacity(run) + (size_t)2 * workload_workers(workload);
    size_t chunk_bytes = (workload->size_bytes + BODY_ALIGNMENT + 7) / 8 * 8;
    return roudi_start(run, chunk_bytes, chunks * workload_channels(workload));
}

static void destroy(struct run *run)
{
    roudi_stop();

    /* A killed client leaves these behind. */
    for (unsigned i = 0; i < workload_workers(&run->workload); i++) {
        char path[PATH_MAX];
        client_path(run, i, "", path);
        unlink(path);
        client_path(run, i, ".lock", path);
        unlink(path);
    }
}

static const struct setting settings[] = {
    {FOR_PAIRS, WAIT_BACK_OFF, 1 * MIB, NULL}, {FOR_LARGE, WAIT_PAUSE, 256 * KIB, NULL},
    {FOR_LARGE, WAIT_PAUSE, 1 * MIB, "copy"},  {FOR_MANY | FOR_BLOCKING, WAIT_BLOCK, 1 * MIB, NULL},
    {FOR_POLLING, WAIT_PAUSE, 128, NULL},
};

const struct peer peer_iceoryx = {
    .name = "iceoryx",
    .settings = settings,
    .setting_count = COUNT_OF(settings),
    .refuse = refuse,
    .create = create,
    .destroy = destroy,
    .work = loop_work,
};
