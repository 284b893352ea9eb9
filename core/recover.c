#include "core/recover.h"

#include "core/holder.h"
#include "core/redeliver.h"
#include "core/settle.h"
#include "core/wait.h"
#include "ipc/move.h"

#include <stdlib.h>

/* One of the dead holder's slots, and what it held. */
struct relic {
    _Atomic uint64_t *slot;
    uint64_t seen;
    uint64_t order;
};

struct recovery {
    rlq_queue *reaper;
    uint32_t id;
    struct holder *dead;
    struct relic *relics;
    size_t relic_count;
};

static bool gather_relics(struct recovery *recovery)
{
    const struct roster *roster = &recovery->reaper->pins.roster;
    FOR_EACH_BOARD (id, roster) {
        struct board *board = roster_board(roster, id);
        if (atomic_load(&board->holder) != recovery->id)
            continue;

        struct relic *relics =
            reallocarray(recovery->relics, recovery->relic_count + BOARD_PINS, sizeof *relics);
        if (relics == NULL)
            return false;
        recovery->relics = relics;
        for (int i = 0; i < BOARD_PINS; i++) {
            uint64_t seen = atomic_load(&board->pins[i]);
            if (seen != 0 && block_is_in_range(recovery->reaper->pins.heap, seen))
                relics[recovery->relic_count++] = (struct relic){&board->pins[i], seen, 0};
        }
    }
    return true;
}

/* The note comes down last, so nobody who finds it gone can mistake the body for a draft. */
static void finish_put(struct recovery *recovery)
{
    struct holder *dead = recovery->dead;
    bool committed = ring_decide_put(&recovery->reaper->pins, recovery->id);
    ledger_decide(&dead->in, committed);
    CRASH_POINT("recover.put_counted");

    block_ref body = atomic_load(&dead->put_block);
    for (size_t i = 0; committed && i < recovery->relic_count; i++) {
        if (recovery->relics[i].seen == body)
            atomic_store(recovery->relics[i].slot, 0);
    }
    CRASH_POINT("recover.body_disowned");
    atomic_store(&dead->board.put_cell, 0);
    CRASH_POINT("recover.put_finished");
}

static void free_unpublished_blocks(struct recovery *recovery)
{
    rlq_queue *reaper = recovery->reaper;
    for (int ring = 0; ring < RINGS_PER_ROSTER; ring++)
        ring_finish_link(&reaper->rings[ring]);

    for (size_t i = 0; i < recovery->relic_count; i++) {
        /* Read afresh, since finish_put() may have cleared it. */
        block_ref block = atomic_load(recovery->relics[i].slot);
        if (block == 0 || slot_kind(block) != PIN_OWNED)
            continue;
        heap_free_if(reaper->pins.heap, block,
                     block_word_for(block, BLOCK_PRIVATE, 0, recovery->id));
        atomic_store(recovery->relics[i].slot, 0);
        CRASH_POINT("recover.block_freed");
    }
}

/* Runs lie only before the head, so the walk ends at the first cell that is not one. */
static int return_leases(struct recovery *recovery, struct pin *pin)
{
    struct cursor run = {pin, FIRST_CELL};
    for (;;) {
        uint64_t word = atomic_load(cursor_word(&run));
        uint32_t leases = cell_leases(word, recovery->id);

        if (cell_state(word) == CELL_MOVING) {
            if (cell_stalls(cursor_cell(&run), word) &&
                !move_resolve(&recovery->reaper->pins.roster, cursor_word(&run), word))
                return ring_fail_damaged();
        } else if (cell_state(word) != CELL_TAKEN && cell_state(word) != CELL_VOID) {
            return 0;
        } else if (cell_span(word) == 0 || !cursor_fits(&run, cell_span(word))) {
            return ring_fail_damaged();
        } else if (leases != 0) {
            unsigned place = (unsigned)__builtin_ctz(leases);
            int rc = redeliver(recovery->reaper, &run, word, UINT32_C(1) << place,
                               run_cell_offset(pin->block.data, run.offset, place));
            if (rc < 0)
                return rc;
        } else {
            run.offset += cell_span(word);
        }
    }
}

