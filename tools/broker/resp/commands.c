#include "commands.h"

#include <ctype.h>
#include <stdio.h>

/* The most that an error quotes of a request. */
#define QUOTED_BYTES 128

static handler run_help, run_command_info, run_command_count, run_command_list, run_command_docs;

#define HELP(container)                                                                            \
    {container "|help", run_help, 2, .usage = ""},                                                 \
    {                                                                                              \
        0                                                                                          \
    }

static const struct command xgroup_commands[] = {
    {"xgroup|create", run_xgroup_create, -5, WRITES, 2, 2,
     .usage = "key group id|$ [MKSTREAM] [ENTRIESREAD count]"},
    {"xgroup|setid", run_xgroup_setid, -5, WRITES, 2, 2,
     .usage = "key group id|$ [ENTRIESREAD count]"},
    {"xgroup|destroy", run_xgroup_destroy, 4, WRITES, 2, 2, .usage = "key group"},
    {"xgroup|createconsumer", run_xgroup_createconsumer, 5, WRITES, 2, 2,
     .usage = "key group consumer"},
    {"xgroup|delconsumer", run_xgroup_delconsumer, 5, WRITES, 2, 2, .usage = "key group consumer"},
    HELP("xgroup"),
};

static const struct command xinfo_commands[] = {
    {"xinfo|stream", run_xinfo_stream, -3, READS, 2, 2, .usage = "key [FULL [COUNT count]]"},
    {"xinfo|groups", run_xinfo_groups, 3, READS, 2, 2, .usage = "key"},
    {"xinfo|consumers", run_xinfo_consumers, 4, READS, 2, 2, .usage = "key group"},
    HELP("xinfo"),
};

static const struct command client_commands[] = {
    {"client|id", run_client_id, 2, .usage = ""},
    {"client|getname", run_client_getname, 2, .usage = ""},
    {"client|setname", run_client_setname, 3, .usage = "name"},
    {"client|setinfo", run_client_setinfo, 4, .usage = "LIB-NAME|LIB-VER value"},
    {"client|info", run_client_info, 2, .usage = ""},
    {"client|list", run_client_list, 2, .usage = ""},
    HELP("client"),
};

static const struct command command_commands[] = {
    {"command|count", run_command_count, 2, .usage = ""},
    {"command|list", run_command_list, 2, .usage = ""},
    {"command|info", run_command_info, -2, .usage = "[command ...]"},
    {"command|docs", run_command_docs, -2, .usage = "[command ...]"},
    HELP("command"),
};

static const struct command config_commands[] = {
    {"config|get", run_config_get, -3, .usage = "pattern [pattern ...]"},
    HELP("config"),
};

#define ONE_KEY .first_key = 1, .last_key = 1
#define ALL_KEYS .first_key = 1, .last_key = -1

