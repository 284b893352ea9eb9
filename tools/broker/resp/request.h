/*
 * Reading requests: arrays of bulk strings, or inline commands. This knows nothing of connections,
 * and takes time in proportion to a request's size however that arrives.
 */
#ifndef BROKER_RESP_REQUEST_H
#define BROKER_RESP_REQUEST_H

#include <stdbool.h>
#include <stddef.h>

#define MAX_INLINE_BYTES (64 * 1024)
#define MAX_WORDS (1024 * 1024)

/* In a request a NUL follows it. It may hold NULs too. */
struct word {
    const char *data;
    size_t size;
};

struct request {
    struct word *words;
    size_t count;
};

/* What any number of connections can share. Start it as zeros, and free request.words. */
struct parser {
    struct request request; /* The latest, which may have no words. */
    size_t capacity;
    char fault[64];
};

/* How much of one connection's unfinished request has been checked. Start it as zeros. */
struct progress {
    size_t bytes;
    size_t words_left;
};

#define REQUEST_UNFINISHED 0
#define REQUEST_MALFORMED (-1)

/*
 * Returns the size of the first request in `input`, REQUEST_UNFINISHED, or REQUEST_MALFORMED with
 * parser->fault set. Only a whole request's bytes are changed, and its words point into them.
 */
ptrdiff_t request_parse(struct parser *parser, struct progress *progress, char *input, size_t size,
                        size_t max_bytes);

/* Whether `input` is exactly one array. If so it is parsed, but with no NUL after each word. */
bool request_view(struct parser *parser, const char *input, size_t size);

/* Whether it could be the start of an HTTP request, as from a browser that a page has sent here. */
bool request_is_http(const struct request *request);

/* What a copy takes. */
size_t request_bytes(const struct request *request);

/* Free its words. */
struct request request_copy(const struct request *request);

#endif
