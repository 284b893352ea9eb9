/*
 * Timed runs. A consumer takes ready cells as one TIMED run. It acks the run whole, or
 * touches its last message and acks them one by one. Expirers split the run and end one
 * lease. A deleter locks a ready cell, which the consumer may have read already, and
 * nudges the first.
 *
 * Properties:
 *  - Each message ends once: acked, expired or deleted. A deleted one is never taken,
 *    and a touched one does not expire.
 *  - The consumer is told that a lease is lost if it expired, and otherwise holds it.
 *  - Wherever the others stop or die, one more client can end every message.
 *  - A dead consumer's note and the run's word say whether its ack happened.
 *
 * Left out: what boards.pml lists; producers; and where an expired message goes, which
 * is one more part of the move. A deadline is OVERDUE from the take until a touch.
 *
 * Parameters: MESSAGES (2 or 3), EXPIRERS, DELETERS and DEATHS.
 */
#define PROCESSES (1 + EXPIRERS + DELETERS + 1)
#define CONSUMER 1
#define BOARDS PROCESSES
#define CELLS (MESSAGES + 2) /* The last is EMPTY. A message's number is its offset. */

#include "boards.pml"

#define OVERDUE 0
#define TOUCHED 1

#define is_behind_head(word) (cell_state(word) >= TAKEN)
#define with_span(word, span) \
    cell_word(cell_state(word), span, cell_holder(word), cell_detail(word))

byte take_hint = 1;
byte settle_run; /* The consumer's note. */

/* The truth. */
#define AVAILABLE 0
#define LEASED 1
#define RENEWED 2
#define ACKED 3
#define EXPIRED 4
#define DELETED 5

byte fate[CELLS];

#define is_leased(message) (fate[message] == LEASED || fate[message] == RENEWED)

#define VARIABLES \
    HELPER_VARIABLES; \
    MOVE_VARIABLES; \
    byte run_at, spot, at; /* A cell, the run that it was last seen in, and a cursor. */ \
    short word, other      /* The words at `run_at` and `at`. */

inline forget_all()
{
    forget_helper();
    forget_move();
    run_at = 0; spot = 0; at = 0; word = 0; other = 0
}

/* The inspector comes after every deadline. */
inline record_move()
{
    if
    :: cell_state(word) == READY -> assert(fate[spot] == AVAILABLE); fate[spot] = DELETED
    :: else -> assert(fate[spot] == LEASED || (alone && is_leased(spot))); fate[spot] = EXPIRED
    fi
}

/* ipc/runs.c -------------------------------------------------------------- */

inline split()
{
#ifdef FAULT_RUN_SHRINKS_FIRST
    cas(cell[run_at], word, with_span(word, 1));
#endif
    at = run_at + 1;
    do
    :: at < run_at + cell_span(word) ->
        load(other, cell[at]);
        if
        :: is_behind_head(other) -> at++
        :: cell_state(other) == PREPARED ->
#ifdef FAULT_SPLIT_PASSES_A_LOCK
            at++
#else
            move_await(at, other)
#endif
        :: else ->
#ifdef FAULT_SPLIT_IS_A_STORE
            store(cell[at], with_span(word, 1))
#else
            cas(cell[at], other, with_span(word, 1))
#endif
        fi;
        other = 0; ok = false
    :: else -> at = 0; break
    od;
    cas(cell[run_at], word, with_span(word, 1));
    ok = false
}

/* Leaves in `word` that of a TIMED run of one, or of a lease that has ended. */
inline spot_refresh()
{
    do
    :: word = 0;
        load(word, cell[run_at]);
        if
        :: spot >= run_at + cell_span(word) -> run_at = spot
        :: else ->
            if
            :: cell_state(word) == MOVING -> move_await(run_at, word)
            :: cell_state(word) == TIMED && cell_span(word) > 1 -> split()
            :: else -> break
            fi
        fi
    od
}

/* Leaves its result in `ok`. */
inline spot_fend_off_takers()
{
    ok = false;
    load(at, take_hint);
    do
    :: at < spot && !ok ->
        load(other, cell[at]);
        if
        :: is_behind_head(other) -> at = at + cell_span(other)
        :: cell_state(other) == PREPARED -> move_await(at, other)
        :: else ->
#ifdef FAULT_NO_NUDGE
            ok = true
#else
            cas(cell[at], other, other + CELL_NUDGE)
#endif
        fi;
        other = 0
    :: else -> break
    od;
    if
    :: at == spot -> store(take_hint, at); ok = true
    :: else
    fi;
    at = 0
}

/* As a walk and ring_peek() do: moves `run_at` to the first run that `wanted` describes. */
inline walk_to(wanted)
{
    do
    :: word = 0;
        load(word, cell[run_at]);
        if
        :: cell_is_locked(word) -> move_await(run_at, word)
        :: !cell_is_locked(word) && (word == EMPTY || (wanted)) -> break
        :: else -> run_at = run_at + cell_span(word)
        fi
    od
}

/* core/manage.c and core/expiry.c. Each makes one try. -------------------- */

