#include "core/redeliver.h"

#include "core/lease.h"
#include "core/segments.h"
#include "core/settle.h"
#include "core/tidy.h"
#include "core/wait.h"
#include "ipc/move.h"

/* A body in a block stays where it is: the new record takes over the reference. */
static void copy_record(struct cell *to, void *segment, uint32_t offset)
{
    struct cell *from = cell_at(segment, offset);
    struct record_origin origin = record_origin(segment, offset);
    origin.attempt += origin.attempt < UINT32_MAX;

    to->size = from->size;
    to->flags = from->flags | RECORD_RETURNED;
    *(struct record_origin *)(to + 1) = origin;
    memcpy(record_payload(to), record_payload(from), record_payload_bytes(from));
}

int redeliver(rlq_queue *queue, const struct cursor *run, uint64_t word, uint32_t bit,
              uint32_t offset)
{
    char *segment = run->pin->block.data;
    uint32_t payload_bytes = record_payload_bytes(cell_at(segment, offset));
    if (payload_bytes > MAX_INLINE_BYTES)
        return ring_fail_damaged();
    uint32_t span =
        (uint32_t)round_up(record_header_bytes(RECORD_RETURNED) + payload_bytes, CACHE_LINE);

    struct ring_view *ring = &queue->rings[RING_RETURNED];
    int rc = segments_claim(queue, ring, span, FOR_RECOVERY);
    if (rc == -EAGAIN)
        return fail(ENOSPC, "the store and its reserve are full; ack some messages, or raise the "
                            "budget with 'ringlane init --budget'");
    if (rc < 0)
        return rc;

    struct tally step = {.of[COUNT_RETURNED] = 1};
    ledger_begin(&queue->holder->in, step);
    copy_record(cursor_cell(&ring->put), segment, offset);
    atomic_store(&queue->shared->returned_hint, HINT_SET);
    CRASH_POINT("redeliver.hint_set");

    bool moved = move_commit(ring, span, span, (struct move_source){cursor_word(run), word, bit});
    ledger_decide(&queue->holder->in, moved);
    CRASH_POINT("redeliver.counted");
    ring_put_done(ring, span);
    if (moved)
        announce_messages(queue, 1);
    return moved;
}

/* An aborted move leaves a run of our own as it was, so there is nothing to look at again. */
static int redeliver_own(rlq_queue *queue, const struct cursor *run, uint64_t word,
                         const rlq_message *message)
{
    int rc;
    do
        rc = redeliver(queue, run, word, lease_bit(message), lease_cell_offset(message));
    while (rc == 0);
    return rc;
}

int rlq_release(rlq_queue *queue, const rlq_message *message)
{
    int rc = handle_check_owner(queue);
    if (rc != 0)
        return rc;

    struct cursor run;
    uint64_t word;
    if (message == NULL || !lease_find(queue, message, &run, &word))
        return fail_not_held();
    if (handle_is_dropped(queue))
        return settle_as_dropped(queue, message);

    uint32_t block_bytes =
        record_block_bytes(cell_at(run.pin->block.data, lease_cell_offset(message)));
    rc = redeliver_own(queue, &run, word, message);
    if (rc == -ENOSPC) {
        tidy(queue->store, TIDY_ALL_QUEUES); /* Idle rings may be keeping the reserve. */
        rc = redeliver_own(queue, &run, word, message);
    }
    if (rc < 0)
        return rc;
    handle_count_leases(queue, -1, -(int64_t)block_bytes);
    if (cell_detail(word) == lease_bit(message))
        pin_unuse(&queue->pins, run.pin);
    return 0;
}
