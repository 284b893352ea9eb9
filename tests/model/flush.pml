/*
 * Flushing: each flusher adds an entry to the journal and tries to write all of it. It
 * may take the turn over at any time, as if its patience had run out, so the write of
 * the flusher that it replaces may land at any later time. A write may also fail,
 * whether or not it has landed.
 *
 * Property: whenever the power is cut, the chain of segments that recovery follows
 * holds every entry that has been confirmed.
 *
 * Left out: flushes of several frames, torn frames, checkpoints, spare files, and
 * waiting. Nobody waits for anyone, so a death or a stop is just a process that takes
 * no more steps.
 *
 * Parameters: FLUSHERS, ROUNDS (the tries of each) and FAILURES (of writes, in all).
 */
#define PROCESSES (FLUSHERS + 1)

#include "steps.pml"

/* Each try writes at most one frame, and starts at most one segment. */
#define TRIES (FLUSHERS * ROUNDS)

/* core/wal/flush.c */
#define turn_word(taken, changes, number) ((taken) | (changes) << 1 | (number) << 8)
#define is_taken(word) ((word) & 1)
#define last_number(word) ((word) >> 8)
#define next_turn(word, taken, added) \
    turn_word(taken, ((word) >> 1 & 127) + 1, last_number(word) + (added))

#define SEALED 1
#define ONE_SEAL 2
#define tail_word(place, seals) ((place) << 8 | (seals))
#define tail_place(word) ((word) >> 8)
#define tail_seals(word) ((word) & 254)

/* A place counts frames. */
#define place_in(segment, offset) ((segment) << 3 | (offset))
#define segment_of(place) ((place) >> 3)
#define offset_of(place) ((place) & 7)

short turn;
short tail = SEALED;
byte claimed; /* The journal's tail. */
byte durable;
byte failures;

/* The disk. A frame is a bit for each entry in it. */
#define entries_before(position) (BIT(position) - 1)
#define frame_at(place) frames[(segment_of(place) - 1) * TRIES + offset_of(place)]

byte frames[TRIES * TRIES];
byte previous[TRIES + 1];

/* Sets `ok`. */
inline keep_turn(added)
{
    cas(turn, my_turn, next_turn(my_turn, 1, added));
    my_turn = (ok -> turn : my_turn)
}

inline flush_seal()
{
#ifdef FAULT_SEALS_ARE_NOT_COUNTED
    store(tail, tail | SEALED)
#else
    store(tail, (tail + ONE_SEAL) | SEALED)
#endif
}

/* core/wal/writer.c. Sets `ok`. */
inline writer_run()
{
    place = tail_place(seen_tail);
    if
    :: !(seen_tail & SEALED) -> ok = true
    :: true -> /* It is sealed, or the segment is full. */
        keep_turn(1);
        added = (ok -> last_number(my_turn) : 0);
        place = place_in(added, 0)
    fi;
    if
    :: ok -> keep_turn(0)
    :: else
    fi;
    if
    :: ok ->
        step();
        if
        :: true
        :: failures < FAILURES -> failures++; ok = false
        fi;
        if
        :: true ->
            frame_at(place) = entries_before(to) & ~entries_before(from);
            previous[added] = (added != 0 -> tail_place(seen_tail) : 0)
        :: !ok
        fi
    :: else
    fi
}

inline undo()
{
#ifndef FAULT_FAILURE_DOES_NOT_SEAL
    keep_turn(0);
    if
    :: ok -> flush_seal()
    :: else
    fi;
#endif
    if
    :: added != 0 -> store(frame_at(place_in(added, 0)), 0); previous[added] = 0
    :: true /* There is none to remove, or the removal fails. */
    fi
}

inline write_journal()
{
    load(seen_tail, tail);
    load(from, durable);
    load(to, claimed);
    if
    :: from < to ->
        writer_run();
#ifdef FAULT_CONFIRMED_BEFORE_THE_TAIL_MOVES
        store(durable, (ok && to > durable -> to : durable));
#endif
        if
        :: ok ->
#ifdef FAULT_TAIL_IS_A_STORE
            store(tail, tail_word(place + 1, tail_seals(seen_tail)))
#else
            cas(tail, seen_tail, tail_word(place + 1, tail_seals(seen_tail)))
#endif
        :: else
        fi;
        seen_tail = 0; from = 0; place = 0;
        if
        :: ok -> store(durable, (to > durable -> to : durable))
        :: else -> undo()
        fi
    :: else
    fi;
    seen_tail = 0; from = 0; to = 0; added = 0
}

inline try_flush()
{
    /* A failed exchange changes nothing, so the look and the exchange are one step. */
    load(ok, is_taken(turn));
    turn = next_turn(turn, 1, 0);
    my_turn = turn;
#ifndef FAULT_TAKEOVER_DOES_NOT_SEAL
    if
    :: ok -> flush_seal()
    :: else
    fi;
#endif
    write_journal();
    cas(turn, my_turn, next_turn(my_turn, 0, 0));
    my_turn = 0; ok = false
}

active [FLUSHERS] proctype flusher()
{
    short my_turn, seen_tail;
    byte round, from, to, place, added;
    bool ok;
    atomic {
        do
        :: round < ROUNDS -> store(claimed, claimed + 1); try_flush(); round++
        :: else -> break
        od;
        FINISH_OR_DIE
    }
}

/* core/wal/survey.c, after a power cut. */
active proctype inspector()
{
    byte end, found;
    atomic {
        stop_everyone_else();
        end = place_in(TRIES, TRIES);
        do
        :: segment_of(end) != 0 && frame_at(place_in(segment_of(end), 0)) == 0 ->
            end = end - place_in(1, 0)
        :: else -> break
        od;
        do
        :: segment_of(end) == 0 -> break
        :: segment_of(end) != 0 && offset_of(end) == 0 -> end = previous[segment_of(end)]
        :: else -> end--; found = found | frame_at(end)
        od;
        assert((entries_before(durable) & ~found) == 0)
    }
}
