/* A sorted snapshot of a store's queues. */
#ifndef CLI_QUEUE_LIST_H
#define CLI_QUEUE_LIST_H

#include <ringlane/admin.h>

enum queue_order {
    BY_NAME,
    LARGEST_FIRST,
};

struct queue_list {
    rlq_queue_stats *queues; /* The caller frees it, after a failure too. */
    size_t count;
    size_t capacity;
};

/* Returns as rlq_list() does. */
int list_queues(rlq_store *store, enum queue_order order, struct queue_list *out);

#endif
