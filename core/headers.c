#include "core/headers.h"

#include "core/names.h"

struct prefix {
    uint8_t type;
    uint8_t name_bytes;
    uint16_t value_bytes;
};

static size_t stored_bytes(size_t name_bytes, size_t value_bytes)
{
    return sizeof(struct prefix) + name_bytes + 1 + value_bytes + 1;
}

static bool is_number(uint32_t type)
{
    return type >= RLQ_HEADER_INTEGER && type <= RLQ_HEADER_TIME;
}

static bool is_bytes(uint32_t type)
{
    return type <= RLQ_HEADER_BYTES || type == RLQ_HEADER_OPAQUE;
}

size_t header_write(char *to, size_t room, uint8_t type, const char *name, const void *value,
                    size_t value_bytes)
{
    size_t name_bytes = strlen(name);
    size_t bytes = stored_bytes(name_bytes, value_bytes);
    if (bytes > room)
        return 0;
    struct prefix prefix = {type, (uint8_t)name_bytes, (uint16_t)value_bytes};
    char *next = mempcpy(to, &prefix, sizeof prefix);
    next = mempcpy(next, name, name_bytes + 1);
    next = mempcpy(next, value, value_bytes);
    *next = '\0';
    return bytes;
}

static int check_header(const rlq_header *header)
{
    int rc = name_check("a header's name", header->name);
    if (rc != 0)
        return rc;
    if (header->type < RLQ_HEADER_STRING || header->type > RLQ_HEADER_OPAQUE)
        return fail(EINVAL, "the header '%s' has type %u, which is not an rlq_header_type",
                    header->name, header->type);
    if (is_bytes(header->type) && header->data == NULL && header->size > 0)
        return fail(EINVAL, "the header '%s' has %u bytes at a NULL address", header->name,
                    header->size);
    if (header->type == RLQ_HEADER_BOOLEAN && (uint64_t)header->integer > 1)
        return fail(EINVAL, "the header '%s' is a boolean, and must be 0 or 1", header->name);
    return 0;
}

int headers_encode(const rlq_header *headers, uint32_t count, char *to)
{
    if (headers == NULL)
        return fail(EINVAL, "header_count is %u, but headers is NULL", count);

    size_t used = 0;
    for (const rlq_header *header = headers; header < headers + count; header++) {
        int rc = check_header(header);
        if (rc != 0)
            return rc;
        bool has_data = is_bytes(header->type) && header->data != NULL;
        const void *value = is_number(header->type) ? &header->integer
                            : has_data              ? header->data
                                                    : "";
        size_t value_bytes = is_number(header->type) ? sizeof header->integer
                             : has_data              ? header->size
                                                     : 0;
        if (header->type == RLQ_HEADER_STRING && value_bytes == 0)
            value_bytes = strnlen(value, RLQ_MAX_HEADER_BYTES);
        size_t bytes = header_write(to + used, RLQ_MAX_HEADER_BYTES - used, (uint8_t)header->type,
                                    header->name, value, value_bytes);
        if (bytes == 0)
            return fail(EMSGSIZE, "the headers are over the limit of %d bytes, at '%s'",
                        RLQ_MAX_HEADER_BYTES, header->name);
        used += bytes;
    }
    return (int)used;
}

size_t route_begin(char *route, const char *exchange)
{
    struct prefix prefix = {ROUTE_TYPE, (uint8_t)strlen(exchange), 0};
    return (size_t)(stpcpy(mempcpy(route, &prefix, sizeof prefix), exchange) + 1 - route);
}

void route_read(rlq_headers *headers, const char **exchange, const char **key)
{
    rlq_header route;
    bool has_route = headers->size > 0 && *(const uint8_t *)headers->data == ROUTE_TYPE &&
                     rlq_header_next(headers, &route) == 0;
    *exchange = has_route ? route.name : "";
    *key = has_route ? route.data : "";
}

int rlq_header_next(rlq_headers *headers, rlq_header *out)
{
    if (headers == NULL || out == NULL)
        return fail(EINVAL, "rlq_header_next() needs headers, and somewhere to put one");
    if (headers->size == 0) {
        error_set("there is no such header");
        return -ENOENT;
    }

    struct prefix prefix = {0};
    if (headers->size >= sizeof prefix)
        memcpy(&prefix, headers->data, sizeof prefix);
    size_t bytes = stored_bytes(prefix.name_bytes, prefix.value_bytes);
    const char *name = (const char *)headers->data + sizeof prefix;
    const char *value = name + prefix.name_bytes + 1;
    if (bytes > headers->size || value[-1] != '\0' || value[prefix.value_bytes] != '\0' ||
        (is_number(prefix.type) && prefix.value_bytes != sizeof out->integer))
        return fail(EUCLEAN, "a message's headers are damaged; run 'ringlane check'");

    *out = (rlq_header){.name = name, .type = prefix.type, .data = value};
    if (is_number(prefix.type))
        memcpy(&out->integer, value, sizeof out->integer);
    else
        out->size = prefix.value_bytes;
    *headers = (rlq_headers){(const char *)headers->data + bytes, headers->size - bytes};
    return 0;
}

int rlq_header_find(const rlq_headers *headers, const char *name, rlq_header *out)
{
    if (headers == NULL || name == NULL || out == NULL)
        return fail(EINVAL, "rlq_header_find() needs headers, a name, and somewhere to put one");

    rlq_headers rest = *headers;
    rlq_header header;
    int rc;
    while ((rc = rlq_header_next(&rest, &header)) == 0 && strcmp(header.name, name) != 0)
        continue;
    if (rc == 0)
        *out = header;
    return rc;
}
