/*
 * A call's options, from its query string or its JSON body. Either way they are text, which the
 * command's value parsers read. Whatever returns false has replied.
 */
#ifndef HTTP_OPTIONS_H
#define HTTP_OPTIONS_H

#include "call.h"

/* A table of these ends with a zeroed one. */
struct http_option {
    const char *name;
    const char *(*parse)(const char *text, void *target); /* NULL, or what it expected. */
    void *target;
};

/* Returns it percent-decoded, for the caller to free; or NULL if that has a NUL. */
char *http_decode(const char *text, size_t size, bool is_query);

bool http_read_query(struct http_call *call);

/* Adds the members of the body, if there is one. Its "headers" go to call->headers. */
bool http_read_json(struct http_call *call);

/* Parses each option, and refuses any but "vhost" that is not in `table`, which may be NULL. */
bool http_parse_options(struct http_call *call, const struct http_option *table);

/* The last one given; NULL if there is none. */
const char *http_find_option(const struct http_call *call, const char *name);

/* Target: bool. */
const char *http_parse_boolean(const char *text, void *target);

/* A routing key, which may be empty. Target: const char *. */
const char *http_parse_key(const char *text, void *target);

/* Any text at all. Target: const char *. */
const char *http_parse_anything(const char *text, void *target);

#endif
