#include "options.h"

#include "must.h"
#include "text.h"

#include <ringlane/exchange.h>
#include <string.h>

enum {
    MAX_JSON_BYTES = 256 << 10,
    MAX_JSON_DEPTH = 8
};

char *http_decode(const char *text, size_t size, bool is_query)
{
    char *copy = must(strndup(text, size));
    char *decoded = must(evhttp_uridecode(copy, is_query, &size));
    free(copy);
    if (strlen(decoded) == size)
        return decoded;
    free(decoded);
    return NULL;
}

/* Takes over both, and returns whether neither is NULL. */
static bool add_option(struct http_call *call, char *name, char *value)
{
    bool is_whole = name != NULL && value != NULL;
    if (is_whole) {
        string_list_add(&call->options, name);
        string_list_add(&call->options, value);
    }
    free(name);
    free(value);
    return is_whole;
}

/* Not evhttp_parse_query_str(), which cuts a value short at a NUL and refuses line breaks. */
bool http_read_query(struct http_call *call)
{
    const char *at = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(call->request));
    while (at != NULL && *(at += strspn(at, "&")) != '\0') {
        size_t name_size = strcspn(at, "=&");
        const char *value = at + name_size + (at[name_size] == '=');
        size_t value_size = strcspn(value, "&");
        if (!add_option(call, http_decode(at, name_size, true),
                        http_decode(value, value_size, true)))
            return http_refuse(call, HTTP_BADREQUEST, "an option cannot hold a NUL");
        at = value + value_size;
    }
    return true;
}

/* Jansson's own limit is fixed when it is built, at 2,048. */
static bool is_shallow(const char *text, size_t size)
{
    int depth = 0;
    bool is_in_string = false;
    for (size_t i = 0; i < size && depth <= MAX_JSON_DEPTH; i++) {
        if (text[i] == '\\')
            i++;
        else if (text[i] == '"')
            is_in_string = !is_in_string;
        else if (!is_in_string)
            depth += (text[i] == '[' || text[i] == '{') - (text[i] == ']' || text[i] == '}');
    }
    return depth <= MAX_JSON_DEPTH;
}

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

static const json_t *find_base64(const json_t *object, const char *key)
{
    char base64_key[64];
    snprintf(base64_key, sizeof base64_key, "%s_base64", key);
    return json_object_get(object, base64_key);
}

/* The member `key`, or else `key`_base64 decoded. NULL unless that is a scalar with no NUL. */
static char *text_of(const json_t *object, const char *key)
{
    const char *base64 = json_string_value(find_base64(object, key));
    const json_t *value = json_object_get(object, key);
    char *text = NULL;
    if (base64 != NULL) {
        text = must(strdup(base64));
        size_t size = strlen(text);
        if (!text_decode_base64(text, &size) || strnlen(text, size) < size) {
            free(text);
            return NULL;
        }
        text[size] = '\0';
    } else if (json_is_string(value)) {
        text = must(strdup(json_string_value(value)));
    } else if (json_is_integer(value) && ends_with(key, "_ns")) {
        must(asprintf(&text, "%lldns", json_integer_value(value)) < 0 ? NULL : text);
    } else if (json_is_number(value) || json_is_boolean(value)) {
        text = must(json_dumps(value, JSON_ENCODE_ANY));
    }
    return text;
}

/* As describe_header() writes it. Returns NULL, or what it expected. */
static const char *read_header(struct typed_headers *list, const json_t *header)
{
    char *name = text_of(header, "name");
    const char *type = json_string_value(json_object_get(header, "type"));
    type = type != NULL ? type : "string";
    const char *base64 = json_string_value(find_base64(header, "value"));
    bool is_encoded = base64 != NULL && strcmp(type, "string") != 0;
    char *value = is_encoded ? must(strdup(base64)) : text_of(header, "value");
    const char *expected = name != NULL && (value != NULL || strcmp(type, "void") == 0)
                               ? typed_headers_add(list, name, type, value != NULL ? value : "")
                               : "a name and a value";
    free(name);
    free(value);
    return expected;
}

