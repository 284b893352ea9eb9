/* Builds and prints results. A failed write is noticed later, by flush_stdout(). */
#include "result.h"

#include "report.h"
#include "text.h"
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

void set_id(json_t *object, const char *key, uint64_t id)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRIu64, id);
    set_value(object, key, json_string_nocheck(digits));
}

bool set_bytes(json_t *object, const char *key, const void *data, size_t size)
{
    json_t *string = json_stringn(size > 0 ? data : "", size);
    if (string) {
        set_value(object, key, string);
        return true;
    }
    char base64_key[64];
    snprintf(base64_key, sizeof base64_key, "%s_base64", key);
    char *encoded = text_base64(data, size);
    set_value(object, base64_key, json_string_nocheck(encoded));
    free(encoded);
    return false;
}

void set_text(json_t *object, const char *key, const char *text)
{
    if (set_bytes(object, key, text, strlen(text)))
        return;
    char *escaped = text_escape(text);
    set_value(object, key, json_string(escaped));
    free(escaped);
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

void print_escaped_line(const char *text)
{
    char *escaped = text_escape(text);
    puts(escaped);
    free(escaped);
}

static void print_field(const char *key, const json_t *value)
{
    printf("%-24s ", key);
    if (json_is_string(value)) {
        print_escaped_line(json_string_value(value));
    } else if (json_is_null(value)) {
        puts("none");
    } else if (json_is_integer(value) && strstr(key, "_bytes")) {
        puts(format_size((uint64_t)json_integer_value(value)).text);
    } else {
        json_dumpf(value, stdout, JSON_ENCODE_ANY);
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
