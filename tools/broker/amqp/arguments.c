#include "arguments.h"

#include <inttypes.h>

enum {
    MAX_WORDS = 3,
    TYPE_QUORUM = 1
};

/* In a label, for an argument that was not given. A choice has its digit, and others their type. */
#define ABSENT '-'

/* An argument is an integer if it has a `most`, and otherwise a string. */
static const struct rule {
    const char *name;
    int64_t least;
    int64_t most;
    const char *fault; /* For a value over `most`, or not among the words. */
    const char *words[MAX_WORDS];
} rules[ARGUMENTS] = {
    {"x-expires", 1, MAX_TIME_MS, "value_too_large", {0}},
    {"x-message-ttl", 0, MAX_TIME_MS, "value_too_large", {0}},
    {"x-dead-letter-exchange", 0, 0, NULL, {0}},
    {"x-dead-letter-routing-key", 0, 0, NULL, {0}},
    {"x-max-length", 0, INT64_MAX, NULL, {0}},
    {"x-max-length-bytes", 0, INT64_MAX, NULL, {0}},
    {"x-max-priority", 0, RLQ_MAX_PRIORITY, "max_value_exceeded", {0}},
    {"x-overflow", 0, 0, "invalid_overflow", {"drop-head", "reject-publish", "reject-publish-dlx"}},
    {"x-queue-mode", 0, 0, "invalid_queue_mode", {"default", "lazy"}},
    {"x-queue-version", 1, 2, "invalid_queue_version", {0}},
    {"x-queue-type", 0, 0, "unsupported_queue_type", {"classic", "quorum"}},
    {"x-delivery-limit", 0, INT32_MAX, "value_too_large", {0}},
};

/* Those of streams and of plugins, which would change what is delivered. */
static const char *const unsupported[] = {"x-max-age", "x-stream-max-segment-size-bytes",
                                          "x-message-deduplication", NULL};

static bool is_choice(enum argument argument)
{
    return rules[argument].words[0] != NULL;
}

/* Reading ----------------------------------------------------------------------- */

bool fail_unsupported(struct channel *channel, struct resource resource, amqp_bytes_t argument)
{
    return fail_channel(channel, AMQP_PRECONDITION_FAILED,
                        "invalid arg '%.*s' for %s: Ringlane does not support it",
                        BYTES_FORMAT(argument), describe(channel, resource).text);
}

/* Each of these two returns the fault, or "". */
static struct phrase read_integer(const struct rule *rule, const struct field *field,
                                  struct argument_value *value)
{
    if (integer_bytes(field->type) == 0)
        return phrase_of("\"expected integer, got %s\"", field_type_name(field->type));
    value->integer = field_integer(field);
    const char *fault = value->integer < 0             ? "value_negative"
                        : value->integer < rule->least ? "value_zero"
                        : value->integer > rule->most  ? rule->fault
                                                       : NULL;
    return fault != NULL ? phrase_of("{%s,%" PRId64 "}", fault, value->integer)
                         : (struct phrase){""};
}

static struct phrase read_string(const struct rule *rule, const struct field *field,
                                 struct argument_value *value)
{
    if (field->type != 'S')
        return phrase_of("{unacceptable_type,%s}", field_type_name(field->type));
    value->text = field->value;
    for (; value->integer < MAX_WORDS && rule->words[value->integer] != NULL; value->integer++) {
        if (bytes_are(field->value, rule->words[value->integer]))
            return (struct phrase){""};
    }
    return phrase_of("%s", rule->fault != NULL ? rule->fault : "");
}

static bool check_supported(struct channel *channel, struct resource queue, amqp_bytes_t table)
{
    struct field field;
    for (const char *const *name = unsupported; *name != NULL; name++) {
        if (table_find(table, *name, &field))
            return fail_unsupported(channel, queue, field.name);
    }
    return !table_find(table, "x-single-active-consumer", &field) ||
           (field.type == 't' && !field_is_true(&field)) ||
           fail_unsupported(channel, queue, field.name);
}

bool read_arguments(struct channel *channel, struct resource queue, amqp_bytes_t table,
                    struct argument_value values[ARGUMENTS])
{
    for (enum argument argument = 0; argument < ARGUMENTS; argument++) {
        const struct rule *rule = &rules[argument];
        struct field field;
        bool is_given = table_find(table, rule->name, &field);
        values[argument] = (struct argument_value){.type = field.type};
        if (!is_given)
            continue;
        struct phrase fault =
            (rule->most != 0 ? read_integer : read_string)(rule, &field, &values[argument]);
        if (argument == ARGUMENT_DEAD_LETTER_KEY && fault.text[0] == '\0' &&
            values[ARGUMENT_DEAD_LETTER_EXCHANGE].type == '\0')
            fault = phrase_of("routing_key_but_no_dlx_defined");
        if (fault.text[0] != '\0')
            return fail_channel(channel, AMQP_PRECONDITION_FAILED, "invalid arg '%s' for %s: %s",
                                rule->name, describe(channel, queue).text, fault.text);
    }
    return check_supported(channel, queue, table);
}

