/* A thread's handles, and the calls that any thread may make, each recorded in the oracle. */
#ifndef TESTS_POWER_CLIENT_H
#define TESTS_POWER_CLIENT_H

#include "tests/power/oracle.h"

#define MAX_BATCH 40

struct client {
    rlq_store *store;
    rlq_queue *queues[QUEUES]; /* Opened at first use. */
    uint64_t random;
    uint32_t largest_body;
    uint64_t ticket; /* Of its latest put. */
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

extern const char *const queue_names[QUEUES];

/* The sandbox's store, which must open. */
rlq_store *client_open_store(void);
void client_close_queues(struct client *client);
rlq_queue *client_queue(struct client *client, enum queue_number queue);

/* Passes on a call's result, which may be an error only if the disk has been given a fault. */
int client_result(int rc, const char *call);

/* Returns as the library does. */
int client_put(struct client *client, const struct put *put);
int client_sync_everything(struct client *client);
int client_compact(struct client *client);

/* The oracle's side of the put that `stay` began with. `rc` is 0 or -EIO. */
void client_record_put(struct client *client, struct stay *stay, bool is_async, int rc);

uint32_t client_random_size(struct client *client);
struct put client_random_put(struct client *client, enum queue_number queue);

/* One random put or sync, on queues that are never dropped. */
void client_produce(struct client *client);

#endif
