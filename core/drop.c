#include "core/drop.h"

#include "core/catalog.h"
#include "core/each.h"
#include "core/holder.h"
#include "core/transfer.h"
#include "core/wait.h"
#include "core/wal/confirm.h"

#include <ringlane/admin.h>

static int discard(struct source *record, void *context)
{
    (void)context;
    return MIN(transfer_out(record, EVENT(COUNT_DROPPED)), 0);
}

void drop_with_handle(rlq_queue *queue)
{
    if (!catalog_drop(queue->store, queue->ref))
        return;
    for (enum side side = 0; side < SIDES; side++)
        wake_waiters(queue, side, UINT32_MAX);
    confirm_log_drop(queue->store, &queue->shared->settings);
    atomic_store(&queue->shared->drop_is_logged, true);
    queue->is_logged = false;

    /* Other handles may stay open for a long time, and must not keep the backlog. */
    if (holders_in_use(queue->store, queue->ref) > 1) {
        (void)each_message(queue,
                           (ALL_STATES & ~(queue->role == ROLE_QUEUE ? RLQ_TAKEN : 0U)) |
                               NAMED_RECORDS | IN_ANY_ORDER,
                           UINT64_MAX, discard, NULL);
        index_fit(&queue->pins, &queue->shared->parking.index, 0);
    }
}

void drop_queue(rlq_store *store, struct queue_ref ref)
{
    rlq_queue *queue;
    if (handle_attach(store, ref, &queue) == 0) {
        drop_with_handle(queue);
        handle_detach(queue);
    }
}

static int drop_if_group_of(struct queue_ref ref, const struct queue_settings *settings,
                            void *context)
{
    const rlq_queue *stream = context;
    if (settings->scope == stream->shared->settings.id)
        drop_queue(stream->store, ref);
    return 0;
}

int drop_by_name(rlq_store *store, struct catalog_name name)
{
    rlq_queue *queue;
    int rc = handle_attach_by_name(store, name, &queue);
    if (rc != 0)
        return rc;
    drop_with_handle(queue);
    if (name.role == ROLE_STREAM) /* If we die first, a sweep does this. */
        catalog_each(store, ROLE_GROUP, drop_if_group_of, queue);
    handle_detach(queue);
    return confirm_catalog(store);
}

int rlq_drop(rlq_store *store, const char *name)
{
    int rc = drop_by_name(store, (struct catalog_name){ROLE_QUEUE, name, 0});
    return rc == -EPROTOTYPE ? drop_by_name(store, (struct catalog_name){ROLE_STREAM, name, 0})
                             : rc;
}
