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
    STATUS_MISSING = 3,   /* No such store, queue, message or schedule. */
    STATUS_TIMED_OUT = 4, /* No message, or no room, within the time allowed. */
    STATUS_DAMAGED = 5,
};

/* One run of the program. */
struct call {
    const struct command *command; /* NULL until the command line has named one. */
    int argc;                      /* What is left to parse, from the command's name on. */
    char **argv;

    const char *store_path; /* NULL: the default store. */
    bool json;
    const char *queue_name;
    const char *second_name; /* Of the target queue, or of the schedule. */
    const char *body;
    const char *file; /* NULL or "-": standard input or output. */
    uint64_t *ids;    /* Freed by main(). */
    size_t id_count;
    char **handler; /* A program and its arguments, up to a NULL. */
};

enum operands {
    OPERANDS_NONE,
    OPERANDS_FILE, /* It is optional. */
    OPERANDS_QUEUE,
    OPERANDS_QUEUE_AND_BODY, /* The body is optional. */
    OPERANDS_QUEUE_AND_HANDLER,
    OPERANDS_QUEUE_AND_ID,
    OPERANDS_QUEUE_AND_IDS,
    OPERANDS_QUEUE_AND_ANY_IDS,
    OPERANDS_TWO_QUEUES_AND_ANY_IDS,
    OPERANDS_QUEUE_AND_SCHEDULE,
    OPERANDS_QUEUE_SCHEDULE_AND_BODY,
};

struct command {
    const char *name;
    enum operands operands;
    enum status (*run)(struct call *call);
    const char *summary;
};

enum status command_init(struct call *call);
enum status command_info(struct call *call);
enum status command_destroy(struct call *call);

enum status command_create(struct call *call);
enum status command_configure(struct call *call);
enum status command_ls(struct call *call);
enum status command_stat(struct call *call);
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

enum status command_export(struct call *call);
enum status command_import(struct call *call);

enum status command_check(struct call *call);
enum status command_compact(struct call *call);
enum status command_gc(struct call *call);

#endif
