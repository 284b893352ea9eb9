#include "field.h"

enum kind {
    UNKNOWN,
    SIGNED,
    UNSIGNED,
    FIXED,
    SIZED
};

static const struct type {
    enum kind kind;
    uint8_t size_bytes;
    const char *name;
} types[UINT8_MAX + 1] = {
    ['b'] = {SIGNED, 1, "byte"},      ['B'] = {UNSIGNED, 1, "unsignedbyte"},
    ['s'] = {SIGNED, 2, "short"},     ['u'] = {UNSIGNED, 2, "unsignedshort"},
    ['I'] = {SIGNED, 4, "signedint"}, ['i'] = {UNSIGNED, 4, "unsignedint"},
    ['l'] = {SIGNED, 8, "long"},      ['L'] = {SIGNED, 8, "long"},
    ['f'] = {FIXED, 4, "float"},      ['d'] = {FIXED, 8, "double"},
    ['t'] = {FIXED, 1, "bool"},       ['T'] = {FIXED, 8, "timestamp"},
    ['D'] = {FIXED, 5, "decimal"},    ['V'] = {FIXED, 0, "void"},
    ['S'] = {SIZED, 0, "longstr"},    ['x'] = {SIZED, 0, "binary"},
    ['F'] = {SIZED, 0, "table"},      ['A'] = {SIZED, 0, "array"},
};

static const struct type *type_of(char letter)
{
    return &types[(uint8_t)letter];
}

static bool read_value(struct reader *reader, bool has_name, struct field *field)
{
    if (reader->left == 0)
        return false;
    const char *start = reader->at;
    field->name = has_name ? read_short_string(reader) : bytes_of("");
    const char *typed = reader->at;
    field->type = (char)read_number(reader, 1);
    const struct type *type = type_of(field->type);
    field->value = type->kind == SIZED     ? read_long_string(reader)
                   : type->kind == UNKNOWN ? read_bytes(reader, SIZE_MAX)
                                           : read_bytes(reader, type->size_bytes);
    field->typed = bytes_at(typed, (size_t)(reader->at - typed));
    field->whole = bytes_at(start, (size_t)(reader->at - start));
    return !reader->has_failed;
}

bool read_field(struct reader *table, struct field *field)
{
    return read_value(table, true, field);
}

bool read_item(struct reader *array, struct field *item)
{
    return read_value(array, false, item);
}

static bool is_nested(char type)
{
    return type == 'F' || type == 'A';
}

static bool nest_is_sound(char type, amqp_bytes_t contents, size_t max_depth)
{
    struct level {
        struct reader reader;
        char type;
    } levels[MAX_NESTING];
    levels[0] = (struct level){reader_of(contents), type};
    for (size_t depth = 1; depth > 0;) {
        struct level *level = &levels[depth - 1];
        struct field field;
        if (!read_value(&level->reader, level->type == 'F', &field)) {
            if (level->reader.has_failed)
                return false;
            depth--;
        } else if (is_nested(field.type)) {
            if (depth == max_depth)
                return false;
            levels[depth++] = (struct level){reader_of(field.value), field.type};
        }
    }
    return true;
}

bool table_is_sound(amqp_bytes_t table)
{
    return nest_is_sound('F', table, MAX_NESTING);
}

bool field_is_sound(const struct field *field)
{
    return !is_nested(field->type) || nest_is_sound(field->type, field->value, MAX_NESTING - 1);
}

bool table_find(amqp_bytes_t table, const char *name, struct field *field)
{
    for (struct reader reader = reader_of(table); read_field(&reader, field);) {
        if (bytes_are(field->name, name))
            return true;
    }
    *field = (struct field){.value = bytes_of("")};
    return false;
}

size_t integer_bytes(char type)
{
    enum kind kind = type_of(type)->kind;
    return kind == SIGNED || kind == UNSIGNED ? type_of(type)->size_bytes : 0;
}

/* What an integer type makes of the low bytes of `bits`. */
static int64_t narrow(char type, uint64_t bits)
{
    unsigned spare_bits = (64U - 8U * type_of(type)->size_bytes) % 64U;
    bits <<= spare_bits;
    return type_of(type)->kind == SIGNED ? (int64_t)bits >> spare_bits
                                         : (int64_t)(bits >> spare_bits);
}

bool integer_fits(char type, int64_t integer)
{
    return integer_bytes(type) != 0 && narrow(type, (uint64_t)integer) == integer;
}

int64_t field_integer(const struct field *field)
{
    return narrow(field->type, number_in(field->value));
}

const char *field_type_name(char type)
{
    return type_of(type)->name;
}

void write_field_start(struct buffer *out, const char *name, char type)
{
    write_short_string(out, bytes_of(name));
    write_number(out, (uint8_t)type, 1);
}

void write_string_field(struct buffer *out, const char *name, const char *value)
{
    write_field_start(out, name, 'S');
    write_long_string(out, bytes_of(value));
}