inline delete()
{
    move_lock(SELF, spot, word, PREPARED, word, cell_word(TAKEN, 1, 0, 0));
    if
    :: ok -> spot_fend_off_takers()
    :: else
    fi;
    move_decide();
    moved = false;
    move_close()
}

inline expire_lease()
{
    spot_refresh();
    if
    :: cell_state(word) == TIMED && (cell_detail(word) == OVERDUE || alone) ->
        move_lock(SELF, spot, word, MOVING, word, cell_word(LOST, 1, cell_holder(word), 0));
        move_decide();
        moved = false;
        move_close()
    :: else
    fi
}

/* core/take.c, core/settle.c and core/release.c --------------------------- */

inline record_fates(first, length, before, after)
{
    for (at : first .. first + length - 1) {
        assert(before);
        fate[at] = after
    }
    at = 0
}

/* Sets `start` and `count`. */
inline take_run()
{
    run_at = 1;
    do
    :: walk_to(cell_state(word) == READY);
        if
        :: word == EMPTY -> break
        :: else
        fi;
        do /* plan_run() */
        :: count++;
            load(ok, (cell_state(cell[run_at + count]) == READY));
            if
            :: !ok -> break
            :: else -> ok = false
            fi
        od;
        cas(cell[run_at], word, cell_word(TIMED, count, SELF, OVERDUE));
        if
        :: ok ->
            record_fates(run_at, count, fate[at] == AVAILABLE, LEASED);
            start = run_at;
            word = 0; ok = false;
            store(take_hint, start + count);
            break
        :: else -> count = 0
        fi
    od
}

/* Leaves its result in `ok`. */
inline settle()
{
    own_store(settle_run, run_at);
#ifdef FAULT_TIMED_ACK_IS_A_STORE
    store(cell[run_at], cell_word(TAKEN, cell_span(word), SELF, 0));
    ok = true;
#else
    cas(cell[run_at], word, cell_word(TAKEN, cell_span(word), SELF, 0));
#endif
    if
    :: ok -> record_fates(run_at, cell_span(word), is_leased(at), ACKED)
    :: else
    fi;
    own_store(settle_run, 0)
}

/* Touches or acks `spot`. */
inline use_lease(touches)
{
    do
    :: run_at = start;
        spot_refresh();
        if
        :: cell_is(word, LOST, SELF) ->
            assert(fate[spot] == EXPIRED);
            if
            :: !touches -> store(cell[run_at], cell_word(TAKEN, 1, 0, 0)) /* lease_give_up() */
            :: else
            fi;
            break
        :: else -> assert(cell_is(word, TIMED, SELF))
        fi;
        if
        :: touches ->
            cas(cell[run_at], word, cell_word(TIMED, 1, SELF, TOUCHED));
            fate[spot] = (ok -> RENEWED : fate[spot])
        :: else -> settle()
        fi;
        if
        :: ok -> break
        :: else
        fi
    od;
    run_at = 0; word = 0; ok = false
}

/* Processes --------------------------------------------------------------- */

active proctype consumer()
{
    VARIABLES;
    byte start, count;
    bool touching;
    atomic {
        for (at : 1 .. MESSAGES) {
            cell[at] = cell_word(READY, 1, 0, 0)
        }
        at = 0;
        take_run();
        if
        :: count > 0 -> /* rlq_ack_batch() */
            load(word, cell[run_at]);
            if
            :: cell_is(word, TIMED, SELF) && cell_span(word) == count -> settle()
            :: else
            fi;
            count = (ok -> 0 : count);
            ok = false
        :: true -> touching = true
        fi;
        do
        :: count > 0 ->
            spot = start + count - 1;
            use_lease(touching);
            count = count - !touching;
            touching = false
        :: else -> break
        od;
        FINISH_OR_DIE;
        forget_all();
        start = 0; count = 0; touching = false
    }
}

#if EXPIRERS > 0
active [EXPIRERS] proctype expirer()
{
    VARIABLES;
    atomic {
        await(true);
        run_at = 1;
        walk_to(cell_state(word) == TIMED || !is_behind_head(word));
        if
        :: cell_state(word) == TIMED ->
            select(spot : run_at .. run_at + cell_span(word) - 1);
            expire_lease()
        :: else
        fi;
        FINISH_OR_DIE;
        forget_all()
    }
}
#endif

#if DELETERS > 0
/* It found the cell while it was ready, so the cell may be inside a run by now. */
active [DELETERS] proctype deleter()
{
    VARIABLES;
    atomic {
        await(true);
        select(spot : 1 .. MESSAGES);
        load(word, cell[spot]);
        if
        :: cell_state(word) == READY -> delete()
        :: else
        fi;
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

        /* settle_finish_for_dead() */
        assert(settle_run == 0 ||
               cell_is(cell[settle_run], TAKEN, CONSUMER) == (fate[settle_run] == ACKED));

        run_at = 1;
        do
        :: walk_to(cell_state(word) == TIMED || cell_state(word) == READY);
            spot = run_at;
            if
            :: word == EMPTY -> break
            :: cell_state(word) == READY -> delete()
            :: else -> expire_lease()
            fi
        od;
        for (at : 1 .. MESSAGES) {
            assert(fate[at] >= ACKED)
        }
        FINISH_OR_DIE;
        forget_all()
    }
}
