/* The command line, all of which is checked before any shard is called. */
#include "shards/shards.h"

#include "clock.h"
#include "config.h"
#include "json_fields.h"
#include "message.h"
#include "must.h"
#include "say.h"
#include "shards/print.h"
#include "shards/verbs.h"
#include "units.h"

#include <errno.h>
#include <getopt.h>
#include <signal.h>
#include <string.h>

#define PASSWORD_VARIABLE "RINGLANE_PASSWORD"

static const char usage[] =
    "Usage: ringlane shards VERB LINK [ID]... [OPTION]...\n"
    "Treat the queues of a link's targets as one. An ID is SHARD:NUMBER, as browse shows it.\n"
    "\n"
    "Verbs:\n"
    "  shards stat LINK          Show each shard's counts, and their totals\n"
    "  shards browse LINK        List each shard's first messages, and consume none\n"
    "  shards peek LINK ID       Show one message\n"
    "  shards delete LINK ID...  Remove messages\n"
    "  shards kick LINK [ID]...  Make buried or delayed messages ready\n"
    "\n"
    "Options:\n"
    "      --config FILE       Where the link is (default: /etc/ringlane/broker.conf)\n"
    "      --queue NAME        Another queue on every shard, such as their dead letters\n"
    "      --user NAME         Instead of the link's; the password is $" PASSWORD_VARIABLE "\n"
    "      --timeout DURATION  How long a shard may take to answer (default: 10s)\n"
    "      --state STATES      For browse (default: all) and kick --all (default: buried)\n"
    "  -n, --count N           For browse: up to N of each shard (default: 50)\n"
    "      --all               For kick: every such message of every shard\n"
    "      --raw               For peek: print the body alone, exactly\n"
    "      --json              Print the result as JSON\n"
    "  -h, --help              Print this help\n";

struct verb {
    const char *name;
    size_t max_ids;
    const char *own_options; /* By their codes. */
    json_t *(*run)(struct shard_job *job);
    void (*print)(json_t *result);
};

static const struct verb verbs[] = {
    {"stat", 0, "", shards_stat, shards_print_totals},
    {"browse", 0, "sn", shards_browse, shards_print_messages},
    {"peek", 1, "r", shards_peek, shards_print_fields},
    {"delete", SIZE_MAX, "", shards_delete, shards_print_fields},
    {"kick", SIZE_MAX, "sa", shards_kick, shards_print_fields},
};

