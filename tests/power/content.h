/* All that a message carries follows from its number, so that every byte can be verified. */
#ifndef TESTS_POWER_CONTENT_H
#define TESTS_POWER_CONTENT_H

#include "tests/power/oracle.h"

#define DAY_NS (86400 * SECOND)
#define BACKOFF_NS (50 * DAY_NS)
#define MAX_HEADERS 3

struct text {
    char chars[32];
};

/* The nearest size that a body with a number can have. */
uint32_t content_size(uint32_t wanted);

/* The caller frees it. A shorter body of the same number is a prefix of it. */
void *content_body(uint32_t number, uint32_t size);
bool content_body_is_intact(const void *data, size_t size, uint32_t number);

/* Returns how many. */
uint32_t content_headers(uint32_t seed, rlq_header out[MAX_HEADERS]);
bool content_headers_match(const rlq_header *put, const rlq_header *read);
bool content_headers_are_intact(rlq_headers headers, uint32_t seed);

/* For a key, a reason or a name. */
struct text content_text(uint32_t number);

/* "" for NO_EXCHANGE. */
const char *content_exchange_name(enum exchange_number exchange);

/* A routing key. */
const char *content_key(uint32_t subject);

/* The date at which a long delay ends. No trial lasts until then. */
int64_t content_due_at_ns(uint32_t number);

/* Finds a message of `queue` in the oracle, and requires that it is as it was put. */
struct message *content_recognise(enum queue_number queue, const rlq_details *details);

#endif
