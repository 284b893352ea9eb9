/* ringlane group, and its verbs that manage and inspect groups. */
#include "attach.h"
#include "entry_id.h"
#include "message.h"
#include "report.h"
#include "result.h"
#include "settings.h"
#include "statistics.h"
#include "stop.h"
#include "units.h"

#include <errno.h>

static int print_group(const struct call *call, rlq_group *group)
{
    rlq_group_stats stats = {.struct_size = sizeof stats};
    int rc = rlq_group_stat(group, &stats);
    if (rc == 0)
        print_result(call, describe_group(&stats));
    return rc;
}

/* Ends a verb that changes a group: in silence, or with the group as JSON. */
static enum status finish_change(const struct call *call, int rc, struct attachment *attachment)
{
    return report_and_detach(rc == 0 && call->json ? print_group(call, attachment->group) : rc,
                             attachment);
}

static enum status group_create(struct call *call)
{
    struct start start = {0};
    const struct flag flags[] = {
        {"from", 0, "POSITION", parse_position, &start.from,
         "Its first entry: an id, a time, or $ for new ones (default: the oldest)"},
        {"after", 0, "POSITION", parse_position, &start.after, "The same, but leave that one out"},
        {0},
    };
    rlq_group_options options;
    parse_group_settings(call, flags, &options);
    refuse_together(call, start.from.kind && start.after.kind, "--from and --after");

    struct attachment attachment;
    enum status status = attach_now(call, STREAM, &attachment);
    if (status != STATUS_OK)
        return status;
    rlq_store *store = attachment.store;
    options.after = id_before_start(&start, attachment.last_id);
    options.flags = RLQ_GROUP_NEW;
    int rc = rlq_group_open(store, call->name, call->second_name, &options, &attachment.group);
    if (rc == -EEXIST) {
        options.flags = 0;
        rc = rlq_group_open(store, call->name, call->second_name, &options, &attachment.group);
        if (rc == 0 && find_given_flag(call, flags))
            say("'%s' exists already, and stays where it is; 'ringlane group seek' moves it",
                call->second_name);
    }
    return finish_change(call, rc, &attachment);
}

static enum status group_configure(struct call *call)
{
    rlq_group_options options;
    if (!parse_group_settings(call, NULL, &options))
        usage_error(call, "group configure needs a setting to change, such as --ttr 30s");
    struct attachment attachment;
    enum status status = attach_now(call, GROUP, &attachment);
    if (status != STATUS_OK)
        return status;
    return finish_change(call, rlq_group_configure(attachment.group, &options), &attachment);
}

static enum status group_seek(struct call *call)
{
    bool after = false;
    const struct flag flags[] = {
        {"after", 0, NULL, NULL, &after, "Leave the entry at POSITION out"},
        {0},
    };
    parse_arguments(call, flags);
    struct start start = {0};
    const char *expected = parse_position(call->items[0], after ? &start.after : &start.from);
    if (expected)
        usage_error(call, "'%s' is not a position: expected %s", call->items[0], expected);

    struct attachment attachment;
    enum status status = attach_now(call, GROUP, &attachment);
    if (status != STATUS_OK)
        return status;
    rlq_entry_id id = id_before_start(&start, attachment.last_id);
    return finish_change(call, rlq_group_seek(attachment.group, id, 0, RLQ_UNLIMITED), &attachment);
}

/* For a verb with no flags of its own. `act` returns as the library does. */
static enum status run_plain_verb(struct call *call, enum subject subject,
                                  int (*act)(const struct call *, const struct attachment *))
{
    parse_arguments(call, NULL);
    struct attachment attachment;
    enum status status = attach_now(call, subject, &attachment);
    return status == STATUS_OK ? report_and_detach(act(call, &attachment), &attachment) : status;
}

static int show_group(const struct call *call, const struct attachment *attachment)
{
    return print_group(call, attachment->group);
}

static enum status group_stat(struct call *call)
{
    return run_plain_verb(call, GROUP, show_group);
}

static int drop_group(const struct call *call, const struct attachment *attachment)
{
    int rc = rlq_group_drop(attachment->store, call->name, call->second_name);
    if (rc == 0)
        print_if_json(call, json_pack("{sb}", "dropped", true));
    return rc;
}

static enum status group_drop(struct call *call)
{
    return run_plain_verb(call, STREAM, drop_group);
}

static int collect_group(const rlq_group_stats *stats, void *rows)
{
    append_value(rows, describe_group(stats));
    return 0;
}

static int list_groups(const struct call *call, const struct attachment *attachment)
{
    static const struct column columns[] = {
        {"LAG", "lag", 10},
        {"PENDING", "pending", 10},
        {"MISSED", "missed", 10},
        {"CONSUMERS", "consumers", 10},
        {"POSITION", "position", 21},
        {"NAME", "name", 0},
        {0},
    };
    json_t *rows = must(json_array());
    int rc = rlq_list_groups(attachment->store, call->name, collect_group, rows);
    print_by_name(call, rc, columns, rows);
    return rc;
}

