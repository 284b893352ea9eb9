/*
 * A transfer between two queues. The mover has a holder in each: one leads and locks
 * the source, and the other follows and locks two targets. Helpers resolve the locks
 * that they meet. If the mover dies, each of its records is reaped on its own, and a
 * reaper may go on to claim one and make a move with it.
 *
 * Properties:
 *  - Wherever the others stop or die, one more client can unlock every cell. It then
 *    finds all of a move's cells changed if that move committed, and otherwise none.
 *  - A slow helper or reaper does no harm to a board's next move.
 *  - Reaping leaves no lock, and each party's ledger counts just the moves that committed.
 *
 * Left out: what boards.pml lists, and what the cells mean (see release.pml and runs.pml).
 *
 * Parameters: MOVES (if 2, the mover tries the same cells again after an abort, or else
 * moves them back with the roles swapped), HELPERS, REAPERS, REUSE and DEATHS.
 */
#define PROCESSES (1 + HELPERS + REAPERS + 1)
#define MOVER 1
#define FOLLOWERS
#define BOARDS 2
#define CELLS 5
#define NEWCOMERS_CELL 4

#include "boards.pml"
#include "holders.pml"

/* A cell's span is its own, so that it cannot be given another part's outcome unnoticed. */
#define word_after(offset, moves) cell_word(READY, (offset) & 3, 0, moves)

byte pending[BOARDS + 1];
byte done[BOARDS + 1];

/* The truth: how many moves have committed on each cell, and on each board. */
byte changes[CELLS];
byte commits[BOARDS + 1];

#define VARIABLES \
    HELPER_VARIABLES; \
    MOVE_VARIABLES; \
    byte id, client, i; \
    short word

inline forget_all()
{
    forget_helper();
    forget_move();
    id = 0; client = 0; i = 0; word = 0
}

inline record_move()
{
    commits[leader]++;
    if
    :: follower != 0 -> commits[follower]++; changes[1]++; changes[2]++; changes[3]++
    :: else -> changes[NEWCOMERS_CELL]++
    fi
}

/* core/transfer.c --------------------------------------------------------- */

/* Nobody else moves these cells, so the lock cannot fail. */
inline lock_cell(party, at, kind)
{
    word = word_after(at, changes[at]);
    move_lock(party, at, word, kind, word, word_after(at, changes[at] + 1));
    assert(ok);
    word = 0
}

inline ledger_raise(party)
{
    own_store(pending[party], pending[party] + 1)
}

inline end_counts(party)
{
    own_store(done[party], (moved -> pending[party] : done[party]));
    pending[party] = done[party]
}

inline transfer_between(from, to)
{
    ledger_raise(to);
    ledger_raise(from);
    lock_cell(from, 1, MOVING);
    lock_cell(to, 2, PREPARED);
    lock_cell(to, 3, PREPARED);
    move_decide();
    end_counts(to);
    end_counts(from);
    move_close()
}

inline transfer_out(from)
{
    ledger_raise(from);
    lock_cell(from, NEWCOMERS_CELL, MOVING);
    move_decide();
    end_counts(from);
    move_close()
}

/* core/recover.c ---------------------------------------------------------- */

inline clear_up()
{
    move_unlock_for_dead(id);
    if /* ledger_decide() */
    :: moved -> load(i, pending[id]); store(done[id], i)
    :: else -> load(i, done[id]); store(pending[id], i)
    fi;
    i = 0; moved = false;
    move_close_for_dead(id);
    ok = true
}

/* Processes --------------------------------------------------------------- */

inline look_at(at)
{
    load(word, cell[at]);
    if
    :: cell_is_locked(word) -> move_await(at, word)
    :: else
    fi;
    word = 0
}

active proctype mover()
{
    VARIABLES;
    atomic {
        for (i : 1 .. CELLS - 1) {
            cell[i] = word_after(i, 0)
        }
        holder_word[1] = SELF;
        holder_word[2] = SELF;
        id = 1;
        for (i : 1 .. MOVES) {
            transfer_between(id, (3 - id));
            id = (moved -> 3 - id : id);
            moved = false
        }
        FINISH_OR_DIE;
        forget_all()
    }
}

#if HELPERS > 0
active [HELPERS] proctype helper()
{
    VARIABLES;
    atomic {
        await(true);
        select(id : 1 .. 3);
        look_at(id);
        FINISH_OR_DIE;
        forget_all()
    }
}
#endif

#if REAPERS > 0
active [REAPERS] proctype reaper()
{
    VARIABLES;
    atomic {
        await(is_dead(MOVER));
        select(id : 1 .. BOARDS);
        recover_holder();
#if REUSE
        if
        :: SELF == INSPECTOR - 1 ->
            claim_idle();
            if
            :: ok -> transfer_out(id)
            :: else
            fi
        :: else
        fi;
#endif
        FINISH_OR_DIE;
        forget_all()
    }
}
#endif

active proctype inspector()
{
    VARIABLES;
    atomic {
        stop_everyone_else();
        if
        :: AT_REST ->
            for (id : 1 .. BOARDS) {
                recover_holder();
                assert(done[id] == commits[id] && pending[id] == done[id])
            }
        :: else ->
            for (id : 1 .. CELLS - 1) {
                look_at(id)
            }
        fi;
        for (id : 1 .. CELLS - 1) {
            assert(cell[id] == word_after(id, changes[id]))
        }
        FINISH_OR_DIE;
        forget_all()
    }
}