static bool read_member(struct http_call *call, const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    if (json_is_null(value))
        return true;
    if (strcmp(key, "headers") == 0 && json_is_array(value)) {
        const char *expected = NULL;
        for (size_t i = 0; expected == NULL && i < json_array_size(value); i++)
            expected = read_header(&call->headers, json_array_get(value, i));
        return expected == NULL ||
               http_refuse(call, HTTP_BADREQUEST, "a bad header: expected %s", expected);
    }
    if (strcmp(key, "vhost") == 0 || strcmp(key, "vhost_base64") == 0)
        return http_refuse(call, HTTP_BADREQUEST, "'vhost' goes in the query string");
    char *name =
        must(strndup(key, strlen(key) - (ends_with(key, "_base64") ? strlen("_base64") : 0)));
    return add_option(call, name, text_of(object, name)) ||
           http_refuse(call, HTTP_BADREQUEST,
                       "'%.64s' must be a number, true, false or text with no NUL", key);
}

bool http_read_json(struct http_call *call)
{
    struct evbuffer *input = evhttp_request_get_input_buffer(call->request);
    size_t size = evbuffer_get_length(input);
    if (size == 0)
        return true;
    if (size > MAX_JSON_BYTES)
        return http_refuse(call, HTTP_ENTITYTOOLARGE, "a JSON body may have 256 KiB");
    const char *text = must(evbuffer_pullup(input, -1));
    if (!is_shallow(text, size))
        return http_refuse(call, HTTP_BADREQUEST, "the body is nested more than 8 deep");

    json_error_t error;
    json_t *object = json_loadb(text, size, JSON_REJECT_DUPLICATES, &error);
    bool is_good = json_is_object(object) ||
                   http_refuse(call, HTTP_BADREQUEST, "the body is not a JSON object%s%s",
                               object != NULL ? "" : ": ", object != NULL ? "" : error.text);
    for (void *at = json_object_iter(object); is_good && at != NULL;
         at = json_object_iter_next(object, at))
        is_good = read_member(call, object, json_object_iter_key(at));
    json_decref(object);
    return is_good;
}

bool http_parse_options(struct http_call *call, const struct http_option *table)
{
    for (size_t i = 0; i < call->options.count; i += 2) {
        const char *name = call->options.texts[i];
        const char *value = call->options.texts[i + 1];
        if (strcmp(name, "vhost") == 0)
            continue;
        const struct http_option *option = table != NULL ? table : &(struct http_option){0};
        while (option->name != NULL && strcmp(option->name, name) != 0)
            option++;
        if (option->name == NULL)
            return http_refuse(call, HTTP_BADREQUEST, "this route has no option '%.64s'", name);
        const char *expected = option->parse(value, option->target);
        if (expected != NULL)
            return http_refuse(call, HTTP_BADREQUEST, "%s is '%.64s': expected %s", name, value,
                               expected);
    }
    return true;
}

const char *http_find_option(const struct http_call *call, const char *name)
{
    for (size_t i = call->options.count; i > 0; i -= 2) {
        if (strcmp(call->options.texts[i - 2], name) == 0)
            return call->options.texts[i - 1];
    }
    return NULL;
}

const char *http_parse_boolean(const char *text, void *target)
{
    bool is_true = *(bool *)target = strcmp(text, "true") == 0 || strcmp(text, "1") == 0;
    return is_true || strcmp(text, "false") == 0 || strcmp(text, "0") == 0 ? NULL : "true or false";
}

const char *http_parse_key(const char *text, void *target)
{
    *(const char **)target = text;
    return strlen(text) <= RLQ_MAX_KEY_BYTES ? NULL : "at most 255 bytes";
}

const char *http_parse_anything(const char *text, void *target)
{
    *(const char **)target = text;
    return NULL;
}
