#include "core/policy.h"

#include "core/catalog.h"
#include "core/names.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MIN_SHARE_BYTES (128 * KIB)
#define DAY_NS (86400 * SECOND)

void policy_set_defaults(struct policy *policy)
{
    *policy = (struct policy){
        .backoff = RLQ_BACKOFF_EXPONENTIAL,
        .max_attempts = 20,
        .backoff_ns = SECOND,
        .max_backoff_ns = 600 * SECOND,
        .dedup_window_ns = 300 * SECOND,
    };
}

int check_duration(const char *name, int64_t duration_ns, int64_t max_ns)
{
    if (duration_ns >= 0 && duration_ns <= max_ns)
        return 0;
    return fail(EINVAL, "%s is %" PRId64 " nanoseconds, and must be from 0 to %" PRId64 " days",
                name, duration_ns, max_ns / DAY_NS);
}

static int apply_durations(struct policy *policy, const struct wishes *wishes)
{
    const rlq_queue_options *options = &wishes->queue;
    const struct {
        const char *name;
        int64_t *setting, given, max;
        bool may_be_none;
    } rows[] = {
        {"ttr_ns", &policy->ttr_ns, options->ttr_ns, RLQ_MAX_TTR_NS, true},
        {"ttl_ns", &policy->ttl_ns, options->ttl_ns, RLQ_MAX_DELAY_NS, true},
        {"max_age_ns", &policy->max_age_ns, wishes->stream != NULL ? wishes->stream->max_age_ns : 0,
         RLQ_MAX_DELAY_NS, true},
        {"max_unused_ns", &policy->max_unused_ns, options->max_unused_ns, RLQ_MAX_DELAY_NS, true},
        {"backoff_ns", &policy->backoff_ns, options->backoff_ns, RLQ_MAX_DELAY_NS, false},
        {"max_backoff_ns", &policy->max_backoff_ns, options->max_backoff_ns, RLQ_MAX_DELAY_NS,
         false},
        {"dedup_window_ns", &policy->dedup_window_ns, options->dedup_window_ns, RLQ_MAX_DELAY_NS,
         false},
    };
    for (size_t i = 0; i < LENGTH(rows); i++) {
        bool none = rows[i].may_be_none && rows[i].given == RLQ_FOREVER;
        bool is_at_once = rows[i].setting == &policy->ttl_ns && rows[i].given == RLQ_AT_ONCE;
        int rc = none || is_at_once ? 0 : check_duration(rows[i].name, rows[i].given, rows[i].max);
        if (rc < 0)
            return rc;
        if (rows[i].given != 0)
            *rows[i].setting = none ? 0 : rows[i].given;
    }
    return 0;
}

static void apply_limit(uint64_t *setting, uint64_t given)
{
    if (given != 0)
        *setting = given == RLQ_UNLIMITED ? 0 : given;
}

static int highest_lane_first(const void *left, const void *right)
{
    return ((const rlq_lane_weight *)right)->priority - ((const rlq_lane_weight *)left)->priority;
}

static int apply_weights(struct policy *policy, const rlq_lane_weight *weights, uint32_t count)
{
    if (weights == NULL)
        return count == 0 ? 0 : fail(EINVAL, "weight_count is %u, but weights is NULL", count);
    if (count > RLQ_MAX_WEIGHTS)
        return fail(EINVAL, "a queue may have %d weights, not %u", RLQ_MAX_WEIGHTS, count);

    memset(policy->weights, 0, sizeof policy->weights);
    memcpy(policy->weights, weights, count * sizeof *weights);
    policy->weight_count = count;
    qsort(policy->weights, count, sizeof *weights, highest_lane_first);
    for (uint32_t i = 0; i < count; i++) {
        rlq_lane_weight lane = policy->weights[i];
        if (lane.priority > RLQ_MAX_PRIORITY || lane.weight == 0)
            return fail(EINVAL,
                        "a weight needs a priority up to %d and must be at least 1, not %u=%u",
                        RLQ_MAX_PRIORITY, lane.priority, lane.weight);
        if (i > 0 && lane.priority == policy->weights[i - 1].priority)
            return fail(EINVAL, "priority %u has two weights", lane.priority);
    }
    return 0;
}

/* Sets *name to `given`, if it is. "" unsets only a target of its own role. */
static int choose_dead_letter(struct policy *policy, enum role role, const char *given,
                              const char **name)
{
    bool is_own_role = (role == ROLE_EXCHANGE) == ((policy->flags & POLICY_TO_EXCHANGE) != 0);
    if (given == NULL || (given[0] == '\0' && !is_own_role))
        return 0;
    *name = given;
    policy->flags &= ~(uint32_t)POLICY_TO_EXCHANGE;
    policy->flags |= role == ROLE_EXCHANGE && given[0] != '\0' ? POLICY_TO_EXCHANGE : 0U;
    return given[0] != '\0' ? catalog_check_name((struct catalog_name){role, given, 0}) : 0;
}

