/* Writing and comparing portraits, through the public calls alone. */
#include "portrait.h"
#include "entries.h"

#include <ringlane/exchange.h>

#include <stdlib.h>

#define BLUR_MS 500

/* What the library lists in no set order is drawn in sections, which are then sorted. */
struct sections {
    rlq_store *store;
    const char *parent; /* The stream whose groups these are. */
    char *texts[64];
    size_t count;
    size_t size;
};

static FILE *section_begin(struct sections *sections)
{
    require(sections->count < COUNT_OF(sections->texts));
    FILE *out = open_memstream(&sections->texts[sections->count++], &sections->size);
    require(out != NULL);
    return out;
}

static int by_text(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static void draw_sections(FILE *out, struct sections *sections)
{
    qsort(sections->texts, sections->count, sizeof *sections->texts, by_text);
    for (size_t i = 0; i < sections->count; i++) {
        fputs(sections->texts[i], out);
        free(sections->texts[i]);
    }
}

/* For a queue's stats or a group's. */
#define DRAW_RETRIES(out, stats)                                                                   \
    fprintf(out, " attempts %lu ttr %ld backoff %u/%ld/%ld dead_letter '%s'/'%s'/'%s'",            \
            (stats)->max_attempts, (stats)->ttr_ns, (stats)->backoff, (stats)->backoff_ns,         \
            (stats)->max_backoff_ns, (stats)->dead_letter, (stats)->dead_letter_exchange,          \
            (stats)->dead_letter_key)

static void draw_settings(FILE *out, const rlq_queue_stats *stats)
{
    fprintf(out, "queue '%s' flags %u alignment %u limits %lu/%lu/%lu ttl %ld window %ld",
            stats->name, stats->flags, stats->alignment, stats->max_messages, stats->max_bytes,
            stats->max_memory_bytes, stats->ttl_ns, stats->dedup_window_ns);
    DRAW_RETRIES(out, stats);
    for (uint32_t i = 0; i < stats->weight_count; i++)
        fprintf(out, " weight %d=%d", stats->weights[i].priority, stats->weights[i].weight);
    fprintf(out,
            "\n  ready %lu taken %lu delayed %lu buried %lu schedules %lu keys %lu bytes %lu\n",
            stats->ready, stats->taken, stats->delayed, stats->buried, stats->schedules,
            stats->dedup_keys, stats->body_bytes);
}

static void draw_header(FILE *out, const rlq_header *header)
{
    uint64_t value = header->type == RLQ_HEADER_VOID ? 0 : (uint64_t)header->integer;
    if (header->type == RLQ_HEADER_STRING || header->type == RLQ_HEADER_BYTES)
        value = digest_of(header->data, header->size);
    fprintf(out, " header '%s'/%u/%lx", header->name, header->type, value);
}

/* Ends the line. */
static void draw_payload(FILE *out, const void *data, size_t size, rlq_headers headers)
{
    fprintf(out, " body %zu/%016lx", size, digest_of(data, size));
    for (rlq_header header; rlq_header_next(&headers, &header) == 0;)
        draw_header(out, &header);
    fputc('\n', out);
}

static int draw_message(const rlq_details *message, void *out)
{
    fprintf(out, "  message #%lu state %u lane %u attempts %u put @%ld due @%ld expires @%ld",
            message->id, message->state, message->priority, message->attempts,
            message->put_at_ns / MILLISECOND, message->due_at_ns / MILLISECOND,
            message->expires_at_ns / MILLISECOND);
    fprintf(out, " cause %u '%s' origin '%s'/%lu/%u route '%s'/'%s'", message->cause,
            message->reason, message->origin, message->origin_id, message->origin_attempts,
            message->exchange, message->routing_key);
    draw_payload(out, message->data, message->size, message->headers);
    return 0;
}

static int draw_schedule(const rlq_schedule_info *schedule, void *out)
{
    fprintf(out,
            "  schedule '%s' cron '%s' period %ld next @%ld left %lu fired %lu ttl %ld lane %u",
            schedule->name, schedule->cron, schedule->period_ns, schedule->next_at_ns / MILLISECOND,
            schedule->remaining, schedule->fired, schedule->ttl_ns, schedule->priority);
    draw_payload(out, schedule->data, schedule->size, schedule->headers);
    return 0;
}

static int draw_queue(const rlq_queue_stats *stats, void *context)
{
    struct sections *sections = context;
    FILE *out = section_begin(sections);
    rlq_queue *queue;
    require_ok(rlq_queue_open(sections->store, stats->name, NULL, &queue));
    draw_settings(out, stats);
    require_ok(rlq_browse(queue, ANY_STATE, draw_message, out));
    require_ok(rlq_list_schedules(queue, draw_schedule, out));
    rlq_queue_close(queue);
    return fclose(out);
}

static void draw_id(FILE *out, const char *label, rlq_entry_id id)
{
    fprintf(out, " %s %lu-%lu", label, id.ms, id.sequence);
}

static int draw_pending(const rlq_pending *pending, void *out)
{
    draw_id(out, "   pending", pending->id);
    fprintf(out, " state %u consumer '%s' attempts %lu since @%ld reason '%s'\n", pending->state,
            pending->consumer, pending->attempts, (wall_now_ns() - pending->idle_ns) / MILLISECOND,
            pending->reason);
    return 0;
}

static int draw_group(const rlq_group_stats *stats, void *context)
{
    struct sections *sections = context;
    FILE *out = section_begin(sections);
    rlq_group *group = group_open_with(sections->store, sections->parent, stats->name, NULL);
    fprintf(out, "  group '%s'", stats->name);
    DRAW_RETRIES(out, stats);
    draw_id(out, "position", stats->position);
    fprintf(out, " read %lu lag %lu missed %lu consumers '%s'\n", stats->entries_read, stats->lag,
            stats->missed, consumers_of(group).text);
    require_ok(rlq_list_pending(group, NULL, draw_pending, out));
    rlq_group_close(group);
    return fclose(out);
}

static int draw_stream(const rlq_stream_stats *stats, void *context)
{
    struct sections *sections = context;
    FILE *out = section_begin(sections);
    fprintf(out, "stream '%s' flags %u limits %lu/%lu/%ld/%lu entries %lu bytes %lu added %lu",
            stats->name, stats->flags, stats->max_entries, stats->max_bytes, stats->max_age_ns,
            stats->max_memory_bytes, stats->entries, stats->body_bytes,
            stats->history.entries_added);
    draw_id(out, "last", stats->history.last_id);
    draw_id(out, "deleted", stats->history.max_deleted_id);
    fputc('\n', out);

    rlq_stream *stream = stream_open_with(sections->store, stats->name, NULL);
    for (rlq_entry entry; rlq_stream_read(stream, 0, &entry, 1, &(size_t){0}) == 0;) {
        draw_id(out, " entry", entry.id);
        fprintf(out, " number %lu", entry.number);
        draw_payload(out, entry.data, entry.size, entry.headers);
    }
    rlq_stream_close(stream);

    struct sections groups = {sections->store, .parent = stats->name};
    require_ok(rlq_list_groups(sections->store, stats->name, draw_group, &groups));
    draw_sections(out, &groups);
    return fclose(out);
}

static int draw_binding(const rlq_binding *binding, void *sections)
{
    FILE *out = section_begin(sections);
    fprintf(out, "  binding '%s' key '%s' flags %u", binding->destination, binding->key,
            binding->flags);
    for (uint32_t i = 0; i < binding->header_count; i++)
        draw_header(out, &binding->headers[i]);
    fputc('\n', out);
    return fclose(out);
}

static int draw_exchange(const rlq_exchange_stats *stats, void *context)
{
    struct sections *sections = context;
    FILE *out = section_begin(sections);
    fprintf(out, "exchange '%s' type %u alternate '%s' bindings %lu\n", stats->name, stats->type,
            stats->alternate, stats->bindings);

    rlq_exchange *exchange;
    struct sections bindings = {.count = 0};
    require_ok(rlq_exchange_open(sections->store, stats->name, NULL, &exchange));
    require_ok(rlq_list_bindings(exchange, draw_binding, &bindings));
    rlq_exchange_close(exchange);
    draw_sections(out, &bindings);
    return fclose(out);
}

char *portrait_of(rlq_store *store)
{
    struct sections parts = {.store = store};
    require_ok(rlq_list(store, draw_queue, &parts));
    require_ok(rlq_list_streams(store, draw_stream, &parts));
    require_ok(rlq_list_exchanges(store, draw_exchange, &parts));

    struct sections whole = {.count = 0};
    FILE *out = section_begin(&whole);
    draw_sections(out, &parts);
    require_system(fclose(out));
    return whole.texts[0];
}

static bool lines_match(const char *found, const char *expected, enum likeness likeness)
{
    while (*found == *expected && *found != '\n' && *found != '\0') {
        char mark = *found++;
        expected++;
        if (mark != '@' && (mark != '#' || likeness == SAME_IDS))
            continue;
        long found_number = strtol(found, (char **)&found, 10);
        long expected_number = strtol(expected, (char **)&expected, 10);
        if (mark == '@' && labs(found_number - expected_number) > BLUR_MS)
            return false;
    }
    return *found == *expected;
}

void require_portrait(rlq_store *store, const char *expected, enum likeness likeness)
{
    char *portrait = portrait_of(store);
    const char *found = portrait;
    for (int line = 1; *found != '\0' || *expected != '\0'; line++) {
        int found_bytes = (int)strcspn(found, "\n");
        int expected_bytes = (int)strcspn(expected, "\n");
        if (!lines_match(found, expected, likeness)) {
            fail_at(HERE, "line %d of the portrait is\n%.*s\nand not\n%.*s", line, found_bytes,
                    found, expected_bytes, expected);
        }
        found += found_bytes + 1;
        expected += expected_bytes + 1;
    }
    free(portrait);
}
