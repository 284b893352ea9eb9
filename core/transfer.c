#include "core/transfer.h"

#include "core/backlog/paging.h"
#include "core/body.h"
#include "core/counts.h"
#include "core/drop.h"
#include "core/lane_counts.h"
#include "core/lanes.h"
#include "core/lifetime.h"
#include "core/limits.h"
#include "core/names.h"
#include "core/overflow.h"
#include "core/returns.h"
#include "core/room.h"
#include "core/seek.h"
#include "core/signposts.h"
#include "core/stream/gaps.h"
#include "core/stream/pending.h"
#include "core/stream/tail.h"
#include "core/wal/changes.h"
#include "core/wal/flush.h"
#include "core/wal/service.h"

/* Positive, beside the others: the move was aborted, and may well work next time. */
#define TRY_AGAIN 3

/* We drop it ourselves, since its dropper may be stopped and our caller may look for it again. */
#define TARGET_IS_CONDEMNED 16

#define MAX_RETRY_PAUSE_NS (64 * MICROSECOND)

/* A consumer aborts a move that it has waited for, and a batch may always take that long. */
#define MAX_BATCH_TRIES 4

/* One try at a transfer. */
struct attempt {
    struct transfer *transfer;
    struct move move;
    struct bay bays[2];
    uint32_t bay_count;
    struct ring_view *ring; /* Set while a cell is claimed there. */
    uint32_t span;
    struct journal_cell logged;
    bool is_due_soon;
};

/* Targets ----------------------------------------------------------------- */

/* `record` has MAX_BAY_BYTES. */
static void write_record(const rlq_queue *to, const struct target *target, struct cell *record)
{
    const struct parcel *parcel = target->parcel;
    uint32_t bytes = parcel_record_bytes(parcel);
    memset((char *)record + bytes - 2 * CELL_UNIT, 0, 2 * CELL_UNIT); /* Where there is padding. */
    store_relaxed(&record->label, label_with_span(parcel_write(parcel, record), bytes));
    store_relaxed(&record->word, kind_is_message(target->kind)
                                     ? parcel->extra.id
                                     : name_key(to, target->kind, parcel->note));
}

/* `due_ns` is the first one's, as the parking has it. */
static int prepare_row(rlq_queue *to, const struct target *target, uint32_t count, int64_t due_ns,
                       enum heap_zone zone, struct bay *row)
{
    if (parking_room_for_row(&to->lot, parcel_record_bytes(target->parcel), due_ns) < count ||
        !parking_claim_row(&to->lot, count, row))
        return SOURCE_GONE;
    for (uint32_t i = 0; i < count && parking_prefetch_key(&to->lot, target->parcel[i].extra.id);)
        i++;
    uint32_t index = 0;
    FOR_EACH_BIT (further, row->row | 1) {
        const struct target one = target_in_row(target, index++);
        struct cell record[MAX_BAY_BYTES / CELL_UNIT];
        write_record(to, &one, record);
        int rc = parking_fill(&to->lot, row, further, record,
                              due_ns + (one.due_ns - target->due_ns), zone);
        if (rc < 0) {
            parking_clear(&to->lot, row);
            pin_unuse(&to->pins, row->slab);
            return rc;
        }
    }
    return 0;
}

