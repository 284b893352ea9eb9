/*
 * The AMQP client that costs least, so that the server is what is timed. A window of publishes is
 * encoded once; each turn writes new bodies into it and sends it with one call. What arrives is
 * read in bulk and verified where it lies.
 */
#include "amqp_session.h"
#include "clients.h"
#include "ledger.h"

#include <endian.h>
#include <errno.h>
#include <sys/socket.h>

#define FRAME_HEAD_BYTES 7
#define FRAME_OVERHEAD_BYTES (FRAME_HEAD_BYTES + 1)
#define INPUT_BYTES (2 * (size_t)AMQP_DEFAULT_FRAME_SIZE)
#define SMALL_FRAME_BYTES 128 /* Enough for any that this client sends, but a body. */

struct port {
    int fd;
    size_t size_bytes;
    struct confirms confirms;

    unsigned char *publishes;
    size_t publish_bytes; /* The method, header and body frames of one. */

    unsigned char *input;
    size_t input_start;
    size_t input_end;
    uint64_t delivery_tag;
};

struct frame {
    uint8_t type;
    const unsigned char *payload;
    size_t size_bytes;
};

static uint32_t load_32(const unsigned char *bytes)
{
    uint32_t value;
    memcpy(&value, bytes, sizeof value);
    return be32toh(value);
}

static uint64_t load_64(const unsigned char *bytes)
{
    return (uint64_t)load_32(bytes) << 32 | load_32(bytes + 4);
}

static void store_32(unsigned char *bytes, uint32_t value)
{
    value = htobe32(value);
    memcpy(bytes, &value, sizeof value);
}

/* Frame the payload that is already in place. Returns the frame's end, as do the next two. */
static unsigned char *enclose(unsigned char *frame, uint8_t type, size_t payload_bytes)
{
    frame[0] = type;
    frame[1] = 0;
    frame[2] = CHANNEL;
    store_32(frame + 3, (uint32_t)payload_bytes);
    frame[FRAME_HEAD_BYTES + payload_bytes] = AMQP_FRAME_END;
    return frame + payload_bytes + FRAME_OVERHEAD_BYTES;
}

/* The room in a small frame after `used_bytes` of its payload. */
static amqp_bytes_t room_after(unsigned char *frame, size_t used_bytes)
{
    return (amqp_bytes_t){SMALL_FRAME_BYTES - FRAME_OVERHEAD_BYTES - used_bytes,
                          frame + FRAME_HEAD_BYTES + used_bytes};
}

static size_t encoded_bytes(int result)
{
    check_status(result < 0 ? result : AMQP_STATUS_OK, "encoding a frame");
    return (size_t)result;
}

static unsigned char *encode_method(unsigned char *frame, amqp_method_number_t id, void *fields)
{
    store_32(frame + FRAME_HEAD_BYTES, id);
    int result = amqp_encode_method(id, fields, room_after(frame, sizeof id));
    return enclose(frame, AMQP_FRAME_METHOD, sizeof id + encoded_bytes(result));
}

static unsigned char *encode_header(unsigned char *frame, const struct workload *workload)
{
    /* The class, a weight of 0, and the body's size in 64 bits. */
    const uint32_t lead[] = {htobe32(AMQP_BASIC_CLASS << 16), 0,
                             htobe32((uint32_t)workload->size_bytes)};
    amqp_basic_properties_t properties = session_properties(workload);

    memcpy(frame + FRAME_HEAD_BYTES, lead, sizeof lead);
    int result =
        amqp_encode_properties(AMQP_BASIC_CLASS, &properties, room_after(frame, sizeof lead));
    return enclose(frame, AMQP_FRAME_HEADER, sizeof lead + encoded_bytes(result));
}

static void encode_publishes(struct port *port, const struct run *run)
{
    const size_t window = run->workload.window;
    amqp_basic_publish_t publish = {.routing_key = session_queue(run)};
    unsigned char *at = worker_alloc(window * (3 * SMALL_FRAME_BYTES + port->size_bytes));

    port->publishes = at;
    for (size_t i = 0; i < window; i++) {
        unsigned char *start = at;
        at = encode_method(at, AMQP_BASIC_PUBLISH_METHOD, &publish);
        at = encode_header(at, &run->workload);
        at = enclose(at, AMQP_FRAME_BODY, port->size_bytes);
        port->publish_bytes = (size_t)(at - start);
    }
}

