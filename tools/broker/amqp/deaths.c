#include "deaths.h"

#include "field.h"
#include "loop.h"

static const char *reason_of(const rlq_death *death)
{
    switch (death->cause) {
    case RLQ_CAUSE_REJECTED:
        return "rejected";
    case RLQ_CAUSE_EXPIRED:
        return "expired";
    case RLQ_CAUSE_OVERFLOWED:
        return "maxlen";
    default:
        return "delivery_limit";
    }
}

/* Whether an item of the earlier array is about the same queue and reason. */
static bool is_alike(const struct field *item, const rlq_death *death)
{
    struct field queue;
    struct field reason;
    return item->type == 'F' && table_find(item->value, "queue", &queue) &&
           bytes_are(queue.value, death->queue) && table_find(item->value, "reason", &reason) &&
           bytes_are(reason.value, reason_of(death));
}

static uint64_t earlier_count(amqp_bytes_t earlier, const rlq_death *death)
{
    struct field item;
    struct field count;
    for (struct reader array = reader_of(earlier); read_item(&array, &item);) {
        if (is_alike(&item, death) && table_find(item.value, "count", &count) &&
            integer_bytes(count.type) != 0)
            return (uint64_t)field_integer(&count);
    }
    return 0;
}

static bool is_superseded(const struct field *item, rlq_deaths deaths)
{
    for (rlq_death death; rlq_death_next(&deaths, &death) == 0;) {
        if (is_alike(item, &death))
            return true;
    }
    return false;
}

static void write_death(struct buffer *out, const rlq_death *death, const struct obituary *obituary)
{
    write_number(out, 'F', 1);
    size_t table = begin_sized(out);
    write_field_start(out, "count", 'l');
    write_number(out, death->count + earlier_count(obituary->earlier, death), 8);
    write_string_field(out, "reason", reason_of(death));
    write_string_field(out, "queue", death->queue);
    write_field_start(out, "time", 'T');
    write_number(out, (uint64_t)(death->at_ns / SECOND), 8);
    write_string_field(out, "exchange", death->exchange);

    write_field_start(out, "routing-keys", 'A');
    size_t keys = begin_sized(out);
    write_number(out, 'S', 1);
    write_long_string(out, bytes_of(death->routing_key));
    end_sized(out, keys);

    if (death->is_first && obituary->expiration != NULL)
        write_string_field(out, "original-expiration", obituary->expiration);
    end_sized(out, table);
}

void write_obituary(struct buffer *out, const struct obituary *obituary)
{
    write_field_start(out, DEATHS_FIELD, 'A');
    size_t mark = begin_sized(out);
    rlq_death first = {0};
    rlq_death death;
    for (rlq_deaths rest = obituary->deaths; rlq_death_next(&rest, &death) == 0;) {
        write_death(out, &death, obituary);
        first = death.is_first ? death : first;
    }
    struct field item;
    for (struct reader array = reader_of(obituary->earlier); read_item(&array, &item);) {
        if (!is_superseded(&item, obituary->deaths))
            write_bytes(out, item.whole);
    }
    end_sized(out, mark);

    if (first.is_first && obituary->earlier.len == 0) {
        write_string_field(out, "x-first-death-exchange", first.exchange);
        write_string_field(out, "x-first-death-queue", first.queue);
        write_string_field(out, "x-first-death-reason", reason_of(&first));
    }
}