static const struct option options[] = {
    {"config", required_argument, NULL, 'c'},
    {"queue", required_argument, NULL, 'q'},
    {"user", required_argument, NULL, 'u'},
    {"timeout", required_argument, NULL, 't'},
    {"state", required_argument, NULL, 's'},
    {"count", required_argument, NULL, 'n'},
    {"all", no_argument, NULL, 'a'},
    {"raw", no_argument, NULL, 'r'},
    {"json", no_argument, NULL, 'j'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

#define COMMON_OPTIONS "cqutjh"

struct arguments {
    const char *given[128]; /* By an option's code: its value, "" if it takes none, or NULL. */
    const struct verb *verb;
    const char *link;
    char **ids;
    size_t id_count;
};

__attribute__((format(printf, 1, 2))) static _Noreturn void refuse(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    vsay(format, values);
    va_end(values);
    fputs("Try 'ringlane shards --help'.\n", stderr);
    exit(SHARDS_USAGE);
}

static void check_combination(const struct arguments *arguments)
{
    const struct verb *verb = arguments->verb;
    const char *const *given = arguments->given;
    for (const struct option *option = options; option->name != NULL; option++) {
        if (given[option->val] && !strchr(COMMON_OPTIONS, option->val) &&
            !strchr(verb->own_options, option->val))
            refuse("--%s is not for %s", option->name, verb->name);
    }
    if (arguments->id_count > (given['a'] ? 0 : verb->max_ids))
        refuse("unexpected argument '%s'", arguments->ids[arguments->id_count - 1]);
    if (arguments->id_count == 0 && verb->max_ids > 0 && !given['a'])
        refuse("%s needs an id%s", verb->name, strchr(verb->own_options, 'a') ? ", or --all" : "");
    if (given['s'] && arguments->id_count > 0)
        refuse("--state cannot be used with ids");
    if (given['r'] && given['j'])
        refuse("--raw and --json cannot be used together");
}

static void read_arguments(int count, char **words, struct arguments *out)
{
    for (int code; (code = getopt_long(count, words, ":hn:", options, NULL)) != -1;) {
        if (code == '?' || code == ':')
            refuse(code == ':' ? "%s needs a value" : "unknown option '%s'", words[optind - 1]);
        out->given[code] = optarg ? optarg : "";
    }
    if (out->given['h'])
        exit(fputs(usage, stdout) < 0);
    if (count - optind < 2)
        refuse("shards needs a verb, and the name of a link");
    for (size_t i = 0; i < sizeof verbs / sizeof *verbs; i++) {
        if (strcmp(verbs[i].name, words[optind]) == 0)
            out->verb = &verbs[i];
    }
    if (out->verb == NULL)
        refuse("unknown verb '%s'", words[optind]);
    out->link = words[optind + 1];
    out->ids = words + optind + 2;
    out->id_count = (size_t)(count - optind - 2);
    check_combination(out);
}

static void parse_value(const char *text, const char *(*parse)(const char *, void *), void *target)
{
    const char *expected = text ? parse(text, target) : NULL;
    if (expected != NULL)
        refuse("bad value '%s': expected %s", text, expected);
}

static struct shard_id parse_id(const struct link_config *link, const char *text)
{
    const char *colon = strrchr(text, ':');
    if (colon == NULL || colon[1] == '\0' || colon[1 + strspn(colon + 1, "0123456789")] != '\0')
        refuse("'%s' is not an id: expected SHARD:NUMBER, as browse shows it", text);
    size_t length = (size_t)(colon - text);
    for (size_t shard = 0; shard < link->target_count; shard++) {
        const char *name = link->targets[shard].name;
        if (strlen(name) == length && memcmp(name, text, length) == 0)
            return (struct shard_id){shard, colon + 1};
    }
    refuse("the link '%s' has no target '%.*s'", link->name, (int)length, text);
}

/* All but the ids. */
static struct shard_job plan(const struct link_config *link, const char *const *given)
{
    struct shard_job job = {
        .link = link,
        .access = {link->user, link->password, link->ca_path, 10 * SECOND_NS},
        .queue = given['q'],
        .states = given['s'],
        .count = 50,
    };
    parse_value(given['t'], parse_period, &job.access.timeout_ns);
    parse_value(given['n'], parse_count, &job.count);
    parse_value(given['s'], parse_states, &(uint32_t){0});
    if (given['u']) {
        job.access.user = given['u'];
        if ((job.access.password = getenv(PASSWORD_VARIABLE)) == NULL)
            refuse("--user needs the password in $" PASSWORD_VARIABLE);
    }
    for (size_t shard = 0; shard < link->target_count; shard++) {
        if (job.queue == NULL && link->targets[shard].queue == NULL)
            refuse("the link '%s' pushes to an exchange, so name a queue with --queue", link->name);
    }
    return job;
}

static enum shards_status run(const struct link_config *link, const struct arguments *arguments)
{
    struct shard_job job = plan(link, arguments->given);
    /* Refuse a bad one while there is nothing to free. */
    for (size_t i = 0; i < arguments->id_count; i++)
        parse_id(link, arguments->ids[i]);
    struct shard_id *ids = must(calloc(arguments->id_count + 1, sizeof *ids));
    for (job.ids = ids; job.id_count < arguments->id_count; job.id_count++)
        ids[job.id_count] = parse_id(link, arguments->ids[job.id_count]);
    job.faults = must(json_array());

    json_t *result = arguments->verb->run(&job);
    if (arguments->given['j']) {
        set_value(result, "faults", json_incref(job.faults));
        json_dumpf(result, stdout, JSON_COMPACT);
        putchar('\n');
    } else {
        (arguments->given['r'] ? shards_print_body : arguments->verb->print)(result);
    }
    json_decref(result);
    json_decref(job.faults);
    free(ids);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return job.status;
    say("cannot write the result: %s", strerror(errno));
    return SHARDS_FAILED;
}

int shards_main(int count, char **words)
{
    /* Static, so that they are still reachable when a refusal exits. */
    static struct config config;
    static struct users users;
    struct arguments arguments = {.given['c'] = "/etc/ringlane/broker.conf"};
    read_arguments(count, words, &arguments);
    if (!config_read(arguments.given['c'], &config, &users))
        return SHARDS_FAILED;
    signal(SIGPIPE, SIG_IGN);

    size_t index = 0;
    while (index < config.link_count && strcmp(config.links[index].name, arguments.link) != 0)
        index++;
    enum shards_status status = SHARDS_MISSING;
    if (index < config.link_count)
        status = run(&config.links[index], &arguments);
    else
        say("%s has no link '%s'", arguments.given['c'], arguments.link);
    users_free(&users);
    config_free(&config);
    return (int)status;
}
