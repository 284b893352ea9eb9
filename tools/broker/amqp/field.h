/* Field tables and arrays, read in place. The type letters are RabbitMQ's. */
#ifndef AMQP_FIELD_H
#define AMQP_FIELD_H

#include "wire.h"

/* How deep tables and arrays may lie in each other, counting the outermost. */
#define MAX_NESTING 32

struct field {
    amqp_bytes_t name; /* Empty in an array. */
    char type;
    amqp_bytes_t value; /* Without its length. */
    amqp_bytes_t typed; /* As on the wire, from the type on. */
    amqp_bytes_t whole; /* Likewise, from the name on. */
};

/* Each returns false at the end, or at a fault, which fails the reader. Neither looks inside. */
bool read_field(struct reader *table, struct field *field);
bool read_item(struct reader *array, struct field *item);

/* Whether every value in it, at any depth, can be read, within MAX_NESTING. */
bool table_is_sound(amqp_bytes_t table);

/* Likewise for the value of a table's field. */
bool field_is_sound(const struct field *field);

/* Finds the first field of that name. Without one, *field has the type '\0' and is empty. */
bool table_find(amqp_bytes_t table, const char *name, struct field *field);

/* The size of an integer's type, or 0 for any other. */
size_t integer_bytes(char type);
bool integer_fits(char type, int64_t integer);
int64_t field_integer(const struct field *field);

static inline bool field_is_true(const struct field *field)
{
    return field->type == 't' && number_in(field->value) != 0;
}

/* As RabbitMQ's errors name it. */
const char *field_type_name(char type);

/* Starts a field. Its value is to follow. */
void write_field_start(struct buffer *out, const char *name, char type);

void write_string_field(struct buffer *out, const char *name, const char *value);

#endif