static int park(struct attempt *attempt, const struct target *target)
{
    const struct parcel *parcel = target->parcel;
    if (parcel == NULL || target->destination != TO_PARKING)
        return 0;

    /* Its lane is made now, while there is room for that. */
    rlq_queue *to = attempt->transfer->to;
    int rc = lanes_ring(to, ring_number(parcel->lane, RING_FRESH), &(struct ring_view *){0});
    if (rc < 0)
        return rc;

    /* The reserve's other half is kept for giving messages back. */
    enum heap_zone zone = attempt->transfer->purpose >= FOR_DRAFT ? HEAP_RESERVE_HALF : HEAP_NORMAL;
    int64_t due_ns = bay_due_for(target->kind, target->due_ns);
    struct bay *bay = &attempt->bays[attempt->bay_count];
    uint32_t count = transfer_parcel_count(attempt->transfer, target);
    if (count > 1) {
        rc = prepare_row(to, target, count, due_ns, zone, bay);
    } else {
        struct cell record[MAX_BAY_BYTES / CELL_UNIT];
        write_record(to, target, record);
        rc = parking_prepare(&to->lot, record, due_ns, zone, bay);
    }
    if (rc == -EAGAIN)
        to->shortage = SHORT_OF_BUDGET;
    if (rc != 0)
        return rc;

    attempt->bay_count++;
    counts_note_disk(to, parcel, bay->slab, true, (int)count);
    uint32_t badge = to->role == ROLE_GROUP ? pending_badge_of(to, target) : 0;
    if (parking_lock_target(&to->lot, &attempt->move, bay, sort_for(target->kind, parcel->lane),
                            badge))
        attempt->is_due_soon |= due_ns < coarse_now_ns() + 2 * MAX_SLEEP_NS;
    return 0;
}

static int claim(const struct transfer *transfer, struct ring_view *ring, uint32_t span)
{
    const struct parcel *first = transfer->message.parcel;
    uint32_t count = transfer_message_count(transfer);
    if (transfer->to->role == ROLE_STREAM)
        return tail_claim_stamped(transfer->to, span, count, first->put_at_ms, transfer->purpose);

    struct id_range ids = {first->extra.id, first->extra.id + count - 1};
    struct claim_notice notice = {signposts_note, &ids};
    return segments_claim_with(transfer->to, ring, span, ids.lowest != 0 ? &notice : NULL,
                               transfer->purpose);
}

/* These two fill the cells that have been claimed, and return the first one's label. */

static uint64_t write_message(struct transfer *transfer, const struct cursor *at, uint32_t span)
{
    const struct parcel *parcel = transfer->message.parcel;
    if (parcel->extra.id == 0)
        transfer->id = position_of(cursor_segment(at), at->offset);
    counts_note_disk(transfer->to, parcel, at->pin, false, 1);
    return label_with_span(parcel_write(parcel, cursor_cell(at)), span);
}

static uint64_t write_batch(const struct transfer *transfer, const struct cursor *at)
{
    const struct batch *batch = transfer->batch;
    counts_note_run_on_disk(transfer->to, batch->tally, at->pin, 1);
    return batch_write(batch, cursor_cell(at));
}

static int enqueue(struct attempt *attempt, const struct target *target)
{
    const struct parcel *parcel = target->parcel;
    if (parcel == NULL || target->destination == TO_PARKING)
        return 0;

    struct transfer *transfer = attempt->transfer;
    uint32_t number = ring_number(parcel->lane, target->destination == TO_LANE_FRONT ? RING_RETURNED
                                                                                     : RING_FRESH);
    uint32_t span = transfer->batch != NULL
                        ? batch_span(transfer->batch)
                        : (uint32_t)round_up(parcel_record_bytes(parcel), CACHE_LINE);
    struct ring_view *ring;
    int rc = lanes_ring(transfer->to, number, &ring);
    if (rc == 0)
        rc = claim(transfer, ring, span);
    if (rc < 0)
        return rc;
    attempt->ring = ring;
    attempt->span = span;

    uint64_t label = transfer->batch != NULL ? write_batch(transfer, &ring->put)
                                             : write_message(transfer, &ring->put, span);
    lanes_set_hint(transfer->to->shared, number);
    if (!move_lock_claim(&attempt->move, ring, span, label))
        return TRY_AGAIN;
    if (target->destination == TO_LANE_FRONT)
        returns_note_one(transfer->to);
    return 0;
}

/* The move ---------------------------------------------------------------- */

/*
 * The memo comes before the source (stream/trim.h), and the rings last, because their readers wait
 * for a claim.
 */