/* Only a HELD segment can have leases in it. */
static struct pin *borrow_if_held(struct pins *pins, const struct relic *relic)
{
    return slot_kind(relic->seen) == PIN_HELD ? pin_borrow(pins, slot_block(relic->seen)) : NULL;
}

static int compare_relics(const void *left, const void *right)
{
    uint64_t a = ((const struct relic *)left)->order;
    uint64_t b = ((const struct relic *)right)->order;
    return (a > b) - (a < b);
}

/* In the order of delivery: returned messages, then fresh ones, each oldest first. */
static void sort_segments(struct recovery *recovery)
{
    struct pins *pins = &recovery->reaper->pins;
    for (size_t i = 0; i < recovery->relic_count; i++) {
        struct relic *relic = &recovery->relics[i];
        struct pin *pin = borrow_if_held(pins, relic);
        if (pin == NULL)
            continue;
        uint64_t is_fresh =
            block_tag(atomic_load(block_word(pins->heap, relic->seen))) == RING_FRESH;
        relic->order = is_fresh << 63 | ((struct segment *)pin->block.data)->first_position;
        pin_unuse(pins, pin);
    }
    if (recovery->relic_count > 1)
        qsort(recovery->relics, recovery->relic_count, sizeof(struct relic), compare_relics);
}

/* Each segment is let go as soon as it is done, so that a full store gains what the moves cost. */
static bool empty_segments(struct recovery *recovery)
{
    struct pins *pins = &recovery->reaper->pins;
    for (size_t i = 0; i < recovery->relic_count; i++) {
        struct relic *relic = &recovery->relics[i];
        if (slot_kind(relic->seen) == PIN_OWNED)
            continue;

        struct pin *pin = borrow_if_held(pins, relic);
        if (pin != NULL) {
            int rc = return_leases(recovery, pin);
            pin_unuse(pins, pin);
            if (rc < 0)
                return false;
        }
        pin_drop_for_dead(pins, relic->slot, relic->seen);
    }
    return true;
}

static bool clear_up(struct recovery *recovery)
{
    struct holder *dead = recovery->dead;
    for (enum side side = 0; side < SIDES; side++)
        atomic_store(&dead->marks[side], MARK_NONE);
    if (!gather_relics(recovery))
        return false;

    finish_put(recovery);
    settle_finish_for_dead(recovery->reaper, dead);
    free_unpublished_blocks(recovery);
    atomic_store(&dead->draft_bytes, 0);
    sort_segments(recovery);
    if (!empty_segments(recovery))
        return false;

    atomic_store(&dead->put_block, 0);
    atomic_store(&dead->leases, 0);
    atomic_store(&dead->reaping, 0);
    holder_stop_taking(recovery->reaper->shared, dead);
    CRASH_POINT("recover.emptied");
    return true;
}

bool recover_holder(rlq_store *store, uint32_t id)
{
    uint64_t word = holder_word(store, id);
    if (!holder_is_dead(store, word))
        return true;
    if (holder_state(word) == HOLDER_NEW) {
        holder_finish_claim(store, id, word);
        return true;
    }

    /* What it held in a dropped queue goes when the queue does. */
    struct queue_ref queue;
    if (!holder_live_queue(store, word, &queue)) {
        holder_make_idle(store, id, word);
        return true;
    }

    struct recovery recovery = {.id = id, .dead = store_holder(store, id)};
    if (handle_attach(store, queue, &recovery.reaper) != 0)
        return false;
    atomic_store(&recovery.reaper->holder->reaping, id);
    CRASH_POINT("recover.begun");

    if (holder_word(store, id) == word && clear_up(&recovery))
        holder_make_idle(store, id, word);
    free(recovery.relics);
    atomic_store(&recovery.reaper->holder->reaping, 0);
    announce_room(recovery.reaper);
    handle_detach(recovery.reaper);
    return holder_word(store, id) != word;
}
