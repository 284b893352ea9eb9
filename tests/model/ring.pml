/*
 * The ring: producers claim, write and commit runs; consumers doubt and decide a
 * stalled writer's claim, take runs and settle them; reapers decide a dead holder's
 * put and finish its ack.
 *
 * Properties:
 *  - No uncommitted message is seen, and none is delivered twice.
 *  - A run is delivered if its commit succeeded, and never if its commit failed.
 *  - A message whose put returned before another's began is delivered first.
 *  - Wherever the others stop or die, one more client can take every committed
 *    message, and can put, take and ack its own.
 *  - A posted ack leaves no lease behind.
 *  - Once the dead are reaped, the ledgers are exact.
 *
 * Left out: what queue.pml lists, and returning a dead consumer's leases, which
 * is in release.pml.
 *
 * Parameters: PRODUCERS (the first puts a run of two), CONSUMERS (the first takes
 * runs of two), TAKES by each, REAPERS and DEATHS.
 */
#define PROCESSES (PRODUCERS + CONSUMERS + REAPERS + 1)
#define MESSAGES (PRODUCERS + 2)
#define SPARE_CELLS 1
#define FRESH_CELLS (PRODUCERS + 3 + SPARE_CELLS) /* Room to write any one run again. */
#define RETURNED_CELLS 0

#include "queue.pml"

byte puts_returned; /* A bit for each message. */

inline record_offer(first, length, outcome)
{
    assert(fate[first] <= OFFERED && fate[first + length - 1] <= OFFERED);
    fate[first] = outcome;
    fate[first + length - 1] = outcome
}

/* ipc/ring.h. Leaves its result in `ok`. */
inline ring_commit(first, length)
{
    step();
    unseen_commit[SELF] = put_at[FRESH];
    record_offer(first, length, OFFERED);
    if
    :: true -> drain_store_buffer(SELF)
    :: true
    fi;

    load(word, cell[put_at[FRESH]]);
#ifndef FAULT_WRITER_IGNORES_THE_DOUBT
    if
    :: cell_state(word) == CLAIMED && (word & CLAIM_DOUBTED) ->
        word = 0;
        cell_decide_claim(put_at[FRESH]);
        load(word, cell[put_at[FRESH]])
    :: else
    fi;
#endif
    ok = (cell_state(word) != VOID);
    word = 0;
    if
    :: ok -> record_commit(first); record_commit(first + length - 1)
    :: else -> record_offer(first, length, UNCOMMITTED)
    fi;

    /* Every later store is a release, and waits for this one. */
    if
    :: unseen_commit[SELF] != 0 -> step(); drain_store_buffer(SELF)
    :: else
    fi
}

/* core/put.c. Puts `length` messages, numbered from `first`. */
inline publish(first, length)
{
    must_follow[first] = puts_returned & ~delivered;
    ledger_begin(PUTS, length);
    do
    :: ring_claim(FRESH, length);
        if
        :: !ok ->
            own_store(holders[me].pending[PUTS], holders[me].done[PUTS]); /* ledger_decide() */
            break
        :: else -> ok = false
        fi;

        /* write_run(). Nobody can reach these until the commit. */
#ifndef FAULT_COMMIT_BEFORE_WRITE
        own_store(body[put_at[FRESH]], first);
#endif
        if
        :: length == 2 ->
            cell[put_at[FRESH] + 1] = cell_word(READY, 1, 0, 0);
            label[put_at[FRESH] + 1] = true;
            body[put_at[FRESH] + 1] = first + 1
        :: else
        fi;

        ring_commit(first, length);
#ifdef FAULT_COMMIT_BEFORE_WRITE
        store(body[put_at[FRESH]], first);
#endif
        if
        :: ok -> ledger_end(PUTS)
        :: else
        fi;
        ring_put_done(FRESH, length);
        if
        :: ok -> puts_returned = puts_returned | BIT(first) | BIT(first + length - 1); break
        :: else
        fi
    od
}

inline check_acks_left_no_lease()
{
    for (at : 1 .. FRESH_CELLS) {
        for (i : 0 .. 1) {
            assert(cell_state(cell[at]) != TAKEN || !(cell_detail(cell[at]) & BIT(i)) ||
                   fate[body[at + i]] == LEASED)
        }
    }
}

active [PRODUCERS] proctype producer()
{
    HANDLE_VARIABLES;
    atomic {
        await(true);
        publish((SELF == 1 -> 1 : SELF + 1), (SELF == 1 -> 2 : 1));
        FINISH_OR_DIE;
        drain_store_buffer(SELF);
        forget_handle()
    }
}

active [CONSUMERS] proctype consumer()
{
    HANDLE_VARIABLES;
    byte takes;
    atomic {
        for (takes : 1 .. TAKES) {
            take_run(FRESH, (SELF == PRODUCERS + 1 -> 2 : 1));
            settle_all();
            forget_scratch()
        }
        FINISH_OR_DIE;
        forget_handle();
        takes = 0
    }
}

#if REAPERS > 0
active [REAPERS] proctype reaper()
{
    HANDLE_VARIABLES;
    byte id;
    atomic {
        await(dead != 0);
        do
        :: is_dead(id) -> break
        :: else -> id++
        od;
        finish_step(id);
        FINISH_OR_DIE;
        forget_handle();
        id = 0
    }
}
#endif

active proctype inspector()
{
    HANDLE_VARIABLES;
    byte id;
    atomic {
        stop_everyone_else();
        drain_store_buffers();
        start_at_the_hints();

        /* The dead are not yet reaped: until then they are no different from the stopped. */
        do
        :: take_run(FRESH, 2);
            if
            :: count > 0 -> settle_all()
            :: else ->
                check_nothing_is_stranded();
                if
                :: fate[MESSAGES] == ACKED -> break
                :: else -> publish(MESSAGES, 1); assert(ok)
                fi
            fi
        od;

        if
        :: AT_REST ->
            for (id : 1 .. PROCESSES) {
                if
                :: is_dead(id) -> finish_step(id)
                :: else
                fi
            }
            check_acks_left_no_lease();
            check_counts_are_exact()
        :: else
        fi;
        FINISH_OR_DIE;
        forget_handle()
    }
}
