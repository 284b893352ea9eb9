#include "core/exchange/match.h"

#include <string.h>

static bool is_text(const rlq_header *header)
{
    return header->type == RLQ_HEADER_STRING || header->type == RLQ_HEADER_BYTES;
}

static bool is_quantity(const rlq_header *header)
{
    return header->type == RLQ_HEADER_INTEGER || header->type == RLQ_HEADER_REAL;
}

/* Exact for every integer, on both x86-64 and aarch64. */
static long double quantity_of(const rlq_header *header)
{
    return header->type == RLQ_HEADER_REAL ? (long double)header->real
                                           : (long double)header->integer;
}

static bool value_matches(const rlq_header *wanted, const rlq_header *given)
{
    if (is_text(wanted) || wanted->type == RLQ_HEADER_OPAQUE)
        return (is_text(wanted) ? is_text(given) : given->type == wanted->type) &&
               wanted->size == given->size && memcmp(wanted->data, given->data, given->size) == 0;
    if (is_quantity(wanted))
        return is_quantity(given) && quantity_of(wanted) == quantity_of(given);
    return wanted->type == RLQ_HEADER_VOID ||
           (wanted->type == given->type && wanted->integer == given->integer);
}

bool headers_match(rlq_headers binding, uint32_t flags, const rlq_headers *message)
{
    bool one_is_enough = flags & RLQ_BIND_MATCH_ANY;
    for (rlq_header wanted, given; binding.size > 0 && rlq_header_next(&binding, &wanted) == 0;) {
        if (!(flags & RLQ_BIND_MATCH_X) && strncmp(wanted.name, "x-", 2) == 0)
            continue;
        bool matches =
            rlq_header_find(message, wanted.name, &given) == 0 && value_matches(&wanted, &given);
        if (matches == one_is_enough)
            return matches;
    }
    return !one_is_enough;
}
