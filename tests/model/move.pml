/*
 * The atomic move, and recovery. A holder that has two messages in one run
 * releases one and acks the other. It may die, and then reapers race to return
 * its leases; they may die too. Consumers follow the returned hint, pass the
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

#define HINT_CLEAR 0
#define HINT_SET 1

/* A holder's word is the process that has the record, or this. */
#define IDLE 0

byte returned_hint;
byte holder_word[PROCESSES + 1];
byte reaping[PROCESSES + 1];

#define MOVER_VARIABLES \
    HANDLE_VARIABLES; \
    byte id, client;    /* The holder being reaped, and its word. */ \
    byte source, place; /* The run, and the place in it of the message to move. */ \
    short source_word, mine; \
    bool moved, no_room

inline forget_mover()
{
    forget_handle();
    id = 0; client = 0; source = 0; place = 0; source_word = 0; mine = 0;
    moved = false; no_room = false
}

/* ipc/move.c -------------------------------------------------------------- */

inline record_move(message)
{
    assert(fate[message] == LEASED);
    assert(lessee[message] == SELF || is_dead(lessee[message]));
    fate[message] = AVAILABLE;
    lessee[message] = 0;
    commits++
}

#define target cell[put_at[RETURNED]]
#define my_serial (holders[me].move_status >> 2) /* Only we change it. */

/* Sets `moved`. */
inline move_commit()
{
    store(holders[me].move_source_before, source_word);
    store(holders[me].move_source_after, cell_without(source_word, BIT(place)));
    store(holders[me].move_status, status_word(my_serial + 1, UNDECIDED));

#ifdef FAULT_SPAN_BEFORE_PREPARED
    store(own_span[put_at[RETURNED]], true);
#endif
#ifdef FAULT_PREPARE_IS_A_STORE
    store(target, cell_word(PREPARED, 1, me, 0));
    ok = true;
#else
    cas(target, cell_word(CLAIMED, 1, me, 0), cell_word(PREPARED, 1, me, 0));
#endif
    if
    :: ok ->
        store(own_span[put_at[RETURNED]], true);
        mine = cell_word(MOVING, cell_span(source_word), me, my_serial);
#ifdef FAULT_SOURCE_LOCK_IS_A_STORE
        store(cell[source], mine);
#else
        cas(cell[source], source_word, mine);
#endif
        if
        :: ok ->
#ifdef FAULT_COMMIT_IGNORES_ABORT
            store(holders[me].move_status, status_word(my_serial, COMMITTED));
#else
            cas(holders[me].move_status, status_word(my_serial, UNDECIDED),
                status_word(my_serial, COMMITTED));
#endif
            moved = ok;
            if
            :: moved -> record_move(body[put_at[RETURNED]])
            :: else
            fi;
            move_resolve(source, mine)
        :: else
        fi;
        mine = cell_word(PREPARED, 1, me, 0);
        move_resolve(put_at[RETURNED], mine);
        mine = 0
    :: else -> cell_decide_claim(put_at[RETURNED])
    fi
}

/* core/redeliver.c -------------------------------------------------------- */

/* Sets `moved`, or `no_room`. */
inline redeliver()
{
    moved = false;
#ifdef FAULT_HINT_SET_BEFORE_CLAIM
    store(returned_hint, HINT_SET);
#endif
    ring_claim(RETURNED, 1);
    no_room = !ok;
    if
    :: ok ->
        ledger_begin(PUTS, 1);
        own_store(body[put_at[RETURNED]], body[source + place]); /* copy_record() */
#ifndef FAULT_HINT_SET_BEFORE_CLAIM
        store(returned_hint, HINT_SET);
#endif
        move_commit();
        if /* ledger_decide() */
        :: moved -> ledger_end(PUTS)
        :: else -> own_store(holders[me].pending[PUTS], holders[me].done[PUTS])
        fi;
        ring_put_done(RETURNED, 1)
    :: else
    fi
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
    :: else -> redeliver()
    od;
    source = 0; place = 0; source_word = 0; moved = false; no_room = false
}

/* core/take.c ------------------------------------------------------------- */

inline clear_returned_hint()
{
#ifdef FAULT_HINT_CLEARED_IN_ONE_STEP
    store(returned_hint, HINT_CLEAR)
#else
    store(returned_hint, me + 1);
    ring_peek(RETURNED);
    word = 0;
    if
    :: result == RING_EMPTY -> cas(returned_hint, me + 1, HINT_CLEAR)
    :: else
    fi
#endif
}

/* With take_returned(). The fresh ring has nothing more to take. */
inline take_next()
{
    load(ok, (returned_hint != HINT_CLEAR));
    if
    :: ok ->
        take_run(RETURNED, BATCH);
        if
        :: count == 0 && result == RING_EMPTY -> clear_returned_hint()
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
        :: cell_state(source_word) == MOVING -> move_resolve(source, source_word)
        :: cell_state(source_word) < TAKEN ->
            if
            :: source < first_cell(RETURNED) -> source = first_cell(RETURNED)
            :: else -> break
            fi
        :: cell_is(source_word, TAKEN, id) && cell_detail(source_word) != 0 ->
            place = (cell_detail(source_word) & 1 -> 0 : 1);
            redeliver();
            if
            :: no_room -> break
            :: else
            fi
        :: else -> source = source + cell_span(source_word)
        fi
    od;
    source = 0; source_word = 0; place = 0
}

inline recover_holder()
{
    load(client, holder_word[id]);
    if
    :: client != IDLE && is_dead(client) ->
        store(reaping[me], id);
        load(ok, (holder_word[id] == client));
        if
        :: ok ->
            /* clear_up() */
            finish_put(id);
            settle_finish_for_dead(id);
            return_leases();
            if
            :: !no_room ->
                store(reaping[id], 0);
                cas(holder_word[id], client, IDLE) /* holder_make_idle() */
            :: else
            fi
        :: else
        fi;
        store(reaping[me], 0)
    :: else
    fi;
    client = 0
}

/* core/holder.c ----------------------------------------------------------- */

/* Sets `ok`. */
inline claim_idle()
{
    cas(holder_word[id], IDLE, SELF);
#ifndef FAULT_REAPING_IS_NOT_CHECKED
    if
    :: ok ->
        /* is_being_reaped() */
        i = 1;
        do
        :: ok && i <= PROCESSES -> load(ok, (reaping[i] != id)); i++
        :: else -> i = 0; break
        od;
        if
        :: !ok -> cas(holder_word[id], SELF, IDLE); ok = false /* holder_make_idle() */
        :: else
        fi
    :: else
    fi
#endif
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
            own_span[i] = true;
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
