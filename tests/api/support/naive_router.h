/*
 * Routing as exchange.h words it, with no index: each binding is tried in turn. Exchanges and
 * queues are numbers, and headers come from small tables, so that random ones often match.
 */
#ifndef TESTS_API_NAIVE_ROUTER_H
#define TESTS_API_NAIVE_ROUTER_H

#include "exchanges.h"

enum {
    NAIVE_EXCHANGES = 8,
    NAIVE_QUEUES = 24,
    NAIVE_BINDINGS = 256,
    NAIVE_HEADER_NAMES = 4,
    NAIVE_HEADER_VALUES = 7,
    NO_ALTERNATE = NAIVE_EXCHANGES,
};

struct naive_headers {
    uint32_t count;
    struct naive_header {
        uint32_t name;
        uint32_t value;
    } each[NAIVE_HEADER_NAMES];
};

/* It has no padding, so memcmp() tells whether two are the same. */
struct naive_binding {
    uint32_t source;
    uint32_t destination;
    uint32_t flags;
    char key[32];
    struct naive_headers headers; /* By rising name. */
};

struct naive_router {
    struct {
        uint32_t type; /* 0 while there is no such exchange. */
        uint32_t alternate;
    } exchanges[NAIVE_EXCHANGES];
    struct naive_binding bindings[NAIVE_BINDINGS];
    size_t binding_count;
};

rlq_header naive_header_for_library(struct naive_header header);

/* These return whether they changed anything. */
bool naive_bind(struct naive_router *router, const struct naive_binding *binding);
bool naive_unbind(struct naive_router *router, const struct naive_binding *binding);

void naive_drop_queue(struct naive_router *router, uint32_t queue);
void naive_drop_exchange(struct naive_router *router, uint32_t exchange);

/* Returns a bit for each queue that gets the message. */
uint32_t naive_route(const struct naive_router *router, uint32_t exchange, const char *key,
                     const struct naive_headers *headers);

#endif
