#include "content.h"

#include "errors.h"
#include "publish.h"

#include <sys/param.h>

enum {
    /* A connection may hold this much, and two of the largest messages. */
    SPARE_HELD_BYTES = 1 << 20,

    /* For a body that has only been announced. */
    MAX_RESERVED_BYTES = 4 << 20
};

static uint64_t max_message_bytes(const struct channel *channel)
{
    return channel->session->connection->broker->config.limits.max_message_bytes;
}

bool hold_bytes(struct channel *channel, size_t size)
{
    size_t limit = 2 * max_message_bytes(channel) + SPARE_HELD_BYTES;
    if (channel->session->held_bytes + size > limit)
        return fail_channel(channel, AMQP_PRECONDITION_FAILED,
                            "a connection's open transactions and partly sent messages may have "
                            "%zu bytes in all",
                            limit);
    channel->session->held_bytes += size;
    return true;
}

size_t packed_bytes(const struct run *run, size_t body_bytes)
{
    return 3 * sizeof(uint32_t) + run->arguments.len + run->properties.len + body_bytes;
}

void pack_message(struct buffer *out, const struct run *run, size_t body_bytes)
{
    buffer_reserve(out, MIN(packed_bytes(run, body_bytes), MAX_RESERVED_BYTES));
    write_long_string(out, run->arguments);
    write_long_string(out, run->properties);
    write_number(out, body_bytes, 4);
}

void unpack_message(struct reader *packed, struct run *run)
{
    run->arguments = read_long_string(packed);
    run->properties = read_long_string(packed);
    amqp_bytes_t body = read_long_string(packed);
    run->bodies[0] = (struct iovec){body.bytes, body.len};
    run->count = 1;
}

/* Messages that lie whole in the input ------------------------------------------ */

static inline bool read_frame_of(const struct channel *channel, struct reader *rest, uint8_t type,
                                 struct frame *frame)
{
    return read_frame(rest, channel->session->frame_max, frame) == FRAME_WHOLE &&
           frame->type == type && frame->channel == channel->number;
}

/* Reads a content header and a body of at most one frame, if they are next and are sound. */
static inline bool read_content(const struct channel *channel, struct reader *rest,
                                amqp_bytes_t *properties, struct iovec *body)
{
    struct frame frame;
    struct content_header header;
    if (!read_frame_of(channel, rest, AMQP_FRAME_HEADER, &frame) ||
        !decode_content_header(frame.payload, &header) || header.class_id != AMQP_BASIC_CLASS ||
        header.body_bytes > max_message_bytes(channel))
        return false;
    if (header.body_bytes > 0 && (!read_frame_of(channel, rest, AMQP_FRAME_BODY, &frame) ||
                                  frame.payload.len != header.body_bytes))
        return false;
    *properties = header.properties;
    *body = (struct iovec){frame.payload.bytes, header.body_bytes};
    return true;
}

/* Sets left[i] to what is left of the input after each message. */
static void gather_run(const struct channel *channel, const struct frame *first, struct reader rest,
                       struct run *run, size_t left[MAX_BATCH])
{
    run->arguments = frame_arguments(first);
    run->count = 0;
    amqp_bytes_t properties;
    while (read_content(channel, &rest, &properties, &run->bodies[run->count]) &&
           (run->count == 0 || bytes_equal(properties, run->properties))) {
        run->properties = properties;
        left[run->count++] = rest.left;

        struct frame next;
        if (run->count == MAX_BATCH || !read_frame_of(channel, &rest, AMQP_FRAME_METHOD, &next) ||
            !bytes_equal(next.payload, first->payload))
            break;
    }
}

static bool handle_publish(struct channel *channel, const struct frame *frame, struct reader *rest)
{
    struct run run;
    size_t left[MAX_BATCH];
    gather_run(channel, frame, *rest, &run, left);
    if (run.count > 0) {
        size_t count = publish_run(channel, &run);
        if (count > 0)
            read_bytes(rest, rest->left - left[count - 1]);
        return count > 0;
    }

    if (!decode_publish(run.arguments, &(amqp_basic_publish_t){0})) {
        fail_to_decode(channel->session, METHOD_MALFORMED);
    } else {
        write_bytes(&channel->incoming, run.arguments);
        channel->expects = EXPECTS_HEADER;
    }
    return true;
}

/* Messages that come frame by frame --------------------------------------------- */

