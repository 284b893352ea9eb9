/* The commands that manage queues: create, configure, ls, stat and drop. */
#include "arguments.h"
#include "attach.h"
#include "queue_list.h"
#include "report.h"
#include "result.h"
#include "settings.h"
#include "statistics.h"
#include "units.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int print_queue(const struct call *call, rlq_store *store)
{
    rlq_queue_stats stats = {.struct_size = sizeof stats};
    int rc = rlq_stat(store, call->queue_name, &stats);
    if (rc == 0)
        print_result(call, describe_queue(&stats));
    return rc;
}

/* Settings that are not given need not match, but a queue that looks durable had better be. */
static void warn_if_in_memory(const struct call *call, rlq_store *store)
{
    if (!is_durable(store, call->queue_name))
        say("'%s' exists already as a memory queue, and stays one", call->queue_name);
}

enum status command_create(struct call *call)
{
    struct settings settings;
    parse_settings(call, true, &settings);

    rlq_store *store = NULL;
    rlq_queue *queue = NULL;
    int rc = rlq_open(call->store_path, NULL, &store);
    if (rc == 0)
        rc = rlq_queue_open(store, call->queue_name, &settings.options, &queue);
    if (rc == 0) {
        rlq_queue_close(queue);
        if (!(settings.options.flags & RLQ_QUEUE_MEMORY))
            warn_if_in_memory(call, store);
        rc = call->json ? print_queue(call, store) : 0;
    }
    return report_and_close(rc, store);
}

enum status command_configure(struct call *call)
{
    struct settings settings;
    parse_settings(call, false, &settings);
    const rlq_queue_options unchanged = {.struct_size = sizeof unchanged};
    if (memcmp(&settings.options, &unchanged, sizeof unchanged) == 0)
        usage_error(call, "configure needs a setting to change, such as --ttr 30s");

    rlq_store *store = NULL;
    int rc = attach_store(call, &store);
    if (rc == 0)
        rc = rlq_configure(store, call->queue_name, &settings.options);
    if (rc == 0 && call->json)
        rc = print_queue(call, store);
    return report_and_close(rc, store);
}

static void print_list_as_json(const struct queue_list *list)
{
    json_t *queues = json_array();
    for (size_t i = 0; i < list->count; i++)
        append_value(queues, describe_queue(&list->queues[i]));
    print_json(queues);
}

/* Names come last, where neither their width nor their spaces can upset the columns. */
static void print_list_as_table(const struct queue_list *list)
{
    printf("%10s %10s %10s %10s %11s %8s  %-7s  %s\n", "READY", "TAKEN", "DELAYED", "BURIED",
           "MEMORY", "HANDLES", "KIND", "NAME");
    for (size_t i = 0; i < list->count; i++) {
        const rlq_queue_stats *queue = &list->queues[i];
        printf("%10" PRIu64 " %10" PRIu64 " %10" PRIu64 " %10" PRIu64 " %11s %8" PRIu32 "  %-7s  ",
               queue->ready, queue->taken, queue->delayed, queue->buried,
               format_size(queue->memory_bytes).text, queue->handles,
               queue->flags & RLQ_QUEUE_MEMORY ? "memory" : "durable");
        print_escaped_line(queue->name);
    }
}

enum status command_ls(struct call *call)
{
    parse_arguments(call, NULL);
    rlq_store *store = NULL;
    struct queue_list list = {0};
    int rc = attach_store(call, &store);
    if (rc == 0)
        rc = list_queues(store, BY_NAME, &list);
    enum status status = report_and_close(rc, store);

    if (rc == 0 && call->json)
        print_list_as_json(&list);
    else if (rc == 0)
        print_list_as_table(&list);
    free(list.queues);
    return status;
}

static int print_queue_in_full(const struct call *call, rlq_store *store)
{
    /* Before the handle is opened, so that it is not counted. */
    rlq_queue_stats stats = {.struct_size = sizeof stats};
    int rc = rlq_stat(store, call->queue_name, &stats);
    if (rc < 0)
        return rc;

    json_t *result = describe_queue(&stats);
    rlq_queue *queue;
    rc = open_existing_queue(store, call->queue_name, &queue);
    if (rc == 0)
        rc = describe_lanes_and_holders(result, queue);
    if (rc == -ENOSPC) { /* A full store is when the other figures are needed most. */
        say("lanes and holders are left out: %s", rlq_last_error());
        json_object_del(result, "lanes");
        json_object_del(result, "holders");
        rc = 0;
    }
    if (rc == 0)
        print_result(call, result);
    else
        json_decref(result);
    return rc;
}

enum status command_stat(struct call *call)
{
    bool brief = false;
    const struct flag flags[] = {
        {"brief", 0, NULL, NULL, &brief, "Leave out lanes and holders, which take longer to count"},
        {0},
    };
    parse_arguments(call, flags);
    rlq_store *store = NULL;
    int rc = attach_store(call, &store);
    if (rc == 0)
        rc = brief ? print_queue(call, store) : print_queue_in_full(call, store);
    return report_and_close(rc, store);
}

enum status command_drop(struct call *call)
{
    parse_arguments(call, NULL);
    rlq_store *store = NULL;
    int rc = attach_store(call, &store);
    if (rc == 0)
        rc = rlq_drop(store, call->queue_name);
    if (rc == 0)
        print_if_json(call, json_pack("{sb}", "dropped", true));
    return report_and_close(rc, store);
}
