/*
 * Publish once, and every bound queue gets a copy. These queues and bindings are durable, so a
 * service that is down finds its orders waiting.
 *
 *     cc fanout.c $(pkg-config --cflags --libs ringlane)
 */
#include <err.h>
#include <ringlane/exchange.h>
#include <stdio.h>

static void check(int rc)
{
    if (rc < 0)
        errx(1, "%s", rlq_last_error());
}

/* Each service does this when it starts. A binding that is there already is not added twice. */
static rlq_queue *join(rlq_store *store, rlq_exchange *orders, const char *service)
{
    rlq_queue *queue;
    check(rlq_queue_open(store, service, NULL, &queue));
    const rlq_binding binding = {.struct_size = sizeof binding, .destination = service};
    check(rlq_bind(orders, &binding));
    return queue;
}

static void handle_one(rlq_queue *queue)
{
    rlq_message order;
    check(rlq_take(queue, RLQ_FOREVER, &order));
    printf("%s: %.*s\n", rlq_queue_name(queue), (int)order.size, (const char *)order.data);
    check(rlq_ack(queue, &order)); /* The other queues keep their copies. */
}

int main(void)
{
    const rlq_exchange_options fanout = {.struct_size = sizeof fanout, .type = RLQ_EXCHANGE_FANOUT};
    rlq_store *store;
    rlq_exchange *orders;
    check(rlq_open(NULL, NULL, &store));
    check(rlq_exchange_open(store, "orders", &fanout, &orders));
    rlq_queue *billing = join(store, orders, "billing");
    rlq_queue *shipping = join(store, orders, "shipping");

    uint32_t queue_count;
    check(rlq_publish(orders, NULL, "one teapot", 10, NULL, &queue_count));
    printf("published to %u queues\n", queue_count);

    handle_one(billing);
    handle_one(shipping);
    rlq_close(store);
    return 0;
}
