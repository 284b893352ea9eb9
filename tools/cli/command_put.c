/* The commands that send messages: put to a queue, and publish through an exchange. */
#include "producer.h"
#include "result.h"
#include "settings.h"
#include "timestamp.h"
#include "units.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

struct put {
    struct producer producer;
    rlq_put_options options; /* What each message carries. */
    int was_duplicate;
    uint64_t ids[BATCH_BODIES]; /* Of the latest batch that was put. */
    const char *key;            /* To publish with. */
    uint64_t copies;            /* That publishing has made. */
};

static const char *parse_delivery_time(const char *text, void *target)
{
    const char *expected = parse_timestamp(text, target);
    if (!expected && *(int64_t *)target - time(NULL) * INT64_C(1000000000) > RLQ_MAX_DELAY_NS)
        return "a time at most 3650 days ahead";
    return expected;
}

static const char *parse_key(const char *text, void *target)
{
    return typed_headers_add(target, RLQ_KEY_HEADER, "string", text);
}

static enum status send_messages(struct call *call, const struct destination *destination)
{
    struct put put = {.producer.destination = destination,
                      .options.struct_size = sizeof put.options};
    rlq_put_options *options = &put.options;
    const struct flag flags[] = {
        {"priority", 0, "N", parse_priority, &options->priority,
         "Its lane: 0 (the default) to 255, highest first"},
        {"delay", 0, "DURATION", parse_delay, &options->delay_ns, "Deliver it after this long"},
        {"at", 0, "TIME", parse_delivery_time, &options->deliver_at_ns,
         "Deliver it then, such as 2030-01-31T09:30Z or @1896082200"},
        {"ttl", 0, "DURATION", parse_ttl, &options->ttl_ns,
         "Expire it this long after it is ready"},
        {"key", 0, "KEY", parse_key, &put.producer.headers,
         "On a sharded link, messages with one key go to one shard, in order"},
        {"dedup-key", 0, "KEY", parse_name, &options->dedup_key,
         "Put nothing if this key was put within the queue's window"},
        {0},
    };
    parse_producer_arguments(call, &put.producer, flags);
    refuse_together(call, options->delay_ns && options->deliver_at_ns, "--delay and --at");
    refuse_together(call, options->dedup_key && put.producer.format != INPUT_WHOLE,
                    "--dedup-key and --lines");

    put.key = call->key;
    options->headers = put.producer.headers.headers;
    options->header_count = put.producer.headers.count;
    options->was_duplicate = options->dedup_key ? &put.was_duplicate : NULL;
    return produce(call, &put.producer);
}

static void describe_duplicate(const struct put *put, json_t *result)
{
    if (put->was_duplicate)
        set_number(result, put->producer.destination->done_word, 0);
    if (put->options.dedup_key && put->producer.count > 0)
        set_value(result, "duplicate", json_boolean(put->was_duplicate));
}

static int put_bodies(struct producer *producer, const struct iovec *bodies, size_t index,
                      size_t count, uint32_t flags, int64_t timeout_ns, size_t *sent)
{
    struct put *put = (struct put *)producer;
    put->options.flags = flags;
    put->options.timeout_ns = timeout_ns;
    put->options.ids = &put->ids[index];
    return rlq_put_batch(producer->attachment.queue, bodies, count, &put->options, sent);
}

static void print_id(const struct producer *producer, size_t index)
{
    printf("%" PRIu64 "\n", ((const struct put *)producer)->ids[index]);
}

static void describe_put(const struct producer *producer, json_t *result)
{
    const struct put *put = (const struct put *)producer;
    if (producer->format == INPUT_WHOLE && producer->count > 0 && !producer->is_in_doubt)
        set_id(result, "id", put->ids[0]);
    describe_duplicate(put, result);
}

enum status command_put(struct call *call)
{
    static const struct destination queue = {
        .subject = QUEUE_OR_NEW,
        .done_word = "put",
        .doubt = "what was put is in the queue, but may not survive a power loss",
        .send = put_bodies,
        .print_id = print_id,
        .describe = describe_put,
    };
    return send_messages(call, &queue);
}

/* Bindings may change at any line. A ticket tells that one has reached a durable queue. */
static int publish_bodies(struct producer *producer, const struct iovec *bodies, size_t index,
                          size_t count, uint32_t flags, int64_t timeout_ns, size_t *sent)
{
    (void)index;
    struct put *put = (struct put *)producer;
    uint64_t ticket = 0;
    rlq_put_options options = put->options;
    options.flags = flags;
    options.timeout_ns = timeout_ns;
    options.ticket = &ticket;
    for (*sent = 0; *sent < count; ++*sent) {
        uint32_t queues = 0;
        int rc = rlq_publish(producer->attachment.exchange, put->key, bodies[*sent].iov_base,
                             bodies[*sent].iov_len, &options, &queues);
        put->copies += queues;
        producer->attachment.is_durable |= ticket != 0;
        if (rc < 0)
            return rc;
    }
    return 0;
}

static void describe_publish(const struct producer *producer, json_t *result)
{
    const struct put *put = (const struct put *)producer;
    set_number(result, "copies", put->copies);
    describe_duplicate(put, result);
}

enum status command_publish(struct call *call)
{
    static const struct destination exchange = {
        .subject = EXCHANGE,
        .done_word = "published",
        .doubt = "what was published is in its queues, but may not survive a power loss",
        .send = publish_bodies,
        .describe = describe_publish,
    };
    return send_messages(call, &exchange);
}
