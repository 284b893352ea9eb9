/*
 * A segment's life: it is allocated, linked, passed and freed, while holders pin
 * it, rest on it, borrow it and die with it pinned, and a sweep evicts the cursors
 * that rest on it.
 *
 * Properties:
 *  - Nobody reads or writes a segment that has been freed.
 *  - A segment that the ring can still reach is never freed.
 *  - Once the dead are reaped and one sweep has run, every segment is free unless
 *    the ring can reach it.
 *
 * The store in pin_use() has no fence, so here it may stay invisible to others
 * until a barrier_heavy(). All other accesses are sequentially consistent.
 *
 * Left out: cells (any segment counts as sealed when someone wants it to), annexes,
 * draft blocks, a second ring, and the reuse of a holder's record. A segment's number
 * is never reused, which is what the generation in a block_ref amounts to. A holder
 * may pause anywhere, but leaks are looked for only once all have finished or died.
 *
 * Parameters: LINKED_AT_START (segments), FIRST_IS_PASSED, DEATHS, and the number of
 *  PRODUCERS  which each add a segment
 *  CONSUMERS  which each move the head on, and then leave
 *  LESSEES    which start with a lease in the first segment, and ack it
 *  RESTERS    which start with a cursor resting there, and look at it once
 *  CORPSES    which start dead, with it pinned
 *  REAPERS    which each recover one dead holder
 *  EVICTORS   which each evict the resting cursors
 */
#ifndef PRODUCERS
#define PRODUCERS 0
#endif
#ifndef CONSUMERS
#define CONSUMERS 0
#endif
#ifndef LESSEES
#define LESSEES 0
#endif
#ifndef RESTERS
#define RESTERS 0
#endif
#ifndef CORPSES
#define CORPSES 0
#endif
#ifndef REAPERS
#define REAPERS 0
#endif
#ifndef EVICTORS
#define EVICTORS 0
#endif

#define PROCESSES (PRODUCERS + CONSUMERS + LESSEES + RESTERS + CORPSES + REAPERS + EVICTORS + 1)
#define SEGMENTS (LINKED_AT_START + PRODUCERS)

#include "steps.pml"

/* ipc/heap.h */
#define FREE 0
#define PRIVATE 1
#define LINKED 2
#define PASSED 3
#define FENCED 4

#define block_word(state, owner) ((owner) << 3 | (state))
#define block_state(word) ((word) & 7)
#define block_owner(word) ((word) >> 3)
#define is_passed(word) (block_state(word) >= PASSED)

byte block[SEGMENTS + 1];
byte allocated = LINKED_AT_START;

/* ipc/cell.h */
byte next[SEGMENTS + 1];
byte head, tail;

/* ipc/pins.h */
#define OWNED 0
#define HELD 1
#define RESTING 2
#define LEAVING 3

#define slot_word(segment, kind) ((segment) << 2 | kind)
#define slot_block(word) ((word) >> 2)
#define slot_kind(word) ((word) & 3)

/* Each board has a slot for its cursor, and one for a new block or a passing need. */
#define CURSOR 0
#define SPARE 1
#define SLOTS (2 * PROCESSES)
#define SLOTS_IN_USE (alone -> SLOTS : SLOTS - 2) /* The inspector's are empty until it starts. */
#define slot_of(holder, which) (2 * ((holder) - 1) + which)
#define my(which) slot_of(SELF, which)

byte slot[SLOTS];
bool unseen_use[PROCESSES + 1]; /* The store of pin_use() is still in the processor's buffer. */

#define HOLDER_VARIABLES \
    byte cursor;   /* The segment that it is on. */ \
    byte segment, to, seen, at, id, place; \
    byte relic[2]; \
    bool ok

inline forget_holder()
{
    cursor = 0; segment = 0; to = 0; seen = 0; at = 0; id = 0; place = 0;
    relic[CURSOR] = 0; relic[SPARE] = 0; ok = false
}

#define touch(segment) assert(block_state(block[segment]) != FREE)

inline drain_store_buffer(holder)
{
    if
    :: unseen_use[holder] ->
        unseen_use[holder] = false;
        slot[slot_of(holder, CURSOR)] = slot_word(slot_block(slot[slot_of(holder, CURSOR)]), HELD)
    :: else
    fi
}

/* ipc/pins.[ch] ----------------------------------------------------------- */

inline set_slot(which, word)
{
    step();
    drain_store_buffer(SELF);
    slot[my(which)] = word
}

inline heap_free_if(victim, word)
{
    cas(block[victim], word, FREE);
    assert(!ok || (head != victim && tail != victim))
}