/* It is searched in order, so the busiest come first. */
static const struct command commands[] = {
    {"xadd", run_xadd, -5, WRITES, ONE_KEY},
    {"xack", run_xack, -4, WRITES, ONE_KEY},
    {"xreadgroup", run_xreadgroup, -7, .flags = WRITES | MAY_BLOCK | HAS_MOVABLE_KEYS},
    {"xread", run_xread, -4, .flags = READS | MAY_BLOCK | HAS_MOVABLE_KEYS},
    {"rpush", run_rpush, -3, WRITES, ONE_KEY},
    {"lpop", run_lpop, -2, WRITES, ONE_KEY},
    {"blpop", run_blpop, -3, WRITES | MAY_BLOCK, .first_key = 1, .last_key = -2},
    {"ping", run_ping, .arity = -1},
    {"multi", run_multi, 1, .flags = IS_NOT_QUEUED},
    {"exec", run_exec, 1, .flags = IS_NOT_QUEUED},
    {"discard", run_discard, 1, .flags = IS_NOT_QUEUED},
    {"xrange", run_xrange, -4, READS, ONE_KEY},
    {"xrevrange", run_xrevrange, -4, READS, ONE_KEY},
    {"xlen", run_xlen, 2, READS, ONE_KEY},
    {"xdel", run_xdel, -3, WRITES, ONE_KEY},
    {"xtrim", run_xtrim, -4, WRITES, ONE_KEY},
    {"xsetid", run_xsetid, -3, WRITES, ONE_KEY},
    {"xpending", run_xpending, -3, READS, ONE_KEY},
    {"xclaim", run_xclaim, -6, WRITES, ONE_KEY},
    {"xautoclaim", run_xautoclaim, -6, WRITES, ONE_KEY},
    {"xgroup", NULL, -2, .subcommands = xgroup_commands},
    {"xinfo", NULL, -2, .subcommands = xinfo_commands},
    {"llen", run_llen, 2, READS, ONE_KEY},
    {"lrange", run_lrange, 4, READS, ONE_KEY},
    {"del", run_del, -2, WRITES, ALL_KEYS},
    {"unlink", run_del, -2, WRITES, ALL_KEYS},
    {"exists", run_exists, -2, READS, ALL_KEYS},
    {"type", run_type, 2, READS, ONE_KEY},
    {"ttl", run_ttl, 2, READS, ONE_KEY},
    {"pttl", run_ttl, 2, READS, ONE_KEY},
    {"keys", run_keys, 2, .flags = READS},
    {"scan", run_scan, -2, .flags = READS},
    {"dbsize", run_dbsize, 1, .flags = READS},
    {"flushdb", run_flushdb, -1, .flags = WRITES},
    {"flushall", run_flushall, -1, .flags = WRITES},
    {"hello", run_hello, -1, .flags = NEEDS_NO_LOGIN},
    {"auth", run_auth, -2, .flags = NEEDS_NO_LOGIN},
    {"reset", run_reset, 1, .flags = NEEDS_NO_LOGIN | IS_NOT_QUEUED},
    {"quit", run_quit, -1, .flags = NEEDS_NO_LOGIN | IS_NOT_QUEUED},
    {"select", run_select, .arity = 2},
    {"echo", run_echo, .arity = 2},
    {"client", NULL, -2, .subcommands = client_commands},
    {"command", run_command_info, -1, .subcommands = command_commands},
    {"config", NULL, -2, .subcommands = config_commands},
    {"info", run_info, .arity = -1},
    {"time", run_time, .arity = 1},
    {0},
};

/* Finding them ---------------------------------------------------------------- */

static const struct command *find_in(const struct command *table, size_t prefix_bytes,
                                     struct word name)
{
    for (; table->name != NULL; table++) {
        if (word_is(name, table->name + prefix_bytes))
            return table;
    }
    return NULL;
}

const struct command *command_find(const struct request *request)
{
    const struct command *command = find_in(commands, 0, request->words[0]);
    if (command == NULL || command->subcommands == NULL || request->count == 1)
        return command;
    return find_in(command->subcommands, strlen(command->name) + 1, request->words[1]);
}

/* With a space for the bar of a subcommand. */
static struct name in_capitals(const char *name)
{
    struct name capitals = {""};
    for (size_t i = 0; name[i] != '\0'; i++)
        capitals.text[i] = (char)(name[i] == '|' ? ' ' : toupper((unsigned char)name[i]));
    return capitals;
}

static void refuse_subcommand(struct session *session, const struct request *request,
                              const char *what)
{
    reply_error(session, "ERR unknown subcommand %s'%.*s'. Try %s HELP.", what, QUOTED_BYTES,
                request->words[1].data, in_capitals(request->words[0].data).text);
}

void reply_bad_subcommand(struct session *session, const struct request *request)
{
    refuse_subcommand(session, request, "or wrong number of arguments for ");
}

