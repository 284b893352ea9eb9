/*
 * Methods, as pure functions of their bytes. librabbitmq codes all but those that each message
 * needs.
 */
#ifndef AMQP_METHOD_H
#define AMQP_METHOD_H

#include "wire.h"

struct method {
    amqp_method_number_t id;
    void *fields;       /* librabbitmq's struct for that id. */
    amqp_bytes_t table; /* Its one table, which is sound; or empty. */
    amqp_pool_t pool;
};

enum method_status {
    METHOD_DECODED,
    METHOD_UNKNOWN,
    METHOD_MALFORMED
};

/* The method points into `arguments`. Free it whatever the result. */
enum method_status method_decode(amqp_method_number_t id, amqp_bytes_t arguments,
                                 struct method *method);
void method_free(struct method *method);

/* Writes a frame. `fields` may be NULL for a method whose fields are all zero. */
void write_method(struct buffer *out, uint16_t channel, amqp_method_number_t id,
                  const void *fields);

/* basic.ack or basic.nack. */
void write_confirm(struct buffer *out, uint16_t channel, amqp_method_number_t id, uint64_t tag,
                   bool is_multiple);

void write_mandatory_publish(struct buffer *out, uint16_t channel, amqp_bytes_t exchange,
                             amqp_bytes_t key);

void write_deliver(struct buffer *out, uint16_t channel, const amqp_basic_deliver_t *deliver);

/* Starts a content header. Its properties are to follow, and then end_content(). */
size_t begin_content(struct buffer *out, size_t body_bytes);
void end_content(struct buffer *out, size_t mark, uint16_t channel, amqp_bytes_t body,
                 size_t frame_max);

static inline bool decode_publish(amqp_bytes_t arguments, amqp_basic_publish_t *publish)
{
    struct reader reader = reader_of(arguments);
    publish->ticket = (uint16_t)read_number(&reader, 2);
    publish->exchange = read_short_string(&reader);
    publish->routing_key = read_short_string(&reader);
    uint64_t bits = read_number(&reader, 1);
    publish->mandatory = (bits & 1) != 0;
    publish->immediate = (bits & 2) != 0;
    return reader_has_ended(&reader);
}

struct content_header {
    uint16_t class_id;
    uint64_t body_bytes;
    amqp_bytes_t properties;
};

static inline bool decode_content_header(amqp_bytes_t payload, struct content_header *header)
{
    struct reader reader = reader_of(payload);
    header->class_id = (uint16_t)read_number(&reader, 2);
    uint64_t weight = read_number(&reader, 2);
    header->body_bytes = read_number(&reader, 8);
    header->properties = bytes_at(reader.at, reader.left);
    return !reader.has_failed && weight == 0;
}

enum verdict {
    VERDICT_NONE,
    VERDICT_ACK,
    VERDICT_REQUEUE,
    VERDICT_REJECT
};

/* A basic.ack, basic.nack or basic.reject. */
struct settlement {
    uint64_t tag;
    bool is_multiple;
    enum verdict verdict;
};

static inline bool method_is_settlement(amqp_method_number_t id)
{
    return id == AMQP_BASIC_ACK_METHOD || id == AMQP_BASIC_NACK_METHOD ||
           id == AMQP_BASIC_REJECT_METHOD;
}

static inline bool decode_settlement(amqp_method_number_t id, amqp_bytes_t arguments,
                                     struct settlement *settlement)
{
    struct reader reader = reader_of(arguments);
    settlement->tag = read_number(&reader, 8);
    uint64_t bits = read_number(&reader, 1);
    bool has_multiple = id != AMQP_BASIC_REJECT_METHOD;
    settlement->is_multiple = has_multiple && bits & 1;
    settlement->verdict = id == AMQP_BASIC_ACK_METHOD     ? VERDICT_ACK
                          : bits & (has_multiple ? 2 : 1) ? VERDICT_REQUEUE
                                                          : VERDICT_REJECT;
    return reader_has_ended(&reader);
}

#endif