/* Sets `seen` and `ok`. */
inline is_behind_head(victim)
{
    load(seen, block[victim]);
    if
#ifndef FAULT_MARK_ALONE_MEANS_PASSED
    :: is_passed(seen) -> load(ok, (head != victim))
#endif
    :: else -> ok = is_passed(seen)
    fi
}

#define keeps(word, victim) \
    (word == slot_word(victim, HELD) || \
     (word == slot_word(victim, RESTING) && block_state(seen) != FENCED))

inline collect(victim)
{
    do
    :: is_behind_head(victim);
        if
        :: !ok -> break
        :: else -> cas(block[victim], seen, block_word(block_state(seen), SELF))
        fi;
        if
        :: ok -> break
        :: else -> seen = 0
        fi
    od;

    seen = block_state(seen);
    do
    :: ok && at < SLOTS_IN_USE ->
        if
        :: at / 2 + 1 != SELF -> step()
        :: else /* Nobody else changes ours. */
        fi;
        ok = !keeps(slot[at], victim);
        at++
    :: else -> at = 0; break
    od;

    if
    :: ok -> heap_free_if(victim, block_word(seen, SELF))
    :: else
    fi;
    seen = 0; ok = false
}

inline pin_drop(which, victim)
{
#ifdef FAULT_PIN_IS_CLEARED_BEFORE_COLLECT
    set_slot(which, 0);
#else
    set_slot(which, slot_word(victim, LEAVING));
#endif
    collect(victim);
    set_slot(which, 0)
}

inline pin_drop_for_dead(relic_slot, relic_word)
{
#ifdef FAULT_REAPER_COLLECTS_UNPINNED
    cas(slot[relic_slot], relic_word, slot_word(segment, LEAVING));
    collect(segment);
    cas(slot[relic_slot], slot_word(segment, LEAVING), 0)
#else
    set_slot(SPARE, slot_word(segment, HELD));
    cas(slot[relic_slot], relic_word, 0);
    ok = false;
    pin_drop(SPARE, segment)
#endif
}

/* Pins `segment`, and sets `ok` if it may be used. Either way the caller drops the pin. */
inline pin_borrow()
{
    set_slot(SPARE, slot_word(segment, HELD));
    do
    :: load(seen, block[segment]);
        ok = (block_state(seen) >= LINKED);
        if
#ifndef FAULT_BORROWER_DOES_NOT_SIGN
        :: is_passed(seen) -> cas(block[segment], seen, block_word(block_state(seen), SELF))
#endif
        :: else -> break
        fi;
        if
        :: ok -> break
        :: else
        fi
    od;
    seen = 0
}

inline pin_use()
{
    step();
    unseen_use[SELF] = true;
    if
    :: drain_store_buffer(SELF)
    :: true
    fi
}

inline pin_unuse()
{
    set_slot(CURSOR, slot_word(cursor, RESTING))
}

inline pins_evict()
{
    set_slot(SPARE, slot_word(segment, HELD));
    do
    :: load(seen, block[segment]);
        if
        :: block_state(seen) == PASSED -> cas(block[segment], seen, block_word(FENCED, SELF))
        :: else -> ok = true
        fi;
        seen = 0;
        if
        :: ok -> ok = false; break
        :: else
        fi
    od;
    pin_drop(SPARE, segment)
}

#define NEEDS_BARRIER BIT(0)

/* With add_eviction(). Sets a bit in `to` for each segment that it finds. */
inline pins_find_stale_rests()
{
    do
    :: place < SLOTS_IN_USE ->
        load(segment, (slot_kind(slot[place]) == RESTING -> slot_block(slot[place]) : 0));
        if
        :: segment != 0 -> is_behind_head(segment)
        :: else
        fi;
        if
#ifndef FAULT_FENCED_IS_NOT_REVISITED
        :: ok && block_state(seen) == FENCED -> to = to | BIT(segment)
#endif
        :: ok && block_state(seen) == PASSED -> to = to | BIT(segment) | NEEDS_BARRIER
        :: else
        fi;
        segment = 0; seen = 0; ok = false;
        place++
    :: else -> place = 0; break
    od
}

/* core/tidy.c ------------------------------------------------------------- */

inline tidy()
{
    pins_find_stale_rests();

    /* carry_out() */
#ifndef FAULT_NO_BARRIER
    if
    :: to & NEEDS_BARRIER ->
        step(); /* barrier_heavy() */
        for (id : 1 .. PROCESSES) {
            drain_store_buffer(id)
        }
        id = 0
    :: else
    fi;
#endif

    for (segment : 1 .. SEGMENTS) {
        if
        :: to & BIT(segment) -> pins_evict()
        :: else
        fi
    }
    segment = 0; to = 0
}

