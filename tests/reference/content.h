/* Bodies and headers that follow from a few numbers, so that the model need not store them. */
#ifndef TESTS_REFERENCE_CONTENT_H
#define TESTS_REFERENCE_CONTENT_H

#include <ringlane/jobs.h>
#include <stdbool.h>

#define MAX_BODY_BYTES 20000
#define MAX_HEADERS 4

struct content {
    uint64_t body_seed;
    uint64_t header_seed;
    uint32_t size;
    uint32_t header_count;
};

const void *content_body(const struct content *content);
void content_headers(const struct content *content, rlq_header out[MAX_HEADERS]);

bool content_has_body(const struct content *content, const void *data, size_t size);
bool content_has_headers(const struct content *content, rlq_headers headers);

#endif
