#include "settings.h"

#include "report.h"
#include "result.h"
#include "units.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char *parse_name_or_none(const char *text, void *target)
{
    if (strcmp(text, "none") != 0)
        return parse_name(text, target) ? "a name of 1 to 255 bytes, or 'none'" : NULL;
    *(const char **)target = "";
    return NULL;
}

struct flag label_flag(const char **label)
{
    return (struct flag){"label", 0, "TEXT", parse_text, label, "Up to 55 bytes for your own use"};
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

struct retry_flags {
    struct flag table[9];
};

/* What queues and groups share. The table goes on in `more`. */
static struct retry_flags retry_flags(rlq_queue_options *options, const struct flag *more)
{
    return (struct retry_flags){{
        {"ttr", 0, "DURATION", parse_ttr, &options->ttr_ns,
         "Take a message back from a consumer after this long (default: none)"},
        {"max-attempts", 0, "N", parse_count_limit, &options->max_attempts,
         "Give a message up after N deliveries, or unlimited (default: 20)"},
        {"dead-letter", 0, "QUEUE", parse_name_or_none, &options->dead_letter,
         "Where dead letters go (default: none)"},
        {"dead-letter-exchange", 0, "NAME", parse_name_or_none, &options->dead_letter_exchange,
         "Instead of that queue: an exchange that routes them"},
        {"dead-letter-key", 0, "KEY", parse_name_or_none, &options->dead_letter_key,
         "Their routing key there (default: their own)"},
        {"backoff", 0, "KIND", parse_backoff, &options->backoff,
         "The delay after a failure: exponential (the default), fixed or none"},
        {"backoff-delay", 0, "DURATION", parse_period, &options->backoff_ns,
         "The first such delay (default: 1s)"},
        {"max-backoff", 0, "DURATION", parse_period, &options->max_backoff_ns,
         "The longest such delay (default: 10m)"},
        MORE_FLAGS(more),
    }};
}

static void check_dead_letters(const struct call *call, const rlq_queue_options *options)
{
    refuse_together(call,
                    options->dead_letter && *options->dead_letter &&
                        options->dead_letter_exchange && *options->dead_letter_exchange,
                    "--dead-letter and --dead-letter-exchange");
}

struct switches {
    bool memory;
    bool drop_oldest;
    bool wait_when_full;
    bool lossless;
    bool lossy;
    bool transient;
    bool auto_delete;
    bool discard_unrouted;
    bool sort_returns;
    bool dead_letter_by_key;
};

static void apply_switches(const struct call *call, const struct switches *on, struct settings *out)
{
    refuse_together(call, on->drop_oldest && on->wait_when_full,
                    "--drop-oldest and --wait-when-full");
    refuse_together(call, on->lossless && on->lossy, "--lossless and --lossy");
    out->options.flags = (on->memory ? RLQ_QUEUE_MEMORY : 0) |
                         (on->drop_oldest ? RLQ_QUEUE_DROP_OLDEST : 0) |
                         (on->wait_when_full ? RLQ_QUEUE_WAIT_WHEN_FULL : 0) |
                         (on->transient ? RLQ_QUEUE_TRANSIENT | RLQ_QUEUE_MEMORY : 0) |
                         (on->auto_delete ? RLQ_QUEUE_AUTO_DELETE : 0) |
                         (on->sort_returns ? RLQ_QUEUE_SORT_RETURNS : 0) |
                         (on->discard_unrouted ? RLQ_QUEUE_DISCARD_UNROUTED : 0) |
                         (on->dead_letter_by_key ? RLQ_QUEUE_DEAD_LETTER_BY_KEY : 0);
    out->stream.flags = (on->memory ? RLQ_STREAM_MEMORY : 0) |
                        (on->lossless ? RLQ_STREAM_LOSSLESS : 0) |
                        (on->lossy ? RLQ_STREAM_LOSSY : 0);
}

void parse_settings(struct call *call, bool is_new, struct settings *out)
{
    *out = (struct settings){.options.struct_size = sizeof out->options,
                             .stream.struct_size = sizeof out->stream};
    rlq_queue_options *options = &out->options;
    struct switches on = {0};
    const struct flag stream_flags[] = {
        {"max-entries", 0, "N", parse_count_limit, &out->stream.max_entries,
         "For a stream: keep the latest N entries (default: unlimited)"},
        {"max-age", 0, "DURATION", parse_time_limit, &out->stream.max_age_ns,
         "For a stream: keep an entry this long (default: unlimited)"},
        {"lossless", 0, NULL, NULL, &on.lossless,
         "For a stream: at a limit, make producers wait for the slowest reader"},
        {"lossy", 0, NULL, NULL, &on.lossy,
         "For a stream: at a limit, overtake slow readers (the default)"},
        {0},
    };
    const struct retry_flags retry = retry_flags(options, stream_flags);
    const struct flag queue_flags[] = {
        {"max-messages", 0, "N", parse_count_limit, &options->max_messages,
         "Hold at most N messages (default: unlimited)"},
        {"drop-oldest", 0, NULL, NULL, &on.drop_oldest,
         "At a limit, discard the oldest message instead of waiting"},
        {"wait-when-full", 0, NULL, NULL, &on.wait_when_full,
         "At a limit, make producers wait (the default)"},
        {"ttl", 0, "DURATION", parse_queue_ttl, &options->ttl_ns,
         "Expire a message after this long (default: none)"},
        {"dedup-window", 0, "DURATION", parse_period, &options->dedup_window_ns,
         "Remember deduplication keys this long (default: 5m)"},
        {"weights", 0, "LIST", parse_weights, out,
         "Let lanes take turns, as in 9=4,5=2 (default: none, so highest first)"},
        {"max-priority", 0, "N", parse_max_priority, &options->lane_count,
         "Treat any higher priority as N (default: 255)"},
        {"max-ready", 0, "N", parse_ready_count, &options->max_ready,
         "Let at most N messages be ready (default: unlimited)"},
        {"max-ready-bytes", 0, "SIZE", parse_ready_size, &options->max_ready_bytes,
         "Let at most this much in bodies be ready (default: unlimited)"},
        {"overflow", 0, "ACTION", parse_overflow, &options->overflow,
         "Past those: drop-head (the default), refuse or refuse-and-dead-letter"},
        {"max-unused", 0, "DURATION", parse_time_limit, &options->max_unused_ns,
         "Drop the queue after this long with no consumer (default: none)"},
        {"dead-letter-by-key", 0, NULL, NULL, &on.dead_letter_by_key,
         "Send each dead letter to the queue that its key names"},
        MORE_FLAGS(retry.table),
    };
    const struct flag fixed_queue_flags[] = {
        {"alignment", 0, "SIZE", parse_alignment, &options->alignment,
         "Align bodies at least this large to a multiple of it"},
        {"transient", 0, NULL, NULL, &on.transient, "As --memory, and a reboot removes the queue"},
        {"auto-delete", 0, NULL, NULL, &on.auto_delete,
         "Drop the queue when its last consumer goes"},
        {"discard-unrouted", 0, NULL, NULL, &on.discard_unrouted,
         "Discard a dead letter with nowhere to go, instead of burying it"},
        {"sort-returns", 0, NULL, NULL, &on.sort_returns,
         "Redeliver by id, not in the order in which messages came back"},
        label_flag(&options->label),
        MORE_FLAGS(queue_flags),
    };
    /* The first two can never be changed either. */
    const struct flag flags[] = {
        {"stream", 0, NULL, NULL, &out->is_stream, "Create a stream instead of a queue"},
        {"memory", 0, NULL, NULL, &on.memory, "Keep what it holds in memory alone, until a reboot"},
        {"max-bytes", 0, "SIZE", parse_size_limit, &options->max_bytes,
         "Hold at most this much in bodies (default: unlimited)"},
        {"max-memory", 0, "SIZE", parse_size_limit, &options->max_memory_bytes,
         "Its share of the budget, or unlimited (default: half)"},
        MORE_FLAGS(is_new ? fixed_queue_flags : queue_flags),
    };
    parse_arguments(call, is_new ? flags : flags + 2);
    check_dead_letters(call, options);
    apply_switches(call, &on, out);
    out->stream.max_bytes = options->max_bytes;
    out->stream.max_memory_bytes = options->max_memory_bytes;

    out->stream_flag = find_given_flag(call, stream_flags);
    out->queue_flag = find_given_flag(call, queue_flags);
    if (!out->queue_flag)
        out->queue_flag = find_given_flag(call, fixed_queue_flags);
    if (!out->queue_flag)
        out->queue_flag = find_given_flag(call, retry.table);
    if (!is_new && !out->stream_flag && !out->queue_flag && !find_given_flag(call, flags))
        usage_error(call, "configure needs a setting to change, such as --ttr 30s");
}

bool parse_group_settings(struct call *call, const struct flag *more, rlq_group_options *out)
{
    rlq_queue_options given = {0};
    const struct retry_flags retry = retry_flags(&given, more);
    parse_arguments(call, retry.table);
    check_dead_letters(call, &given);
    *out = (rlq_group_options){
        .struct_size = sizeof *out,
        .ttr_ns = given.ttr_ns,
        .max_attempts = given.max_attempts,
        .backoff_ns = given.backoff_ns,
        .max_backoff_ns = given.max_backoff_ns,
        .backoff = given.backoff,
        .dead_letter = given.dead_letter,
        .dead_letter_exchange = given.dead_letter_exchange,
        .dead_letter_key = given.dead_letter_key,
    };
    return find_given_flag(call, retry.table) != NULL;
}
