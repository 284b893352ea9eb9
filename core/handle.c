#include "core/handle.h"

#include "core/catalog.h"
#include "core/holder.h"
#include "core/limits.h"
#include "core/recover.h"
#include "core/segments.h"

#include <stdlib.h>

#define DEFAULT_MAX_LEASES 4096

/* A longer run keeps consumers waiting for its commit, and wastes more at a segment's end. */
#define MAX_PUT_RUN_BYTES (8 * KIB)

int handle_fail(const rlq_queue *queue)
{
    if (queue == NULL)
        return fail(EINVAL, "the queue handle is NULL");
    int rc = store_check_handle(queue->store);
    return rc < 0 ? rc : fail(EIDRM, "the queue '%s' was dropped", queue->shared->settings.name);
}

void handle_fit_to_share(rlq_queue *queue)
{
    uint32_t segment_bytes = largest_segment_bytes(queue);
    queue->max_run_bytes = (uint32_t)MIN(MAX_PUT_RUN_BYTES, segment_bytes / 4);
    queue->max_pinned_bytes = queue_limit(queue->store, &queue->shared->settings, COUNT_MEMORY) / 2;
    queue->announce_every_bytes = queue->has_exact_limit ? 0 : segment_bytes;
}

static int add_boards(rlq_queue *queue)
{
    struct pins *pins = &queue->pins;
    FOR_EACH_BOARD (id, &pins->roster) {
        if (atomic_load(&roster_board(&pins->roster, id)->holder) != pins->holder)
            continue;
        int rc = pins_add_board(pins, id);
        if (rc < 0)
            return rc;
    }
    return pins->board_count > 0 ? 0 : ring_fail_damaged();
}

int handle_add_pins(rlq_queue *queue)
{
    uint32_t annex;
    int rc = holder_add_annex(queue->store, queue->ref, queue->pins.holder, &annex);
    if (rc == -ENOSPC)
        return fail(ENOBUFS, "the store is too full to keep track of more leases or drafts for "
                             "this handle; settle some first");
    return rc < 0 ? rc : pins_add_board(&queue->pins, annex);
}

int handle_attach(rlq_store *store, struct queue_ref ref, rlq_queue **out)
{
    rlq_queue *queue = aligned_alloc(CACHE_LINE, round_up(sizeof *queue, CACHE_LINE));
    if (queue == NULL)
        return fail(ENOMEM, "out of memory for a queue handle");

    uint32_t id;
    int rc = holder_claim(store, ref, &id);
    if (rc < 0) {
        free(queue);
        return rc;
    }

    atomic_fetch_add(&store_queue(store, ref.index)->attachments, 1);
    const struct queue_settings *settings = &store_queue(store, ref.index)->settings;
    *queue = (rlq_queue){
        .store = store,
        .shared = store_queue(store, ref.index),
        .holder = store_holder(store, id),
        .entry = &store->queues.words[ref.index],
        .ref = ref,
        .pins = {.heap = &store->heap,
                 .roster = store_roster(store, ref.index),
                 .holder = id,
                 .board = &store_holder(store, id)->board},
        .has_exact_limit = settings->limits[COUNT_MESSAGES] || settings->limits[COUNT_BYTES],
        .max_inline_bytes = settings->alignment > CELL_UNIT
                                ? MIN(settings->alignment - 1, MAX_INLINE_BYTES)
                                : MAX_INLINE_BYTES,
        .max_leases = DEFAULT_MAX_LEASES,
    };
    for (uint32_t ring = 0; ring < RINGS_PER_ROSTER; ring++)
        ring_view_init(&queue->rings[ring], &queue->pins, ring);
    handle_fit_to_share(queue);

    rc = add_boards(queue);
    if (rc < 0) {
        handle_detach(queue);
        return rc;
    }
    *out = queue;
    return 0;
}

/* A handle that still holds anything dies, as far as the store can tell: one path serves both. */
static void give_up_holder(rlq_queue *queue)
{
    rlq_store *store = queue->store;
    uint32_t id = queue->pins.holder;
    for (int ring = 0; ring < RINGS_PER_ROSTER; ring++)
        ring_view_leave(&queue->rings[ring]);

    if (queue->pins.free_count == queue->pins.board_count * BOARD_PINS) {
        holder_stop_taking(queue->shared, queue->holder);
        holder_make_idle(store, id, holder_word(store, id));
    } else {
        holder_abandon(store, id);
        recover_holder(store, id);
    }
    catalog_try_to_free(store, queue->ref.index);
}

void handle_detach(rlq_queue *queue)
{
    if (!store_is_inherited(queue->store))
        give_up_holder(queue);
    pins_destroy(&queue->pins);
    free(queue->scratch);
    free(queue);
}