static int lock_all(struct attempt *attempt)
{
    struct transfer *transfer = attempt->transfer;
    struct source *source = transfer->source;
    int rc = park(attempt, &transfer->message);
    if (rc == 0)
        rc = park(attempt, &transfer->named);
    if (rc == 0 && transfer->memo != NULL &&
        !memo_lock(transfer_home(transfer), &attempt->move, transfer->memo))
        rc = TRY_AGAIN;
    if (rc == 0 && source != NULL && (rc = source_lock(source, &attempt->move)) == -EAGAIN)
        rc = TRY_AGAIN;
    if (unlikely(transfer->events & EVENT(COUNT_DELETED)) && rc == 0 && source != NULL &&
        source->queue->role == ROLE_STREAM)
        gaps_note(source->queue, source_pin(source));

    /* Of two who lock one name and then look, at least one sees the other. */
    struct source rival;
    if (rc == 0 && transfer->named.parcel != NULL &&
        name_find(transfer->to, transfer->named.kind, transfer->named.parcel->note, &rival)) {
        source_let_go(&rival);
        rc = NAME_TAKEN;
    }
    if (rc == 0)
        rc = enqueue(attempt, &transfer->message);
    if (rc == 0 && transfer_brings_new_message(transfer) && !lifetime_note_arrival(transfer->to))
        rc = TARGET_IS_CONDEMNED;
    if (rc == 0 && (rc = changes_lock(transfer, &attempt->move, &attempt->logged)) == -EAGAIN)
        rc = TRY_AGAIN;
    if (rc == 0 && source != NULL)
        seek_disturb(source->queue,
                     source_is_message(source) ? source->parcel.extra.id : SEEK_ANY + source->kind);
    return rc;
}

static bool refers_to(const struct target *target, block_ref block)
{
    return target->parcel != NULL && target->parcel->block == block;
}

/* What recovery would do with the two blocks if the move were committed. */
static void note_blocks(const struct transfer *transfer, bool posted)
{
    if (transfer->new_block != NULL || (transfer->to != NULL && !posted))
        store_release(&transfer->to->holder->put_block,
                      posted ? transfer->new_block->block.ref : 0);
    block_ref spent = transfer->source != NULL ? transfer->source->parcel.block : 0;
    if (spent != 0 && !refers_to(&transfer->message, spent) && !refers_to(&transfer->named, spent))
        store_release(&transfer->source->queue->holder->board.spent_block, posted ? spent : 0);
}

/* Recovery repeats this if we die before the notes come down. */
static void carry_out(struct transfer *transfer)
{
    if (transfer->new_block != NULL)
        body_hand_over(transfer->to, transfer->new_block);
    transfer->new_block = NULL;

    rlq_queue *from = transfer->source != NULL ? transfer->source->queue : NULL;
    if (from != NULL && load_relaxed(&from->holder->board.spent_block) != 0)
        pins_free_body(&from->pins, load_relaxed(&from->holder->board.spent_block));
}

static void clear_bays(const struct attempt *attempt, bool committed)
{
    const struct transfer *transfer = attempt->transfer;
    for (uint32_t i = 0; i < attempt->bay_count; i++) {
        if (!committed)
            parking_clear(&transfer->to->lot, &attempt->bays[i]);
        pin_unuse(&transfer->to->pins, attempt->bays[i].slab);
    }
    const struct source *source = transfer->source;
    if (committed && source != NULL && source->place == PLACE_PARKED)
        parking_clear(&source->queue->lot, &source->bay);
}

static void announce(const struct attempt *attempt)
{
    const struct transfer *transfer = attempt->transfer;
    if (attempt->ring != NULL)
        announce_messages(transfer->to, transfer_message_count(transfer));
    if (attempt->is_due_soon) /* Each sleeper has planned to sleep past it. */
        announce_messages(transfer->to, UINT32_MAX);
    if (transfer->source != NULL && !transfer->is_same_message)
        announce_room(transfer->source->queue);
}

