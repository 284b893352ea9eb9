/* What a command is, and the commands that there are. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Exit codes. Scripts depend on them, and ringlane(1) lists them. */
enum status {
    STATUS_OK = 0,
    STATUS_FAILED = 1,
    STATUS_USAGE = 2,
    STATUS_MISSING = 3,   /* No such store, queue, message or the like; or no route. */
    STATUS_TIMED_OUT = 4, /* No message, or no room, within the time allowed. */
    STATUS_DAMAGED = 5,
};

enum {
    MAX_FLAGS = 48 /* Of one command. */
};

/* One run of the program. */
struct call {
    const struct command *command; /* NULL until the command line has named one. */
    int argc;                      /* What is left to parse, from the command's name on. */
    char **argv;

    const char *store_path; /* NULL: the default store. */
    bool json;
    bool traces;
    bool traces_bodies;
    const char *name;        /* Of the queue, stream or exchange. */
    const char *second_name; /* Of the target, schedule, destination or group. */
    const char *consumer;
    const char *key;
    const char *body;
    const char *file;   /* NULL or "-": standard input or output. */
    const char **items; /* The ids, patterns or position that come last. Freed by main(). */
    size_t item_count;
    uint64_t *ids;  /* The items, if they are messages' ids. Freed by main(). */
    char **handler; /* A program and its arguments, up to a NULL. */

    const char *given_flags[MAX_FLAGS]; /* The names of those on the command line, among NULLs. */
};

enum operands {
    OPERANDS_NONE,
    OPERANDS_FILE, /* It is optional. */
    OPERANDS_NAME, /* Of a queue or a stream. */
    OPERANDS_NAME_AND_IDS,

    OPERANDS_QUEUE,
    OPERANDS_QUEUE_AND_BODY, /* A body is always optional. */
    OPERANDS_QUEUE_AND_HANDLER,
    OPERANDS_QUEUE_AND_ID,
    OPERANDS_QUEUE_AND_ANY_IDS,
    OPERANDS_TWO_QUEUES_AND_ANY_IDS,
    OPERANDS_QUEUE_AND_SCHEDULE,
    OPERANDS_QUEUE_SCHEDULE_AND_BODY,

    OPERANDS_EXCHANGE,
    OPERANDS_EXCHANGE_KEY_AND_BODY,
    OPERANDS_EXCHANGE_AND_PATTERNS,
    OPERANDS_BINDING,

    OPERANDS_LINK_VERB,

    OPERANDS_STREAM,
    OPERANDS_STREAM_AND_BODY,
    OPERANDS_VERB,
    OPERANDS_GROUP,
    OPERANDS_GROUP_AND_IDS,
    OPERANDS_GROUP_AND_POSITION,
    OPERANDS_CONSUMER,
    OPERANDS_CONSUMER_AND_IDS,
    OPERANDS_CONSUMER_AND_ANY_IDS,
};

struct command {
    const char *name; /* A verb's starts with its command's, as in "group take". */
    enum operands operands;
    enum status (*run)(struct call *call);
    const char *summary;
};

enum status command_init(struct call *call);
enum status command_info(struct call *call);
enum status command_metrics(struct call *call);
enum status command_destroy(struct call *call);

enum status command_create(struct call *call);
enum status command_configure(struct call *call);
enum status command_ls(struct call *call);
enum status command_stat(struct call *call);
enum status command_top(struct call *call);
enum status command_trace(struct call *call);
enum status command_drop(struct call *call);

enum status command_put(struct call *call);
enum status command_take(struct call *call);
enum status command_work(struct call *call);

enum status command_peek(struct call *call);
enum status command_browse(struct call *call);

enum status command_delete(struct call *call);
enum status command_purge(struct call *call);
enum status command_kick(struct call *call);
enum status command_move(struct call *call);

enum status command_schedule(struct call *call);
enum status command_unschedule(struct call *call);
enum status command_schedules(struct call *call);

enum status command_exchange(struct call *call);
enum status command_exchanges(struct call *call);
enum status command_bind(struct call *call);
enum status command_unbind(struct call *call);
enum status command_publish(struct call *call);
enum status command_subscribe(struct call *call);

enum status command_append(struct call *call);
enum status command_read(struct call *call);
enum status command_trim(struct call *call);

enum status command_group(struct call *call);
enum status command_group_take(struct call *call);
enum status command_group_claim(struct call *call);
enum status command_group_ack(struct call *call);
enum status command_group_fail(struct call *call);

enum status command_shards(struct call *call);

enum status command_export(struct call *call);
enum status command_import(struct call *call);

enum status command_check(struct call *call);
enum status command_compact(struct call *call);
enum status command_gc(struct call *call);

#endif
