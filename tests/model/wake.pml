/*
 * Waking: a waiter marks its holder, raises the queue's flag, tries once more and
 * sleeps; a waker searches the marks, and lowers the flag if it finds none. An
 * unused wake-up is passed on, and a wait can be cancelled or can run out.
 *
 * Properties:
 *  - With no death and no stop, and no limit on a sleep, nobody is left asleep
 *    while there is something to take, or after being cancelled.
 *  - Whoever dies or stops, one expiry of the limit on a sleep is enough to put
 *    that right. (Here a death and a stop for ever are the same thing.)
 *
 * A commit and an ack are plain stores, which may stay in the waker's buffer while
 * it reads the flag. announce_room() has a fence for that. announce_messages() has
 * none: it counts on the spin in word_stalls() to outlast the buffer. That is a
 * matter of timing, so it is assumed for the first property and not for the second.
 *
 * Left out: the ring, which is a count of `items`, since a stalled writer holds up
 * no later one; spinning in wait_step(), which is only more tries; pollers; the
 * store's own flag for room; and items of different sizes.
 *
 * Parameters: WAITERS (each wants one item), WAKERS, SIDE_PUT (the waiters are
 * producers, and the first waker frees room for two), CANCEL (the first waiter is
 * cancelled, or reaches its deadline), BOUNDED_SLEEP and DEATHS.
 */
#define PROCESSES (WAITERS + WAKERS + CANCEL + 1)

#include "steps.pml"

#define EVERYONE 255

byte items;
bool flag;                /* queue->waiters[side] */
bool mark[WAITERS + 1];   /* MARK_SLEEPING or MARK_NONE */
bool cancelled;           /* The first waiter's. */
bool asleep[WAITERS + 1]; /* In the kernel. */

byte unseen_items[PROCESSES + 1]; /* The store that adds them is still in the processor's buffer. */

#define WAKER_VARIABLES byte id, woken; bool ok

inline forget_waker()
{
    id = 0; woken = 0; ok = false
}

inline drain_store_buffer(process)
{
    items = items + unseen_items[process];
    unseen_items[process] = 0
}

/* A step that is sequentially consistent, and a store. */
inline fenced_step()
{
    step();
    drain_store_buffer(SELF)
}

/* ipc/ring.c. A commit that is on its way has a claim before it, which is no plain store. */
inline word_stalls()
{
#if !SIDE_PUT && !BOUNDED_SLEEP && !defined(FAULT_CLAIM_IS_NOT_WATCHED)
    for (id : WAITERS + 1 .. WAITERS + WAKERS) {
        drain_store_buffer(id)
    }
#endif
    id = 0
}

/* core/wait.c ------------------------------------------------------------- */

/* Sets `woken`. */
inline wake_some(wanted)
{
    id = 1;
    do
    :: id > WAITERS || woken == wanted -> id = 0; break
    :: else ->
        /* wake_holder() */
        load(ok, mark[id]);
        if
        :: ok -> fenced_step(); ok = mark[id]; mark[id] = false
        :: else
        fi;
        if
        :: ok -> store(asleep[id], false); woken++ /* futex_wake() */
        :: else
        fi;
        ok = false;
        id++
    od
}

inline wake_waiters()
{
    wake_some(1);
    if
    :: woken == 0 ->
        fenced_step();
        flag = false;
#ifndef FAULT_NO_SECOND_SEARCH
        wake_some(EVERYONE)
#endif
    :: else
    fi;
    woken = 0
}

inline wait_arm()
{
#ifdef FAULT_FLAG_BEFORE_MARK
    store(flag, true);
    store(mark[SELF], true)
#else
    store(mark[SELF], true);
    store(flag, true)
#endif
}

/* Leaves `ok` false if a waker had already chosen us. */
inline disarm()
{
    armed = false;
    cas(mark[SELF], true, false)
}

/* It may return early, and the inspector ends it if the sleep is bounded. */
inline futex_wait()
{
    load(asleep[SELF], mark[SELF]);
    if
    :: await(!asleep[SELF])
    :: await(asleep[SELF] && !woke_early) -> asleep[SELF] = false; woke_early = true
    fi
}