/* Whether it logs a message that the disk budget cannot refuse: see backlog_pace_retries(). */
static bool is_retry(const struct transfer *transfer)
{
    return source_is_message(transfer->source) && transfer->message.parcel != NULL &&
           transfer->to->role == ROLE_QUEUE &&
           transfer->to->shared == transfer->source->queue->shared;
}

static void note_logged(const struct transfer *transfer, rlq_store *store, uint64_t position)
{
    if (transfer->to != NULL)
        transfer->to->last_entry = position;
    if (transfer->source != NULL)
        transfer->source->queue->last_entry = position;
    if (is_retry(transfer))
        transfer->source->queue->relogged_bytes +=
            sizeof(struct record_entry) + transfer->message.parcel->size;
    if (!transfer->is_awaited)
        service_request(store, WANT_FLUSH_LATER, position);
}

/* Returns TRY_AGAIN, or -EAGAIN if flushing has not made room and the transfer must be logged. */
static int make_room_in_journal(struct transfer *transfer, bool has_flushed)
{
    rlq_queue *queue =
        transfer->to != NULL && transfer->to->is_logged ? transfer->to : transfer->source->queue;
    if (!has_flushed)
        (void)flush_all(queue->journal);
    else if (changes_may_be_skipped(transfer))
        transfer->skips_log = true;
    else
        queue->shortage = SHORT_OF_BUDGET;
    return !has_flushed || transfer->skips_log ? TRY_AGAIN : -EAGAIN;
}

static int try_transfer(struct transfer *transfer)
{
    struct attempt attempt;
    attempt.transfer = transfer;
    attempt.bay_count = 0;
    attempt.ring = NULL;
    attempt.logged.journal = NULL;
    attempt.logged.was_skipped = false;
    attempt.is_due_soon = false;
    move_begin(&attempt.move);
    note_blocks(transfer, true);

    int rc = counts_begin(transfer);
    CRASH_POINT("transfer.pending");
    if (rc == 0)
        rc = lock_all(&attempt);
    bool committed = move_decide(&attempt.move, rc == 0);
    counts_end(transfer, committed);
    CRASH_POINT("transfer.counted");
    if (committed)
        carry_out(transfer);

    note_blocks(transfer, false);
    if (attempt.ring != NULL && committed)
        lane_counts_add(transfer->to, attempt.ring->put.pin, transfer_message_count(transfer));
    if (attempt.ring != NULL)
        ring_put_done(attempt.ring, attempt.span);
    uint64_t logged_to = attempt.logged.journal != NULL ? journal_end(&attempt.logged) : 0;
    move_close(&attempt.move);
    clear_bays(&attempt, committed);
    if (committed)
        announce(&attempt);
    if (committed && logged_to != 0)
        note_logged(transfer, attempt.logged.journal->store, logged_to);
    if (attempt.logged.was_skipped)
        service_ask_for_upkeep(transfer->source->queue->store);
    return committed || rc != 0 ? rc : TRY_AGAIN;
}

/* A durable message always carries its id, so that it takes no more memory after a recovery. */
int transfer_give_id(rlq_queue *to, struct parcel *message, bool is_needed)
{
    if (message->extra.id != 0 || !(is_needed || to->is_logged))
        return 0;
    message->is_plain = false;
    return store_new_id(to->store, &message->extra.id);
}

static bool is_row(const struct transfer *transfer)
{
    const struct source *source = transfer->source;
    return transfer->row_more != 0 ||
           (source != NULL && source->place == PLACE_PARKED && source->bay.row != 0);
}

