/*
 * Giving messages back, and recovery. A holder that has two messages in one run
 * releases one and acks the other. It may die, and then reapers race to return
 * its leases; they may die too. Consumers follow the returned ring's hint, pass the
 * claims and resolve the PREPARED cells that they meet, and clear the hint. A
 * newcomer may take over the dead holder's record.
 *
 * Properties:
 *  - Each message exists exactly once: a move commits only a lease that its
 *    mover, or a dead holder, has, and only an available message is delivered.
 *  - No acked message comes back.
 *  - Wherever the others stop or die, one more client can return the leases of
 *    the dead and take every available message: none is behind a cleared hint.
 *  - A slow reaper does no harm to the record's next user.
 *  - Once the dead are reaped, the ledgers are exact.
 *
 * Left out: what queue.pml lists. A reaper walks both rings, rather than only the
 * segments that were pinned. A process's own record is ACTIVE from the start.
 *
 * Parameters: OWNER_IS_DEAD (from the start), HELD (1 or 2 messages), REAPERS,
 * CONSUMERS, REUSE (the first reaper goes on to be the newcomer), RETRIES (how
 * many cells failed moves may use up), BATCH (if 2, the holder releases both
 * messages, and consumers take runs of two) and DEATHS.
 */
#ifndef BATCH
#define BATCH 1
#endif

#define PROCESSES (1 + REAPERS + CONSUMERS + 1)
#define OWNER 1
#define MESSAGES HELD
#define FRESH_CELLS HELD
#define SPARE_CELLS HELD
#define RETURNED_CELLS (HELD + RETRIES + SPARE_CELLS)

#include "queue.pml"
#include "holders.pml"

/* core/lanes.h: the returned ring's bit, below a ticket. */
#define HINT_BIT 1

byte ring_hint;

#define MOVER_VARIABLES \
    HANDLE_VARIABLES; \
    MOVE_VARIABLES; \
    byte id, client;    /* The holder being reaped, and its word. */ \
    byte source, place; /* The run, and the place in it of the message to move. */ \
    short source_word; \
    bool no_room

inline forget_mover()
{
    forget_handle();
    forget_move();
    id = 0; client = 0; source = 0; place = 0; source_word = 0; no_room = false
}

#define moving body[source + place]

inline record_move()
{
    assert(fate[moving] == LEASED);
    assert(lessee[moving] == SELF || is_dead(lessee[moving]));
    fate[moving] = AVAILABLE;
    lessee[moving] = 0;
    commits++
}

/* core/transfer.c --------------------------------------------------------- */

#define target put_at[RETURNED]

/* Leaves its result in `ok`. */
inline move_lock_claim()
{
#ifdef FAULT_LABEL_BEFORE_PREPARED
    store(label[target], true);
#endif
    move_lock(me, target, cell_word(CLAIMED, 1, me, 0), PREPARED, cell_word(VOID, 1, 0, 0),
              cell_word(READY, 1, 0, 0));
    if
    :: ok -> store(label[target], true)
    :: else -> cell_decide_claim(target)
    fi
}

/* Sets `ok`, and `no_room` if it claimed nothing. */
inline enqueue()
{
#ifdef FAULT_HINT_SET_BEFORE_CLAIM
    store(ring_hint, HINT_BIT);
#endif
    ring_claim(RETURNED, 1);
    no_room = !ok;
    if
    :: ok ->
        own_store(body[target], moving); /* parcel_write() */
#ifndef FAULT_HINT_SET_BEFORE_CLAIM
        store(ring_hint, HINT_BIT); /* lanes_set_hint() */
#endif
        move_lock_claim()
    :: else
    fi
}

/* Sets `moved`, or `no_room`. */
inline try_transfer()
{
    ledger_begin(PUTS, 1);
    move_lock(me, source, source_word, MOVING, source_word, cell_without(source_word, BIT(place)));
    if
    :: ok -> enqueue()
    :: else
    fi;
    move_decide();
    if /* ledger_decide() */
    :: moved -> ledger_end(PUTS)
    :: else -> own_store(holders[me].pending[PUTS], holders[me].done[PUTS])
    fi;
    if
    :: holders[me].put_cell != 0 -> ring_put_done(RETURNED, 1)
    :: else
    fi;
    move_close()
}

/* Releases the last message of the run that we hold. */
inline rlq_release()
{
    count--;
    source = held;
    place = count;
    load(source_word, cell[source]); /* lease_find() */
    assert(cell_is(source_word, TAKEN, me) && (cell_detail(source_word) & BIT(place)));
    do
    :: moved || no_room -> break
    :: else -> try_transfer()
    od;
    source = 0; place = 0; source_word = 0; moved = false; no_room = false
}

