/* Turns tables of flags into getopt_long() calls and help text. */
#include "arguments.h"

#include "operands.h"
#include "report.h"

#include <assert.h>
#include <getopt.h>
#include <ringlane/ringlane.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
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

static void add_flags(struct parser *parser, const struct flag *flags)
{
    for (const struct flag *flag = flags; flag; flag = flag->name ? flag + 1 : flag->target) {
        if (!flag->name)
            continue;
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
        {"trace", 0, NULL, NULL, &call->traces, "Log each call on a queue to standard error"},
        {"trace-bodies", 0, NULL, NULL, &call->traces_bodies,
         "Put bodies in the lines that are logged"},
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
        call->given_flags[flag - parser->flags] = flag->name;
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
        printf("--%-25s %s\n", form, flag->help);
    }
    printf("\nSee ringlane(1) for details and exit codes.\n");
    exit((int)flush_stdout(STATUS_OK));
}

static noreturn void list_commands(const struct parser *parser, const struct command *commands)
{
    int width = 0;
    for (const struct command *command = commands; command->name; command++) {
        int length = (int)(strlen(command->name) + strlen(operand_names(command)));
        width = length > width ? length : width;
    }
    for (const struct command *command = commands; command->name; command++)
        printf("  %s%-*s  %s\n", command->name, width - (int)strlen(command->name),
               operand_names(command), command->summary);
    finish_help(parser);
}

/* The first operand is the last word of a command's name. `kind` is "command" or "verb". */
static void choose_command(struct call *call, const struct command *commands, const char *kind)
{
    if (optind >= call->argc)
        usage_error(call, "a %s is needed", kind);
    call->argc -= optind;
    call->argv += optind;
    const char *word = strcmp(call->argv[0], "list") == 0 ? "ls" : call->argv[0];
    for (const struct command *command = commands; command->name; command++) {
        const char *space = strchr(command->name, ' ');
        if (strcmp(space ? space + 1 : command->name, word) == 0) {
            call->command = command;
            return;
        }
    }
    usage_error(call, "unknown %s '%s'", kind, call->argv[0]);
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
        list_commands(&parser, commands);
    }
    if (!find_given_flag(call, flags))
        choose_command(call, commands, "command");
}

static void print_usage(const struct command *command)
{
    printf(takes_handler(command) ? "Usage: ringlane %s [OPTION]...%s [ARG]...\n"
                                  : "Usage: ringlane %s%s [OPTION]...\n",
           command->name, operand_names(command));
    printf("%s.\n", command->summary);
}

void parse_verb(struct call *call, const struct command *verbs)
{
    struct parser parser;
    parser_init(&parser, call, NULL, '+');
    next_operand(&parser);
    if (parser.help) {
        print_usage(call->command);
        printf("\nVerbs:\n");
        list_commands(&parser, verbs);
    }
    choose_command(call, verbs, "verb");
}

void parse_arguments(struct call *call, const struct flag *flags)
{
    struct parser parser;
    parser_init(&parser, call, flags, '-');
    for (const char *operand; (operand = next_operand(&parser));)
        add_operand(call, operand);
    for (int i = optind; i < call->argc; i++) { /* Those after "--". */
        if (takes_handler(call->command) && call->name) {
            call->handler = &call->argv[i];
            break;
        }
        add_operand(call, call->argv[i]);
    }
    if (parser.help) {
        print_usage(call->command);
        finish_help(&parser);
    }
    check_operands(call);
}

const char *find_given_flag(const struct call *call, const struct flag *flags)
{
    for (const struct flag *flag = flags; flag->name; flag++) {
        for (size_t i = 0; i < MAX_FLAGS; i++) {
            if (call->given_flags[i] && strcmp(call->given_flags[i], flag->name) == 0)
                return flag->name;
        }
    }
    return NULL;
}
