#include "core/settle.h"

#include "core/lease.h"
#include "core/wait.h"

int fail_not_held(void)
{
    return fail(EINVAL, "this handle does not hold that message; it may have been settled already");
}

static void free_blocks(const struct heap *heap, struct cursor run, uint32_t leases)
{
    for (; leases != 0 && run.offset < run.pin->block.bytes; leases >>= 1) {
        struct record *record = (struct record *)cursor_cell(&run);
        const struct record_block *block = record_payload(record);
        if (leases & 1 && record->flags & RECORD_IN_BLOCK && block_is_in_range(heap, block->ref))
            heap_free(heap, block->ref);
        run.offset += record->span;
    }
}

/* Settles messages from the start of the array while they share a run. Returns how many. */
ALWAYS_INLINE size_t settle_run(rlq_queue *queue, const rlq_message *messages, size_t count,
                                bool dropped)
{
    struct cursor run;
    uint64_t word;
    if (unlikely(!lease_find(queue, messages, &run, &word)))
        return 0;

    struct tally tally = {{0}};
    uint64_t block_bytes = 0;
    uint32_t leases = 0;
    size_t done = 0;
    do {
        struct record *record = record_at(run.pin->block.data, lease_cell_offset(&messages[done]));
        tally_add(&tally, record->size, record_block_bytes(record));
        block_bytes += record_block_bytes(record);
        leases |= lease_bit(&messages[done]);
    } while (++done < count && in_same_run(&messages[done], messages) &&
             cell_detail(word) & ~leases & lease_bit(&messages[done]));
    tally.of[COUNT_DROPPED] = dropped ? done : 0;

    struct holder *holder = queue->holder;
    ledger_begin(&holder->out, tally);
    store_relaxed(&holder->settle_segment, run.pin->block.ref);
    CRASH_POINT("settle.pending");
    store_release(&holder->settle_run, (uint64_t)run.offset << 32 | leases);
    CRASH_POINT("settle.posted");

    word = cell_without(word, leases);
    store_release(cursor_word(&run), word);
    CRASH_POINT("settle.leases_cleared");
    if (unlikely(block_bytes != 0))
        free_blocks(queue->pins.heap, run, leases);
    ledger_end(&holder->out, tally);
    CRASH_POINT("settle.counted");
    store_release(&holder->settle_run, 0);
    CRASH_POINT("settle.done");

    forget_leases(queue, run.pin, word, (uint32_t)done, block_bytes);
    queue->unannounced_bytes += tally.of[COUNT_MEMORY];
    if (unlikely(queue->unannounced_bytes >= queue->announce_at_bytes || block_bytes != 0))
        announce_room(queue);
    return done;
}

int rlq_ack(rlq_queue *queue, const rlq_message *message)
{
    int rc = handle_check_owner(queue);
    if (unlikely(rc != 0))
        return rc;
    return likely(message != NULL && settle_run(queue, message, 1, false)) ? 0 : fail_not_held();
}

int rlq_ack_batch(rlq_queue *queue, const rlq_message *messages, size_t count)
{
    int rc = handle_check_owner(queue);
    if (rc != 0)
        return rc;
    if (messages == NULL && count > 0)
        return fail(EINVAL, "the array of messages is NULL");

    for (size_t next = 0; next < count;) {
        size_t done = settle_run(queue, messages + next, count - next, false);
        if (unlikely(done == 0))
            rc = fail_not_held();
        next += MAX(done, 1);
    }
    return rc;
}

int settle_as_dropped(rlq_queue *queue, const rlq_message *message)
{
    return settle_run(queue, message, 1, true) ? 0 : fail_not_held();
}

void settle_finish_for_dead(rlq_queue *reaper, struct holder *dead)
{
    /* If the segment is gone, another reaper has been through all of this. */
    uint64_t note = atomic_load(&dead->settle_run);
    struct cursor run = {NULL, bit_field(note, 32, 32)};
    if (note != 0)
        run.pin = pin_borrow(&reaper->pins, atomic_load(&dead->settle_segment));

    if (run.pin != NULL) {
        /* Every reaper does this before it moves any lease, so only these bits can change now. */
        run.offset %= run.pin->block.bytes;
        uint32_t leases = bit_field(note, 0, 32);
        uint64_t word = atomic_load(cursor_word(&run));
        if (cell_state(word) == CELL_TAKEN && cell_detail(word) & leases)
            cas64(cursor_word(&run), word, cell_without(word, leases));
        CRASH_POINT("settle.cleared_for_dead");
        free_blocks(reaper->pins.heap, run, leases);
        pin_unuse(&reaper->pins, run.pin);
    }
    ledger_decide(&dead->out, run.pin != NULL);
    CRASH_POINT("settle.counted_for_dead");
    atomic_store(&dead->settle_run, 0);
}
