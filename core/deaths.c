#include "core/deaths.h"

#include "core/headers.h"
#include "ipc/error.h"

#include <errno.h>

struct stored_death {
    uint64_t count;
    int64_t at_ns;
    uint8_t cause;
    uint8_t is_first;
    char exchange_then_key[2 * (RLQ_MAX_NAME_BYTES + 1)];
};

#define TEXT_OFFSET offsetof(struct stored_death, exchange_then_key)

rlq_deaths deaths_read(rlq_headers *headers)
{
    rlq_headers all = *headers;
    while (headers->size > 0 && *(const uint8_t *)headers->data == DEATH_TYPE &&
           rlq_header_next(headers, &(rlq_header){0}) == 0)
        continue;
    return (rlq_deaths){all.data, all.size - headers->size};
}

int rlq_death_next(rlq_deaths *deaths, rlq_death *out)
{
    if (deaths == NULL || out == NULL)
        return fail(EINVAL, "rlq_death_next() needs deaths, and somewhere to put one");
    if (deaths->size == 0) {
        error_set("there are no more deaths");
        return -ENOENT;
    }

    rlq_headers rest = {deaths->data, deaths->size};
    rlq_header header;
    int rc = rlq_header_next(&rest, &header);
    if (rc != 0)
        return rc;
    const char *exchange = (const char *)header.data + TEXT_OFFSET;
    if (header.type != DEATH_TYPE || header.size <= TEXT_OFFSET ||
        TEXT_OFFSET + strlen(exchange) >= header.size)
        return fail(EUCLEAN, "a dead letter's history is damaged; run 'ringlane check'");

    struct stored_death stored;
    memcpy(&stored, header.data, TEXT_OFFSET);
    *out = (rlq_death){.queue = header.name,
                       .count = stored.count,
                       .cause = stored.cause,
                       .is_first = stored.is_first,
                       .at_ns = stored.at_ns,
                       .exchange = exchange,
                       .routing_key = exchange + strlen(exchange) + 1};
    *deaths = (rlq_deaths){rest.data, rest.size};
    return 0;
}

static bool next_death(rlq_deaths *deaths, rlq_death *out)
{
    return deaths->size > 0 && rlq_death_next(deaths, out) == 0;
}

static bool is_giving_up(uint32_t cause)
{
    return cause != RLQ_CAUSE_EXPIRED && cause != RLQ_CAUSE_REJECTED &&
           cause != RLQ_CAUSE_OVERFLOWED;
}

static bool are_alike(const rlq_death *one, const rlq_death *other)
{
    return (one->cause == other->cause ||
            (is_giving_up(one->cause) && is_giving_up(other->cause))) &&
           strcmp(one->queue, other->queue) == 0;
}

static size_t write_death(const rlq_death *death, char *to, size_t room)
{
    struct stored_death stored = {death->count, death->at_ns, (uint8_t)death->cause,
                                  death->is_first != 0, ""};
    char *end = stpncpy(stored.exchange_then_key, death->exchange, RLQ_MAX_NAME_BYTES);
    end = stpncpy(end + 1, death->routing_key, RLQ_MAX_NAME_BYTES);
    return header_write(to, room, DEATH_TYPE, death->queue, &stored,
                        (size_t)(end - (char *)&stored));
}

rlq_deaths deaths_add(rlq_deaths before, rlq_death death, char *to, size_t room)
{
    death.count = 0;
    death.is_first = before.size == 0;
    rlq_death old;
    for (rlq_deaths rest = before; next_death(&rest, &old);)
        death = are_alike(&old, &death) ? old : death;
    death.count++;

    size_t used = write_death(&death, to, room);
    for (size_t bytes = used; bytes != 0 && next_death(&before, &old);) {
        if (!are_alike(&old, &death))
            used += bytes = write_death(&old, to + used, room - used);
    }
    return (rlq_deaths){to, used};
}

bool deaths_rule_out(rlq_deaths deaths, const char *queue)
{
    for (rlq_death death; next_death(&deaths, &death) && death.cause != RLQ_CAUSE_REJECTED;) {
        if (strcmp(death.queue, queue) == 0)
            return true;
    }
    return false;
}
