/* Which operands each command takes, and what is wrong with those it was given. */
#include "operands.h"

#include "arguments.h"
#include "report.h"

#include <errno.h>
#include <ringlane/exchange.h>
#include <stdlib.h>
#include <string.h>

enum key_rule {
    NO_KEY,
    OPTIONAL_KEY,
    REQUIRED_KEY,
};

/* Operands come in the order of these fields. */
struct operand_rules {
    const char *names;
    const char *first; /* What the first name is of, if there is one. */
    const char *second;
    bool has_consumer;
    enum key_rule key;
    bool has_file;
    bool has_body;
    bool has_handler;
    const char *needed_item; /* What the items are, if there must be one. */
    size_t max_items;
    bool has_message_ids;
};

#define MESSAGE_IDS .max_items = SIZE_MAX, .has_message_ids = true
#define ENTRY_IDS .needed_item = "the id of an entry", .max_items = SIZE_MAX
#define GROUP_NAMES .first = "a stream", .second = "a group"

static const struct operand_rules *rules_of(const struct command *command)
{
    static const struct operand_rules rules[] = {
        [OPERANDS_NONE] = {.names = ""},
        [OPERANDS_FILE] = {" [FILE]", .has_file = true},
        [OPERANDS_NAME] = {" NAME", .first = "a queue or stream"},
        [OPERANDS_NAME_AND_IDS] = {" NAME ID...", "a queue or stream",
                                   .needed_item = "the id of a message or an entry",
                                   .max_items = SIZE_MAX},

        [OPERANDS_QUEUE] = {" QUEUE", .first = "a queue"},
        [OPERANDS_QUEUE_AND_BODY] = {" QUEUE [BODY]", "a queue", .has_body = true},
        [OPERANDS_QUEUE_AND_HANDLER] = {" QUEUE -- COMMAND", "a queue", .has_handler = true},
        [OPERANDS_QUEUE_AND_ID] = {" QUEUE ID", "a queue", .needed_item = "the id of a message",
                                   .max_items = 1, .has_message_ids = true},
        [OPERANDS_QUEUE_AND_ANY_IDS] = {" QUEUE [ID]...", "a queue", MESSAGE_IDS},
        [OPERANDS_TWO_QUEUES_AND_ANY_IDS] = {" FROM TO [ID]...", "a queue", "a target queue",
                                             MESSAGE_IDS},
        [OPERANDS_QUEUE_AND_SCHEDULE] = {" QUEUE NAME", "a queue", .second = "a schedule"},
        [OPERANDS_QUEUE_SCHEDULE_AND_BODY] = {" QUEUE NAME [BODY]", "a queue", "a schedule",
                                              .has_body = true},

        [OPERANDS_EXCHANGE] = {" NAME", .first = "an exchange"},
        [OPERANDS_EXCHANGE_KEY_AND_BODY] = {" EXCHANGE KEY [BODY]", "an exchange",
                                            .key = REQUIRED_KEY, .has_body = true},
        [OPERANDS_EXCHANGE_AND_PATTERNS] = {" EXCHANGE [PATTERN]...", "an exchange",
                                            .max_items = SIZE_MAX},
        [OPERANDS_BINDING] = {" EXCHANGE QUEUE [KEY]", "an exchange", "a queue",
                              .key = OPTIONAL_KEY},

        [OPERANDS_LINK_VERB] = {.names = " VERB LINK ..."},

        [OPERANDS_STREAM] = {" STREAM", .first = "a stream"},
        [OPERANDS_STREAM_AND_BODY] = {" STREAM [BODY]", "a stream", .has_body = true},
        [OPERANDS_VERB] = {.names = " VERB STREAM ..."},
        [OPERANDS_GROUP] = {" STREAM GROUP", GROUP_NAMES},
        [OPERANDS_GROUP_AND_IDS] = {" STREAM GROUP ID...", GROUP_NAMES, ENTRY_IDS},
        [OPERANDS_GROUP_AND_POSITION] = {" STREAM GROUP POSITION", GROUP_NAMES,
                                         .needed_item = "a position: an id, a time, - or $",
                                         .max_items = 1},
        [OPERANDS_CONSUMER] = {" STREAM GROUP CONSUMER", GROUP_NAMES, .has_consumer = true},
        [OPERANDS_CONSUMER_AND_IDS] = {" STREAM GROUP CONSUMER ID...", GROUP_NAMES,
                                       .has_consumer = true, ENTRY_IDS},
        [OPERANDS_CONSUMER_AND_ANY_IDS] = {" STREAM GROUP CONSUMER [ID]...", GROUP_NAMES,
                                           .has_consumer = true, .max_items = SIZE_MAX},
    };
    return &rules[command->operands];
}