/* Leaves `ok` false if the wait is over. */
inline wait_step()
{
    ok = true;
    if
    :: CANCEL && SELF == 1 ->
        load(ok, !cancelled); /* take_cancellation() */
        if
        :: ok
        :: ok = false /* The deadline. */
        fi
    :: else
    fi;

    if
    :: ok && armed -> futex_wait(); disarm(); slept = true; ok = true
    :: ok && !armed -> wait_arm(); armed = true
    :: else
    fi
}

inline wait_end()
{
    ok = true;
    if
    :: armed -> disarm()
    :: else
    fi;
#ifdef FAULT_WAKE_UP_IS_NOT_PASSED_ON
    ok = true;
#endif
#ifdef FAULT_ROOM_IS_NOT_PASSED_ON
    slept = false;
#endif
    if
    :: !ok || (SIDE_PUT && slept && succeeded) -> slept = false; succeeded = false; wake_waiters()
    :: else
    fi
}

/* Processes --------------------------------------------------------------- */

/* take_waiting(), or a put's calls of await_room(). */
active [WAITERS] proctype waiter()
{
    WAKER_VARIABLES;
    bool armed, slept, succeeded, woke_early;
    atomic {
        do
        :: step();
            if
            :: items == 0 -> word_stalls()
            :: else
            fi;
            succeeded = (items > 0);
            if
            :: succeeded -> items--; break
            :: else
            fi;
            wait_step();
#ifdef FAULT_NO_TRY_AFTER_ARMING
            if
            :: ok && armed -> wait_step()
            :: else
            fi;
#endif
            if
            :: !ok -> break
            :: else -> ok = false
            fi
        od;
        woke_early = false;
        wait_end();
        FINISH_OR_DIE;
        forget_waker();
        armed = false; slept = false; succeeded = false; woke_early = false
    }
}

/* A commit and announce_messages(), or an ack and announce_room(). */
active [WAKERS] proctype waker()
{
    WAKER_VARIABLES;
    atomic {
        store(unseen_items[SELF], (SIDE_PUT && SELF == WAITERS + 1 -> 2 : 1));
        if
        :: true -> drain_store_buffer(SELF)
        :: true
        fi;
#if SIDE_PUT && !defined(FAULT_ROOM_IS_NOT_FENCED)
        fenced_step();
#endif
        load(ok, flag);
        if
        :: ok -> ok = false; wake_waiters()
        :: else
        fi;
        if
        :: unseen_items[SELF] != 0 -> step()
        :: else
        fi;
        FINISH_OR_DIE;
        drain_store_buffer(SELF);
        forget_waker()
    }
}

#if CANCEL
/* rlq_cancel() */
active proctype canceller()
{
    bool ok;
    atomic {
        store(cancelled, true);
#ifndef FAULT_CANCEL_LEAVES_THE_MARK
        cas(mark[1], true, false);
#else
        ok = true;
#endif
        if
        :: ok -> store(asleep[1], false) /* futex_wake() */
        :: else
        fi;
        FINISH_OR_DIE;
        ok = false
    }
}
#endif

#define is_still(waiter) (waiter > WAITERS || asleep[waiter] || (ended & BIT(waiter)))
#define ALL_IS_STILL \
    (is_still(1) && is_still(2) && is_still(3) && \
     (ended | BIT(WAITERS + 1) - 2) == BIT(INSPECTOR) - 2)

active proctype inspector()
{
    byte id;
    atomic {
        await(ALL_IS_STILL);
#if BOUNDED_SLEEP && !defined(FAULT_SLEEP_IS_UNBOUNDED)
        for (id : 1 .. WAITERS) {
            asleep[id] = false
        }
        await(ALL_IS_STILL);
#endif
        for (id : 1 .. WAITERS) {
            assert(!asleep[id] || items == 0)
        }
        assert(!asleep[1] || !cancelled)
    }
}
