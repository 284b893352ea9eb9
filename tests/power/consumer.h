/* Calls that change messages, each recorded in the oracle. There is one consumer at a time. */
#ifndef TESTS_POWER_CONSUMER_H
#define TESTS_POWER_CONSUMER_H

#include "tests/power/client.h"

#define MAX_LEASES 8

struct lease {
    enum queue_number queue;
    struct message *message;
    rlq_message delivery;
};

struct consumer {
    struct client *client;
    uint32_t lease_count;
    struct lease leases[MAX_LEASES];
};

/* Takes a message and acks it, or returns false if none is ready. */
bool consumer_ack_next(struct client *client, enum queue_number queue);
void consumer_drain(struct client *client, enum queue_number queue);

/* Each makes random calls of its kind, if it finds a message to make them on. */
void consumer_take(struct consumer *consumer);
void consumer_settle(struct consumer *consumer);
void consumer_run_pipeline(struct consumer *consumer);
void consumer_kick_or_delete(struct consumer *consumer);
void consumer_repeat_key(struct consumer *consumer);

/* Before a queue is dropped. */
void consumer_forget(struct consumer *consumer, enum queue_number queue);

/* What may become of a message if its lease ends with no word from its holder. */
outcomes consumer_if_abandoned(enum queue_number queue, uint32_t attempts);

#endif
