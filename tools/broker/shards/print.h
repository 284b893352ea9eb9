/* The verbs' results as text. They came over the network, so any field may be missing or odd. */
#ifndef SHARDS_PRINT_H
#define SHARDS_PRINT_H

#include <jansson.h>

void shards_print_totals(json_t *result);
void shards_print_messages(json_t *result);

/* A line for each key. */
void shards_print_fields(json_t *result);

/* A message's body alone, exactly. */
void shards_print_body(json_t *message);

#endif