void forget_content(struct channel *channel)
{
    channel->session->held_bytes -= channel->incoming_bytes;
    channel->incoming_bytes = 0;
    channel->expects = EXPECTS_METHOD;
    buffer_free(&channel->incoming);
}

/* If it is blocked, the channel is left as it was. */
static bool publish_incoming(struct channel *channel, const struct run *run)
{
    /* A refusal would free what the run points into, and a transaction counts it for itself. */
    struct buffer incoming = channel->incoming;
    size_t incoming_bytes = channel->incoming_bytes;
    enum expectation expects = channel->expects;
    channel->incoming = (struct buffer){0};
    forget_content(channel);
    if (publish_run(channel, run) > 0) {
        buffer_free(&incoming);
        return true;
    }
    channel->incoming = incoming;
    channel->incoming_bytes = incoming_bytes;
    channel->session->held_bytes += incoming_bytes;
    channel->expects = expects;
    return false;
}

static bool check_content_header(struct channel *channel, const struct frame *frame,
                                 struct content_header *header)
{
    *header = (struct content_header){0};
    if (frame->type != AMQP_FRAME_HEADER)
        return fail_channel(channel, AMQP_UNEXPECTED_FRAME,
                            "expected content header for class 60, got non content header frame "
                            "instead");
    if (!decode_content_header(frame->payload, header))
        return fail_channel(channel, AMQP_FRAME_ERROR, "cannot decode the content header");
    if (header->class_id != AMQP_BASIC_CLASS)
        return fail_channel(channel, AMQP_UNEXPECTED_FRAME,
                            "expected content header for class 60, got one for class %u instead",
                            header->class_id);
    return header->body_bytes <= max_message_bytes(channel) ||
           fail_channel(channel, AMQP_PRECONDITION_FAILED,
                        "message size %llu is larger than configured max size %llu",
                        (unsigned long long)header->body_bytes,
                        (unsigned long long)max_message_bytes(channel));
}

static bool handle_header(struct channel *channel, const struct frame *frame)
{
    struct content_header header;
    if (!check_content_header(channel, frame, &header))
        return true;
    struct run run;
    run.arguments = bytes_in(&channel->incoming);
    run.properties = header.properties;
    if (header.body_bytes == 0) {
        run.bodies[0] = (struct iovec){"", 0};
        run.count = 1;
        return publish_incoming(channel, &run);
    }

    if (hold_bytes(channel, packed_bytes(&run, header.body_bytes))) {
        struct buffer packed = {0};
        pack_message(&packed, &run, header.body_bytes);
        buffer_free(&channel->incoming);
        channel->incoming = packed;
        channel->incoming_bytes = packed_bytes(&run, header.body_bytes);
        channel->expects = EXPECTS_BODY;
    }
    return true;
}

static bool handle_body(struct channel *channel, const struct frame *frame)
{
    struct buffer *incoming = &channel->incoming;
    size_t missing_bytes = channel->incoming_bytes - buffer_size(incoming);
    if (frame->type != AMQP_FRAME_BODY) {
        fail_channel(channel, AMQP_UNEXPECTED_FRAME,
                     "expected content body, got non content body frame instead");
    } else if (frame->payload.len > missing_bytes) {
        fail_channel(channel, AMQP_FRAME_ERROR, "the body is longer than its header said");
    } else if (frame->payload.len < missing_bytes) {
        write_bytes(incoming, frame->payload);
    } else {
        /* The last part is not committed, since it will come again if the message is blocked. */
        store_bytes(buffer_reserve(incoming, missing_bytes), frame->payload);
        struct reader packed = reader_of(bytes_at(buffer_bytes(incoming), channel->incoming_bytes));
        struct run run;
        unpack_message(&packed, &run);
        return publish_incoming(channel, &run);
    }
    return true;
}

void fail_for_stray_content(struct session *session)
{
    fail_session(session, AMQP_UNEXPECTED_FRAME,
                 "expected method frame, got non method frame instead");
}

bool handle_content(struct channel *channel, const struct frame *frame, struct reader *rest)
{
    if (channel->expects == EXPECTS_METHOD) {
        if (frame->type == AMQP_FRAME_METHOD)
            return handle_publish(channel, frame, rest);
        fail_for_stray_content(channel->session);
        return true;
    }
    channel->session->method = AMQP_BASIC_PUBLISH_METHOD;
    return channel->expects == EXPECTS_HEADER ? handle_header(channel, frame)
                                              : handle_body(channel, frame);
}
