/* Opening, binding and publishing, where each step must succeed. */
#include "exchanges.h"

#include <stdlib.h>

rlq_exchange *exchange_open_with(rlq_store *store, const char *name,
                                 const rlq_exchange_options *options)
{
    rlq_exchange *exchange;
    require_ok(rlq_exchange_open(store, name, options, &exchange));
    return exchange;
}

rlq_exchange *exchange_open(rlq_store *store, const char *name, uint32_t type)
{
    return exchange_open_with(store, name, EXCHANGE_OPTIONS(.type = type));
}

rlq_exchange *events_open(void)
{
    return exchange_open(store_open(0), "events", RLQ_EXCHANGE_TOPIC);
}

rlq_queue *bind_queue(rlq_exchange *exchange, rlq_queue *queue, const char *key)
{
    require_ok(rlq_bind(exchange, BINDING(.destination = rlq_queue_name(queue), .key = key)));
    return queue;
}

void bind_exchange(rlq_exchange *exchange, const char *destination, const char *key)
{
    require_ok(rlq_bind(
        exchange, BINDING(.flags = RLQ_BIND_EXCHANGE, .destination = destination, .key = key)));
}

rlq_queue *owned_open(rlq_store *store, const char *name)
{
    return queue_open_with(store, name, QUEUE_OPTIONS(.flags = RLQ_QUEUE_OWNED));
}

rlq_queue *subscribe_with(rlq_store *store, const char *pattern, const rlq_queue_options *options)
{
    rlq_queue *queue;
    require_ok(rlq_subscribe(store, "events", pattern, options, &queue));
    return queue;
}

rlq_queue *subscribe(rlq_store *store, const char *pattern)
{
    return subscribe_with(store, pattern, NULL);
}

int try_publish(rlq_exchange *exchange, const char *key, uint64_t tag, size_t size,
                const rlq_put_options *options, uint32_t *queue_count)
{
    char *body = malloc(MAX(size, 1));
    require(body != NULL);
    body_write(body, tag, size);
    int rc = rlq_publish(exchange, key, body, size, options, queue_count);
    free(body);
    return rc;
}

uint32_t publish_with(rlq_exchange *exchange, const char *key, uint64_t tag, size_t size,
                      const rlq_put_options *options)
{
    uint32_t queue_count = UINT32_MAX;
    rlq_put_options own = *options;
    own.flags |= RLQ_PUT_NO_WAIT;
    int rc = try_publish(exchange, key, tag, size, &own, &queue_count);
    if (rc != -ENXIO)
        require_ok(rc);
    require_eq(queue_count == 0, rc == -ENXIO);
    return queue_count;
}

uint32_t publish(rlq_exchange *exchange, const char *key, uint64_t tag, size_t size)
{
    return PUBLISH(exchange, key, tag, size);
}

rlq_exchange_stats exchange_stats_of(rlq_store *store, const char *name)
{
    rlq_exchange_stats stats = {.struct_size = sizeof stats};
    require_ok(rlq_exchange_stat(store, name, &stats));
    return stats;
}

bool exchange_exists(rlq_store *store, const char *name)
{
    int rc = rlq_exchange_stat(store, name, OPTIONS(rlq_exchange_stats));
    if (rc != 0)
        require_error(rc, ENOENT, name);
    return rc == 0;
}

static int count_binding(const rlq_binding *binding, void *count)
{
    (void)binding;
    ++*(uint64_t *)count;
    return 0;
}

uint64_t binding_count(rlq_exchange *exchange)
{
    uint64_t count = 0;
    require_ok(rlq_list_bindings(exchange, count_binding, &count));
    return count;
}

void consume_published(rlq_queue *queue, uint64_t tag, const char *exchange, const char *key)
{
    rlq_message message = take(queue);
    require_eq(tag_of(&message), tag);
    rlq_details details = inspect(queue, &message);
    require_text(details.exchange, exchange);
    require_text(details.routing_key, key);
    require_ok(rlq_ack(queue, &message));
    require_empty(queue);
}

struct path text_repeat(const char *piece, size_t count, const char *end)
{
    struct path text = path_format("%s", end);
    for (size_t i = 0; i < count; i++)
        text = path_format("%s%s", piece, text.text);
    return text;
}
