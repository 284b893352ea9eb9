/* Turns tables of flags into getopt_long() calls and help text. */
#include "arguments.h"

#include "report.h"

#include <assert.h>
#include <errno.h>
#include <getopt.h>
#include <ringlane/ringlane.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_FLAGS = 32,
    OPERAND = 1,          /* getopt's code for one, when its letters start with '-'. */
    FIRST_LONG_CODE = 256 /* Above every letter. */
};

struct parser {
    struct call *call;
    bool help;
    int count;
    struct flag flags[MAX_FLAGS];
    struct option options[MAX_FLAGS + 1];
    char letters[2 * MAX_FLAGS + 3];
};

void usage_error(const struct call *call, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsay(format, arguments);
    va_end(arguments);
    fprintf(stderr, "Try 'ringlane %s%s--help'.\n", call->command ? call->command->name : "",
            call->command ? " " : "");
    exit(STATUS_USAGE);
}

void refuse_together(const struct call *call, bool both_given, const char *flags)
{
    if (both_given)
        usage_error(call, "%s cannot be used together", flags);
}

const char *parse_text(const char *text, void *target)
{
    *(const char **)target = text;
    return *text ? NULL : "a value that is not empty";
}

const char *parse_name(const char *text, void *target)
{
    *(const char **)target = text;
    return *text && strlen(text) <= RLQ_MAX_NAME_BYTES ? NULL : "1 to 255 bytes";
}

static void add_flags(struct parser *parser, const struct flag *flags)
{
    for (const struct flag *flag = flags; flag && flag->name; flag++) {
        assert(parser->count < MAX_FLAGS);
        int index = parser->count++;
        parser->flags[index] = *flag;
        parser->options[index] = (struct option){
            .name = flag->name,
            .has_arg = flag->parse ? required_argument : no_argument,
            .val = FIRST_LONG_CODE + index,
        };
        if (flag->letter) {
            char *end = strchr(parser->letters, '\0');
            end[0] = flag->letter;
            end[1] = flag->parse ? ':' : '\0';
        }
    }
}

/* `mode` is getopt's: '+' stops at the first operand, '-' returns each in its turn. */
static void parser_init(struct parser *parser, struct call *call, const struct flag *flags,
                        char mode)
{
    const struct flag common[] = {
        {"store", 0, "DIR", parse_text, &call->store_path,
         "The store (default: $RINGLANE_STORE, else ~/.local/state/ringlane)"},
        {"json", 0, NULL, NULL, &call->json, "Print the result as JSON"},
        {"help", 'h', NULL, NULL, &parser->help, "Print this help"},
        {0},
    };
    *parser = (struct parser){.call = call, .letters = {mode, ':'}};
    add_flags(parser, flags);
    add_flags(parser, common);
    optind = 0; /* Makes getopt start afresh. */
}

static const struct flag *find_flag(const struct parser *parser, int code)
{
    for (int i = 0; i < parser->count; i++) {
        if (code == FIRST_LONG_CODE + i || (code != 0 && code == parser->flags[i].letter))
            return &parser->flags[i];
    }
    return NULL;
}

static noreturn void reject_flag(const struct parser *parser)
{
    const struct call *call = parser->call;
    const struct flag *flag = find_flag(parser, optopt);
    if (flag)
        usage_error(call, "--%s %s value", flag->name, flag->parse ? "needs a" : "takes no");
    if (optopt)
        usage_error(call, "unknown option '-%c'", optopt);
    usage_error(call, "unknown option '%s'", call->argv[optind - 1]);
}

/* Applies flags up to the next operand and returns it, or NULL once getopt is done. */
static const char *next_operand(struct parser *parser)
{
    struct call *call = parser->call;
    for (;;) {
        int code = getopt_long(call->argc, call->argv, parser->letters, parser->options, NULL);
        if (code == -1)
            return NULL;
        if (code == OPERAND)
            return optarg;

        const struct flag *flag = find_flag(parser, code);
        if (!flag)
            reject_flag(parser);
        if (!flag->parse) {
            *(bool *)flag->target = true;
            continue;
        }
        const char *expected = flag->parse(optarg, flag->target);
        if (expected)
            usage_error(call, "bad value '%s' for --%s: expected %s", optarg, flag->name, expected);
    }
}

static noreturn void finish_help(const struct parser *parser)
{
    printf("\nOptions:\n");
    for (int i = 0; i < parser->count; i++) {
        const struct flag *flag = &parser->flags[i];
        char form[64];
        snprintf(form, sizeof form, "%s %s", flag->name, flag->parse ? flag->value_name : "");
        if (flag->letter)
            printf("  -%c, ", flag->letter);
        else
            printf("      ");
        printf("--%-23s %s\n", form, flag->help);
    }
    printf("\nSee ringlane(1) for details and exit codes.\n");
    exit((int)flush_stdout(STATUS_OK));
}

/* The operands that a command takes. They come in the order of these fields. */
struct operand_rules {
    const char *names;
    bool has_no_queue;
    bool has_file;
    const char *second_name; /* What it names, if it follows the queue's. */
    bool has_body;
    bool has_handler; /* All that follows "--". */
    size_t min_ids;
    size_t max_ids;
};

