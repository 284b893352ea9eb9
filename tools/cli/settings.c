/* To the library a zero field means "as it is", so "none" becomes its value for no setting. */
#include "settings.h"

#include "arguments.h"
#include "report.h"
#include "result.h"
#include "units.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char *const backoffs[] = {
    [0] = "unknown",
    [RLQ_BACKOFF_EXPONENTIAL] = "exponential",
    [RLQ_BACKOFF_FIXED] = "fixed",
    [RLQ_BACKOFF_NONE] = "none",
};

enum {
    BACKOFFS = sizeof backoffs / sizeof *backoffs
};

static bool means_no_limit(const char *text)
{
    return strcasecmp(text, "none") == 0 || strcasecmp(text, "unlimited") == 0 ||
           strcasecmp(text, "forever") == 0;
}

static const char *parse_count_limit(const char *text, void *target)
{
    *(uint64_t *)target = RLQ_UNLIMITED;
    if (means_no_limit(text) || !parse_count(text, target))
        return NULL;
    return "a whole number from 1 up, or 'unlimited'";
}

static const char *parse_size_limit(const char *text, void *target)
{
    *(uint64_t *)target = RLQ_UNLIMITED;
    if (means_no_limit(text) || !parse_size(text, target))
        return NULL;
    return "a size above zero, such as 4096, 64KiB or 1.5GiB, or 'unlimited'";
}

static const char *parse_ttl(const char *text, void *target)
{
    *(int64_t *)target = RLQ_FOREVER;
    if (means_no_limit(text) || !parse_period(text, target))
        return NULL;
    return "a duration above zero and up to 3650d, such as 500ms, 2s or 1.5h, or 'none'";
}

static const char *parse_ttr(const char *text, void *target)
{
    if (!parse_ttl(text, target) && *(int64_t *)target <= RLQ_MAX_TTR_NS)
        return NULL;
    return "a duration above zero and up to 7d, such as 500ms, 2s or 1.5h, or 'none'";
}

static const char *parse_dead_letter(const char *text, void *target)
{
    if (strcmp(text, "none") != 0)
        return parse_name(text, target) ? "a queue's name of 1 to 255 bytes, or 'none'" : NULL;
    *(const char **)target = "";
    return NULL;
}

static const char *parse_backoff(const char *text, void *target)
{
    for (uint32_t backoff = 1; backoff < BACKOFFS; backoff++) {
        if (strcasecmp(text, backoffs[backoff]) == 0) {
            *(uint32_t *)target = backoff;
            return NULL;
        }
    }
    return "exponential, fixed or none";
}

static const char *parse_alignment(const char *text, void *target)
{
    uint64_t size_bytes;
    if (parse_size(text, &size_bytes) || size_bytes > 4096 || (size_bytes & (size_bytes - 1)))
        return "a power of two up to 4096";
    *(uint32_t *)target = (uint32_t)size_bytes;
    return NULL;
}

/* Returns NULL, or what it expected. */
static const char *add_weight(struct settings *settings, char *pair)
{
    const char *priority_text = strsep(&pair, "=");
    uint32_t priority;
    uint64_t weight;
    if (!pair || parse_priority(priority_text + strspn(priority_text, " "), &priority) ||
        parse_count(pair, &weight) || weight > UINT16_MAX)
        return "priorities from 0 to 255 with weights from 1 to 65535, as in 9=4,5=2, or 'none'";

    uint32_t count = settings->options.weight_count;
    for (uint32_t i = 0; i < count; i++) {
        if (settings->weights[i].priority == priority)
            return "one weight for each priority";
    }
    if (count == RLQ_MAX_WEIGHTS)
        return "at most 16 weights";
    settings->weights[count] = (rlq_lane_weight){(uint16_t)priority, (uint16_t)weight};
    settings->options.weight_count++;
    return NULL;
}

static const char *parse_weights(const char *text, void *target)
{
    struct settings *settings = target;
    settings->options.weights = settings->weights;
    if (strcasecmp(text, "none") == 0) {
        settings->options.weight_count = 0;
        return NULL;
    }
    char *copy = must(strdup(text));
    const char *expected = NULL;
    for (char *rest = copy; rest && !expected;)
        expected = add_weight(settings, strsep(&rest, ","));
    free(copy);
    return expected;
}

