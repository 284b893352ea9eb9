/*
 * One queue's cells, boards and ledgers, with the calls that both ring.pml and
 * release.pml make. Each inline is named for the C function that it follows.
 *
 * The store in ring_commit() has no fence, so it may stay in the writer's buffer
 * past the writer's next load. It shows by the time of the writer's next store, of
 * a barrier_heavy(), or of the writer's death or stop. All other accesses are
 * sequentially consistent.
 *
 * Left out:
 *  - Segments, seals and pins (see segments.pml). Each ring is one row of cells,
 *    a span counts cells, and a put that meets the end of the row fails as if the
 *    store were full. The last SPARE_CELLS are kept for the inspector.
 *  - Bodies in heap blocks. A body is the message's number, read with its label.
 *  - All but one of a ledger's counts, which are handled alike.
 *  - The fast paths, which take the same steps, and start again if one fails.
 *  - What boards.pml lists. With no spins, any writer may be passed.
 *
 * A model defines MESSAGES, FRESH_CELLS, RETURNED_CELLS and SPARE_CELLS.
 */
#define BOARDS PROCESSES
#define CELLS (FRESH_CELLS + RETURNED_CELLS + 3)

#include "boards.pml"

#define is_undoubted_claim(word) (cell_state(word) == CLAIMED && !((word) & CLAIM_DOUBTED))

/* Both rings lie in one array. Offset 0 is unused, and each row ends in an EMPTY cell. */
#define FRESH 0
#define RETURNED 1
#define first_cell(ring) (ring == FRESH -> 1 : FRESH_CELLS + 2)
#define end_cell(ring) (ring == FRESH -> FRESH_CELLS + 1 : FRESH_CELLS + RETURNED_CELLS + 2)

bool label[CELLS]; /* Whether it is filled in. Its span is always 1. */
byte body[CELLS];
byte put_hint[2];
byte take_hint[2];
byte unseen_commit[PROCESSES + 1]; /* The cell whose label is still in the processor's buffer. */

/* ipc/board.h and core/layout.h */
#define PUT_CLAIMED 128

/* The two ledgers. */
#define PUTS 0
#define ACKS 1

typedef holder_record {
    byte put_cell;
    byte settling; /* settle_run: its offset << 2 | the leases. */
    byte pending[2];
    byte done[2]
}

holder_record holders[PROCESSES + 1];

/* The truth, which the protocol cannot see. Messages are numbered from 1. */
#define UNCOMMITTED 0
#define OFFERED 1 /* Its label is stored, and its put may yet go either way. */
#define AVAILABLE 2
#define LEASED 3
#define ACKED 4

byte fate[MESSAGES + 1];
byte lessee[MESSAGES + 1];      /* A process. */
byte must_follow[MESSAGES + 1]; /* The messages whose puts had returned when this one's began. */
byte delivered;                 /* A bit for each message. */
byte commits;                   /* Of messages and of moves. */

/* Results of ring_peek(). */
#define FOUND 0
#define RING_EMPTY 1
#define WRITER_AT_HEAD 2

#define HANDLE_VARIABLES \
    byte me = SELF;             /* The holder. */ \
    byte put_at[2], take_at[2]; /* The cursors, or 0 for a ring's first cell. */ \
    byte held, count;           /* The run last taken. */ \
    byte at, seen, note, clearing, result, i; \
    short word, other; \
    bool ready, happened; \
    HELPER_VARIABLES

inline forget_scratch()
{
    forget_helper();
    at = 0; seen = 0; note = 0; clearing = 0; result = 0; i = 0;
    word = 0; other = 0; ready = false; happened = false
}

inline forget_handle()
{
    forget_scratch();
    put_at[FRESH] = 0; put_at[RETURNED] = 0; take_at[FRESH] = 0; take_at[RETURNED] = 0;
    held = 0; count = 0; me = 0
}

/* ipc/barrier.h ----------------------------------------------------------- */

inline drain_store_buffer(process)
{
    if
    :: unseen_commit[process] != 0 ->
        label[unseen_commit[process]] = true;
        unseen_commit[process] = 0
    :: else
    fi
}

inline drain_store_buffers()
{
    for (i : 1 .. PROCESSES) {
        drain_store_buffer(i)
    }
    i = 0
}

