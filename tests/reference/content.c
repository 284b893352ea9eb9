#include "tests/reference/content.h"

#include "tests/crash/random.h"

#include <string.h>

#define OFFSETS 65521

/* MAX_BODY_BYTES random letters. */
static const char *letters(uint64_t seed)
{
    static char pool[OFFSETS + MAX_BODY_BYTES];
    if (pool[0] == '\0') {
        uint64_t random = 0;
        for (size_t i = 0; i < sizeof pool; i++)
            pool[i] = (char)('a' + random_below(&random, 26));
    }
    return pool + seed % OFFSETS;
}

const void *content_body(const struct content *content)
{
    return letters(content->body_seed);
}

static bool has_data(const rlq_header *header)
{
    return header->type == RLQ_HEADER_STRING || header->type == RLQ_HEADER_BYTES;
}

void content_headers(const struct content *content, rlq_header out[MAX_HEADERS])
{
    static const char *const names[] = {"k", "trace", "content-type"};
    uint64_t random = content->header_seed;
    for (uint32_t i = 0; i < content->header_count; i++) {
        rlq_header *header = &out[i];
        *header = (rlq_header){.name = names[random_below(&random, 3)]};
        header->type = RLQ_HEADER_STRING + random_below(&random, RLQ_HEADER_TIME);
        if (has_data(header)) {
            header->size = 1 + random_below(&random, random_one_in(&random, 16) ? 3000 : 24);
            header->data = letters(random_next(&random));
        } else if (header->type == RLQ_HEADER_REAL) {
            header->real = random_below(&random, 1000) / 8.0;
        } else {
            header->integer = (int64_t)random_next(&random);
            if (header->type == RLQ_HEADER_BOOLEAN)
                header->integer &= 1;
        }
    }
}

bool content_has_body(const struct content *content, const void *data, size_t size)
{
    return size == content->size && (size == 0 || memcmp(data, content_body(content), size) == 0);
}

static bool is_same_header(const rlq_header *got, const rlq_header *put)
{
    if (strcmp(got->name, put->name) != 0 || got->type != put->type)
        return false;
    if (!has_data(put))
        return got->integer == put->integer;
    return got->size == put->size && memcmp(got->data, put->data, put->size) == 0 &&
           ((const char *)got->data)[got->size] == '\0';
}

bool content_has_headers(const struct content *content, rlq_headers headers)
{
    rlq_header put[MAX_HEADERS];
    rlq_header got;
    content_headers(content, put);
    for (uint32_t i = 0; i < content->header_count; i++) {
        if (rlq_header_next(&headers, &got) != 0 || !is_same_header(&got, &put[i]))
            return false;
    }
    return rlq_header_next(&headers, &got) != 0;
}