/* Either may be in the policy. */
static int set_dead_letter(struct policy *policy, const char *name, const char *key)
{
    size_t bytes = strlen(name) + strlen(key);
    if (bytes > MAX_DEAD_LETTER_BYTES)
        return fail(ENAMETOOLONG,
                    "the dead-letter target's name and dead_letter_key have %zu bytes together, "
                    "and the limit is %d",
                    bytes, MAX_DEAD_LETTER_BYTES);
    char both[sizeof policy->dead_letter] = "";
    stpcpy(stpcpy(both, name) + 1, key);
    memcpy(policy->dead_letter, both, sizeof both);
    return 0;
}

static bool is_given(const char *name)
{
    return name != NULL && name[0] != '\0';
}

/* Naming a target ends sending by key, as does a dead_letter of "", and sending by key unsets it.
 */
static int apply_dead_letter_flags(struct policy *policy, const rlq_queue_options *options)
{
    bool is_named = is_given(options->dead_letter) || is_given(options->dead_letter_exchange);
    if (options->flags & RLQ_QUEUE_DEAD_LETTER_BY_KEY && is_named)
        return fail(EINVAL, "RLQ_QUEUE_DEAD_LETTER_BY_KEY cannot go with dead_letter or "
                            "dead_letter_exchange");
    if (options->flags & RLQ_QUEUE_EMPTY_DEAD_LETTER_KEY && is_given(options->dead_letter_key))
        return fail(EINVAL, "RLQ_QUEUE_EMPTY_DEAD_LETTER_KEY cannot go with a dead_letter_key");

    if (is_named || options->dead_letter != NULL)
        policy->flags &= ~(uint32_t)RLQ_QUEUE_DEAD_LETTER_BY_KEY;
    if (options->dead_letter_key != NULL)
        policy->flags &= ~(uint32_t)RLQ_QUEUE_EMPTY_DEAD_LETTER_KEY;
    if (options->flags & RLQ_QUEUE_DEAD_LETTER_BY_KEY)
        policy->flags &= ~(uint32_t)POLICY_TO_EXCHANGE;
    policy->flags |=
        options->flags & (RLQ_QUEUE_DEAD_LETTER_BY_KEY | RLQ_QUEUE_EMPTY_DEAD_LETTER_KEY);
    return 0;
}

static int apply_dead_letters(struct policy *policy, const struct queue_settings *settings,
                              const struct wishes *wishes)
{
    const rlq_queue_options *options = &wishes->queue;
    if (is_given(options->dead_letter) && is_given(options->dead_letter_exchange))
        return fail(EINVAL, "a %s may have dead_letter or dead_letter_exchange, but not both",
                    role_noun(settings->role));
    if (settings->role == ROLE_QUEUE && is_given(options->dead_letter) &&
        strcmp(options->dead_letter, settings->name) == 0)
        return fail(EINVAL, "the queue '%s' cannot be its own dead-letter queue", settings->name);

    const char *exchange =
        wishes->exchange != NULL ? wishes->exchange->alternate : options->dead_letter_exchange;
    const char *name = policy->dead_letter;
    const char *key = options->dead_letter_key != NULL ? options->dead_letter_key
                                                       : policy_dead_letter_key(policy);
    int rc = key_check("dead_letter_key", key);
    if (rc != 0 || (rc = apply_dead_letter_flags(policy, options)) != 0 ||
        (rc = choose_dead_letter(policy, ROLE_QUEUE, options->dead_letter, &name)) != 0 ||
        (rc = choose_dead_letter(policy, ROLE_EXCHANGE, exchange, &name)) != 0)
        return rc;
    return set_dead_letter(policy, policy->flags & RLQ_QUEUE_DEAD_LETTER_BY_KEY ? "" : name,
                           policy->flags & RLQ_QUEUE_EMPTY_DEAD_LETTER_KEY ? "" : key);
}

static int apply_lanes_and_overflow(struct policy *policy, const rlq_queue_options *options)
{
    if (options->lane_count > LANES)
        return fail(EINVAL, "lane_count must be from 1 to %d, not %u", LANES, options->lane_count);
    if (options->overflow > RLQ_OVERFLOW_REFUSE_AND_DEAD_LETTER)
        return fail(EINVAL, "overflow is %u, which is not an rlq_overflow", options->overflow);
    if (options->lane_count != 0)
        policy->lanes_left_out = (uint16_t)(LANES - options->lane_count);
    if (options->overflow != 0)
        policy->overflow = (uint16_t)(options->overflow - RLQ_OVERFLOW_DROP_HEAD);
    apply_limit(&policy->max_ready[GAUGE_MESSAGES], options->max_ready);
    apply_limit(&policy->max_ready[GAUGE_BYTES], options->max_ready_bytes);
    return 0;
}

