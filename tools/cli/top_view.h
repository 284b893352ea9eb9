/* Showing a sample (top_sample.h) as tables. */
#ifndef CLI_TOP_VIEW_H
#define CLI_TOP_VIEW_H

#include "terminal.h"

#include <jansson.h>

/* Each is the first letter of its name, and the key that chooses it. */
enum top_order {
    BY_DEPTH = 'd',
    BY_RATE = 'r',
    BY_NAME = 'n',
};

void top_sort(json_t *sample, enum top_order order);

/* Every row and column, with whole names and numbers. */
void top_print(const json_t *sample);

/* Over the whole screen, leaving out what does not fit. */
void top_draw(const json_t *sample, enum top_order order, struct terminal_size size);

#endif
