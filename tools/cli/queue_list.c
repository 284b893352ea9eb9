/* Collects what rlq_list() visits, and sorts it. */
#include "queue_list.h"

#include "report.h"

#include <stdlib.h>
#include <string.h>

static int collect(const rlq_queue_stats *stats, void *context)
{
    struct queue_list *list = context;
    if (list->count == list->capacity) {
        list->capacity = list->capacity ? 2 * list->capacity : 16;
        list->queues = must(reallocarray(list->queues, list->capacity, sizeof *stats));
    }
    list->queues[list->count++] = *stats;
    return 0;
}

static int compare_names(const void *left, const void *right)
{
    const rlq_queue_stats *a = left;
    const rlq_queue_stats *b = right;
    return strcmp(a->name, b->name);
}

static int compare_sizes(const void *left, const void *right)
{
    const rlq_queue_stats *a = left;
    const rlq_queue_stats *b = right;
    if (a->memory_bytes == b->memory_bytes)
        return compare_names(a, b);
    return a->memory_bytes > b->memory_bytes ? -1 : 1;
}

int list_queues(rlq_store *store, enum queue_order order, struct queue_list *out)
{
    *out = (struct queue_list){0};
    int rc = rlq_list(store, collect, out);
    if (out->count > 0)
        qsort(out->queues, out->count, sizeof *out->queues,
              order == BY_NAME ? compare_names : compare_sizes);
    return rc;
}
