/*
 * Messages written in place. A draft owns no cell: it is a heap block, or the
 * handle's scratch buffer, until it is committed.
 */
#include "core/limits.h"
#include "core/put.h"

#include <stdlib.h>

/* The meaning of rlq_draft.internal. */
enum {
    DRAFT_PLACE,
    DRAFT_IDENTITY,
    DRAFT_TIMEOUT,
    DRAFT_IDS
};

/* DRAFT_PLACE is the reserved size above a pin's index, or above this. */
#define IN_SCRATCH UINT32_MAX

static int reserve_scratch(rlq_queue *queue, size_t size, struct room *room)
{
    if (queue->scratch == NULL && !(queue->scratch = aligned_alloc(CACHE_LINE, MAX_INLINE_BYTES)))
        return fail(ENOMEM, "out of memory for a draft");

    /* The caller should hear of a full queue before it writes, not after. */
    struct tally one = {{1, size}};
    struct ring_view *ring = &queue->rings[RING_FRESH];
    uint32_t span = (uint32_t)inline_footprint(size);
    int rc;
    do {
        rc = queue->has_exact_limit ? limits_probe(queue, one) : 0;
        while (rc == 0 && (rc = ring_find_room(ring, span)) == RING_NEEDS_SEGMENT)
            rc = segments_add(queue, ring, span, FOR_NEW_MESSAGE);
    } while (room_await(room, &rc));
    queue->scratch_serial += rc == 0;
    return rc;
}

/*
 * Ordinary stores fetch each line from the core that last read the block, though
 * all of it is about to be overwritten. memset() takes the lines without their
 * contents, which between distant cores triples the rate. That pays while the
 * block fits in cache, and only for a producer that fills what it reserves.
 */
static void warm_draft(const rlq_queue *queue, void *data, size_t size)
{
    if (size >= 32 * KIB && size <= 256 * KIB && queue->fills_drafts)
        memset(data, 0, size);
}

int rlq_reserve(rlq_queue *queue, size_t size, const rlq_put_options *options, rlq_draft *out)
{
    int64_t timeout_ns;
    uint64_t *ids;
    int rc = put_read_options(queue, options, &timeout_ns, &ids);
    if (rc == 0)
        rc = out != NULL ? limits_check_size(queue, size) : fail(EINVAL, "the draft is NULL");
    if (rc != 0)
        return rc;

    struct room room = room_for(queue, timeout_ns);
    struct pin *block = NULL;
    if (size <= queue->max_inline_bytes && queue->scratch_serial % 2 == 0)
        rc = reserve_scratch(queue, size, &room);
    else
        rc = put_new_block(queue, size, &room, &block);
    if (room_finish(&room, rc) < 0)
        return rc;

    if (block != NULL)
        warm_draft(queue, block->block.data, size);
    *out = (rlq_draft){
        .data = block != NULL ? block->block.data : queue->scratch,
        .size = size,
        .internal = {[DRAFT_PLACE] = size << 32 | (block != NULL ? block->index : IN_SCRATCH),
                     [DRAFT_IDENTITY] = block != NULL ? block->block.ref : queue->scratch_serial,
                     [DRAFT_TIMEOUT] = (uint64_t)timeout_ns,
                     [DRAFT_IDS] = (uintptr_t)ids},
    };
    return 0;
}

/* Sets *block to NULL for a draft in the scratch buffer. */
static int find_draft(rlq_queue *queue, const rlq_draft *draft, struct pin **block)
{
    int rc = handle_check_owner(queue);
    if (rc != 0)
        return rc;

    if (draft != NULL) {
        uint32_t index = bit_field(draft->internal[DRAFT_PLACE], 0, 32);
        uint64_t identity = draft->internal[DRAFT_IDENTITY];
        *block = pins_find(&queue->pins, index);
        if (*block != NULL ? identity != 0 && load_relaxed((*block)->slot) == identity &&
                                 draft->data == (*block)->block.data
                           : identity == queue->scratch_serial && identity % 2 == 1 &&
                                 draft->data == queue->scratch)
            return 0;
    }
    return fail(EINVAL, "this handle has no such draft; it may have been committed or aborted");
}

static void close_draft(rlq_queue *queue, struct pin *block)
{
    if (block != NULL)
        put_free_block(queue, block);
    else
        queue->scratch_serial++;
}

int rlq_commit(rlq_queue *queue, rlq_draft *draft)
{
    struct pin *block;
    int rc = find_draft(queue, draft, &block);
    if (rc == 0)
        rc = handle_check(queue);
    if (rc != 0)
        return rc;
    uint32_t reserved_bytes = bit_field(draft->internal[DRAFT_PLACE], 32, 32);
    if (draft->size > reserved_bytes)
        return fail(EINVAL, "a draft can shrink, but not grow from %u bytes to %zu", reserved_bytes,
                    draft->size);

    queue->fills_drafts = draft->size > reserved_bytes / 2;

    int64_t timeout_ns = (int64_t)draft->internal[DRAFT_TIMEOUT];
    uint64_t *ids;
    memcpy(&ids, &draft->internal[DRAFT_IDS], sizeof ids);

    struct room room = room_for(queue, timeout_ns);
    if (draft->size > queue->max_inline_bytes)
        return room_finish(&room, put_block(queue, block, draft->size, &room, ids));

    struct iovec body = {block != NULL ? block->block.data : queue->scratch, draft->size};
    rc = put_inline(queue, &body, 1, block != NULL ? FOR_DRAFT : FOR_NEW_MESSAGE, &room, ids);
    if (rc > 0)
        close_draft(queue, block);
    return room_finish(&room, MIN(rc, 0));
}

int rlq_abort(rlq_queue *queue, rlq_draft *draft)
{
    struct pin *block;
    int rc = find_draft(queue, draft, &block);
    if (rc == 0)
        close_draft(queue, block);
    return rc;
}
