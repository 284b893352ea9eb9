/* The steps that tests about exchanges are made of. Bodies are those of traffic.h. */
#ifndef TESTS_API_EXCHANGES_H
#define TESTS_API_EXCHANGES_H

#include "durable.h"

#include <ringlane/exchange.h>

/* The size of a body that queues share. */
#define SHARED (64 * KIB)

/* For a table of sizes: in the ring, in a block for each queue, and in one for all. */
#define PUBLISHED_SIZES SMALL, LARGE, SHARED

#define EXCHANGE_OPTIONS(...) OPTIONS(rlq_exchange_options, __VA_ARGS__)
#define BINDING(...) OPTIONS(rlq_binding, __VA_ARGS__)

/* For a binding or put options. */
#define WITH_HEADERS(...)                                                                          \
    .headers = (const rlq_header[]){__VA_ARGS__},                                                  \
    .header_count = COUNT_OF(((const rlq_header[]){__VA_ARGS__}))

/* clang-format off */
#define STRING_HEADER(name, text) {name, RLQ_HEADER_STRING, .data = (text)}
#define INTEGER_HEADER(name, value) {name, RLQ_HEADER_INTEGER, .integer = (value)}
#define VOID_HEADER(name) {name, RLQ_HEADER_VOID, .size = 0}
/* clang-format on */

/* Opening and binding ----------------------------------------------------- */

rlq_exchange *exchange_open_with(rlq_store *store, const char *name,
                                 const rlq_exchange_options *options);
rlq_exchange *exchange_open(rlq_store *store, const char *name, uint32_t type);

/* The topic exchange "events", through a new client of the fixture's store. */
rlq_exchange *events_open(void);

/* Returns the queue. */
rlq_queue *bind_queue(rlq_exchange *exchange, rlq_queue *queue, const char *key);
void bind_exchange(rlq_exchange *exchange, const char *destination, const char *key);

/* An owned queue, which is quick to bind since that does not wait for the disk. */
rlq_queue *owned_open(rlq_store *store, const char *name);

/* Subscribes to "events". */
rlq_queue *subscribe_with(rlq_store *store, const char *pattern, const rlq_queue_options *options);
rlq_queue *subscribe(rlq_store *store, const char *pattern);

/* Publishing -------------------------------------------------------------- */

/* What rlq_publish() returns. */
int try_publish(rlq_exchange *exchange, const char *key, uint64_t tag, size_t size,
                const rlq_put_options *options, uint32_t *queue_count);

/* These never wait for room. They return how many queues have the message: 0 after -ENXIO. */
uint32_t publish_with(rlq_exchange *exchange, const char *key, uint64_t tag, size_t size,
                      const rlq_put_options *options);
uint32_t publish(rlq_exchange *exchange, const char *key, uint64_t tag, size_t size);
#define PUBLISH(exchange, key, tag, size, ...)                                                     \
    publish_with(exchange, key, tag, size, PUT_OPTIONS(__VA_ARGS__))

/* Looking ----------------------------------------------------------------- */

rlq_exchange_stats exchange_stats_of(rlq_store *store, const char *name);
bool exchange_exists(rlq_store *store, const char *name);

/* By rlq_list_bindings(). */
uint64_t binding_count(rlq_exchange *exchange);

/* Consumes the queue's only message, which must have been published so. */
void consume_published(rlq_queue *queue, uint64_t tag, const char *exchange, const char *key);

/* `count` copies of `piece`, and then `end`. */
struct path text_repeat(const char *piece, size_t count, const char *end);

#endif
