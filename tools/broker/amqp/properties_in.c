/* From AMQP's properties to headers. */
#include "loop.h"
#include "must.h"
#include "properties.h"

#include <math.h>
#include <sys/param.h>

const char *const property_headers[PROPERTIES] = {
    "amqp.content_type", "amqp.content_encoding", "amqp.types",    "amqp.delivery_mode",
    "amqp.priority",     "amqp.correlation_id",   "amqp.reply_to", "amqp.expiration",
    "amqp.message_id",   "amqp.timestamp",        "amqp.type",     "amqp.user_id",
    "amqp.app_id",       "amqp.cluster_id",
};

bool properties_parse(amqp_bytes_t bytes, struct properties *properties)
{
    struct reader reader = reader_of(bytes);
    properties->flags = (uint16_t)read_number(&reader, 2);
    for (uint16_t left = properties->flags; left != 0;) {
        enum property property = take_first_property(&left);
        if (property >= PROPERTIES)
            return false;
        size_t size = property_number_bytes(property);
        properties->values[property] = size != 0                      ? read_bytes(&reader, size)
                                       : property == PROPERTY_HEADERS ? read_long_string(&reader)
                                                                      : read_short_string(&reader);
    }
    return reader_has_ended(&reader) && (!has_property(properties, PROPERTY_HEADERS) ||
                                         table_is_sound(properties->values[PROPERTY_HEADERS]));
}

static void add(struct header_list *list, const char *name, rlq_header header)
{
    if (list->count == list->capacity) {
        list->capacity = MAX(2 * list->capacity, PROPERTIES);
        list->headers = must(reallocarray(list->headers, list->capacity, sizeof header));
    }
    header.name = name;
    list->headers[list->count++] = header;
}

/* The library would measure an empty string with strlen(). */
static rlq_header data_header(enum rlq_header_type type, amqp_bytes_t value)
{
    return (rlq_header){
        .type = type, .size = (uint32_t)value.len, .data = value.len > 0 ? value.bytes : ""};
}

static rlq_header integer_header(enum rlq_header_type type, int64_t integer)
{
    return (rlq_header){.type = type, .integer = integer};
}

/* Some clients count in milliseconds, which makes a date that nanoseconds cannot hold. */
static rlq_header time_header(amqp_bytes_t value)
{
    uint64_t seconds = number_in(value);
    return seconds <= INT64_MAX / SECOND
               ? integer_header(RLQ_HEADER_TIME, (int64_t)seconds * SECOND)
               : integer_header(RLQ_HEADER_INTEGER, (int64_t)seconds);
}

/* What a plain header could not give back exactly is opaque. */
static rlq_header field_header(const struct field *field)
{
    union {
        uint32_t bits;
        float real;
    } single;
    switch (field->type) {
    case 'S':
        return data_header(RLQ_HEADER_STRING, field->value);
    case 'x':
        return data_header(RLQ_HEADER_BYTES, field->value);
    case 'T':
        return time_header(field->value);
    case 'V':
        return (rlq_header){.type = RLQ_HEADER_VOID};
    case 'd':
        return integer_header(RLQ_HEADER_REAL, (int64_t)number_in(field->value));
    case 'f':
        single.bits = (uint32_t)number_in(field->value);
        if (!isnan(single.real))
            return (rlq_header){.type = RLQ_HEADER_REAL, .real = single.real};
        break;
    case 't':
        if (number_in(field->value) <= 1)
            return integer_header(RLQ_HEADER_BOOLEAN, field_is_true(field));
        break;
    default:
        if (integer_bytes(field->type) != 0)
            return integer_header(RLQ_HEADER_INTEGER, field_integer(field));
    }
    return data_header(RLQ_HEADER_OPAQUE, field->typed);
}

/* Returns whether the headers alone would give the same table back. */
static bool add_fields(struct header_list *list, amqp_bytes_t table, const char *hidden)
{
    /* A name and its NUL take less than their field, so no name is moved by a later one. */
    char *name = buffer_reserve(&list->names, table.len);
    buffer_consume(&list->types, buffer_size(&list->types));
    bool has_default_types = true;
    struct field field;
    for (struct reader reader = reader_of(table); read_field(&reader, &field);) {
        if (bytes_are(field.name, hidden))
            continue;
        write_number(&list->types, (uint8_t)field.type, 1);
        if (field.name.len == 0 || bytes_have_nul(field.name) ||
            bytes_start_with(field.name, RESERVED_PREFIX)) {
            add(list, ODD_FIELD_HEADER, data_header(RLQ_HEADER_OPAQUE, field.whole));
            continue;
        }
        rlq_header header = field_header(&field);
        has_default_types &=
            header.type == RLQ_HEADER_OPAQUE || default_field_type(&header) == field.type;
        add(list, name, header);
        name = store_number(store_bytes(name, field.name), '\0', 1);
    }
    return has_default_types && buffer_size(&list->types) > 0;
}

void map_fields(struct header_list *list, amqp_bytes_t table, const char *hidden)
{
    list->count = 0;
    add_fields(list, table, hidden);
}

void map_properties(struct header_list *list, const struct properties *properties,
                    const char *hidden)
{
    list->count = 0;
    bool needs_types = has_property(properties, PROPERTY_HEADERS) &&
                       !add_fields(list, properties->values[PROPERTY_HEADERS], hidden);
    for (uint16_t left = properties->flags; left != 0;) {
        enum property property = take_first_property(&left);
        const char *name = property_headers[property];
        amqp_bytes_t value = properties->values[property];
        if (property == PROPERTY_TIMESTAMP)
            add(list, name, time_header(value));
        else if (property_number_bytes(property) != 0)
            add(list, name, integer_header(RLQ_HEADER_INTEGER, (int64_t)number_in(value)));
        else if (property != PROPERTY_HEADERS)
            add(list, name, data_header(RLQ_HEADER_STRING, value));
        else if (needs_types)
            add(list, name, data_header(RLQ_HEADER_STRING, bytes_in(&list->types)));
    }
}

void header_list_free(struct header_list *list)
{
    free(list->headers);
    buffer_free(&list->names);
    buffer_free(&list->types);
}