inline barrier_heavy()
{
    step();
    drain_store_buffers()
}

/* core/ledger.h ----------------------------------------------------------- */

inline ledger_begin(books, amount)
{
    own_store(holders[me].pending[books], holders[me].done[books] + amount)
}

inline ledger_end(books)
{
    own_store(holders[me].done[books], holders[me].pending[books])
}

/* As a reaper calls it. */
inline ledger_decide(id, books)
{
    if
    :: happened -> load(seen, holders[id].pending[books]); store(holders[id].done[books], seen)
    :: else -> load(seen, holders[id].done[books]); store(holders[id].pending[books], seen)
    fi;
    seen = 0
}

/* ipc/ring.[ch] ----------------------------------------------------------- */

/* With only one segment, all that is left of it is to start a new cursor. */
inline cursor_hold(cursor, ring)
{
    cursor = (cursor == 0 -> first_cell(ring) : cursor)
}

inline cursor_step(cursor, over, hint)
{
    cursor = cursor + cell_span(over);
    over = 0;
    load(cursor, (hint > cursor -> hint : cursor))
}

#define cursor_fits(ring, span) \
    (put_at[ring] + span <= end_cell(ring) - (alone -> 0 : SPARE_CELLS))

/* With ring_claim_searching(). Leaves `ok` false if there is no room. */
inline ring_claim(ring, span)
{
    cursor_hold(put_at[ring], ring);
    do
    :: !cursor_fits(ring, span) -> ok = false; break
    :: else ->
        /* ring_try_claim() */
        own_store(holders[me].put_cell, put_at[ring]);
        cas(cell[put_at[ring]], EMPTY, cell_word(CLAIMED, span, me, 0));
        if
        :: ok -> own_store(holders[me].put_cell, put_at[ring] + PUT_CLAIMED); break
        :: else -> own_store(holders[me].put_cell, 0)
        fi;

        /* seek_room() */
        do
        :: load(other, cell[put_at[ring]]);
            if
            :: other == EMPTY -> break
            :: else -> cursor_step(put_at[ring], other, put_hint[ring])
            fi
        od
    od
}

inline ring_put_done(ring, span)
{
    own_store(holders[me].put_cell, 0);
    put_at[ring] = put_at[ring] + span;
    store(put_hint[ring], put_at[ring])
}

/* Sets `seen_word` and `ready`. Only under a claim can the label change between the two loads. */
inline cell_look(offset, seen_word)
{
    load(seen_word, cell[offset]);
    if
    :: is_undoubted_claim(seen_word) && !label[offset] -> load(ready, label[offset])
    :: else ->
        assert(cell_state(seen_word) != READY || label[offset]);
        ready = (cell_state(seen_word) == READY || is_undoubted_claim(seen_word))
    fi
}

/* Sets `ready`. */
inline cell_label_if_joinable(offset)
{
    cell_look(offset, other);
#ifndef FAULT_WORD_IS_NOT_READ_AGAIN
    if
    :: ready && cell_state(other) != READY -> load(ready, (cell[offset] == other))
    :: else
    fi;
#endif
    other = 0
}

#ifdef FAULT_DOUBT_RETURNS_TO_CLAIMED
#define committed_word(claim) \
    ((claim) & CLAIM_DOUBTED -> (claim) & ~CLAIM_DOUBTED : cell_word(READY, cell_span(claim), 0, 0))
#else
#define committed_word(claim) cell_word(READY, cell_span(claim), 0, 0)
#endif

inline cell_decide_claim(offset)
{
    do
    :: load(other, cell[offset]);
        if
        :: cell_state(other) != CLAIMED -> other = 0; break
        :: else
        fi;
        load(ready, label[offset]);
        step();
        drain_store_buffer(SELF);
        if
        :: cell[offset] == other ->
            cell[offset] = (ready -> committed_word(other)
                                  : cell_word(VOID, cell_span(other), 0, 0));
            other = 0; ready = false;
            break /* The next load could only find it decided. */
        :: else -> other = 0; ready = false
        fi
    od
}

