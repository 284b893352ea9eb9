/* Writing and comparing portraits, through the public calls alone. */
#include "portrait.h"

#include <stdlib.h>

#define BLUR_MS 500

struct queues {
    rlq_queue_stats stats[32];
    size_t count;
};

static int collect_queue(const rlq_queue_stats *stats, void *context)
{
    struct queues *queues = context;
    require(queues->count < COUNT_OF(queues->stats));
    queues->stats[queues->count++] = *stats;
    return 0;
}

static int by_name(const void *left, const void *right)
{
    return strcmp(((const rlq_queue_stats *)left)->name, ((const rlq_queue_stats *)right)->name);
}

static void draw_queue(FILE *out, const rlq_queue_stats *stats)
{
    fprintf(out, "queue '%s' flags %u alignment %u limits %lu/%lu/%lu attempts %lu ttr %ld ttl %ld",
            stats->name, stats->flags, stats->alignment, stats->max_messages, stats->max_bytes,
            stats->max_memory_bytes, stats->max_attempts, stats->ttr_ns, stats->ttl_ns);
    fprintf(out, " window %ld backoff %u/%ld/%ld dead_letter '%s'", stats->dedup_window_ns,
            stats->backoff, stats->backoff_ns, stats->max_backoff_ns, stats->dead_letter);
    for (uint32_t i = 0; i < stats->weight_count; i++)
        fprintf(out, " weight %d=%d", stats->weights[i].priority, stats->weights[i].weight);
    fprintf(out,
            "\n  ready %lu taken %lu delayed %lu buried %lu schedules %lu keys %lu bytes %lu\n",
            stats->ready, stats->taken, stats->delayed, stats->buried, stats->schedules,
            stats->dedup_keys, stats->body_bytes);
}

/* Ends the line. */
static void draw_payload(FILE *out, const void *data, size_t size, rlq_headers headers)
{
    fprintf(out, " body %zu/%016lx", size, digest_of(data, size));
    for (rlq_header header; rlq_header_next(&headers, &header) == 0;) {
        bool has_data = header.type == RLQ_HEADER_STRING || header.type == RLQ_HEADER_BYTES;
        fprintf(out, " header '%s'/%u/%lx", header.name, header.type,
                has_data ? digest_of(header.data, header.size) : (uint64_t)header.integer);
    }
    fputc('\n', out);
}

static int draw_message(const rlq_details *message, void *out)
{
    fprintf(out, "  message #%lu state %u lane %u attempts %u put @%ld due @%ld expires @%ld",
            message->id, message->state, message->priority, message->attempts,
            message->put_at_ns / MILLISECOND, message->due_at_ns / MILLISECOND,
            message->expires_at_ns / MILLISECOND);
    fprintf(out, " cause %u '%s' origin '%s'/%lu/%u", message->cause, message->reason,
            message->origin, message->origin_id, message->origin_attempts);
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

char *portrait_of(rlq_store *store)
{
    struct queues queues = {.count = 0};
    require_ok(rlq_list(store, collect_queue, &queues));
    qsort(queues.stats, queues.count, sizeof *queues.stats, by_name);

    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    require(out != NULL);
    for (size_t i = 0; i < queues.count; i++) {
        rlq_queue *queue;
        require_ok(rlq_queue_open(store, queues.stats[i].name, NULL, &queue));
        draw_queue(out, &queues.stats[i]);
        require_ok(rlq_browse(queue, ANY_STATE, draw_message, out));
        require_ok(rlq_list_schedules(queue, draw_schedule, out));
        rlq_queue_close(queue);
    }
    require_system(fclose(out));
    return text;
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