int transfer_run(struct transfer *transfer)
{
    struct parcel *message = transfer->message.parcel;
    if (message != NULL) {
        int rc =
            transfer_give_id(transfer->to, message, transfer->message.destination == TO_PARKING);
        if (rc < 0)
            return rc;
        transfer->id = message->extra.id;
        if (message->extra.expires_ns != 0)
            handle_note_ttl(transfer->to);
    }

    rlq_queue *home = transfer_home(transfer);

    /* Whoever trims, expires or drops one message is likely to come for the next. */
    const struct source *source = transfer->source;
    if (source != NULL && source->place == PLACE_READY) {
        (void)paging_fetch_segment(source->queue, source_pin(source));
        lane_counts_doubt(source->queue, source_pin(source));
    }

    bool has_flushed = false;
    int batch_tries = 0;
    for (int64_t pause_ns = 64;; pause_ns = MIN(2 * pause_ns, MAX_RETRY_PAUSE_NS)) {
        int rc = try_transfer(transfer);
        if (rc == JOURNAL_FULL) {
            rc = make_room_in_journal(transfer, has_flushed);
            has_flushed = true;
        }
        if (rc == TARGET_IS_CONDEMNED) {
            drop_queue(home->store, home->ref);
            return fail(EIDRM, "the queue '%s' was dropped", home->shared->settings.name);
        }
        if (rc != TRY_AGAIN)
            return rc;
        if ((transfer->batch != NULL || is_row(transfer)) && ++batch_tries == MAX_BATCH_TRIES)
            return transfer->batch != NULL ? -EAGAIN : SOURCE_GONE;
        if ((transfer->source != NULL && !source_stands(transfer->source)) ||
            (transfer->memo != NULL && !memo_stands(home, transfer->memo)))
            return SOURCE_GONE;

        /* Or two abort each other in step. */
        spin_ns((int64_t)(clock_noise() % (uint64_t)pause_ns));
    }
}

int transfer_out(struct source *source, event_set counted)
{
    return transfer_run(&(struct transfer){.source = source, .events = counted});
}

int transfer_fail_if_full(int rc)
{
    if (rc == -EAGAIN)
        return fail(ENOSPC, "the store and its reserve are full; ack some messages, or raise the "
                            "budget with 'ringlane init --budget'");
    return rc;
}

int transfer_within(struct source *source, struct target target, enum purpose purpose,
                    event_set counted)
{
    return transfer_fail_if_full(transfer_run(&(struct transfer){.source = source,
                                                                 .events = counted,
                                                                 .to = source->queue,
                                                                 .message = target,
                                                                 .is_same_message = true,
                                                                 .purpose = purpose}));
}

static int try_copy(struct transfer *transfer, struct parcel *message)
{
    rlq_queue *to = transfer->to;
    if (transfer->new_block == NULL &&
        !body_fits_inline(to, message->size, message->extra.header_bytes)) {
        int rc =
            body_new(to, (size_t)message->size + message->extra.header_bytes, &transfer->new_block);
        if (rc != 0)
            return rc;
        body_fill(transfer->new_block, message);
    }
    return transfer_run(transfer);
}

int transfer_copy(struct transfer *transfer, struct parcel *message)
{
    struct pin *watched = NULL;
    int rc = limits_check_size(transfer->to, message->size, message->extra.header_bytes);
    if (rc == 0)
        rc = overflow_check(transfer->to, message->size);
    if (rc == 0)
        rc = source_watch_payload(transfer->source, &watched);
    if (rc != 0)
        return rc;

    message->block = message->block_bytes = 0;
    transfer->message = (struct target){.parcel = message, .destination = TO_LANE_END};
    do
        rc = try_copy(transfer, message);
    while (rc == -EAGAIN && room_by_dropping(transfer->to));

    if (transfer->new_block != NULL)
        body_free(transfer->to, transfer->new_block);
    if (watched != NULL)
        pin_unuse(&transfer->source->queue->pins, watched);
    if (rc == 0)
        overflow_after_arrival(transfer->to, message->extra.is_fleeting);
    return rc == -EAGAIN ? limits_fail_full(transfer->to) : rc;
}
