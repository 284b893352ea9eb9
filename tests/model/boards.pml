/*
 * Cell words and the atomic move, for every model that has them. Each inline is
 * named for the C function that it follows.
 *
 * Left out:
 *  - A second follower, which is treated like the first, and a third part on one board.
 *  - Spins. word_stalls() only looks, and may always find a stall, so here it does.
 *
 * A model defines CELLS and BOARDS, FOLLOWERS if its moves have one, and record_move(),
 * which is called at the instant that a move commits.
 */
#include "steps.pml"

/* ipc/cell.h */
#define EMPTY 0
#define CLAIMED 1
#define PREPARED 2
#define READY 3
#define TAKEN 4
#define MOVING 5
#define VOID 6
#define TIMED 8
#define LOST 9

#define CLAIM_DOUBTED (1 << 9)
#define CELL_NUDGE (1 << 10)

#define cell_word(state, span, holder, detail) \
    ((state) | (span) << 4 | (holder) << 6 | (detail) << 9)
#define cell_state(word) ((word) & 15)
#define cell_span(word) ((word) >> 4 & 3)
#define cell_holder(word) ((word) >> 6 & 7)
#define cell_detail(word) ((word) >> 9)
#define cell_without(word, leases) ((word) & ~((leases) << 9))
#define cell_is(word, state, holder) (cell_state(word) == state && cell_holder(word) == holder)
#define cell_is_locked(word) (cell_state(word) == PREPARED || cell_state(word) == MOVING)

short cell[CELLS]; /* The word. Offset 0 is unused. */

/* ipc/board.h */
#define MOVE_PARTS 2

#define CLOSED 0
#define UNDECIDED 1
#define FOLLOWING 2
#define ABORTED 3
#define COMMITTED 4

/* A status is a serial number above an outcome, and a peer is one above a holder. */
#define with_serial(serial, low) ((serial) << 3 | (low))
#define serial_of(value) ((value) >> 3)
#define outcome_of(status) ((status) & 7)
#define holder_of(peer) ((peer) & 7)

typedef board_record {
    byte move_status;
    byte move_peer;
    byte part_offset[MOVE_PARTS];
    short if_aborted[MOVE_PARTS];
    short if_committed[MOVE_PARTS]
}

board_record boards[BOARDS + 1];

/* Only a board's holder changes its serial number. */
#define own_serial(holder) serial_of(boards[holder].move_status)
#define own_status(holder, low) with_serial(own_serial(holder), low)

#define HELPER_VARIABLES \
    byte status, peer; \
    short outcome; \
    bool ok, committed

/* A struct move. Here the leader locks all of its cells before the follower joins. */
#define MOVE_VARIABLES \
    byte leader, follower, led, followed, part; /* Two holders, and their counts of parts. */ \
    short lock; \
    bool moved

inline forget_helper()
{
    status = 0; peer = 0; outcome = 0; ok = false; committed = false
}

inline forget_move()
{
    leader = 0; follower = 0; led = 0; followed = 0; part = 0; lock = 0; moved = false
}

/* Helping ------------------------------------------------------------------ */

/* Sets `committed`. */
inline abort_unless_committed(holder, serial)
{
#ifndef FAULT_HELPER_DOES_NOT_ABORT
    cas(boards[holder].move_status, with_serial(serial, UNDECIDED), with_serial(serial, ABORTED));
#endif
    ok = false;
    load(committed, (boards[holder].move_status == with_serial(serial, COMMITTED)))
}

/* Sets `committed`. */
inline force_outcome(mover)
{
    load(status, boards[mover].move_status);
#ifdef FOLLOWERS
    if
    :: outcome_of(status) == FOLLOWING ->
        load(peer, boards[mover].move_peer);
        abort_unless_committed(holder_of(peer), serial_of(peer));
        peer = 0;
#ifdef FAULT_OUTCOME_IS_COPIED_BY_A_STORE
        store(boards[mover].move_status,
              with_serial(serial_of(status), (committed -> COMMITTED : ABORTED)));
#else
        cas(boards[mover].move_status, status,
            with_serial(serial_of(status), (committed -> COMMITTED : ABORTED)));
#endif
        committed = false; ok = false
    :: else
    fi;
#endif
    status = serial_of(status);
    abort_unless_committed(mover, status);
    status = 0
}

#define outcome_for(met, verdict) \
    (verdict -> boards[cell_holder(met)].if_committed[cell_detail(met) & 1] \
              : boards[cell_holder(met)].if_aborted[cell_detail(met) & 1])

inline unlock(offset, met)
{
    load(outcome, outcome_for(met, committed));
    cas(cell[offset], met, outcome);
    outcome = 0; ok = false
}

inline move_await(offset, met)
{
    force_outcome(cell_holder(met));
    unlock(offset, met);
    committed = false
}

/* Moving ------------------------------------------------------------------- */