/* ipc/ring.[ch] ----------------------------------------------------------- */

/* With pin_ring_end(). Leaves `cursor` 0 if the ring has no segment. */
inline cursor_move_to_end(end)
{
    do
    :: if
        :: cursor != 0 -> pin_drop(CURSOR, cursor); cursor = 0
        :: else
        fi;
        load(cursor, end);
        if
        :: cursor == 0 -> break
        :: else -> set_slot(CURSOR, slot_word(cursor, HELD))
        fi;
#ifdef FAULT_END_IS_NOT_CHECKED_AGAIN
        break
#else
        step();
        if
        :: end == cursor -> break
        :: else
        fi
#endif
    od
}

inline mark(victim, from, state)
{
    load(seen, block[victim]);
    if
    :: block_state(seen) == from -> cas(block[victim], seen, block_word(state, block_owner(seen)))
    :: else
    fi;
    seen = 0; ok = false
}

inline advance_tail(from)
{
    mark(to, PRIVATE, LINKED);
    cas(tail, from, to);
    ok = false
}

inline advance_head()
{
    advance_tail(cursor);
    mark(cursor, LINKED, PASSED);
    cas(head, cursor, to);
    ok = false
}

/* Sets `to`. */
inline next_segment()
{
    load(to, next[cursor]);
    touch(cursor)
}

/* The last segment's `next`, or the head of a ring that has no segment. */
#define link (cursor == 0 -> head : next[cursor])

inline link_new_segment()
{
    load(to, link);
    if
    :: to == 0 ->
        /* pin_new_block() */
        allocated++;
        segment = allocated;
        set_slot(SPARE, slot_word(segment, OWNED));
        store(block[segment], block_word(PRIVATE, SELF));
        if
        :: cursor == 0 -> cas(head, 0, segment)
        :: else -> cas(next[cursor], 0, segment); touch(cursor)
        fi;
        if
        :: !ok -> store(block[segment], FREE); set_slot(SPARE, 0); segment = 0
        :: else -> ok = false
        fi
    :: else
    fi;

    load(to, link);
    advance_tail(cursor);
    if
    :: segment != 0 -> set_slot(SPARE, 0) /* pin_forget_block() */
    :: else
    fi;
    segment = 0; to = 0
}

inline ring_finish_link()
{
    load(to, head);
    if
    :: to != 0 -> advance_tail(0); to = 0
    :: else
    fi;
    cursor_move_to_end(tail);
    if
    :: cursor != 0 ->
        next_segment();
        if
        :: to != 0 -> advance_tail(cursor); to = 0
        :: else
        fi;
        pin_unuse()
    :: else
    fi
}

inline ring_view_leave()
{
    if
    :: cursor != 0 -> pin_drop(CURSOR, cursor); cursor = 0
    :: else
    fi
}

/* core/recover.c ---------------------------------------------------------- */

inline free_unpublished_blocks()
{
    /* With no producer there is no link to finish, and those steps would change nothing. */
#if PRODUCERS > 0
#ifndef FAULT_LINK_IS_NOT_FINISHED
    ring_finish_link();
#endif
    load(segment, slot[slot_of(id, SPARE)]);
    if
    :: segment != 0 && slot_kind(segment) == OWNED ->
        heap_free_if(slot_block(segment), block_word(PRIVATE, id));
        store(slot[slot_of(id, SPARE)], 0)
    :: else
    fi;
#endif
    segment = 0; ok = false
}

inline empty_segments()
{
    for (place : CURSOR .. SPARE) {
        segment = slot_block(relic[place]);
        if
        :: slot_kind(relic[place]) == HELD ->
            pin_borrow();
            if
            :: ok -> step(); touch(segment) /* return_leases() */
            :: else
            fi;
            ok = false;
            pin_drop(SPARE, segment)
        :: else
        fi;
        if
        :: slot_kind(relic[place]) != OWNED -> pin_drop_for_dead(slot_of(id, place), relic[place])
        :: else
        fi;
        relic[place] = 0; ok = false
    }
    segment = 0; place = 0
}

/* Recovers holder `id`. Its borrows to decide a put or to sort are like the one here. */
inline clear_up()
{
    drain_store_buffer(id);
    load(relic[CURSOR], slot[slot_of(id, CURSOR)]); /* gather_relics() */
    load(relic[SPARE], slot[slot_of(id, SPARE)]);
    free_unpublished_blocks();
    empty_segments();
#if PRODUCERS > 0
    ring_view_leave()
#endif
}

