/* The commands that change messages nobody holds: delete, purge, kick and move. */
#include "arguments.h"
#include "attach.h"
#include "message.h"
#include "report.h"
#include "result.h"
#include "stop.h"
#include "units.h"

#include <errno.h>

enum verb {
    REMOVE,
    KICK,
    MOVE,
};

/* It applies to the call's ids if there are any, and otherwise to `states` and `limit`. */
struct change {
    enum verb verb;
    const char *done_word;
    uint32_t states;
    uint64_t limit;

    rlq_queue *queue;
    rlq_queue *target;
    uint64_t count;
};

static int change_one(const struct change *change, uint64_t id)
{
    if (change->verb == MOVE)
        return rlq_move(change->queue, id, change->target);
    return change->verb == KICK ? rlq_kick(change->queue, id) : rlq_delete(change->queue, id);
}

static int change_by_state(struct change *change)
{
    if (change->verb == MOVE)
        return rlq_move_all(change->queue, change->states, change->limit, change->target,
                            &change->count);
    if (change->verb == KICK)
        return rlq_kick_all(change->queue, change->states, change->limit, &change->count);
    return rlq_purge(change->queue, change->states, &change->count);
}

/* As rm(1) does, go on after a fault that concerns one id alone. The first sets the status. */
static enum status change_by_id(const struct call *call, struct change *change)
{
    enum status first = STATUS_OK;
    for (size_t i = 0; i < call->id_count && !stop_requested(); i++) {
        int rc = change_one(change, call->ids[i]);
        change->count += rc == 0;
        first = first_failure(first, report(rc));
        if (rc < 0 && rc != -ENOENT && rc != -EBUSY && rc != -EALREADY && rc != -EMSGSIZE)
            break;
    }
    return first;
}

static enum status run_change(const struct call *call, struct change *change)
{
    struct attachment attachment;
    enum status status = attach_queue_now(call, &attachment);
    if (status != STATUS_OK)
        return status;
    change->queue = attachment.queue;
    if (change->verb == MOVE)
        status = attach_second_queue(call, &attachment, &change->target);
    if (status == STATUS_OK) {
        status = call->id_count ? change_by_id(call, change) : report(change_by_state(change));
        /* After a failure too: some may be done by then. */
        if (change->count > 0)
            status =
                first_failure(status, confirm_changes(&attachment, "a power loss may undo this"));
        print_count(call, change->done_word, change->count);
    }
    detach_queue(&attachment);
    return status;
}

static const char *parse_unheld_states(const char *text, void *target)
{
    if (parse_states(text, target) || *(uint32_t *)target & RLQ_TAKEN)
        return "ready, delayed or buried, or several with commas between (a taken message is its "
               "holder's alone)";
    return NULL;
}

static const char *parse_kickable_states(const char *text, void *target)
{
    if (parse_states(text, target) || *(uint32_t *)target & (RLQ_READY | RLQ_TAKEN))
        return "buried, delayed, or both with a comma between";
    return NULL;
}

/* Messages are chosen by ids, -n or --all: exactly one of them. */
static void parse_selection(struct call *call, struct change *change, struct flag state_flag,
                            uint32_t default_states)
{
    bool all = false;
    const struct flag flags[] = {
        {"count", 'n', "N", parse_count, &change->limit, "Instead of ids: the first N messages"},
        {"all", 0, NULL, NULL, &all, "Instead of ids: every message"},
        state_flag,
        {0},
    };
    parse_arguments(call, flags);
    refuse_together(call, all && change->limit, "-n and --all");
    refuse_together(call, call->id_count && (all || change->limit || change->states),
                    "ids and -n, --all or --state");
    if (!call->id_count && !all && !change->limit)
        usage_error(call, "%s needs ids, -n N or --all", call->command->name);
    if (all)
        change->limit = UINT64_MAX;
    if (!change->states)
        change->states = default_states;
}

enum status command_delete(struct call *call)
{
    parse_arguments(call, NULL);
    return run_change(call, &(struct change){.verb = REMOVE, .done_word = "deleted"});
}

enum status command_purge(struct call *call)
{
    struct change change = {.verb = REMOVE, .done_word = "purged"};
    const struct flag flags[] = {
        {"state", 0, "STATES", parse_unheld_states, &change.states,
         "Only these: ready, delayed, buried (default: all three)"},
        {0},
    };
    parse_arguments(call, flags);
    if (!change.states)
        change.states = RLQ_READY | RLQ_DELAYED | RLQ_BURIED;
    return run_change(call, &change);
}

enum status command_kick(struct call *call)
{
    struct change change = {.verb = KICK, .done_word = "kicked"};
    parse_selection(call, &change,
                    (struct flag){"state", 0, "STATES", parse_kickable_states, &change.states,
                                  "With -n or --all: buried (the default), delayed"},
                    RLQ_BURIED);
    return run_change(call, &change);
}

enum status command_move(struct call *call)
{
    struct change change = {.verb = MOVE, .done_word = "moved"};
    parse_selection(call, &change,
                    (struct flag){"state", 0, "STATES", parse_unheld_states, &change.states,
                                  "With -n or --all: ready (the default), delayed, buried"},
                    RLQ_READY);
    return run_change(call, &change);
}
