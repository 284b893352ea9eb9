#include "ipc/move.h"

/* The status word is the move's serial number above one of these. */
enum outcome {
    ABORTED,
    COMMITTED,
    UNDECIDED
};

static uint64_t status_word(uint32_t serial, enum outcome outcome)
{
    return (uint64_t)serial << 32 | outcome;
}

/*
 * A mover starts no new move until both cells of its last are resolved. So if
 * what we read from its board belongs to a later move, our cell has changed
 * already, and the exchange at the end fails.
 */
bool move_resolve(const struct roster *roster, _Atomic uint64_t *cell, uint64_t word)
{
    if (cell_holder(word) >= table_used(roster->boards))
        return false;

    struct board *mover = roster_board(roster, cell_holder(word));
    uint32_t serial = bit_field(atomic_load(&mover->move_status), 32, 32);
    cas64(&mover->move_status, status_word(serial, UNDECIDED), status_word(serial, ABORTED));
    CRASH_POINT("move.decided");
    bool committed = atomic_load(&mover->move_status) == status_word(serial, COMMITTED);

    uint64_t outcome =
        cell_state(word) == CELL_MOVING
            ? atomic_load(committed ? &mover->move_source_after : &mover->move_source_before)
            : cell_word(committed ? CELL_READY : CELL_VOID, cell_span(word), 0, 0);
    cas64(cell, word, outcome);
    CRASH_POINT("move.cell_resolved");
    return true;
}

bool move_commit(struct ring_view *target, uint32_t span, uint32_t first_span,
                 struct move_source source)
{
    struct pins *pins = target->pins;
    struct board *board = pins->board;
    uint32_t serial = bit_field(atomic_load(&board->move_status), 32, 32) + 1;

    /* Release: published by the exchanges below, which are what lead anyone to the board. */
    store_release(&board->move_source_before, source.word);
    store_release(&board->move_source_after, cell_without(source.word, source.leases));
    store_release(&board->move_status, status_word(serial, UNDECIDED));
    CRASH_POINT("move.noted");

    struct cell *first = cursor_cell(&target->put);
    uint64_t prepared = cell_word(CELL_PREPARED, span, pins->holder, 0);
    if (!cas64(&first->word, cell_word(CELL_CLAIMED, span, pins->holder, 0), prepared)) {
        cell_decide_claim(first); /* It is in doubt, and has no span, so this voids it. */
        return false;
    }
    CRASH_POINT("move.target_prepared");

    /* Only now, when it no longer commits the cell. Release: published by the decision. */
    store_release(&first->span, (uint16_t)first_span);

    bool committed = false;
    uint64_t moving = cell_word(CELL_MOVING, cell_span(source.word), pins->holder, serial);
    if (cas64(source.cell, source.word, moving)) {
        CRASH_POINT("move.source_locked");
        committed = cas64(&board->move_status, status_word(serial, UNDECIDED),
                          status_word(serial, COMMITTED));
        CRASH_POINT("move.committed");
        move_resolve(&pins->roster, source.cell, moving);
    }
    move_resolve(&pins->roster, &first->word, prepared);
    return committed;
}