/* `word` is the claim, as last seen. */
inline pass_writer(offset)
{
    if
    :: word & CLAIM_DOUBTED -> ok = true
    :: else -> cas(cell[offset], word, word | CLAIM_DOUBTED)
    fi;
    if
    :: ok ->
        ok = false;
#ifdef FAULT_PASSER_IGNORES_THE_LABEL
        barrier_heavy();
        cas(cell[offset], word | CLAIM_DOUBTED, cell_word(VOID, cell_span(word), 0, 0));
        ok = false
#elif defined(FAULT_NO_BARRIER)
        word = 0;
        cell_decide_claim(offset)
#elif defined(FAULT_SECOND_PASSER_SKIPS_THE_BARRIER)
        if
        :: word & CLAIM_DOUBTED -> word = 0
        :: else -> word = 0; barrier_heavy()
        fi;
        cell_decide_claim(offset)
#else
        word = 0;
        barrier_heavy();
        cell_decide_claim(offset)
#endif
    :: else
    fi
}

/* Leaves its result in `ok`. */
inline writer_is_in_the_way(ring)
{
    at = take_at[ring];
    do
    :: cell_look(at, other);
        if
        :: (is_undoubted_claim(other) && !ready) || cell_state(other) == VOID ->
            at = at + cell_span(other); other = 0
        :: else -> ready = false; break
        fi
    od;
#ifdef FAULT_WRITER_IS_NEVER_PASSED
    ok = false;
#else
    ok = (other != EMPTY);
#endif
    at = 0; other = 0
}

/* With ring_peek_searching(). Sets `result`, and `word` if that is FOUND. */
inline ring_peek(ring)
{
    cursor_hold(take_at[ring], ring);
    do
    :: word = 0;
        cell_look(take_at[ring], word);
        if
        :: ready -> ready = false; result = FOUND; break
        :: cell_state(word) == EMPTY -> result = RING_EMPTY; break
        :: cell_state(word) == CLAIMED && !ready ->
            writer_is_in_the_way(ring);
            if
            :: !ok -> result = WRITER_AT_HEAD; word = 0; break
#ifdef FAULT_WRITER_IS_PASSED_UNDECIDED
            :: else -> ok = false; cursor_step(take_at[ring], word, take_hint[ring])
#else
            :: else -> ok = false; pass_writer(take_at[ring])
#endif
            fi
        :: cell_state(word) == PREPARED ->
#if RETURNED_CELLS == 0
            assert(false) /* Nothing moves. */
#elif defined(FAULT_CONSUMER_WAITS_FOR_MOVER)
            skip
#else
            move_await(take_at[ring], word)
#endif
        :: else -> cursor_step(take_at[ring], word, take_hint[ring])
        fi
    od
}

/* Sets `happened`. */
inline ring_decide_put(id)
{
    load(note, holders[id].put_cell);
    if
    :: note != 0 ->
        at = note & ~PUT_CLAIMED;
        load(word, cell[at]);
        if
        :: cell_is(word, CLAIMED, id) -> word = 0; cell_decide_claim(at)
        :: else
        fi;
        word = 0;
#ifdef FAULT_NOTED_CLAIM_COUNTS_AS_WON
        note = note | PUT_CLAIMED;
#endif
        load(happened, (note >= PUT_CLAIMED && cell_state(cell[at]) != VOID))
    :: else
    fi;
    note = 0; at = 0
}

/* core/take.c ------------------------------------------------------------- */

inline record_commit(message)
{
    if
    :: fate[message] == OFFERED -> fate[message] = AVAILABLE; commits++
    :: else
    fi
}

inline record_delivery(message)
{
    record_commit(message);
    assert(fate[message] == AVAILABLE); /* Committed, and neither held nor acked. */
    assert((must_follow[message] & ~delivered) == 0);
    fate[message] = LEASED;
    lessee[message] = SELF;
    must_follow[message] = 0;
    delivered = delivered | BIT(message)
}

