/* Writing the values that RESP2 and RESP3 have in common. */
#ifndef BROKER_RESP_WIRE_H
#define BROKER_RESP_WIRE_H

#include "buffer.h"
#include "text.h"
#include "words.h"

/* A type, a sign, 20 digits and the line's end. */
#define MAX_LINE_BYTES 24

/* Most numbers are short. Returns the end. */
static inline char *wire_format_number(char *to, uint64_t number)
{
    if (number >= 1000)
        return text_write_number(to, number);
    if (number >= 100)
        *to++ = (char)('0' + number / 100);
    if (number >= 10)
        *to++ = (char)('0' + number / 10 % 10);
    *to++ = (char)('0' + number % 10);
    return to;
}

/* Such as "*2" or "$5". Returns the line's end. */
static inline char *wire_format_line(char *to, char type, uint64_t number)
{
    *to = type;
    return mempcpy(wire_format_number(to + 1, number), "\r\n", 2);
}

static inline void wire_line(struct buffer *out, char type, uint64_t number)
{
    char *line = buffer_reserve(out, MAX_LINE_BYTES);
    buffer_commit(out, (size_t)(wire_format_line(line, type, number) - line));
}

static inline void wire_bulk(struct buffer *out, struct word word)
{
    char *start = buffer_reserve(out, MAX_LINE_BYTES + word.size + 2);
    char *end = mempcpy(wire_format_line(start, '$', word.size), word.data, word.size);
    buffer_commit(out, (size_t)((char *)mempcpy(end, "\r\n", 2) - start));
}

void wire_id(struct buffer *out, rlq_entry_id id);

#endif
