/* The commands that manage queues: create, ls, stat and drop. */
#include "arguments.h"
#include "attach.h"
#include "queue_list.h"
#include "report.h"
#include "result.h"
#include "units.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static void set_limit(json_t *object, const char *key, uint64_t limit)
{
    set_value(object, key, limit ? json_integer((json_int_t)limit) : json_null());
}

static json_t *describe_queue(const rlq_queue_stats *stats)
{
    json_t *queue = json_object();
    set_text(queue, "name", stats->name);
    set_number(queue, "ready", stats->ready);
    set_number(queue, "taken", stats->taken);
    /* No call can put a message in these two states. */
    set_number(queue, "delayed", 0);
    set_number(queue, "buried", 0);
    set_number(queue, "body_bytes", stats->body_bytes);
    set_number(queue, "memory_bytes", stats->memory_bytes);
    set_number(queue, "handles", stats->handles);
    set_number(queue, "waiting_consumers", stats->waiting_consumers);
    set_number(queue, "waiting_producers", stats->waiting_producers);

    set_number(queue, "total_put", stats->total_put);
    set_number(queue, "total_acked", stats->total_acked);
    set_number(queue, "total_redelivered", stats->total_redelivered);
    set_number(queue, "total_dropped", stats->total_dropped);

    set_value(queue, "durable", json_boolean(!(stats->flags & RLQ_QUEUE_MEMORY)));
    set_value(queue, "drop_oldest", json_boolean(stats->flags & RLQ_QUEUE_DROP_OLDEST));
    set_limit(queue, "max_messages", stats->max_messages);
    set_limit(queue, "max_bytes", stats->max_bytes);
    set_limit(queue, "max_memory_bytes", stats->max_memory_bytes);
    set_limit(queue, "alignment", stats->alignment);
    return queue;
}

static int print_queue(const struct call *call, rlq_store *store)
{
    rlq_queue_stats stats = {.struct_size = sizeof stats};
    int rc = rlq_stat(store, call->queue_name, &stats);
    if (rc == 0)
        print_result(call, describe_queue(&stats));
    return rc;
}

static const char *parse_alignment(const char *text, void *target)
{
    uint64_t size_bytes;
    if (parse_size(text, &size_bytes) || size_bytes > 4096 || (size_bytes & (size_bytes - 1)))
        return "a power of two up to 4096";
    *(uint32_t *)target = (uint32_t)size_bytes;
    return NULL;
}

enum status command_create(struct call *call)
{
    rlq_queue_options options = {.struct_size = sizeof options};
    bool memory = false;
    bool drop_oldest = false;
    const struct flag flags[] = {
        {"memory", 0, NULL, NULL, &memory, "Keep it in memory alone, until a reboot (required)"},
        {"max-messages", 0, "N", parse_count, &options.max_messages, "Hold at most N messages"},
        {"max-bytes", 0, "SIZE", parse_size, &options.max_bytes,
         "Hold at most this much in bodies"},
        {"max-memory", 0, "SIZE", parse_size, &options.max_memory_bytes,
         "Its share of the budget (default: half)"},
        {"drop-oldest", 0, NULL, NULL, &drop_oldest,
         "At a limit, discard the oldest message instead of waiting"},
        {"alignment", 0, "SIZE", parse_alignment, &options.alignment,
         "Align bodies at least this large to a multiple of it"},
        {0},
    };
    parse_arguments(call, flags);

    /* The library would refuse too, but only after we had made a store for nothing. */
    if (!memory) {
        say("this version has no durable queues; for one that survives any process but not a "
            "reboot, run: ringlane create %s --memory",
            name_for_shell(call));
        return STATUS_FAILED;
    }
    options.flags = RLQ_QUEUE_MEMORY | (drop_oldest ? RLQ_QUEUE_DROP_OLDEST : 0);

    rlq_store *store = NULL;
    rlq_queue *queue = NULL;
    int rc = rlq_open(call->store_path, NULL, &store);
    if (rc == 0)
        rc = rlq_queue_open(store, call->queue_name, &options, &queue);
    if (rc == 0) {
        rlq_queue_close(queue);
        rc = call->json ? print_queue(call, store) : 0;
    }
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
    printf("%10s %10s %11s %8s  %s\n", "READY", "TAKEN", "MEMORY", "HANDLES", "NAME");
    for (size_t i = 0; i < list->count; i++) {
        const rlq_queue_stats *queue = &list->queues[i];
        printf("%10" PRIu64 " %10" PRIu64 " %11s %8" PRIu32 "  ", queue->ready, queue->taken,
               format_size(queue->memory_bytes).text, queue->handles);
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

enum status command_stat(struct call *call)
{
    parse_arguments(call, NULL);
    rlq_store *store = NULL;
    int rc = attach_store(call, &store);
    if (rc == 0)
        rc = print_queue(call, store);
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
