/* AMQP's numbers, strings and frames. Reading allocates nothing, and keeps no state. */
#ifndef AMQP_WIRE_H
#define AMQP_WIRE_H

#include "buffer.h"

#include <amqp.h>
#include <amqp_framing.h>
#include <endian.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    MAX_SHORT_STRING_BYTES = 255,
    FRAME_HEADER_BYTES = 7,
    FRAME_OVERHEAD_BYTES = FRAME_HEADER_BYTES + 1
};

static inline amqp_bytes_t bytes_at(const void *data, size_t size)
{
    return (amqp_bytes_t){size, (void *)data};
}

static inline amqp_bytes_t bytes_of(const char *text)
{
    return bytes_at(text, strlen(text));
}

static inline amqp_bytes_t bytes_in(const struct buffer *buffer)
{
    return buffer->data != NULL ? bytes_at(buffer_bytes(buffer), buffer_size(buffer))
                                : bytes_of("");
}

static inline bool bytes_equal(amqp_bytes_t a, amqp_bytes_t b)
{
    return a.len == b.len && (a.len == 0 || memcmp(a.bytes, b.bytes, a.len) == 0);
}

static inline bool bytes_are(amqp_bytes_t bytes, const char *text)
{
    return bytes_equal(bytes, bytes_of(text));
}

static inline bool bytes_start_with(amqp_bytes_t bytes, const char *prefix)
{
    return bytes.len >= strlen(prefix) && memcmp(bytes.bytes, prefix, strlen(prefix)) == 0;
}

static inline bool bytes_have_nul(amqp_bytes_t bytes)
{
    return bytes.len > 0 && memchr(bytes.bytes, '\0', bytes.len) != NULL;
}

/* The arguments for "%.*s". */
#define BYTES_FORMAT(string) (int)(string).len, (string).len > 0 ? (const char *)(string).bytes : ""

/* Reading --------------------------------------------------------------------- */

/* A read past the end gives zeros or an empty string, and sets has_failed for good. */
struct reader {
    const char *at;
    size_t left;
    bool has_failed;
};

static inline struct reader reader_of(amqp_bytes_t bytes)
{
    return (struct reader){.at = bytes.bytes, .left = bytes.len};
}

static inline bool reader_has_ended(const struct reader *reader)
{
    return !reader->has_failed && reader->left == 0;
}

static inline amqp_bytes_t read_bytes(struct reader *reader, size_t size)
{
    if (size > reader->left) {
        *reader = (struct reader){.at = reader->at, .has_failed = true};
        return bytes_at(reader->at, 0);
    }
    reader->at += size;
    reader->left -= size;
    return bytes_at(reader->at - size, size);
}

/* Of up to 8 bytes. */
static inline uint64_t number_in(amqp_bytes_t bytes)
{
    const uint8_t *at = bytes.bytes;
    uint64_t number = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < bytes.len; i++)
        number = number << 8 | at[i];
    return number;
}

static inline uint64_t read_number(struct reader *reader, size_t size)
{
    amqp_bytes_t bytes = read_bytes(reader, size);
    return bytes.len == size ? number_in(bytes_at(bytes.bytes, size)) : 0;
}

static inline amqp_bytes_t read_short_string(struct reader *reader)
{
    return read_bytes(reader, read_number(reader, 1));
}

static inline amqp_bytes_t read_long_string(struct reader *reader)
{
    return read_bytes(reader, read_number(reader, 4));
}

struct frame {
    uint8_t type;
    uint16_t channel;
    amqp_bytes_t payload;
};

enum frame_status {
    FRAME_WHOLE,
    FRAME_PARTIAL,
    FRAME_TOO_LARGE,
    FRAME_UNENDED
};

/* The reader moves on only past a whole frame. After a fault, all but the payload's bytes is set.
 */
