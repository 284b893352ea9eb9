/* Parsing and printing numbers with units. */
#include "units.h"

#include "system.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct unit {
    const char *suffix; /* NULL ends a list. */
    uint64_t scale;
};

static const struct unit no_units[] = {{"", 1}, {NULL, 0}};
static const struct unit byte_units[] = {
    {"GiB", 1024 * MIB}, {"MiB", MIB}, {"KiB", KIB}, {"B", 1}, {"", 1}, {NULL, 0},
};
static const struct unit time_units[] = {
    {"s", SECOND_NS}, {"ms", MILLISECOND_NS}, {"us", 1000}, {"ns", 1}, {NULL, 0},
};

static bool parse(const char *text, const struct unit *unit, uint64_t most, uint64_t *out)
{
    if (!isdigit((unsigned char)*text))
        return false;

    char *suffix;
    uint64_t number = strtoull(text, &suffix, 10);
    while (unit->suffix && strcmp(unit->suffix, suffix) != 0)
        unit++;
    if (!unit->suffix || number > most / unit->scale)
        return false;
    *out = number * unit->scale;
    return true;
}

bool parse_count(const char *text, unsigned most, unsigned *out)
{
    uint64_t count;
    if (!parse(text, no_units, most, &count) || count == 0)
        return false;
    *out = (unsigned)count;
    return true;
}

bool parse_bytes(const char *text, size_t *out)
{
    return parse(text, byte_units, UINT64_C(64) << 30, out);
}

bool parse_duration(const char *text, int64_t *out_ns)
{
    uint64_t duration_ns;
    if (!parse(text, time_units, 3600 * SECOND_NS, &duration_ns) || duration_ns == 0)
        return false;
    *out_ns = (int64_t)duration_ns;
    return true;
}

void format_bytes(size_t bytes, char out[BYTES_TEXT_BYTES])
{
    const struct unit *unit = byte_units;
    while (unit->scale > 1 && (bytes == 0 || bytes % unit->scale != 0))
        unit++;
    snprintf(out, BYTES_TEXT_BYTES, "%zu%s", bytes / unit->scale, unit->suffix);
}
