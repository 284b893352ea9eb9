/*
 * An exchange handle is a router: it keeps the routes of each exchange that its messages have come
 * to, and leads a handle on each queue. state.h says how those stay current.
 */
#ifndef CORE_EXCHANGE_ROUTER_H
#define CORE_EXCHANGE_ROUTER_H

#include "core/exchange/fanout.h"
#include "core/exchange/routes.h"

struct rlq_exchange {
    rlq_queue queue;

    uint64_t version;
    uint64_t drops;
    struct map destinations;
    struct destination *own; /* NULL until it has routed. */
    struct reached reached;

    struct outlet *outlets; /* The latest message's queues. */
    size_t outlet_capacity;

    char *payload; /* A route and headers; NULL until it has published. */
    char *key;     /* Its place in that. */
};

static inline rlq_exchange *as_exchange(rlq_queue *queue)
{
    return (rlq_exchange *)queue;
}

/* Returns how many queues the message goes to, having set router->outlets; or an error. */
int router_route(rlq_exchange *router, const struct address *address);

/* After a destination has turned out to be dropped, whether or not that has been counted yet. */
static inline void router_expect_drop(rlq_exchange *router)
{
    router->drops = UINT64_MAX;
}

void router_close(rlq_exchange *router);

#endif