/* core/lanes.c and core/take.c -------------------------------------------- */

inline lanes_clear_hint()
{
#ifdef FAULT_HINT_CLEARED_IN_ONE_STEP
    store(ring_hint, 0)
#else
    store(ring_hint, me << 1 | (ring_hint & HINT_BIT)); /* An exchange that fails does nothing. */
    clearing = ring_hint;
    ring_peek(RETURNED);
    word = 0;
    if
    :: result == RING_EMPTY -> cas(ring_hint, clearing, 0)
    :: else
    fi
#endif
}

/* As take_by_priority(). The fresh ring has nothing more to take. */
inline take_next()
{
    load(ok, (ring_hint & HINT_BIT));
    if
    :: ok ->
        take_run(RETURNED, BATCH);
        if
        :: count == 0 && result == RING_EMPTY -> lanes_clear_hint()
        :: else
        fi
    :: else
    fi;
    forget_scratch()
}

/* core/recover.c ---------------------------------------------------------- */

/* Walks one ring and then the other. Sets `no_room` if it cannot finish. */
inline return_leases()
{
    source = first_cell(FRESH);
    do
    :: source_word = 0; place = 0; moved = false;
        load(source_word, cell[source]);
        if
        :: cell_state(source_word) == MOVING -> move_await(source, source_word)
        :: cell_state(source_word) < TAKEN ->
            if
            :: source < first_cell(RETURNED) -> source = first_cell(RETURNED)
            :: else -> break
            fi
        :: cell_is(source_word, TAKEN, id) && cell_detail(source_word) != 0 ->
            place = (cell_detail(source_word) & 1 -> 0 : 1);
            try_transfer();
            if
            :: no_room -> break
            :: else
            fi
        :: else -> source = source + cell_span(source_word)
        fi
    od;
    source = 0; source_word = 0; place = 0
}

inline clear_up()
{
    finish_step(id);
    return_leases();
    if
    :: !no_room -> store(reaping[id], 0)
    :: else
    fi;
    ok = !no_room
}

/* Processes --------------------------------------------------------------- */

active proctype owner()
{
    MOVER_VARIABLES;
    atomic {
        for (i : 1 .. PROCESSES) {
            holder_word[i] = i
        }
        held = first_cell(FRESH);
        count = HELD;
        commits = HELD;
        holders[me].pending[PUTS] = HELD;
        holders[me].done[PUTS] = HELD;
        cell[held] = cell_word(TAKEN, HELD, me, BIT(HELD) - 1);
        for (i : 1 .. HELD) {
            label[i] = true;
            body[i] = i;
            fate[i] = LEASED;
            lessee[i] = SELF
        }
        i = 0;
#if OWNER_IS_DEAD
        dead = BIT(SELF);
#else
        rlq_release();
#if BATCH > 1
        rlq_release();
#endif
        settle_all();
#endif
        FINISH_OR_DIE;
        forget_mover()
    }
}

#if REAPERS > 0
active [REAPERS] proctype reaper()
{
    MOVER_VARIABLES;
    atomic {
        await(is_dead(OWNER));
        id = OWNER;
        recover_holder();
#if REUSE
        if
        :: SELF == OWNER + 1 ->
            claim_idle();
            if
            :: ok -> me = id; take_next(); settle_all()
            :: else
            fi
        :: else
        fi;
#endif
        FINISH_OR_DIE;
        forget_mover()
    }
}
#endif

#if CONSUMERS > 0
active [CONSUMERS] proctype consumer()
{
    HANDLE_VARIABLES;
    atomic {
        take_next();
        settle_all();
        FINISH_OR_DIE;
        forget_handle()
    }
}
#endif

active proctype inspector()
{
    MOVER_VARIABLES;
    bool swept;
    atomic {
        stop_everyone_else();
        start_at_the_hints();

        /* What has been committed must not wait for anyone's recovery. */
        do
        :: take_next();
            if
            :: count > 0 -> settle_all()
            :: else ->
                check_nothing_is_stranded();
                if
                :: swept -> break
                :: else -> swept = true
                fi;
                for (id : 1 .. PROCESSES) {
                    recover_holder()
                }
            fi
        od;

        for (i : 1 .. MESSAGES) {
            assert(!is_dead(lessee[i]))
        }
        if
        :: AT_REST -> check_counts_are_exact()
        :: else
        fi;
        FINISH_OR_DIE;
        forget_mover()
    }
}