static void port_open(struct port *port, const struct worker *worker)
{
    const struct run *run = worker->run;

    port->size_bytes = run->workload.size_bytes;
    port->input = worker_alloc(INPUT_BYTES);
    port->fd =
        session_detach(worker->producer ? session_open_publisher(run) : session_open_consumer(run));
    if (worker->producer) {
        port->confirms = confirms_open(&run->workload);
        encode_publishes(port, run);
    }
}

static void send_all(const struct port *port, const unsigned char *bytes, size_t size_bytes)
{
    for (const unsigned char *end = bytes + size_bytes; bytes < end;) {
        ssize_t sent = send(port->fd, bytes, (size_t)(end - bytes), MSG_NOSIGNAL);
        if (sent < 0)
            worker_fail("send: %s", strerror(errno));
        bytes += sent;
    }
}

static void receive_more(struct port *port)
{
    port->input_end -= port->input_start;
    memmove(port->input, port->input + port->input_start, port->input_end);
    port->input_start = 0;

    ssize_t got = recv(port->fd, port->input + port->input_end, INPUT_BYTES - port->input_end, 0);
    if (got <= 0)
        worker_fail("recv: %s", got < 0 ? strerror(errno) : "the server closed the connection");
    port->input_end += (size_t)got;
}

/* Without `wait`, returns false unless a whole frame has already been received. */
static bool next_frame(struct port *port, bool wait, struct frame *out)
{
    for (;; receive_more(port)) {
        const unsigned char *frame = port->input + port->input_start;
        size_t held_bytes = port->input_end - port->input_start;

        if (held_bytes >= FRAME_OVERHEAD_BYTES &&
            held_bytes - FRAME_OVERHEAD_BYTES >= load_32(frame + 3)) {
            *out = (struct frame){frame[0], frame + FRAME_HEAD_BYTES, load_32(frame + 3)};
            if (out->payload[out->size_bytes] != AMQP_FRAME_END)
                worker_fail("a frame has no end marker");
            port->input_start += out->size_bytes + FRAME_OVERHEAD_BYTES;
            return true;
        }
        if (!wait)
            return false;
    }
}

/* Returns the method's fields. */
static const unsigned char *expect_method(const struct frame *frame, amqp_method_number_t id)
{
    if (frame->type != AMQP_FRAME_METHOD || load_32(frame->payload) != id)
        worker_fail("frame type %u, method %#x came in place of %s", frame->type,
                    load_32(frame->payload), amqp_method_name(id));
    return frame->payload + sizeof id;
}

static void port_put(struct port *port, uint64_t first_stamp, size_t count)
{
    unsigned char *body = port->publishes + port->publish_bytes - 1 - port->size_bytes;

    for (size_t i = 0; i < count; i++)
        body_fill(body + i * port->publish_bytes, port->size_bytes, first_stamp + i);
    send_all(port, port->publishes, count * port->publish_bytes);
}

static size_t port_confirm(struct port *port)
{
    size_t count = confirms_collect(&port->confirms);

    for (struct frame frame; next_frame(port, count == 0, &frame);) {
        const unsigned char *ack = expect_method(&frame, AMQP_BASIC_ACK_METHOD);
        confirms_note(&port->confirms, load_64(ack), ack[8] & 1);
        count += confirms_collect(&port->confirms);
    }
    return count;
}

static void port_take(struct port *port, struct ledger *ledger, size_t most)
{
    amqp_basic_ack_t ack = {.multiple = true};
    unsigned char output[SMALL_FRAME_BYTES];

    for (struct frame frame; most > 0 && next_frame(port, ack.delivery_tag == 0, &frame);) {
        if (frame.type == AMQP_FRAME_BODY) {
            ledger_accept(ledger, frame.payload, frame.size_bytes);
            ack.delivery_tag = port->delivery_tag;
            most--;
        } else if (frame.type != AMQP_FRAME_HEADER) {
            /* The delivery tag follows the consumer's, which is a short string. */
            const unsigned char *deliver = expect_method(&frame, AMQP_BASIC_DELIVER_METHOD);
            port->delivery_tag = load_64(deliver + 1 + deliver[0]);
        }
    }
    send_all(port, output, (size_t)(encode_method(output, AMQP_BASIC_ACK_METHOD, &ack) - output));
}

#include "durable_loop.h"

void amqp_frames_work(struct worker *worker)
{
    loop_work(worker);
}
