#include "tests/power/content.h"

#include "tests/crash/body.h"
#include "tests/crash/require.h"
#include "tests/power/machine.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A body is a row of those of body.h, numbered upward. */
#define PIECE_BYTES ((uint32_t)LARGEST_BODY)

uint32_t content_size(uint32_t wanted)
{
    return wanted % PIECE_BYTES < SMALLEST_BODY ? wanted + (uint32_t)SMALLEST_BODY : wanted;
}

void *content_body(uint32_t number, uint32_t size)
{
    char *data = malloc(size + 1);
    REQUIRE(data != NULL, "out of memory");
    for (uint32_t at = 0; at < size; at += PIECE_BYTES)
        body_write(data + at, MIN(size - at, PIECE_BYTES), number++);
    return data;
}

bool content_body_is_intact(const void *data, size_t size, uint32_t number)
{
    for (size_t at = 0; at < size; at += PIECE_BYTES) {
        if (!body_is_intact((const char *)data + at, MIN(size - at, PIECE_BYTES), number++))
            return false;
    }
    return true;
}

uint32_t content_headers(uint32_t seed, rlq_header out[MAX_HEADERS])
{
    static const char filler[60000] = "filler";
    uint32_t filler_bytes = 1 + seed % (seed % 32 == 0 ? (uint32_t)sizeof filler : 300);
    out[0] = (rlq_header){.name = "seed", .type = RLQ_HEADER_INTEGER, .integer = seed};
    out[1] = (rlq_header){"filler", RLQ_HEADER_BYTES, filler_bytes, .data = filler};
    out[2] = (rlq_header){"last", RLQ_HEADER_STRING, 3, .data = "end"};
    return seed == 0 ? 0 : 1 + seed % MAX_HEADERS;
}

bool content_headers_match(const rlq_header *put, const rlq_header *read)
{
    if (strcmp(put->name, read->name) != 0 || put->type != read->type)
        return false;
    if (put->type == RLQ_HEADER_VOID)
        return true;
    return put->type == RLQ_HEADER_INTEGER
               ? put->integer == read->integer
               : put->size == read->size && memcmp(put->data, read->data, put->size) == 0;
}

bool content_headers_are_intact(rlq_headers headers, uint32_t seed)
{
    rlq_header put[MAX_HEADERS];
    rlq_header read;
    uint32_t count = content_headers(seed, put);
    for (uint32_t i = 0; i < count; i++) {
        if (rlq_header_next(&headers, &read) != 0 || !content_headers_match(&put[i], &read))
            return false;
    }
    return rlq_header_next(&headers, &read) == -ENOENT;
}

struct text content_text(uint32_t number)
{
    struct text text;
    snprintf(text.chars, sizeof text.chars, "text %u", number);
    return text;
}

const char *content_exchange_name(enum exchange_number exchange)
{
    static const char *const names[EXCHANGES] = {"", "fanout", "direct", "topic", "headers"};
    return names[exchange];
}

const char *content_key(uint32_t subject)
{
    static const char *const keys[SUBJECTS] = {"news.first", "news.of.the.second"};
    return keys[subject];
}

int64_t content_due_at_ns(uint32_t number)
{
    return FIRST_DATE_NS + 100 * DAY_NS + number * (60 * SECOND);
}

/* An empty body is known by its id or, if its put was cut short, by being the one with none. */
static uint32_t number_of_empty(enum queue_number queue, uint64_t id)
{
    uint32_t found = MAX_MESSAGES;
    for (uint32_t i = 0; i < oracle->message_count; i++) {
        const struct message *message = &oracle->messages[i];
        if (message->is_entered && message->stays[queue].id == id)
            return i;
        if (message->is_entered && (message->fate.now & IN(queue)) &&
            message->stays[queue].id == 0 && message->stays[queue].size == 0)
            found = i;
    }
    return found;
}

/* The copies of one publish never meet in a queue. */
static uint32_t number_of_copy(enum queue_number queue, uint32_t original)
{
    for (uint32_t i = original + 1;
         i < oracle->message_count && oracle_original(&oracle->messages[i]) == original; i++) {
        if (oracle->messages[i].fate.now & IN(queue))
            return i;
    }
    return original;
}

/* What is passed on to a later stage is a new message, which nobody has published. */
static bool route_is_intact(const struct message *message, enum queue_number queue,
                            const rlq_details *details)
{
    bool was_passed_on = queue == QUEUE_STAGE_2 || queue == QUEUE_STAGE_3;
    enum exchange_number exchange = was_passed_on ? NO_EXCHANGE : message->exchange;
    const char *key = exchange != NO_EXCHANGE ? content_key(message->subject) : "";
    return strcmp(details->exchange, content_exchange_name(exchange)) == 0 &&
           strcmp(details->routing_key, key) == 0;
}

struct message *content_recognise(enum queue_number queue, const rlq_details *details)
{
    uint32_t original = details->size < SMALLEST_BODY ? number_of_empty(queue, details->id)
                                                      : body_number(details->data);
    REQUIRE(original < oracle->message_count, "queue %d has a message of %zu bytes that nobody put",
            queue, details->size);

    uint32_t number = number_of_copy(queue, original);
    struct message *message = &oracle->messages[number];
    const struct stay *stay = &message->stays[queue];
    REQUIRE(message->fate.now & IN(queue),
            "message %u is in queue %d, but its outcomes are %#" PRIx64, number, queue,
            message->fate.now);
    REQUIRE(details->size == stay->size &&
                content_body_is_intact(details->data, details->size, original),
            "message %u in queue %d has another body, of %zu bytes for %u", number, queue,
            details->size, stay->size);
    REQUIRE(content_headers_are_intact(details->headers, message->header_seed),
            "message %u has other headers", number);
    REQUIRE(route_is_intact(message, queue, details),
            "message %u has the exchange '%s' and the key '%s'", number, details->exchange,
            details->routing_key);
    REQUIRE(details->priority == message->lane, "message %u is in another lane", number);
    REQUIRE(stay->id == 0 || stay->id == details->id, "message %u has another id", number);
    return message;
}