static int apply_retention(struct policy *policy, const rlq_stream_options *options)
{
    if (options->flags & RLQ_STREAM_LOSSLESS && options->flags & RLQ_STREAM_LOSSY)
        return fail(EINVAL, "RLQ_STREAM_LOSSLESS and RLQ_STREAM_LOSSY are opposites");
    if (options->flags & (RLQ_STREAM_LOSSLESS | RLQ_STREAM_LOSSY))
        policy->flags = options->flags & RLQ_STREAM_LOSSLESS ? POLICY_LOSSLESS : 0U;
    apply_limit(&policy->retention[GAUGE_MESSAGES], options->max_entries);
    apply_limit(&policy->retention[GAUGE_BYTES], options->max_bytes);
    return 0;
}

int policy_check(const struct policy *policy)
{
    if (policy->flags & POLICY_LOSSLESS && policy->retention[GAUGE_MESSAGES] == 0 &&
        policy->retention[GAUGE_BYTES] == 0)
        return fail(EINVAL, "a lossless stream needs max_entries or max_bytes, to say how far its "
                            "producers may get ahead");
    return 0;
}

int policy_apply(struct policy *policy, const struct queue_settings *settings,
                 const struct wishes *wishes)
{
    const rlq_queue_options *options = &wishes->queue;
    const uint32_t when_full = RLQ_QUEUE_DROP_OLDEST | RLQ_QUEUE_WAIT_WHEN_FULL;
    if ((options->flags & when_full) == when_full)
        return fail(EINVAL, "RLQ_QUEUE_DROP_OLDEST and RLQ_QUEUE_WAIT_WHEN_FULL are opposites");
    if (options->max_memory_bytes != 0 && options->max_memory_bytes < MIN_SHARE_BYTES)
        return fail(EINVAL, "a queue's share of memory must be at least 128 KiB, not %" PRIu64,
                    options->max_memory_bytes);
    if (options->backoff > RLQ_BACKOFF_NONE)
        return fail(EINVAL, "backoff is %u, which is not an rlq_backoff", options->backoff);

    if (options->flags & when_full)
        policy->flags = (policy->flags & ~when_full) | (options->flags & RLQ_QUEUE_DROP_OLDEST);
    if (wishes->changes_tracing)
        policy->flags = (policy->flags & ~(uint32_t)RLQ_QUEUE_TRACED) |
                        (wishes->is_traced ? RLQ_QUEUE_TRACED : 0U);
    if (options->backoff != 0)
        policy->backoff = options->backoff;
    if (options->max_memory_bytes != 0)
        policy->limits[GAUGE_MEMORY] = options->max_memory_bytes;
    apply_limit(&policy->limits[GAUGE_MESSAGES], options->max_messages);
    apply_limit(&policy->limits[GAUGE_BYTES], options->max_bytes);
    apply_limit(&policy->max_attempts, options->max_attempts);

    int rc = apply_durations(policy, wishes);
    if (rc == 0 && wishes->stream != NULL)
        rc = apply_retention(policy, wishes->stream);
    if (rc == 0)
        rc = apply_lanes_and_overflow(policy, options);
    if (rc == 0)
        rc = apply_weights(policy, options->weights, options->weight_count);
    return rc < 0 ? rc : apply_dead_letters(policy, settings, wishes);
}

static const char *describe_weights(const struct policy *policy, char *text, size_t size)
{
    int used = 0;
    for (uint32_t i = 0; i < policy->weight_count; i++)
        used += snprintf(text + used, size - (size_t)used, "%s%u=%u", i > 0 ? "," : "",
                         policy->weights[i].priority, policy->weights[i].weight);
    return used > 0 ? text : "none";
}

static const char *describe_backoff(uint32_t backoff)
{
    return backoff == RLQ_BACKOFF_FIXED  ? "fixed"
           : backoff == RLQ_BACKOFF_NONE ? "none"
                                         : "exponential";
}