bool asks_for_quorum(const struct argument_value values[ARGUMENTS])
{
    return values[ARGUMENT_QUEUE_TYPE].integer == TYPE_QUORUM;
}

/* From arguments to settings ---------------------------------------------------- */

static uint64_t limit_of(const struct argument_value *value)
{
    return value->type != '\0' && value->integer == 0 ? RLQ_ZERO : (uint64_t)value->integer;
}

static bool plan_dead_letters(struct channel *channel, const struct argument_value *exchange,
                              const struct argument_value *key, struct queue_plan *plan)
{
    if (exchange->type == '\0')
        return true;
    if (!check_name(channel, "x-dead-letter-exchange", exchange->text,
                    &plan->dead_letter_exchange) ||
        !check_name(channel, "x-dead-letter-routing-key", key->text, &plan->dead_letter_key))
        return false;
    if (exchange->text.len > 0)
        plan->options.dead_letter_exchange = plan->dead_letter_exchange.text;
    else
        plan->options.flags |= RLQ_QUEUE_DEAD_LETTER_BY_KEY;
    if (key->text.len > 0)
        plan->options.dead_letter_key = plan->dead_letter_key.text;
    else if (key->type != '\0')
        plan->options.flags |= RLQ_QUEUE_EMPTY_DEAD_LETTER_KEY;
    return true;
}

bool plan_queue(struct channel *channel, const struct argument_value values[ARGUMENTS],
                struct queue_plan *plan)
{
    char *mark = stpcpy(plan->label, OUR_LABEL);
    for (enum argument argument = 0; argument < ARGUMENTS; argument++) {
        const struct argument_value *value = &values[argument];
        bool is_digit = is_choice(argument) || argument == ARGUMENT_QUEUE_VERSION;
        *mark++ = (char)(value->type == '\0' ? ABSENT
                         : is_digit          ? '0' + value->integer
                                             : value->type);
    }
    *mark = '\0';

    const struct argument_value *ttl = &values[ARGUMENT_MESSAGE_TTL];
    const struct argument_value *limit = &values[ARGUMENT_DELIVERY_LIMIT];
    plan->options = (rlq_queue_options){
        .flags = RLQ_QUEUE_DISCARD_UNROUTED | RLQ_QUEUE_SORT_RETURNS,
        .label = plan->label,
        .max_unused_ns = values[ARGUMENT_EXPIRES].integer * MILLISECOND,
        .ttl_ns = ttl->type != '\0' ? ttl_ns_of(ttl->integer) : 0,
        .max_ready = limit_of(&values[ARGUMENT_MAX_LENGTH]),
        .max_ready_bytes = limit_of(&values[ARGUMENT_MAX_LENGTH_BYTES]),
        .overflow = RLQ_OVERFLOW_DROP_HEAD + (uint32_t)values[ARGUMENT_OVERFLOW].integer,
        .lane_count = (uint32_t)values[ARGUMENT_MAX_PRIORITY].integer + 1,
        .max_attempts = limit->type != '\0' ? (uint64_t)limit->integer + 1 : RLQ_UNLIMITED,
    };
    return plan_dead_letters(channel, &values[ARGUMENT_DEAD_LETTER_EXCHANGE],
                             &values[ARGUMENT_DEAD_LETTER_KEY], plan);
}

/* From settings to arguments ---------------------------------------------------- */

static char mark_of(const rlq_queue_stats *stats, enum argument argument)
{
    size_t place = strlen(OUR_LABEL) + argument;
    return (char)(label_is_ours(stats->label) && place < strlen(stats->label) ? stats->label[place]
                                                                              : ABSENT);
}

bool queue_is_quorum(const rlq_queue_stats *stats)
{
    return mark_of(stats, ARGUMENT_QUEUE_TYPE) == '0' + TYPE_QUORUM;
}

static struct argument_value integer_value(bool is_set, int64_t integer)
{
    return (struct argument_value){.type = is_set ? 'l' : '\0', .integer = integer};
}

static struct argument_value limit_value(uint64_t limit)
{
    return integer_value(limit != 0, limit == RLQ_ZERO ? 0 : (int64_t)limit);
}

static struct argument_value string_value(bool is_set, const char *text)
{
    return (struct argument_value){.type = is_set ? 'S' : '\0', .text = bytes_of(text)};
}

