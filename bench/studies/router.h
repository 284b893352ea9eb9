/*
 * Memory queues that exchanges under study route to. Each message comes with the set of queues that
 * must get it, worked out without the library, and every queue is drained and held to that.
 */
#ifndef BENCH_ROUTER_H
#define BENCH_ROUTER_H

#include "subject.h"

enum {
    ROUTER_QUEUES = 8,
    ROUTER_BURST = 8192, /* The most messages between two drains. */
};

/* For a burst that reaches two queues, with headers and room to spare. */
#define ROUTER_BUDGET_BYTES (16 * MIB)

struct route {
    const char *key;
    unsigned queues; /* A bit for each. */
};

struct router {
    struct subject queues[ROUTER_QUEUES];
    uint64_t next_stamp;
};

/* `flags` are for the queues. */
void router_open(struct router *router, const struct worker *worker, uint32_t flags);

/* The next message is owed by these queues. Returns its stamp. */
uint64_t router_owe(struct router *router, unsigned queues);

/* Take, verify and ack all that the queues owe. */
void router_drain(struct router *router);

/*
 * Send a message by each route, and drain them. With no exchange, each is put straight in its one
 * queue. Returns the mean CPU time of writing and sending one, in nanoseconds.
 */
double router_send(struct router *router, rlq_exchange *exchange, const struct route *routes,
                   size_t count);

/* Fail unless each queue has had exactly its own messages. */
void router_audit(const struct router *router, const struct worker *worker);

#endif