int policy_compare(const struct queue_settings *settings, const struct policy *has,
                   const struct policy *wanted)
{
    const char *noun = role_noun(settings->role);
    const char *name = settings->name;
    bool is_stream = settings->role == ROLE_STREAM;
#define NUMBER(option, field)                                                                      \
    {                                                                                              \
        option, (uint64_t)has->field, (uint64_t)wanted->field                                      \
    }
    const struct {
        const char *option;
        uint64_t has, wanted;
    } numbers[] = {
        NUMBER("max_messages", limits[GAUGE_MESSAGES]),
        NUMBER("max_bytes", limits[GAUGE_BYTES]),
        NUMBER("max_memory_bytes", limits[GAUGE_MEMORY]),
        NUMBER("max_attempts", max_attempts),
        NUMBER("backoff_ns", backoff_ns),
        NUMBER("max_backoff_ns", max_backoff_ns),
        NUMBER("ttr_ns", ttr_ns),
        NUMBER("ttl_ns", ttl_ns),
        NUMBER("dedup_window_ns", dedup_window_ns),
        NUMBER(is_stream ? "max_entries" : "max_ready", retention[GAUGE_MESSAGES]),
        NUMBER(is_stream ? "max_bytes" : "max_ready_bytes", retention[GAUGE_BYTES]),
        NUMBER(is_stream ? "max_age_ns" : "max_unused_ns", max_age_ns),
        {"lane_count", policy_lane_count(has), policy_lane_count(wanted)},
        {"overflow", policy_overflow(has), policy_overflow(wanted)},
        NUMBER("dead_letter_by_key", flags & RLQ_QUEUE_DEAD_LETTER_BY_KEY ? 1U : 0U),
        NUMBER("empty_dead_letter_key", flags & RLQ_QUEUE_EMPTY_DEAD_LETTER_KEY ? 1U : 0U),
        NUMBER("drop_oldest", flags & RLQ_QUEUE_DROP_OLDEST ? 1U : 0U),
        NUMBER("lossless", flags & POLICY_LOSSLESS ? 1U : 0U),
    };
#undef NUMBER
    for (size_t i = 0; i < LENGTH(numbers); i++) {
        if (numbers[i].has != numbers[i].wanted)
            return fail(EEXIST, "the %s '%s' exists with %s %" PRIu64 "%s, not %" PRIu64, noun,
                        name, numbers[i].option, setting_value(numbers[i].has),
                        numbers[i].has == 0 ? " (not set)" : "", setting_value(numbers[i].wanted));
    }

    char weights[2][RLQ_MAX_WEIGHTS * sizeof ",65535=65535"];
    const char *const texts[][3] = {
        {"backoff", describe_backoff(has->backoff), describe_backoff(wanted->backoff)},
        {"dead_letter", policy_dead_letter(has, ROLE_QUEUE),
         policy_dead_letter(wanted, ROLE_QUEUE)},
        {settings->role == ROLE_EXCHANGE ? "the alternate" : "dead_letter_exchange",
         policy_dead_letter(has, ROLE_EXCHANGE), policy_dead_letter(wanted, ROLE_EXCHANGE)},
        {"dead_letter_key", policy_dead_letter_key(has), policy_dead_letter_key(wanted)},
        {"weights", describe_weights(has, weights[0], sizeof weights[0]),
         describe_weights(wanted, weights[1], sizeof weights[1])},
    };
    for (size_t i = 0; i < LENGTH(texts); i++) {
        if (strcmp(texts[i][1], texts[i][2]) != 0)
            return fail(EEXIST, "the %s '%s' exists with %s '%s', not '%s'", noun, name,
                        texts[i][0], texts[i][1], texts[i][2]);
    }
    return 0;
}

/* Whatever shared memory held, both are then strings that are no longer than a name. */
static void end_dead_letter_texts(struct policy *policy)
{
    char *text = policy->dead_letter;
    size_t name_bytes = strnlen(text, RLQ_MAX_NAME_BYTES);
    text[name_bytes] = '\0';
    text[MIN(name_bytes + 1 + RLQ_MAX_NAME_BYTES, sizeof policy->dead_letter - 1)] = '\0';
}

uint32_t policy_read(const struct queue *queue, struct policy *out)
{
    for (;;) {
        uint32_t version = atomic_load(&queue->policy_version);
        copy_shared(out, &queue->policies[version % 2], sizeof *out);
        end_dead_letter_texts(out);
        out->weight_count = MIN(out->weight_count, (uint32_t)RLQ_MAX_WEIGHTS);
        atomic_thread_fence(memory_order_acquire); /* Keeps the copy before the check. */
        if (atomic_load(&queue->policy_version) == version)
            return version;
    }
}

void policy_write(struct queue *queue, const struct policy *policy)
{
    uint32_t version = atomic_load(&queue->policy_version) + 1;
    atomic_thread_fence(memory_order_release); /* Pairs with the fence in policy_read(). */
    copy_shared(&queue->policies[version % 2], policy, sizeof *policy);
    CRASH_POINT("policy.written");
    atomic_store(&queue->policy_version, version);
    CRASH_POINT("policy.published");
}

uint32_t policy_weight(const struct policy *policy, uint32_t lane)
{
    for (uint32_t i = 0; i < policy->weight_count; i++) {
        if (policy->weights[i].priority == lane)
            return MAX((uint32_t)policy->weights[i].weight, 1U);
    }
    return 1;
}
