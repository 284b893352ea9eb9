/* How an entry's fields map to a body and headers, and back. docs/redis.md has the rules. */
#ifndef BROKER_RESP_FIELDS_H
#define BROKER_RESP_FIELDS_H

#include "wire.h"

/* It points into the fields and into `room`. */
struct payload {
    struct word body;
    const rlq_header *headers;
    uint32_t header_count;
};

/* `fields` has names and values in turn. */
struct payload fields_to_payload(struct request fields, struct buffer *room);

/* Writes the array of names and values. */
void fields_write(struct buffer *out, const rlq_entry *entry);

#endif
