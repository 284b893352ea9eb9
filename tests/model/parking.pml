/*
 * Parking: users add and remove records under one link of a tree, while its slab
 * is closed, unlinked and replaced, and the due hints above the records move.
 *
 * Properties: a READY record is in the slab that is linked, and no hint above it is
 * later than its time. An empty slab does not outlive its users. A record can be added
 * whoever has stopped.
 *
 * Left out: the index, the hints that say where there is room, the levels above the
 * link, pins and recovery. Nobody aborts a move, so it is one store. Nobody waits for
 * anyone, so a death or a stop is just a process that takes no more steps.
 *
 * Parameters: REMOVERS add a record and remove it. KEEPERS leave theirs, and with REPAIRS
 * then raise the hints, as parking_first_due() does. Each has its own bay and time.
 */
#define PROCESSES (REMOVERS + KEEPERS + 1)

#include "steps.pml"

#define SLABS (REMOVERS + 2) /* 0 is none, and each removal may end one. */
#define BAYS (PROCESSES - 1) /* The inspector has one more, which nobody lives to read. */
#define MY_BAY (SELF - 1)

#define NEVER 254
#define time_in(bay) (50 * (bay + 1))
#define MY_TIME time_in(MY_BAY)

/* ipc/parking.c. Any other life is the closer's number plus 1. */
#define SLAB_OPEN 0
#define SLAB_CLOSED 1

#define EMPTY 0
#define CLAIMED 1
#define PREPARED 2
#define READY 3

typedef slab_node {
    byte life;
    byte hint = NEVER;
    byte state[BAYS + 1]
};

slab_node slabs[SLABS];
byte slabs_made;
byte link;
byte link_hint = NEVER;

/* ipc/due.h. A loop round an exchange has the effect of its last turn, so it is one step. */
#define due_value(hint) (hint + (hint & 1))
#define earlier(a, b) ((a) < (b) -> (a) : (b))

#ifdef FAULT_MARK_IS_NOT_CANCELLED
#define cancelled(hint) hint
#else
#define cancelled(hint) (hint & 254)
#endif

#define due_lower(hint, time) store(hint, earlier(time, cancelled(hint)))

#ifdef FAULT_MARK_DOES_NOT_NAME_THE_RAISER
#define marked(hint) (hint - 1 + (hint & 1))
#else
#define MY_TAG (SELF << 1 | 1)
#define marked(hint) (((hint - MY_TAG) & 248) + MY_TAG)
#endif

inline due_mark(place)
{
    store(place, marked(place));
    mark = place
}

inline due_raise(place)
{
    cas(place, mark, earliest);
    if
    :: !ok -> due_lower(place, earliest)
    :: else
    fi;
    mark = 0; earliest = 0; ok = false
}

#ifdef FAULT_PREPARED_BAY_IS_NOT_COUNTED
#define counts(state) (state == READY)
#else
#define counts(state) (state > CLAIMED)
#endif

inline earliest_in_group()
{
    earliest = NEVER;
    do
    :: bay < BAYS ->
        step();
        if
        :: counts(slabs[slab].state[bay]) -> earliest = earlier(time_in(bay), earliest)
        :: else
        fi;
        bay++
    :: else -> bay = 0; break
    od
}

/* The C code skips a hint that is earlier than the removed time, which only leaves it early. */
inline raise_hints()
{
    due_mark(slabs[slab].hint);
    earliest_in_group();
    due_raise(slabs[slab].hint);

    due_mark(link_hint);
#ifdef FAULT_LINK_IS_NOT_READ_AGAIN
    seen = slab;
#else
    load(seen, link);
#endif
    if
    :: seen == 0 -> earliest = NEVER
    :: seen == slab -> load(earliest, due_value(slabs[slab].hint))
    :: else -> mark = 0
    fi;
    seen = 0;
    if
    :: mark != 0 -> due_raise(link_hint)
    :: else
    fi
}

/* Sets `ok`. */
inline slab_is_empty()
{
    ok = true;
    do
    :: ok && bay < BAYS -> load(ok, slabs[slab].state[bay] == EMPTY); bay++
    :: else -> bay = 0; break
    od
}

#ifdef FAULT_CLOSERS_SHARE_A_MARK
#define CLOSING 2
#else
#define CLOSING (SELF + 1)
#endif

inline free_slab_if_empty()
{
    do
    :: load(seen, slabs[slab].life);
        if
        :: seen == SLAB_CLOSED -> cas(link, slab, 0); break
        :: else -> slab_is_empty()
        fi;
        if
        :: ok -> cas(slabs[slab].life, seen, CLOSING)
        :: else -> break
        fi;
        seen = 0;
#ifndef FAULT_BAYS_ARE_NOT_READ_AGAIN
        if
        :: ok -> slab_is_empty()
        :: else
        fi;
#endif
        if
        :: ok -> cas(slabs[slab].life, CLOSING, SLAB_CLOSED)
        :: else
        fi;
        ok = false
    od;
    seen = 0; ok = false
}

/* Sets `ok`. */
inline keep_open()
{
    load(ok, slabs[slab].life != SLAB_CLOSED);
#ifndef FAULT_CLOSING_IS_NOT_CANCELLED
    slabs[slab].life = (ok -> SLAB_OPEN : SLAB_CLOSED)
#endif
}

/* Sets `slab`. A new slab is private until it is linked, so it is made in that step. */
inline claim()
{
    do
    :: step();
        if
        :: link == 0 -> slabs_made++; link = slabs_made
        :: else
        fi;
        slab = link;
        store(slabs[slab].state[MY_BAY], CLAIMED);
        keep_open();
        if
        :: ok -> break
        :: else
        fi;
#ifndef FAULT_CLAIMER_WAITS_FOR_CLOSER
        cas(link, slab, 0);
#endif
        slab = 0
    od;
    ok = false
}

inline add()
{
    claim();
    store(slabs[slab].state[MY_BAY], PREPARED);
#ifdef FAULT_HINTS_ARE_LOWERED_FROM_THE_TOP
    due_lower(link_hint, MY_TIME);
    due_lower(slabs[slab].hint, MY_TIME);
#else
    due_lower(slabs[slab].hint, MY_TIME);
    due_lower(link_hint, MY_TIME);
#endif
    store(slabs[slab].state[MY_BAY], READY)
}

active [REMOVERS + KEEPERS] proctype user()
{
    byte slab, bay, seen, mark, earliest;
    bool ok;
    atomic {
        add();
        if
        :: SELF <= REMOVERS ->
            store(slabs[slab].state[MY_BAY], EMPTY);
            raise_hints();
            free_slab_if_empty()
        :: SELF > REMOVERS && REPAIRS -> raise_hints()
        :: else
        fi;
        FINISH_OR_DIE;
        slab = 0
    }
}

inline check_records()
{
    for (slab : 1 .. SLABS - 1) {
        for (bay : 0 .. BAYS) {
            assert(slabs[slab].state[bay] != READY ||
                   (link == slab && slabs[slab].life != SLAB_CLOSED &&
                    due_value(slabs[slab].hint) <= time_in(bay) &&
                    due_value(link_hint) <= time_in(bay)))
        }
    }
    slab = 0; bay = 0
}

active proctype inspector()
{
    byte slab, bay;
    bool ok;
    atomic {
        stop_everyone_else();
        check_records();
        assert(!AT_REST || KEEPERS > 0 || link == 0);
        add();
        check_records();
        FINISH_OR_DIE
    }
}