static inline enum frame_status read_frame(struct reader *reader, size_t max_payload_bytes,
                                           struct frame *frame)
{
    if (reader->left < FRAME_HEADER_BYTES)
        return FRAME_PARTIAL;
    const char *at = reader->at;
    size_t size = number_in(bytes_at(at + 3, 4));
    *frame = (struct frame){(uint8_t)at[0], (uint16_t)number_in(bytes_at(at + 1, 2)),
                            bytes_at(at + FRAME_HEADER_BYTES, size)};
    if (size > max_payload_bytes)
        return FRAME_TOO_LARGE;
    if (reader->left < size + FRAME_OVERHEAD_BYTES)
        return FRAME_PARTIAL;
    if ((uint8_t)at[FRAME_HEADER_BYTES + size] != AMQP_FRAME_END)
        return FRAME_UNENDED;
    read_bytes(reader, size + FRAME_OVERHEAD_BYTES);
    return FRAME_WHOLE;
}

/* 0 if it has none. */
static inline amqp_method_number_t frame_method(const struct frame *frame)
{
    return frame->type == AMQP_FRAME_METHOD && frame->payload.len >= 4
               ? (amqp_method_number_t)number_in(bytes_at(frame->payload.bytes, 4))
               : 0;
}

/* What follows the method's number, in a frame that has one. */
static inline amqp_bytes_t frame_arguments(const struct frame *frame)
{
    return bytes_at((const char *)frame->payload.bytes + 4, frame->payload.len - 4);
}

/* Writing in room that is reserved. Each returns where it ended. ---------------- */

static inline char *store_number(char *at, uint64_t number, size_t size)
{
    uint64_t big_endian = htobe64(number << (64 - 8 * size));
    memcpy(at, &big_endian, size);
    return at + size;
}

static inline char *store_bytes(char *at, amqp_bytes_t bytes)
{
    if (bytes.len > 0)
        memcpy(at, bytes.bytes, bytes.len);
    return at + bytes.len;
}

static inline char *store_short_string(char *at, amqp_bytes_t string)
{
    return store_bytes(store_number(at, string.len, 1), string);
}

/* Completes the frame at `start`, whose payload ends at `end`. */
static inline char *store_frame(char *start, char *end, uint8_t type, uint16_t channel)
{
    store_number(store_number(store_number(start, type, 1), channel, 2),
                 (size_t)(end - start) - FRAME_HEADER_BYTES, 4);
    return store_number(end, AMQP_FRAME_END, 1);
}

/* Writing at the end of a buffer ------------------------------------------------ */

static inline void commit_to(struct buffer *out, const char *end)
{
    buffer_commit(out, (size_t)(end - buffer_bytes(out)) - buffer_size(out));
}

static inline void write_number(struct buffer *out, uint64_t number, size_t size)
{
    commit_to(out, store_number(buffer_reserve(out, size), number, size));
}

static inline void write_bytes(struct buffer *out, amqp_bytes_t bytes)
{
    buffer_append(out, bytes.bytes, bytes.len);
}

static inline void write_short_string(struct buffer *out, amqp_bytes_t string)
{
    commit_to(out, store_short_string(buffer_reserve(out, 1 + string.len), string));
}

static inline void write_long_string(struct buffer *out, amqp_bytes_t string)
{
    write_number(out, string.len, 4);
    write_bytes(out, string);
}

/* For a table, array or long string whose size is not known yet. Returns the mark for its end. */
static inline size_t begin_sized(struct buffer *out)
{
    write_number(out, 0, 4);
    return buffer_size(out);
}

static inline void end_sized(struct buffer *out, size_t mark)
{
    store_number(buffer_bytes(out) + mark - 4, buffer_size(out) - mark, 4);
}

/* Likewise for a frame. */
static inline size_t begin_frame(struct buffer *out)
{
    buffer_reserve(out, FRAME_HEADER_BYTES);
    buffer_commit(out, FRAME_HEADER_BYTES);
    return buffer_size(out) - FRAME_HEADER_BYTES;
}

static inline void end_frame(struct buffer *out, size_t mark, uint8_t type, uint16_t channel)
{
    char *end = buffer_reserve(out, 1);
    commit_to(out, store_frame(buffer_bytes(out) + mark, end, type, channel));
}

#endif