void parse_settings(struct call *call, bool is_new, struct settings *out)
{
    *out = (struct settings){.options.struct_size = sizeof out->options};
    rlq_queue_options *options = &out->options;
    bool memory = false;
    bool drop_oldest = false;
    bool wait_when_full = false;
    const size_t unchangeable_count = 2; /* They come first. */
    const struct flag flags[] = {
        {"memory", 0, NULL, NULL, &memory, "Keep its messages in memory alone, until a reboot"},
        {"alignment", 0, "SIZE", parse_alignment, &options->alignment,
         "Align bodies at least this large to a multiple of it"},
        {"max-messages", 0, "N", parse_count_limit, &options->max_messages,
         "Hold at most N messages (default: unlimited)"},
        {"max-bytes", 0, "SIZE", parse_size_limit, &options->max_bytes,
         "Hold at most this much in bodies (default: unlimited)"},
        {"max-memory", 0, "SIZE", parse_size_limit, &options->max_memory_bytes,
         "Its share of the budget, or unlimited (default: half)"},
        {"drop-oldest", 0, NULL, NULL, &drop_oldest,
         "At a limit, discard the oldest message instead of waiting"},
        {"wait-when-full", 0, NULL, NULL, &wait_when_full,
         "At a limit, make producers wait (the default)"},
        {"ttr", 0, "DURATION", parse_ttr, &options->ttr_ns,
         "Take a message back from a consumer after this long (default: none)"},
        {"ttl", 0, "DURATION", parse_ttl, &options->ttl_ns,
         "Expire a message after this long (default: none)"},
        {"max-attempts", 0, "N", parse_count_limit, &options->max_attempts,
         "Give a message up after N deliveries, or unlimited (default: 20)"},
        {"dead-letter", 0, "QUEUE", parse_dead_letter, &options->dead_letter,
         "Where messages go when given up or expired (default: none)"},
        {"backoff", 0, "KIND", parse_backoff, &options->backoff,
         "The delay after a failure: exponential (the default), fixed or none"},
        {"backoff-delay", 0, "DURATION", parse_period, &options->backoff_ns,
         "The first such delay (default: 1s)"},
        {"max-backoff", 0, "DURATION", parse_period, &options->max_backoff_ns,
         "The longest such delay (default: 10m)"},
        {"dedup-window", 0, "DURATION", parse_period, &options->dedup_window_ns,
         "Remember deduplication keys this long (default: 5m)"},
        {"weights", 0, "LIST", parse_weights, out,
         "Let lanes take turns, as in 9=4,5=2 (default: none, so highest first)"},
        {0},
    };
    parse_arguments(call, is_new ? flags : flags + unchangeable_count);
    refuse_together(call, drop_oldest && wait_when_full, "--drop-oldest and --wait-when-full");
    options->flags = (memory ? RLQ_QUEUE_MEMORY : 0) | (drop_oldest ? RLQ_QUEUE_DROP_OLDEST : 0) |
                     (wait_when_full ? RLQ_QUEUE_WAIT_WHEN_FULL : 0);
}

static json_t *describe_weights(const rlq_queue_stats *stats)
{
    json_t *weights = json_object();
    for (uint32_t i = 0; i < stats->weight_count; i++) {
        char key[8];
        snprintf(key, sizeof key, "%d", stats->weights[i].priority);
        set_number(weights, key, stats->weights[i].weight);
    }
    return weights;
}

void describe_settings(json_t *queue, const rlq_queue_stats *stats)
{
    set_value(queue, "durable", json_boolean(!(stats->flags & RLQ_QUEUE_MEMORY)));
    set_value(queue, "owned", json_boolean(stats->flags & RLQ_QUEUE_OWNED));
    set_value(queue, "drop_oldest", json_boolean(stats->flags & RLQ_QUEUE_DROP_OLDEST));
    set_limit(queue, "max_messages", stats->max_messages);
    set_limit(queue, "max_bytes", stats->max_bytes);
    set_limit(queue, "max_memory_bytes", stats->max_memory_bytes);
    set_limit(queue, "alignment", stats->alignment);
    set_limit(queue, "ttr_ns", (uint64_t)stats->ttr_ns);
    set_limit(queue, "ttl_ns", (uint64_t)stats->ttl_ns);
    set_limit(queue, "max_attempts", stats->max_attempts);
    set_optional_text(queue, "dead_letter", stats->dead_letter);
    set_text(queue, "backoff", backoffs[stats->backoff < BACKOFFS ? stats->backoff : 0]);
    set_number(queue, "backoff_ns", (uint64_t)stats->backoff_ns);
    set_number(queue, "max_backoff_ns", (uint64_t)stats->max_backoff_ns);
    set_number(queue, "dedup_window_ns", (uint64_t)stats->dedup_window_ns);
    set_value(queue, "weights", describe_weights(stats));
}
