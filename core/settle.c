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
        struct cell *record = cursor_cell(&run);
        const struct record_block *block = record_payload(record);
        if (leases & 1 && record->flags & RECORD_IN_BLOCK && block_is_in_range(heap, block->ref))
            heap_free(heap, block->ref);
        run.offset += record_span(record);
    }
}

/* Leases of one run that are settled together. */
struct settlement {
    struct cursor run;
    uint64_t word;
    uint32_t leases;
    uint64_t block_bytes;
    struct tally tally;
};

/* Takes messages from the start of the array while they share a run. False if the first is not
 * held. */
ALWAYS_INLINE bool gather(const rlq_queue *queue, const rlq_message *messages, size_t count,
                          struct settlement *out)
{
    *out = (struct settlement){0};
    if (unlikely(!lease_find(queue, messages, &out->run, &out->word)))
        return false;

    size_t next = 0;
    do {
        struct cell *record = cell_at(out->run.pin->block.data, lease_cell_offset(&messages[next]));
        tally_add(&out->tally, record->size, record_block_bytes(record));
        out->block_bytes += record_block_bytes(record);
        out->leases |= lease_bit(&messages[next]);
    } while (++next < count && in_same_run(&messages[next], messages) &&
             cell_detail(out->word) & ~out->leases & lease_bit(&messages[next]));
    return true;
}

ALWAYS_INLINE void settle(rlq_queue *queue, const struct settlement *settlement)
{
    const struct cursor run = settlement->run;
    struct holder *holder = queue->holder;
    ledger_begin(&holder->out, settlement->tally);
    store_relaxed(&holder->settle_segment, run.pin->block.ref);
    CRASH_POINT("settle.pending");
    store_release(&holder->settle_run, (uint64_t)run.offset << 32 | settlement->leases);
    CRASH_POINT("settle.posted");

    store_release(cursor_word(&run), cell_without(settlement->word, settlement->leases));
    CRASH_POINT("settle.leases_cleared");
    if (settlement->block_bytes != 0)
        free_blocks(queue->pins.heap, run, settlement->leases);
    ledger_end(&holder->out, settlement->tally);
    CRASH_POINT("settle.counted");
    store_release(&holder->settle_run, 0);
    CRASH_POINT("settle.done");

    handle_count_leases(queue, -(int32_t)settlement->tally.of[COUNT_MESSAGES],
                        -(int64_t)settlement->block_bytes);
}

ALWAYS_INLINE bool ends_run(const struct settlement *settlement)
{
    return cell_detail(settlement->word) == settlement->leases;
}

/* Whether it frees enough that producers should hear of it. */
ALWAYS_INLINE bool makes_room(const rlq_queue *queue, const struct settlement *settlement)
{
    return settlement->block_bytes != 0 ||
           unannounced_bytes(queue) + settlement->tally.of[COUNT_MEMORY] >=
               queue->announce_every_bytes;
}

/* Returns how many messages it settled: those that share a run with the first, if that is held. */
static size_t settle_run(rlq_queue *queue, const rlq_message *messages, size_t count, bool dropped)
{
    struct settlement settlement;
    if (unlikely(!gather(queue, messages, count, &settlement)))
        return 0;
    settlement.tally.of[COUNT_DROPPED] = dropped ? settlement.tally.of[COUNT_MESSAGES] : 0;

    bool announce = makes_room(queue, &settlement);
    settle(queue, &settlement);
    if (ends_run(&settlement))
        pin_unuse(&queue->pins, settlement.run.pin);
    if (announce)
        announce_room(queue);
    return settlement.tally.of[COUNT_MESSAGES];
}

static NOINLINE int ack_all(rlq_queue *queue, const rlq_message *messages, size_t count)
{
    int rc = handle_check_owner(queue);
    if (rc != 0)
        return rc;
    if (messages == NULL && count > 0)
        return fail(EINVAL, "the message to ack is NULL");

    for (size_t next = 0; next < count;) {
        size_t done = settle_run(queue, messages + next, count - next, false);
        if (unlikely(done == 0))
            rc = fail_not_held();
        next += MAX(done, 1);
    }
    return rc;
}

/* The common case makes no call, and so saves no registers. */
int rlq_ack(rlq_queue *queue, const rlq_message *message)
{
    struct settlement settlement;
    if (unlikely(!handle_is_ours(queue) || message == NULL ||
                 !gather(queue, message, 1, &settlement) || makes_room(queue, &settlement) ||
                 pin_is_on_last_use(settlement.run.pin)))
        return ack_all(queue, message, 1);

    settle(queue, &settlement);
    if (likely(ends_run(&settlement)))
        pin_unuse_kept(settlement.run.pin);
    return 0;
}

int rlq_ack_batch(rlq_queue *queue, const rlq_message *messages, size_t count)
{
    return ack_all(queue, messages, count);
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
