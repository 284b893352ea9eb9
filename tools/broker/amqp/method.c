#include "method.h"

#include "field.h"

#include <assert.h>
#include <sys/param.h>

enum {
    POOL_PAGE_BYTES = 1024
};

/*
 * What comes before the table in each method that has one, or NULL: a digit is that many bytes, and
 * 's' is a short string. librabbitmq would follow tables to any depth, so none may be left out.
 */
static const char *layout_before_table(amqp_method_number_t id)
{
    switch (id) {
    case AMQP_CONNECTION_START_METHOD:
        return "2";
    case AMQP_CONNECTION_START_OK_METHOD:
        return "";
    case AMQP_QUEUE_DECLARE_METHOD:
        return "2s1";
    case AMQP_EXCHANGE_DECLARE_METHOD:
    case AMQP_BASIC_CONSUME_METHOD:
        return "2ss1";
    case AMQP_QUEUE_UNBIND_METHOD:
        return "2sss";
    case AMQP_QUEUE_BIND_METHOD:
    case AMQP_EXCHANGE_BIND_METHOD:
    case AMQP_EXCHANGE_UNBIND_METHOD:
        return "2sss1";
    default:
        return NULL;
    }
}

static bool find_table(amqp_bytes_t arguments, struct method *method)
{
    const char *layout = layout_before_table(method->id);
    if (layout == NULL)
        return true;
    struct reader reader = reader_of(arguments);
    for (; *layout != '\0'; layout++)
        read_bytes(&reader, *layout == 's' ? read_number(&reader, 1) : (size_t)(*layout - '0'));
    method->table = read_long_string(&reader);
    return !reader.has_failed && table_is_sound(method->table);
}

enum method_status method_decode(amqp_method_number_t id, amqp_bytes_t arguments,
                                 struct method *method)
{
    *method = (struct method){.id = id, .table = bytes_of("")};
    init_amqp_pool(&method->pool, POOL_PAGE_BYTES);
    if (amqp_method_name(id) == NULL)
        return METHOD_UNKNOWN;
    return find_table(arguments, method) &&
                   amqp_decode_method(id, &method->pool, arguments, &method->fields) == 0
               ? METHOD_DECODED
               : METHOD_MALFORMED;
}

void method_free(struct method *method)
{
    empty_amqp_pool(&method->pool);
}

void write_method(struct buffer *out, uint16_t channel, amqp_method_number_t id, const void *fields)
{
    /* As large as any method that is sent with no fields. */
    static const amqp_connection_close_t zeros;
    char frame[AMQP_FRAME_MIN_SIZE];
    char *arguments = store_number(frame + FRAME_HEADER_BYTES, id, 4);
    int size = amqp_encode_method(id, (void *)(fields != NULL ? fields : &zeros),
                                  bytes_at(arguments, sizeof frame - FRAME_OVERHEAD_BYTES - 4));
    assert(size >= 0);
    char *end = store_frame(frame, arguments + size, AMQP_FRAME_METHOD, channel);
    buffer_append(out, frame, (size_t)(end - frame));
}

void write_confirm(struct buffer *out, uint16_t channel, amqp_method_number_t id, uint64_t tag,
                   bool is_multiple)
{
    char *start = buffer_reserve(out, FRAME_OVERHEAD_BYTES + 4 + 8 + 1);
    char *at = store_number(start + FRAME_HEADER_BYTES, id, 4);
    at = store_number(store_number(at, tag, 8), is_multiple, 1);
    commit_to(out, store_frame(start, at, AMQP_FRAME_METHOD, channel));
}

void write_mandatory_publish(struct buffer *out, uint16_t channel, amqp_bytes_t exchange,
                             amqp_bytes_t key)
{
    char *start =
        buffer_reserve(out, FRAME_OVERHEAD_BYTES + 4 + 2 + 2 + exchange.len + key.len + 1);
    char *at = store_number(start + FRAME_HEADER_BYTES, AMQP_BASIC_PUBLISH_METHOD, 4);
    at = store_short_string(store_short_string(store_number(at, 0, 2), exchange), key);
    commit_to(out, store_frame(start, store_number(at, true, 1), AMQP_FRAME_METHOD, channel));
}

void write_deliver(struct buffer *out, uint16_t channel, const amqp_basic_deliver_t *deliver)
{
    char *start =
        buffer_reserve(out, FRAME_OVERHEAD_BYTES + 4 + 8 + 1 + 3 + deliver->consumer_tag.len +
                                deliver->exchange.len + deliver->routing_key.len);
    char *at = store_number(start + FRAME_HEADER_BYTES, AMQP_BASIC_DELIVER_METHOD, 4);
    at = store_short_string(at, deliver->consumer_tag);
    at = store_number(store_number(at, deliver->delivery_tag, 8), deliver->redelivered != 0, 1);
    at = store_short_string(store_short_string(at, deliver->exchange), deliver->routing_key);
    commit_to(out, store_frame(start, at, AMQP_FRAME_METHOD, channel));
}

size_t begin_content(struct buffer *out, size_t body_bytes)
{
    size_t mark = begin_frame(out);
    char *at = store_number(buffer_reserve(out, 2 + 2 + 8), AMQP_BASIC_CLASS, 2);
    commit_to(out, store_number(store_number(at, 0, 2), body_bytes, 8));
    return mark;
}

void end_content(struct buffer *out, size_t mark, uint16_t channel, amqp_bytes_t body,
                 size_t frame_max)
{
    end_frame(out, mark, AMQP_FRAME_HEADER, channel);
    size_t max_part_bytes = frame_max - FRAME_OVERHEAD_BYTES;
    size_t max_parts = body.len / (AMQP_FRAME_MIN_SIZE - FRAME_OVERHEAD_BYTES) + 1;
    char *at = buffer_reserve(out, body.len + max_parts * FRAME_OVERHEAD_BYTES);
    for (struct reader rest = reader_of(body); rest.left > 0;) {
        amqp_bytes_t part = read_bytes(&rest, MIN(rest.left, max_part_bytes));
        at = store_frame(at, store_bytes(at + FRAME_HEADER_BYTES, part), AMQP_FRAME_BODY, channel);
    }
    commit_to(out, at);
}
