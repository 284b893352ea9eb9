#include "fields.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define BODY_FIELD "body"

/* These two headers have no value, so no field can be mistaken for them. */
#define BODY_MARK "resp.body"
#define PACKED_MARK "resp.packed"

#define HEADER_OVERHEAD_BYTES 6

/* From fields ----------------------------------------------------------------- */

static struct payload pack(struct request fields, struct buffer *room)
{
    static const rlq_header mark = {.name = PACKED_MARK, .type = RLQ_HEADER_VOID};
    wire_line(room, '*', fields.count);
    for (size_t i = 0; i < fields.count; i++)
        wire_bulk(room, fields.words[i]);
    return (struct payload){{buffer_bytes(room), buffer_size(room)}, &mark, 1};
}

static bool is_header_name(struct word name)
{
    return name.size > 0 && name.size <= RLQ_MAX_NAME_BYTES && strlen(name.data) == name.size;
}

struct payload fields_to_payload(struct request fields, struct buffer *room)
{
    const size_t count = fields.count / 2;
    if (count > RLQ_MAX_HEADER_BYTES / HEADER_OVERHEAD_BYTES)
        return pack(fields, room);

    rlq_header *headers = (rlq_header *)buffer_reserve(room, count * sizeof *headers);
    struct payload payload = {{"", 0}, headers, 0};
    bool has_body = false;
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        struct word name = fields.words[2 * i];
        struct word value = fields.words[2 * i + 1];
        uint32_t type = RLQ_HEADER_STRING;
        if (!has_body && word_is_exactly(name, BODY_FIELD)) {
            has_body = true;
            payload.body = value;
            if (i == count - 1 && (value.size > 0 || count == 1))
                break; /* That is where a reader puts it anyway. */
            name = word_of(BODY_MARK);
            value = word_of("");
            type = RLQ_HEADER_VOID;
        }
        bytes += name.size + value.size + HEADER_OVERHEAD_BYTES;
        if (bytes > RLQ_MAX_HEADER_BYTES || !is_header_name(name))
            return pack(fields, room);
        headers[payload.header_count++] =
            (rlq_header){name.data, type, (uint32_t)value.size, .data = value.data};
    }
    return payload;
}

/* To fields ------------------------------------------------------------------- */

static bool next_header(rlq_headers *headers, rlq_header *out)
{
    return headers->size > 0 && rlq_header_next(headers, out) == 0;
}

static bool is_mark(const rlq_header *header, const char *name)
{
    return header->type == RLQ_HEADER_VOID && strcmp(header->name, name) == 0;
}

/* Anyone can append that mark, so the body is checked. */
static bool unpack(struct buffer *out, const rlq_entry *entry)
{
    struct parser parser = {0};
    const struct request *fields = &parser.request;
    bool is_packed = request_view(&parser, entry->data, entry->size) && fields->count > 0 &&
                     fields->count % 2 == 0;
    if (is_packed)
        wire_line(out, '*', fields->count);
    for (size_t i = 0; is_packed && i < fields->count; i++)
        wire_bulk(out, fields->words[i]);
    free(fields->words);
    return is_packed;
}

static void write_header(struct buffer *out, const rlq_header *header)
{
    char text[32] = "";
    bool is_number = header->type >= RLQ_HEADER_INTEGER && header->type <= RLQ_HEADER_TIME;
    if (header->type == RLQ_HEADER_REAL) {
        snprintf(text, sizeof text, "%.15g", header->real);
        if (strtod(text, NULL) != header->real)
            snprintf(text, sizeof text, "%.17g", header->real);
    } else if (is_number) {
        snprintf(text, sizeof text, "%" PRId64, header->integer);
    }
    wire_bulk(out, word_of(header->name));
    wire_bulk(out, is_number ? word_of(text) : (struct word){header->data, header->size});
}

static void write_body(struct buffer *out, const rlq_entry *entry)
{
    wire_bulk(out, word_of(BODY_FIELD));
    wire_bulk(out, (struct word){entry->data, entry->size});
}

void fields_write(struct buffer *out, const rlq_entry *entry)
{
    rlq_header header;
    size_t count = 0;
    size_t body_at = SIZE_MAX;
    for (rlq_headers rest = entry->headers; next_header(&rest, &header); count++) {
        if (body_at == SIZE_MAX && is_mark(&header, BODY_MARK))
            body_at = count;
    }
    if (count == 1 && is_mark(&header, PACKED_MARK) && unpack(out, entry))
        return;

    bool ends_with_body = body_at == SIZE_MAX && (entry->size > 0 || count == 0);
    wire_line(out, '*', 2 * (count + ends_with_body));
    rlq_headers rest = entry->headers;
    for (size_t i = 0; i < count; i++) {
        if (count > 1) /* A lone one is at hand already. */
            next_header(&rest, &header);
        if (i == body_at)
            write_body(out, entry);
        else
            write_header(out, &header);
    }
    if (ends_with_body)
        write_body(out, entry);
}