static struct argument_value choice_value(enum argument argument, uint32_t choice)
{
    const char *word = choice < MAX_WORDS ? rules[argument].words[choice] : NULL;
    return string_value(word != NULL, word != NULL ? word : "");
}

/* The argument that would give the queue the setting that it has. */
static struct argument_value current_value(const rlq_queue_stats *stats, enum argument argument)
{
    uint32_t digit = (uint32_t)(mark_of(stats, argument) - '0');
    switch (argument) {
    case ARGUMENT_EXPIRES:
        return integer_value(stats->max_unused_ns > 0, stats->max_unused_ns / MILLISECOND);
    case ARGUMENT_MESSAGE_TTL:
        return integer_value(stats->ttl_ns != 0, stats->ttl_ns / MILLISECOND);
    case ARGUMENT_DEAD_LETTER_EXCHANGE:
        return string_value(stats->dead_letter_exchange[0] != '\0' ||
                                stats->dead_letter[0] != '\0' ||
                                stats->flags & RLQ_QUEUE_DEAD_LETTER_BY_KEY,
                            stats->dead_letter_exchange);
    case ARGUMENT_DEAD_LETTER_KEY:
        return stats->dead_letter[0] != '\0'
                   ? string_value(true, stats->dead_letter)
                   : string_value(stats->dead_letter_key[0] != '\0' ||
                                      stats->flags & RLQ_QUEUE_EMPTY_DEAD_LETTER_KEY,
                                  stats->dead_letter_key);
    case ARGUMENT_MAX_LENGTH:
        return limit_value(stats->max_ready);
    case ARGUMENT_MAX_LENGTH_BYTES:
        return limit_value(stats->max_ready_bytes);
    case ARGUMENT_MAX_PRIORITY:
        return integer_value(true, (int64_t)stats->lane_count - 1);
    case ARGUMENT_OVERFLOW:
        return choice_value(argument, stats->overflow - RLQ_OVERFLOW_DROP_HEAD);
    case ARGUMENT_QUEUE_VERSION:
        return integer_value(true, digit);
    case ARGUMENT_DELIVERY_LIMIT:
        return integer_value(stats->max_attempts != 0 && stats->max_attempts != RLQ_UNLIMITED,
                             (int64_t)(stats->max_attempts - 1));
    default:
        return choice_value(argument, digit);
    }
}

static struct phrase show(const struct argument_value *value, bool with_type)
{
    if (value->type == '\0')
        return phrase_of("none");
    struct phrase shown = integer_bytes(value->type) != 0
                              ? phrase_of("'%" PRId64 "'", value->integer)
                              : phrase_of("'%.*s'", BYTES_FORMAT(value->text));
    return with_type
               ? phrase_of("the value %s of type '%s'", shown.text, field_type_name(value->type))
               : shown;
}

bool check_same_value(struct channel *channel, struct resource resource, const char *name,
                      const struct argument_value *received, const struct argument_value *current)
{
    bool lacks_one = received->type == '\0' || current->type == '\0';
    bool is_same = lacks_one ? received->type == current->type
                   : integer_bytes(received->type) != 0
                       ? received->integer == current->integer
                       : bytes_equal(received->text, current->text);
    return is_same || fail_inequivalent(channel, resource, name, show(received, lacks_one).text,
                                        show(current, lacks_one).text);
}

/* Whether a declaration of a local program's queue can go unchecked in this argument. */
static bool is_no_contradiction(enum argument argument, const struct argument_value *received,
                                const struct argument_value *current)
{
    return received->type == '\0' || argument == ARGUMENT_QUEUE_MODE ||
           argument == ARGUMENT_QUEUE_VERSION || argument == ARGUMENT_QUEUE_TYPE ||
           (argument == ARGUMENT_MAX_PRIORITY && received->integer <= current->integer);
}

bool check_same_arguments(struct channel *channel, const struct argument_value values[ARGUMENTS],
                          const rlq_queue_stats *stats)
{
    for (enum argument argument = 0; argument < ARGUMENTS; argument++) {
        const struct argument_value *received = &values[argument];
        struct argument_value current = current_value(stats, argument);
        char mark = mark_of(stats, argument);
        if (!label_is_ours(stats->label)) {
            if (is_no_contradiction(argument, received, &current))
                continue;
        } else if (mark == ABSENT || (integer_bytes(mark) != 0 && current.type != '\0')) {
            current.type = (char)(mark == ABSENT ? '\0' : mark);
        }

        /* "classic" is the same as none. */
        if (argument == ARGUMENT_QUEUE_TYPE && asks_for_quorum(values) == queue_is_quorum(stats))
            continue;
        if (!check_same_value(channel, queue_named(bytes_of(stats->name)), rules[argument].name,
                              received, &current))
            return false;
    }
    return true;
}