/* Takes one or two messages. Sets `count`, and `held` or else `result`. */
inline take_run(ring, capacity)
{
    do
    :: count = 0;
        ring_peek(ring);
        if
        :: result != FOUND -> break
        :: else
        fi;
        count = 1;
        seen = body[take_at[ring]]; /* describe() */
        if
        :: capacity > 1 ->
            cell_label_if_joinable(take_at[ring] + 1);
            count = 1 + ready;
            note = (ready -> body[take_at[ring] + 1] : 0);
            ready = false
        :: else
        fi;

        /* ring_take() */
#ifdef FAULT_TAKE_IS_A_STORE
        store(cell[take_at[ring]], cell_word(TAKEN, count, me, BIT(count) - 1));
        ok = true;
#else
        cas(cell[take_at[ring]], word, cell_word(TAKEN, count, me, BIT(count) - 1));
#endif
        if
        :: ok ->
            record_delivery(seen);
            if
            :: count == 2 -> record_delivery(note)
            :: else
            fi;
            seen = 0; note = 0; word = 0; ok = false;
            held = take_at[ring];
            take_at[ring] = held + count;
            store(take_hint[ring], take_at[ring]);
            break
        :: else -> seen = 0; note = 0
        fi
    od
}

/* core/settle.c ----------------------------------------------------------- */

inline record_ack(message)
{
    assert(fate[message] == LEASED && lessee[message] == SELF);
    fate[message] = ACKED;
    lessee[message] = 0
}

/* Acks the message at `place` in `held`. */
inline settle_run(place)
{
    load(word, cell[held]); /* lease_find() */
    assert(cell_is(word, TAKEN, me) && (cell_detail(word) & BIT(place)));

    ledger_begin(ACKS, 1);
#ifndef FAULT_ACK_IS_NOT_POSTED
    own_store(holders[me].settling, held << 2 | BIT(place));
    record_ack(body[held + place]);
    store(cell[held], cell_without(word, BIT(place)));
#else
    store(cell[held], cell_without(word, BIT(place)));
    record_ack(body[held + place]);
#endif
    word = 0;
    ledger_end(ACKS);
    own_store(holders[me].settling, 0)
}

inline settle_all()
{
    do
    :: count > 0 -> count--; settle_run(count)
    :: else -> held = 0; break
    od
}

/* Sets `happened` if there was an ack. */
inline settle_finish_for_dead(id)
{
    load(note, holders[id].settling);
#ifndef FAULT_POSTED_ACK_IS_NOT_FINISHED
    if
    :: note != 0 ->
        load(word, cell[note >> 2]);
        if
        :: cell_state(word) == TAKEN && (cell_detail(word) & note & 3) ->
            cas(cell[note >> 2], word, cell_without(word, note & 3))
        :: else
        fi
    :: else
    fi;
#endif
    happened = (happened || note != 0);
    note = 0; word = 0; ok = false
}

/* core/recover.c ---------------------------------------------------------- */

inline finish_step(id)
{
#if RETURNED_CELLS > 0
    move_unlock_for_dead(id);
    ring_decide_put(id);
    happened = (happened || moved);
    moved = false;
#else
    ring_decide_put(id);
#endif
    settle_finish_for_dead(id);
#ifdef FAULT_NOTE_COMES_DOWN_FIRST
    store(holders[id].put_cell, 0);
#endif
    ledger_decide(id, PUTS);
    ledger_decide(id, ACKS);
    happened = false;
    store(holders[id].put_cell, 0);
    store(holders[id].settling, 0);
#if RETURNED_CELLS > 0
    move_close_for_dead(id)
#endif
}

/* The inspector's checks --------------------------------------------------- */

/* Like a client that has kept up, it cannot see what appears behind the others. */
inline start_at_the_hints()
{
    take_at[FRESH] = take_hint[FRESH];
    take_at[RETURNED] = take_hint[RETURNED]
}

inline check_nothing_is_stranded()
{
    for (i : 1 .. MESSAGES) {
        assert(fate[i] != AVAILABLE)
    }
}

inline check_counts_are_exact()
{
    seen = 0; note = 0;
    for (i : 1 .. PROCESSES) {
        assert(holders[i].pending[PUTS] == holders[i].done[PUTS]);
        assert(holders[i].pending[ACKS] == holders[i].done[ACKS]);
        seen = seen + holders[i].done[PUTS];
        note = note + holders[i].done[ACKS]
    }
    assert(seen == commits);
    for (i : 1 .. MESSAGES) {
        note = note - (fate[i] == ACKED)
    }
    assert(note == 0)
}