inline join(holder)
{
    if
    :: leader == 0 ->
        leader = holder;
#ifdef FOLLOWERS
        step(); /* Only a late helper can tell, and move.pml has those. */
#endif
        own_store(boards[holder].move_status, with_serial(own_serial(holder) + 1, UNDECIDED))
#ifdef FOLLOWERS
    :: leader != 0 && holder != leader && holder != follower ->
        follower = holder;
        store(boards[leader].move_peer, with_serial(own_serial(holder) + 1, holder));
        store(boards[holder].move_peer, with_serial(own_serial(leader), leader));
        store(boards[holder].move_status, with_serial(own_serial(holder) + 1, FOLLOWING))
#endif
    :: else
    fi
}

#ifdef FAULT_LOCK_HAS_NO_SERIAL
#define lock_detail(holder) part
#else
#define lock_detail(holder) (own_serial(holder) << 1 | part)
#endif

/* Leaves its result in `ok`. */
inline move_lock(holder, offset, expected, state, undone, done)
{
    join(holder);
    part = (holder == leader -> led : followed);
    own_store(boards[holder].part_offset[part], offset);
    boards[holder].if_aborted[part] = undone;
    boards[holder].if_committed[part] = done;
    lock = cell_word(state, cell_span(expected), holder, lock_detail(holder));
#ifdef FAULT_LOCK_IS_A_STORE
    store(cell[offset], lock);
    ok = true;
#elif defined(FAULT_PREPARE_IS_A_STORE)
    cas(cell[offset], (state == PREPARED -> cell[offset] : expected), lock);
#else
    cas(cell[offset], expected, lock);
#endif
    led = led + (ok && holder == leader);
    followed = followed + (ok && holder != leader);
    part = 0; lock = 0
}

/* The mover remembers its locks. To save states, this knows them by their holder and detail. */
inline unlock_own(holder, parts)
{
    do
    :: part < parts ->
        step();
        lock = cell[boards[holder].part_offset[part]];
        if
        :: cell_is_locked(lock) && cell_holder(lock) == holder &&
           cell_detail(lock) == lock_detail(holder) ->
            cell[boards[holder].part_offset[part]] = outcome_for(lock, moved)
        :: else
        fi;
        lock = 0; part++
    :: else -> part = 0; parts = 0; break
    od
}

/* Sets `moved`. `ok` says whether the move is wanted. */
inline move_decide()
{
    step();
#ifdef FAULT_COMMIT_IGNORES_ABORT
    moved = ok;
#else
    moved = (ok && outcome_of(boards[leader].move_status) == UNDECIDED);
#endif
    boards[leader].move_status = own_status(leader, (moved -> COMMITTED : ABORTED));
    ok = false;
    if
    :: moved -> record_move()
    :: else
    fi;

    unlock_own(leader, led);
#ifdef FOLLOWERS
    if
    :: follower != 0 ->
        store(boards[follower].move_status, own_status(follower, (moved -> COMMITTED : ABORTED)));
        unlock_own(follower, followed)
    :: else
    fi
#endif
}

inline move_close()
{
#ifndef FOLLOWERS
    own_store(boards[leader].move_status, own_status(leader, CLOSED)); /* As in join(). */
#else
    store(boards[leader].move_status, own_status(leader, CLOSED));
    if
    :: follower != 0 -> store(boards[follower].move_status, own_status(follower, CLOSED))
    :: else
    fi;
#endif
    leader = 0; follower = 0
}

/* Recovery ----------------------------------------------------------------- */

/* With no follower, move_unlock_for_dead() repeats all that it does. */
inline move_decide_for_dead(corpse)
{
#if defined(FOLLOWERS) && !defined(FAULT_FOLLOWER_IS_NOT_TOLD)
    load(ok, (outcome_of(boards[corpse].move_status) != CLOSED));
    if
    :: ok ->
        ok = false;
        force_outcome(corpse);
        committed = false;
        load(peer, boards[corpse].move_peer);
        load(ok, (boards[holder_of(peer)].move_status == with_serial(serial_of(peer), FOLLOWING)));
        if
        :: ok -> follower = holder_of(peer); peer = 0; ok = false; force_outcome(follower)
        :: else
        fi;
        follower = 0;
        forget_helper()
    :: else
    fi
#else
    skip
#endif
}

/* Sets `moved`. */
inline move_unlock_for_dead(corpse)
{
    load(ok, (outcome_of(boards[corpse].move_status) != CLOSED));
    if
    :: ok ->
        ok = false;
        force_outcome(corpse);
        do
        :: part < MOVE_PARTS ->
            load(lock, cell[boards[corpse].part_offset[part]]);
            if
            :: cell_is_locked(lock) && cell_holder(lock) == corpse ->
                unlock(boards[corpse].part_offset[part], lock)
            :: else
            fi;
            lock = 0; part++
        :: else -> part = 0; break
        od
    :: else
    fi;
    moved = committed;
    committed = false
}

inline move_close_for_dead(corpse)
{
    store(boards[corpse].move_status, own_status(corpse, CLOSED))
}