static const struct operand_rules *operand_rules(const struct command *command)
{
    static const struct operand_rules rules[] = {
        [OPERANDS_NONE] = {"", .has_no_queue = true},
        [OPERANDS_FILE] = {" [FILE]", .has_no_queue = true, .has_file = true},
        [OPERANDS_QUEUE] = {.names = " QUEUE"},
        [OPERANDS_QUEUE_AND_BODY] = {" QUEUE [BODY]", .has_body = true},
        [OPERANDS_QUEUE_AND_HANDLER] = {" QUEUE -- COMMAND", .has_handler = true},
        [OPERANDS_QUEUE_AND_ID] = {" QUEUE ID", .min_ids = 1, .max_ids = 1},
        [OPERANDS_QUEUE_AND_IDS] = {" QUEUE ID...", .min_ids = 1, .max_ids = SIZE_MAX},
        [OPERANDS_QUEUE_AND_ANY_IDS] = {" QUEUE [ID]...", .max_ids = SIZE_MAX},
        [OPERANDS_TWO_QUEUES_AND_ANY_IDS] = {" FROM TO [ID]...", .second_name = "target queue",
                                             .max_ids = SIZE_MAX},
        [OPERANDS_QUEUE_AND_SCHEDULE] = {" QUEUE NAME", .second_name = "schedule"},
        [OPERANDS_QUEUE_SCHEDULE_AND_BODY] = {" QUEUE NAME [BODY]", .second_name = "schedule",
                                              .has_body = true},
    };
    return &rules[command->operands];
}

static const char *operand_names(const struct command *command)
{
    return operand_rules(command)->names;
}

void parse_program_arguments(struct call *call, const struct flag *flags,
                             const struct command *commands)
{
    struct parser parser;
    parser_init(&parser, call, flags, '+');
    next_operand(&parser);

    if (parser.help) {
        printf("Usage: ringlane COMMAND [OPTION]...\n"
               "A crash-safe message queue in shared memory.\n\nCommands:\n");
        for (const struct command *command = commands; command->name; command++)
            printf("  %-10s%-19s %s\n", command->name, operand_names(command), command->summary);
        finish_help(&parser);
    }
    for (const struct flag *flag = flags; flag->name; flag++) {
        if (*(bool *)flag->target)
            return;
    }
    if (optind >= call->argc)
        usage_error(call, "a command is needed");

    call->argc -= optind;
    call->argv += optind;
    for (const struct command *command = commands; command->name; command++) {
        if (strcmp(command->name, call->argv[0]) == 0) {
            call->command = command;
            return;
        }
    }
    usage_error(call, "unknown command '%s'", call->argv[0]);
}

static void add_id(struct call *call, const char *text)
{
    errno = 0;
    uint64_t id = strtoull(text, NULL, 10);
    if (errno != 0 || id == 0 || text[strspn(text, "0123456789")] != '\0')
        usage_error(call, "'%s' is not a message's id: expected a number that browse shows", text);
    if (!call->ids)
        call->ids = must(calloc((size_t)call->argc, sizeof *call->ids));
    call->ids[call->id_count++] = id;
}

static void add_operand(struct call *call, const char *operand)
{
    const struct operand_rules *rules = operand_rules(call->command);
    if (!rules->has_no_queue && !call->queue_name)
        call->queue_name = operand;
    else if (rules->has_file && !call->file)
        call->file = operand;
    else if (rules->second_name && !call->second_name)
        call->second_name = operand;
    else if (rules->has_body && !call->body)
        call->body = operand;
    else if (call->id_count < rules->max_ids)
        add_id(call, operand);
    else if (rules->has_handler)
        usage_error(call, "unexpected argument '%s': put -- before the command", operand);
    else
        usage_error(call, "unexpected argument '%s'%s", operand,
                    call->body ? ": quote a body that has spaces in it" : "");
}

static void require_name(const struct call *call, const char *name, const char *of_what)
{
    if (!name)
        usage_error(call, "%s needs the name of a %s", call->command->name, of_what);
    size_t size = strlen(name);
    if (size == 0 || size > RLQ_MAX_NAME_BYTES)
        usage_error(call, "a %s's name is 1 to %d bytes long, not %zu", of_what, RLQ_MAX_NAME_BYTES,
                    size);
}

void parse_arguments(struct call *call, const struct flag *flags)
{
    const struct command *command = call->command;
    struct parser parser;
    parser_init(&parser, call, flags, '-');
    for (const char *operand; (operand = next_operand(&parser));)
        add_operand(call, operand);
    for (int i = optind; i < call->argc && !call->handler; i++) { /* Those after "--". */
        if (operand_rules(command)->has_handler && call->queue_name)
            call->handler = &call->argv[i];
        else
            add_operand(call, call->argv[i]);
    }

    if (parser.help) {
        printf(operand_rules(command)->has_handler ? "Usage: ringlane %s [OPTION]...%s [ARG]...\n"
                                                   : "Usage: ringlane %s%s [OPTION]...\n",
               command->name, operand_names(command));
        printf("%s.\n", command->summary);
        finish_help(&parser);
    }
    const struct operand_rules *rules = operand_rules(command);
    if (call->file && !*call->file)
        usage_error(call, "a file's name cannot be empty");
    if (rules->has_no_queue)
        return;
    require_name(call, call->queue_name, "queue");
    if (rules->second_name)
        require_name(call, call->second_name, rules->second_name);
    if (rules->has_handler && !call->handler)
        usage_error(call, "%s needs a command to run, after --", command->name);
    if (call->id_count < rules->min_ids)
        usage_error(call, "%s needs the id of a message", command->name);
}
