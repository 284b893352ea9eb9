/* A thread's handles, and the calls that any thread may make, each recorded in the oracle. */
#ifndef TESTS_POWER_CLIENT_H
#define TESTS_POWER_CLIENT_H

#include "tests/power/content.h"
#include "tests/power/entries.h"

#include <ringlane/exchange.h>

#define MAX_BATCH 40

struct client {
    rlq_store *store;
    rlq_queue *subscription;

    /* Opened at first use. */
    rlq_queue *queues[QUEUES];
    rlq_exchange *exchanges[EXCHANGES];
    rlq_stream *streams[STREAMS];
    rlq_group *groups[STREAMS][GROUPS];

    uint64_t random;
    uint32_t largest_body;
    uint32_t pubsub_rate; /* Out of 8: how many of its calls are on exchanges, streams or groups. */
    bool only_shares;     /* Each of those calls publishes a body that queues share. */
    uint64_t ticket;      /* Of its latest put. */
};

enum delay {
    NO_DELAY,
    SHORT_DELAY,
    LONG_DELAY
};

enum ttl {
    NO_TTL,
    SHORT_TTL,
    LONG_TTL
};

struct put {
    enum queue_number queue;
    uint32_t size;
    uint32_t extra_count; /* Makes it a batch. */
    uint32_t lane;
    uint32_t header_seed;
    enum delay delay;
    enum ttl ttl;
    bool is_async;
    bool has_key;
    bool is_draft;
};

/* A put's options, with what they point to. */
struct put_options {
    rlq_put_options library;
    rlq_header headers[MAX_HEADERS];
    struct text key;
};

extern const char *const queue_names[QUEUES];

/* The sandbox's store, which must open. */
rlq_store *client_open_store(void);

void client_close_group(struct client *client, enum stream_number stream, enum group_number group);
void client_close_stream(struct client *client, enum stream_number stream); /* And its groups. */
void client_close_handles(struct client *client); /* But not its subscription. */

/* Each must exist. */
rlq_queue *client_queue(struct client *client, enum queue_number queue);
rlq_exchange *client_exchange(struct client *client, enum exchange_number exchange);
rlq_stream *client_stream(struct client *client, enum stream_number stream);
rlq_group *client_group(struct client *client, enum stream_number stream, enum group_number group);

/* Passes on a call's result, which may be an error only if the disk has been given a fault. */
int client_result(int rc, const char *call);

/* For a call whose error leaves it open what the log holds, which only a recovery can tell. */
void client_succeed_or_cut(int rc, const char *call);

/* Returns as the library does. */
int client_put(struct client *client, const struct put *put);
int client_sync_everything(struct client *client);
int client_sync_ticket(struct client *client);
int client_compact(struct client *client);

/* Before a put: numbers its messages, enters each in the oracle, and makes its options. */
uint32_t client_number_messages(uint32_t count);
void client_enter(struct message *message, const struct put *put, uint64_t began);
void client_make_options(struct client *client, const struct put *put, uint32_t number,
                         struct put_options *out);

/* The oracle's side of the put that `stay` began with. `rc` is 0 or -EIO. */
void client_record_put(struct client *client, struct stay *stay, bool is_async, int rc);

uint32_t client_random_size(struct client *client);
struct put client_random_put(struct client *client, enum queue_number queue);

/* One random put or sync, on queues that are never dropped. */
void client_produce(struct client *client);

#endif
