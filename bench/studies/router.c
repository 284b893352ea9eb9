/* Sending by known routes, and checking where the messages went. */
#include "router.h"

void router_open(struct router *router, const struct worker *worker, uint32_t flags)
{
    static const char *const names[ROUTER_QUEUES] = {"a", "b", "c", "d", "e", "f", "g", "h"};

    for (unsigned i = 0; i < ROUTER_QUEUES; i++)
        router->queues[i] = subject_open_as(worker, names[i], flags);
    router->next_stamp = stamp_first(0);
}

uint64_t router_owe(struct router *router, unsigned queues)
{
    for (unsigned i = 0; i < ROUTER_QUEUES; i++)
        if (queues & 1U << i)
            score_add(&router->queues[i].owed, router->next_stamp);
    return router->next_stamp++;
}

void router_drain(struct router *router)
{
    for (unsigned i = 0; i < ROUTER_QUEUES; i++) {
        struct subject *queue = &router->queues[i];
        subject_drain(queue, queue->owed.count - queue->ledger.score.count);
    }
}

/* Returns the CPU time. The bookkeeping comes after it, so as not to dilute a ratio. */
static int64_t send_burst(struct router *router, rlq_exchange *exchange, const struct route *routes,
                          size_t count)
{
    const uint64_t first_stamp = router->next_stamp;
    APART unsigned char body[STUDY_BODY_BYTES];

    int64_t start_cpu_ns = cpu_ns();
    for (size_t i = 0; exchange && i < count; i++) {
        body_fill(body, sizeof body, first_stamp + i);
        must(rlq_publish(exchange, routes[i].key, body, sizeof body, NULL, NULL), "rlq_publish");
    }
    for (size_t i = 0; !exchange && i < count; i++) {
        rlq_queue *queue = router->queues[__builtin_ctz(routes[i].queues)].queue;
        body_fill(body, sizeof body, first_stamp + i);
        must(rlq_put(queue, body, sizeof body, NULL), "rlq_put");
    }
    int64_t spent_ns = cpu_ns() - start_cpu_ns;

    for (size_t i = 0; i < count; i++)
        router_owe(router, routes[i].queues);
    router_drain(router);
    return spent_ns;
}

double router_send(struct router *router, rlq_exchange *exchange, const struct route *routes,
                   size_t count)
{
    int64_t spent_ns = 0;

    for (size_t sent = 0; sent < count; sent += ROUTER_BURST)
        spent_ns +=
            send_burst(router, exchange, routes + sent, size_min(ROUTER_BURST, count - sent));
    return (double)spent_ns / (double)count;
}

void router_audit(const struct router *router, const struct worker *worker)
{
    for (unsigned i = 0; i < ROUTER_QUEUES; i++)
        subject_audit(worker, &router->queues[i], 0);
}
