/*
 * A queue's x- arguments, and the settings that they stand for.
 *
 * The store holds all that a redeclaration is checked against: the settings, and a label that says
 * which arguments were given.
 */
#ifndef AMQP_ARGUMENTS_H
#define AMQP_ARGUMENTS_H

#include "errors.h"

#include <ringlane/admin.h>

/* The label of whatever is declared over AMQP starts with this. */
#define OUR_LABEL "amqp:"

#define MAX_TIME_MS (RLQ_MAX_DELAY_NS / MILLISECOND)

/* A label has a character for each, in this order. So add new ones at the end. */
enum argument {
    ARGUMENT_EXPIRES,
    ARGUMENT_MESSAGE_TTL,
    ARGUMENT_DEAD_LETTER_EXCHANGE,
    ARGUMENT_DEAD_LETTER_KEY,
    ARGUMENT_MAX_LENGTH,
    ARGUMENT_MAX_LENGTH_BYTES,
    ARGUMENT_MAX_PRIORITY,
    ARGUMENT_OVERFLOW,
    ARGUMENT_QUEUE_MODE,
    ARGUMENT_QUEUE_VERSION,
    ARGUMENT_QUEUE_TYPE,
    ARGUMENT_DELIVERY_LIMIT,
    ARGUMENTS
};

struct argument_value {
    char type;         /* A field's, or '\0' if it is not given. */
    int64_t integer;   /* For a choice of words, which one. */
    amqp_bytes_t text; /* For a string. */
};

/* What a new queue is created with. The options point to the rest. */
struct queue_plan {
    rlq_queue_options options;
    struct name dead_letter_exchange;
    struct name dead_letter_key;
    char label[sizeof OUR_LABEL + ARGUMENTS];
};

/* Each of these three returns false if it has refused. */
bool read_arguments(struct channel *channel, struct resource queue, amqp_bytes_t table,
                    struct argument_value values[ARGUMENTS]);
bool plan_queue(struct channel *channel, const struct argument_value values[ARGUMENTS],
                struct queue_plan *plan);

/* A queue that a local program made may have settings that the arguments do not mention. */
bool check_same_arguments(struct channel *channel, const struct argument_value values[ARGUMENTS],
                          const rlq_queue_stats *stats);

/* Compares as RabbitMQ does, and refuses a difference in its words. */
bool check_same_value(struct channel *channel, struct resource resource, const char *name,
                      const struct argument_value *received, const struct argument_value *current);

bool fail_unsupported(struct channel *channel, struct resource resource, amqp_bytes_t argument);

static inline bool label_is_ours(const char *label)
{
    return bytes_start_with(bytes_of(label), OUR_LABEL);
}

bool asks_for_quorum(const struct argument_value values[ARGUMENTS]);
bool queue_is_quorum(const rlq_queue_stats *stats);

static inline int64_t ttl_ns_of(int64_t ttl_ms)
{
    return ttl_ms == 0 ? RLQ_AT_ONCE : ttl_ms * MILLISECOND;
}

#endif