const char *operand_names(const struct command *command)
{
    return rules_of(command)->names;
}

bool takes_handler(const struct command *command)
{
    return rules_of(command)->has_handler;
}

static void add_item(struct call *call, const char *operand)
{
    if (!call->items)
        call->items = must(calloc((size_t)call->argc, sizeof *call->items));
    call->items[call->item_count++] = operand;
}

void add_operand(struct call *call, const char *operand)
{
    const struct operand_rules *rules = rules_of(call->command);
    if (rules->first && !call->name)
        call->name = operand;
    else if (rules->second && !call->second_name)
        call->second_name = operand;
    else if (rules->has_consumer && !call->consumer)
        call->consumer = operand;
    else if (rules->key != NO_KEY && !call->key)
        call->key = operand;
    else if (rules->has_file && !call->file)
        call->file = operand;
    else if (rules->has_body && !call->body)
        call->body = operand;
    else if (call->item_count < rules->max_items)
        add_item(call, operand);
    else if (rules->has_handler)
        usage_error(call, "unexpected argument '%s': put -- before the command", operand);
    else if (call->body)
        usage_error(call, "unexpected argument '%s': quote a body that has spaces in it", operand);
    else
        usage_error(call, "unexpected argument '%s'%s", operand,
                    rules->key == OPTIONAL_KEY ? ": give one key, and quote it if it has a *" : "");
}

void parse_message_ids(struct call *call)
{
    if (call->item_count > 0)
        call->ids = must(calloc(call->item_count, sizeof *call->ids));
    for (size_t i = 0; i < call->item_count; i++) {
        const char *text = call->items[i];
        errno = 0;
        call->ids[i] = strtoull(text, NULL, 10);
        if (errno != 0 || call->ids[i] == 0 || text[strspn(text, "0123456789")] != '\0')
            usage_error(call, "'%s' is not a message's id: expected a number that browse shows",
                        text);
    }
}

static void require_name(const struct call *call, const char *name, const char *of_what)
{
    if (!name)
        usage_error(call, "%s needs the name of %s", call->command->name, of_what);
    size_t size = strlen(name);
    if (size == 0 || size > RLQ_MAX_NAME_BYTES)
        usage_error(call, "the name of %s is 1 to %d bytes long, not %zu", of_what,
                    RLQ_MAX_NAME_BYTES, size);
}

void check_operands(struct call *call)
{
    const struct operand_rules *rules = rules_of(call->command);
    const char *command = call->command->name;
    if (rules->first)
        require_name(call, call->name, rules->first);
    if (rules->second)
        require_name(call, call->second_name, rules->second);
    if (rules->has_consumer)
        require_name(call, call->consumer, "a consumer");
    if (rules->key == REQUIRED_KEY && !call->key)
        usage_error(call, "%s needs a routing key, which may be ''", command);
    if (call->key && strlen(call->key) > RLQ_MAX_KEY_BYTES)
        usage_error(call, "a key is at most %d bytes long, not %zu", RLQ_MAX_KEY_BYTES,
                    strlen(call->key));
    if (call->file && !*call->file)
        usage_error(call, "a file's name cannot be empty");
    if (rules->has_handler && !call->handler)
        usage_error(call, "%s needs a command to run, after --", command);
    if (rules->needed_item && call->item_count == 0)
        usage_error(call, "%s needs %s", command, rules->needed_item);
    if (rules->has_message_ids)
        parse_message_ids(call);
}
