/* Points in time, which are nanoseconds since 1970, as people read and write them. */
#ifndef COMMON_TIMESTAMP_H
#define COMMON_TIMESTAMP_H

#include <stdint.h>

/*
 * A value_parser for "@SECONDS" and for ISO 8601, from "2030-01-31" to
 * "2030-01-31T09:30:00.5+01:00". With no zone the time is local. Target: int64_t.
 */
const char *parse_timestamp(const char *text, void *target);

struct timestamp_text {
    char text[48];
};

/* RFC 3339 in UTC, with 0, 3, 6 or 9 decimals: as few as lose nothing. */
struct timestamp_text format_timestamp(int64_t at_ns);

#endif
