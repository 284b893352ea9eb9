/* Typed headers, from the command line and into results. */
#ifndef CLI_HEADERS_H
#define CLI_HEADERS_H

#include <jansson.h>
#include <ringlane/jobs.h>

/* Starts zeroed, and owns the headers' names and values. */
struct header_list {
    rlq_header *headers;
    uint32_t count;
};

/* A value_parser that appends "NAME=TEXT" or "NAME:TYPE=VALUE". Target: struct header_list. */
const char *parse_header(const char *text, void *target);

void header_list_free(struct header_list *list);

/* An array of {name, type, value}: not an object, since names may be repeated. */
json_t *describe_headers(rlq_headers headers);

#endif
