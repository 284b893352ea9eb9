/*
 * A board is where one holder posts what others must know about it: the blocks
 * that it has pinned, and the put or move that it is in the middle of. Each note
 * goes up before the step that it describes, so it is all that recovery needs.
 *
 * While a holder lives, others write its board only to abort its move.
 */
#ifndef IPC_BOARD_H
#define IPC_BOARD_H

#include "ipc/cell.h"

#define BOARD_PINS 32

/* Added to put_cell once the holder knows that its claim succeeded. */
#define PUT_CLAIMED 1U

struct board {
    alignas(CACHE_LINE) _Atomic uint32_t next; /* In the roster; 0 ends it. */

    /* The board's own id, or, for an annex, the id of the holder whose pins overflow into it. */
    _Atomic uint32_t holder;

    _Atomic block_ref put_segment;
    _Atomic uint32_t put_cell; /* An offset; 0 between puts. */

    _Atomic uint64_t move_status;
    _Atomic uint64_t move_source_before;
    _Atomic uint64_t move_source_after;

    alignas(CACHE_LINE) _Atomic uint64_t pins[BOARD_PINS];
};

#define RINGS_PER_ROSTER 2

/* The boards of everyone who uses one set of rings. The list only grows. */
struct roster {
    const struct table *boards; /* Each record starts with a board. */
    _Atomic uint32_t *first;
    struct ring *rings;
};

static inline struct board *roster_board(const struct roster *roster, uint32_t id)
{
    return table_record(roster->boards, id);
}

/*
 * A walk that holds no board can stray into a list that is being rebuilt, and
 * one in a damaged store can go anywhere, so every walk is kept within bounds.
 */
static inline bool roster_has(const struct roster *roster, uint32_t id, uint32_t steps)
{
    return id != 0 && MAX(id, steps) < table_used(roster->boards);
}

#define FOR_EACH_BOARD(id, roster)                                                                 \
    for (uint32_t(id) = atomic_load((roster)->first), steps_ = 0;                                  \
         roster_has(roster, id, steps_++); (id) = atomic_load(&roster_board(roster, id)->next))

#endif
