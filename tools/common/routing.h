/* Exchanges and bindings, in the words that results use. */
#ifndef COMMON_ROUTING_H
#define COMMON_ROUTING_H

#include <jansson.h>
#include <ringlane/exchange.h>
#include <stdbool.h>

const char *exchange_type_name(uint32_t type);

/* A value_parser. Target: uint32_t. */
const char *parse_exchange_type(const char *text, void *target);

/* A value_parser for a binding's "match", which adds to its flags. Target: uint32_t. */
const char *parse_match_rule(const char *text, void *target);

json_t *describe_exchange(const rlq_exchange_stats *stats);

struct binding_list {
    json_t *rows;
    bool json;        /* Or else the rows are to be printed as text. */
    bool has_headers; /* It is of a headers exchange. */
};

/* For rlq_list_bindings(), with a struct binding_list; and then for sort_rows(). */
int collect_binding(const rlq_binding *binding, void *context);
int compare_bindings(const void *left, const void *right);

#endif
