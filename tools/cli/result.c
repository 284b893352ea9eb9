/* Builds and prints results. A failed write is noticed later, by flush_stdout(). */
#include "result.h"

#include "report.h"
#include "text.h"
#include "timestamp.h"
#include "units.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void set_value(json_t *object, const char *key, json_t *value)
{
    /* Jansson passes a NULL object or value on, so this covers their allocation too. */
    must(json_object_set_new_nocheck(object, key, value) == 0 ? object : NULL);
}

void append_value(json_t *array, json_t *value)
{
    must(json_array_append_new(array, value) == 0 ? array : NULL);
}

void set_number(json_t *object, const char *key, uint64_t number)
{
    set_value(object, key, json_integer((json_int_t)number));
}

void set_limit(json_t *object, const char *key, uint64_t limit)
{
    set_value(object, key, limit ? json_integer((json_int_t)limit) : json_null());
}

void set_time(json_t *object, const char *key, int64_t at_ns)
{
    if (at_ns != 0)
        set_value(object, key, json_string_nocheck(format_timestamp(at_ns).text));
}

json_t *describe_id(uint64_t id)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRIu64, id);
    return json_string_nocheck(digits);
}

void set_id(json_t *object, const char *key, uint64_t id)
{
    set_value(object, key, describe_id(id));
}

void set_base64(json_t *object, const char *key, const void *data, size_t size)
{
    char base64_key[64];
    snprintf(base64_key, sizeof base64_key, "%s_base64", key);
    char *encoded = text_base64(data, size);
    set_value(object, base64_key, json_string_nocheck(encoded));
    free(encoded);
}

bool set_bytes(json_t *object, const char *key, const void *data, size_t size)
{
    json_t *string = json_stringn(size > 0 ? data : "", size);
    if (string)
        set_value(object, key, string);
    else
        set_base64(object, key, data, size);
    return string != NULL;
}

void set_text(json_t *object, const char *key, const char *text)
{
    if (set_bytes(object, key, text, strlen(text)))
        return;
    char *escaped = text_escape(text);
    set_value(object, key, json_string(escaped));
    free(escaped);
}

void set_optional_text(json_t *object, const char *key, const char *text)
{
    if (*text)
        set_text(object, key, text);
    else
        set_value(object, key, json_null());
}

void sort_rows(json_t *rows, int (*compare)(const void *left, const void *right))
{
    size_t count = json_array_size(rows);
    void **sorted = must(calloc(count + 1, sizeof *sorted));
    for (size_t i = 0; i < count; i++)
        sorted[i] = json_incref(json_array_get(rows, i));
    qsort(sorted, count, sizeof *sorted, compare);
    for (size_t i = 0; i < count; i++)
        json_array_set_new(rows, i, sorted[i]);
    free(sorted);
}

const json_t *row_member(const void *row, const char *key)
{
    return json_object_get(*(void *const *)row, key);
}

int compare_texts(const void *left, const void *right, const char *key)
{
    return strcmp(json_string_value(row_member(left, key)),
                  json_string_value(row_member(right, key)));
}

int compare_names(const void *left, const void *right)
{
    return compare_texts(left, right, "name");
}

void print_json(json_t *result)
{
    json_dumpf(must(result), stdout, JSON_COMPACT);
    putchar('\n');
    json_decref(result);
}

void print_if_json(const struct call *call, json_t *result)
{
    if (call->json)
        print_json(result);
    else
        json_decref(result);
}

void print_count(const struct call *call, const char *done_word, uint64_t count)
{
    if (call->json)
        print_json(json_pack("{sI}", done_word, (json_int_t)count));
    else
        printf("%s %" PRIu64 "\n", done_word, count);
}

void print_escaped_line(const char *text)
{
    char *escaped = text_escape(text);
    puts(escaped);
    free(escaped);
}

/* A number's key tells its unit. The width is printf()'s. */
static void print_scalar(const char *key, const json_t *value, int width)
{
    char *text = NULL;
    if (json_is_string(value)) {
        text = text_escape_bytes(json_string_value(value), json_string_length(value));
        printf("%*s", width, text);
    } else if (json_is_null(value)) {
        printf("%*s", width, "none");
    } else if (json_is_integer(value) && strstr(key, "_bytes")) {
        printf("%*s", width, format_size((uint64_t)json_integer_value(value)).text);
    } else if (json_is_integer(value) && strstr(key, "_ns")) {
        printf("%*s", width, format_duration(json_integer_value(value)).text);
    } else {
        text = must(json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15)));
        printf("%*s", width, text);
    }
    free(text);
}

/* Text is set off further, since it may follow a number that fills its column. */
static const char *gap_before(const struct column *column, const struct column *first)
{
    if (column == first)
        return "";
    return column->width > 0 ? " " : "  ";
}

void print_headings(const struct column *columns)
{
    for (const struct column *column = columns; column->heading; column++)
        printf("%s%*s", gap_before(column, columns), column->width, column->heading);
    putchar('\n');
}

void print_table_row(const struct column *columns, const json_t *row)
{
    for (const struct column *column = columns; column->heading; column++) {
        fputs(gap_before(column, columns), stdout);
        print_scalar(column->key, json_object_get(row, column->key), column->width);
    }
    putchar('\n');
}

void print_by_name(const struct call *call, int rc, const struct column *columns, json_t *rows)
{
    sort_rows(rows, compare_names);
    if (rc == 0 && call->json) {
        print_json(json_incref(rows));
    } else if (rc == 0) {
        print_headings(columns);
        for (size_t i = 0; i < json_array_size(rows); i++)
            print_table_row(columns, json_array_get(rows, i));
    }
    json_decref(rows);
}

/* A scalar, or an array of them. */
static void print_value(const char *key, const json_t *value)
{
    if (json_array_size(value) == 0)
        print_scalar(key, json_is_array(value) ? json_null() : value, 0);
    for (size_t i = 0; i < json_array_size(value); i++) {
        fputs(i > 0 ? " " : "", stdout);
        print_scalar(key, json_array_get(value, i), 0);
    }
}

static void print_field(const char *key, const json_t *value)
{
    printf("%-24s ", key);
    print_value(key, value);
    putchar('\n');
}

static void print_rows(const char *key, const json_t *rows)
{
    for (size_t i = 0; i < json_array_size(rows); i++) {
        printf("%-24s", key);
        const char *separator = " ";
        const char *member_key;
        json_t *member;
        json_object_foreach(json_array_get(rows, i), member_key, member)
        {
            printf("%s%s ", separator, member_key);
            print_value(member_key, member);
            separator = ", ";
        }
        putchar('\n');
    }
}

void print_result(const struct call *call, json_t *result)
{
    if (call->json) {
        print_json(result);
        return;
    }
    const char *key;
    json_t *value;
    json_object_foreach(result, key, value)
    {
        if (json_is_object(json_array_get(value, 0))) {
            print_rows(key, value);
            continue;
        }
        if (!json_is_object(value) || json_object_size(value) == 0) {
            print_field(key, json_is_object(value) ? json_null() : value);
            continue;
        }
        const char *member_key;
        json_t *member;
        json_object_foreach(value, member_key, member)
        {
            char path[64];
            snprintf(path, sizeof path, "%s.%s", key, member_key);
            print_field(path, member);
        }
    }
    json_decref(result);
}