void reply_unknown_command(struct session *session, const struct request *request)
{
    if (find_in(commands, 0, request->words[0]) != NULL) {
        refuse_subcommand(session, request, "");
        return;
    }
    char quoted[QUOTED_BYTES + sizeof "'' "] = "";
    int used = 0;
    for (size_t i = 1; i < request->count && used < QUOTED_BYTES; i++)
        used += snprintf(quoted + used, sizeof quoted - (size_t)used, "'%.*s' ",
                         QUOTED_BYTES - used, request->words[i].data);
    reply_error(session, "ERR unknown command '%.*s', with args beginning with: %s", QUOTED_BYTES,
                request->words[0].data, quoted);
}

/* Describing them ------------------------------------------------------------- */

static size_t count_of(const struct command *table)
{
    size_t count = 0;
    while (table != NULL && table[count].name != NULL)
        count++;
    return count;
}

static void run_help(struct session *session, struct request request)
{
    request.count = 1;
    const struct command *table = command_find(&request)->subcommands;
    reply_array(session, count_of(table));
    for (; table->name != NULL; table++) {
        char line[2 * sizeof(struct name)];
        snprintf(line, sizeof line, "%s%s%s", in_capitals(table->name).text,
                 *table->usage != '\0' ? " " : "", table->usage);
        reply_status(session, line);
    }
}

/* All but the last part, which is its subcommands. */
static void describe(struct session *session, const struct command *command)
{
    static const char *const flags[] = {"readonly", "write", "blocking", "movablekeys", "no_auth"};
    reply_array(session, 10);
    reply_text(session, command->name);
    reply_integer(session, command->arity);
    reply_set(session, (uint64_t)__builtin_popcount(command->flags & ~(unsigned)IS_NOT_QUEUED));
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++) {
        if (command->flags & 1U << i)
            reply_status(session, flags[i]);
    }
    reply_integer(session, command->first_key);
    reply_integer(session, command->last_key);
    reply_integer(session, command->first_key != 0);
    for (int i = 0; i < 3; i++) /* No categories, tips or key specifications. */
        reply_set(session, 0);
}

static void describe_with_subcommands(struct session *session, const struct command *command)
{
    describe(session, command);
    size_t count = count_of(command->subcommands);
    reply_array(session, count);
    for (size_t i = 0; i < count; i++) {
        describe(session, &command->subcommands[i]);
        reply_array(session, 0);
    }
}

/* The i-th that a request names, or of all if it names none. */
static const struct command *named_by(const struct request *request, size_t i)
{
    return request->count > 2 ? find_in(commands, 0, request->words[2 + i]) : &commands[i];
}

static size_t count_named_by(const struct request *request)
{
    return request->count > 2 ? request->count - 2 : count_of(commands);
}

static void run_command_info(struct session *session, struct request request)
{
    size_t count = count_named_by(&request);
    reply_array(session, count);
    int rc = 0;
    for (size_t i = 0; i < count && (rc = reply_check_size(session, 0)) == 0; i++) {
        const struct command *command = named_by(&request, i);
        if (command != NULL)
            describe_with_subcommands(session, command);
        else
            reply_null(session);
    }
    reply_if_failure(session, rc);
}

static void run_command_docs(struct session *session, struct request request)
{
    size_t mark = reply_mark(session);
    size_t found = 0;
    for (size_t i = 0, count = count_named_by(&request); i < count; i++) {
        const struct command *command = named_by(&request, i);
        if (command == NULL)
            continue;
        reply_text(session, command->name);
        reply_map(session, 1);
        reply_text(session, "group");
        reply_text(session, command->name[0] == 'x' ? "stream" : "generic");
        found++;
    }
    reply_insert_map(session, mark, found);
}

static void run_command_count(struct session *session, struct request request)
{
    reply_count(session, count_named_by(&request));
}

static void run_command_list(struct session *session, struct request request)
{
    reply_array(session, count_named_by(&request));
    for (const struct command *command = commands; command->name != NULL; command++)
        reply_text(session, command->name);
}