/* Processes --------------------------------------------------------------- */

/* The scene is set before the first step(), which waits until all have got that far. */
inline start_on_first_segment(kind)
{
    cursor = 1;
    slot[my(CURSOR)] = slot_word(1, kind)
}

#if PRODUCERS > 0
/* seek_room() and ring_extend(). */
active [PRODUCERS] proctype producer()
{
    HOLDER_VARIABLES;
    atomic {
        cursor_move_to_end(tail);
        ok = true;
        if
        :: cursor != 0 ->
            next_segment();
            to = 0; /* If there is a next, link_new_segment() does what seek_room() would. */
            pin_unuse();
            pin_use(); /* hold_full_segment() */
            load(ok, (tail == cursor))
        :: else
        fi;
        if
        :: ok -> ok = false; link_new_segment()
        :: else
        fi;
        if
        :: cursor != 0 -> pin_unuse()
        :: else
        fi;
        FINISH_OR_DIE;
        forget_holder()
    }
}
#endif

#if CONSUMERS > 0
/* ring_peek_searching() at a seal. */
active [CONSUMERS] proctype consumer()
{
    HOLDER_VARIABLES;
    atomic {
        cursor_move_to_end(head);
        if
        :: cursor != 0 ->
            next_segment();
            if
            :: to != 0 -> advance_head(); to = 0
            :: else
            fi
        :: else
        fi;
        ring_view_leave();
        FINISH_OR_DIE;
        forget_holder()
    }
}
#endif

#if LESSEES > 0
/* settle_run() */
active [LESSEES] proctype lessee()
{
    byte cursor;
    atomic {
        start_on_first_segment(HELD);
        step();
        touch(cursor);
        pin_unuse();
        FINISH_OR_DIE;
        cursor = 0
    }
}
#endif

#if RESTERS > 0
/* ring_peek() on an empty ring. */
active [RESTERS] proctype rester()
{
    HOLDER_VARIABLES;
    atomic {
        start_on_first_segment(RESTING);
        if
        :: true ->
            pin_use(); /* cursor_hold() */
            load(ok, (head == cursor));
            if
            :: ok -> ok = false; step(); touch(cursor); pin_unuse()
            :: else -> ring_view_leave()
            fi
        :: true /* It stays idle. */
        fi;
        FINISH_OR_DIE;
        forget_holder()
    }
}
#endif

#if CORPSES > 0
active [CORPSES] proctype corpse()
{
    byte cursor;
    atomic {
        start_on_first_segment(HELD);
        dead = dead | BIT(SELF);
        ended = ended | BIT(SELF)
    }
}
#endif

#if REAPERS > 0
active [REAPERS] proctype reaper()
{
    HOLDER_VARIABLES;
    atomic {
        await(dead != 0);
        do
        :: is_dead(id) -> break
        :: else -> id++
        od;
        clear_up();
        FINISH_OR_DIE;
        forget_holder()
    }
}
#endif

#if EVICTORS > 0
active [EVICTORS] proctype evictor()
{
    HOLDER_VARIABLES;
    atomic {
        tidy();
        FINISH_OR_DIE;
        forget_holder()
    }
}
#endif

/* No call here waits for another, so it only needs to look once all have ended. */
active proctype inspector()
{
    HOLDER_VARIABLES;
    byte reachable; /* A bit for each segment. */
    atomic {
#if LINKED_AT_START > 0
        for (segment : 1 .. LINKED_AT_START) {
            block[segment] = block_word(LINKED, 0);
            next[segment] = (segment < LINKED_AT_START -> segment + 1 : 0);
            tail = segment
        }
        head = 1;
#endif
#ifdef FIRST_IS_PASSED
        block[1] = block_word(PASSED, 0);
        head = 2;
#endif
        segment = 0;

        await(AT_REST);
        alone = true;
        for (id : 1 .. PROCESSES) {
            if
            :: is_dead(id) -> clear_up()
            :: else
            fi
        }
        tidy();

        segment = head;
        do
        :: segment != 0 ->
            touch(segment);
            reachable = reachable | BIT(segment);
            segment = next[segment]
        :: else -> break
        od;
        assert(tail == 0 || (reachable & BIT(tail)));
        for (segment : 1 .. SEGMENTS) {
            assert(block[segment] == FREE || (reachable & BIT(segment)))
        }
        FINISH_OR_DIE;
        forget_holder()
    }
}
