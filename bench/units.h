/* Counts, sizes and durations as a user writes them. Parsers return false on bad input. */
#ifndef BENCH_UNITS_H
#define BENCH_UNITS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    BYTES_TEXT_BYTES = 24
};

/* A whole number from 1 to `most`. */
bool parse_count(const char *text, unsigned most, unsigned *out);

/* "64", "64B", "4KiB", "4MiB" or "1GiB"; at most 64 GiB. */
bool parse_bytes(const char *text, size_t *out);

/* "280ns", "50us", "100ms" or "2s"; more than 0 and at most an hour. */
bool parse_duration(const char *text, int64_t *out_ns);

void format_bytes(size_t bytes, char out[BYTES_TEXT_BYTES]);

#endif