static enum status group_ls(struct call *call)
{
    return run_plain_verb(call, STREAM, list_groups);
}

static int collect_consumer(const rlq_consumer_stats *stats, void *rows)
{
    json_t *row = json_object();
    set_text(row, "name", stats->name);
    set_number(row, "taken", stats->taken);
    set_number(row, "idle_ns", (uint64_t)stats->idle_ns);
    append_value(rows, row);
    return 0;
}

static int list_consumers(const struct call *call, const struct attachment *attachment)
{
    static const struct column columns[] = {
        {"TAKEN", "taken", 10}, {"IDLE", "idle_ns", 10}, {"NAME", "name", 0}, {0}};
    json_t *rows = must(json_array());
    int rc = rlq_list_consumers(attachment->group, collect_consumer, rows);
    print_by_name(call, rc, columns, rows);
    return rc;
}

static enum status group_consumers(struct call *call)
{
    return run_plain_verb(call, GROUP, list_consumers);
}

static enum status group_remove_consumer(struct call *call)
{
    parse_arguments(call, NULL);
    struct attachment attachment;
    enum status status = attach_now(call, GROUP, &attachment);
    if (status != STATUS_OK)
        return status;
    uint64_t released = 0;
    status = report(rlq_group_remove_consumer(attachment.group, call->consumer, &released));
    if (status == STATUS_OK) {
        status = confirm_changes(&attachment, "a power loss may undo this");
        print_count(call, "released", released);
    }
    detach(&attachment);
    return status;
}

static const struct column pending_columns[] = {
    {"ID", "id", 21},
    {"STATE", "state", -7},
    {"ATTEMPT", "attempt", 7},
    {"IDLE", "idle_ns", 10},
    {"CONSUMER", "consumer", -16},
    {"REASON", "reason", 0},
    {0},
};

static int print_pending(const rlq_pending *pending, void *json)
{
    json_t *row = json_object();
    set_entry_id(row, "id", pending->id);
    set_text(row, "state", state_name(pending->state));
    set_number(row, "attempt", pending->attempts);
    set_number(row, "idle_ns", (uint64_t)pending->idle_ns);
    set_text(row, "consumer", pending->consumer);
    set_optional_text(row, "reason", pending->reason);
    if (*(bool *)json)
        print_json(json_incref(row));
    else
        print_table_row(pending_columns, row);
    json_decref(row);
    return ferror(stdout) || stop_requested();
}

static enum status group_pending(struct call *call)
{
    rlq_pending_filter filter = {.struct_size = sizeof filter};
    const struct flag flags[] = {
        {"consumer", 0, "NAME", parse_name, &filter.consumer, "Only this consumer's"},
        {"state", 0, "STATES", parse_states, &filter.states,
         "Only these: ready, taken, delayed, buried (default: all)"},
        {"min-idle", 0, "DURATION", parse_delay, &filter.min_idle_ns,
         "Only those delivered at least this long ago"},
        {"count", 'n', "N", parse_count, &filter.limit, "Show up to N entries (default: all)"},
        {0},
    };
    parse_arguments(call, flags);
    struct attachment attachment;
    enum status status = attach_now(call, GROUP, &attachment);
    if (status != STATUS_OK)
        return status;
    if (!call->json)
        print_headings(pending_columns);
    int rc = rlq_list_pending(attachment.group, &filter, print_pending, &call->json);
    return report_and_detach(rc, &attachment);
}

enum status command_group(struct call *call)
{
    static const struct command verbs[] = {
        {"group create", OPERANDS_GROUP, group_create, "Create a group"},
        {"group configure", OPERANDS_GROUP, group_configure, "Change its settings"},
        {"group take", OPERANDS_CONSUMER, command_group_take,
         "Print entries, and ack those written out"},
        {"group ack", OPERANDS_GROUP_AND_IDS, command_group_ack, "Finish with pending entries"},
        {"group fail", OPERANDS_CONSUMER_AND_IDS, command_group_fail,
         "Have entries retried after the back-off"},
        {"group claim", OPERANDS_CONSUMER_AND_ANY_IDS, command_group_claim,
         "Take pending entries over, and print them"},
        {"group pending", OPERANDS_GROUP, group_pending, "List the entries that are not yet acked"},
        {"group consumers", OPERANDS_GROUP, group_consumers, "List its consumers"},
        {"group remove-consumer", OPERANDS_CONSUMER, group_remove_consumer,
         "Remove one, and release its entries"},
        {"group seek", OPERANDS_GROUP_AND_POSITION, group_seek, "Go on from an id, a time, - or $"},
        {"group stat", OPERANDS_GROUP, group_stat, "Show its lag, counts and settings"},
        {"group ls", OPERANDS_STREAM, group_ls, "List a stream's groups"},
        {"group drop", OPERANDS_GROUP, group_drop, "Remove a group and its pending list"},
        {0},
    };
    parse_verb(call, verbs);
    return call->command->run(call);
}
