/*
 * A lock-free multi-producer multi-consumer ring, as one holder sees it. The
 * layout is in cell.h.
 *
 * Producers claim the first EMPTY cell and consumers the first ready one, each
 * walking from a private cursor. A put is one exchange and a take is one; no
 * shared counter is on the path.
 *
 * A writer that stalls is passed as soon as a later cell is ready. The consumer
 * marks the claim as doubted and then looks for the commit; the writer commits and
 * then looks for the mark. A barrier (barrier.h) makes one see the other, and one
 * exchange settles it: READY, or VOID, and then the writer starts again at the
 * tail. So a commit that returns is ahead of every put that begins afterwards.
 */
#ifndef IPC_RING_H
#define IPC_RING_H

#include "ipc/pins.h"

/* An exchange waits for its line and hides none of that wait, so both sides ask well ahead. */
#define PREFETCH_BYTES 3072

struct ring_view {
    struct ring *shared;
    struct pins *pins;
    uint32_t number;
    uint32_t idle_looks; /* For the ring's user. */

    /* Each has no pin until first used, and always rests on a run boundary. */
    struct cursor put;
    struct cursor take;

    int64_t lost_race_at_ns;
    int64_t aside_ns;
};

/* Positive results, beside 0 and negative errnos. */
enum ring_result {
    RING_NEEDS_SEGMENT = 1, /* Call ring_extend() and try again. */
    RING_EMPTY,
    RING_WRITER_AT_HEAD, /* Nothing to take yet, but not empty. */
};

void ring_view_init(struct ring_view *ring, struct pins *pins, uint32_t number);

/* Lets go of the cursors' pins, unless they are in use. The view can still be used. */
void ring_view_leave(struct ring_view *ring);

/*
 * Two rivals in step trade each cache line back and forth, and together run at a
 * fraction of the speed of one. So whoever loses a race for a cell pauses: very
 * briefly, unless it keeps happening.
 */
void ring_stand_aside(struct ring_view *ring);

bool cursor_move_to_end(struct ring_view *ring, struct cursor *cursor, _Atomic block_ref *end);

/* Takes a use of the cursor's pin, and returns whether its segment is still at `end`. */
ALWAYS_INLINE bool cursor_wake(struct cursor *cursor, _Atomic block_ref *end)
{
    struct pin *pin = cursor->pin;
    pin_use(pin);

    /* Acquire: keeps our reads of the segment after this check. */
    return load_acquire(end) == pin->block.ref;
}

/* Takes a use of the segment at `end`, or returns false if the ring has none. */
ALWAYS_INLINE bool cursor_hold(struct ring_view *ring, struct cursor *cursor,
                               _Atomic block_ref *end)
{
    return likely(cursor->pin != NULL && cursor_wake(cursor, end)) ||
           cursor_move_to_end(ring, cursor, end);
}

static inline struct segment *cursor_segment(const struct cursor *cursor)
{
    return (struct segment *)cursor->pin->block.data;
}

/* Pins what a link between segments leads to. NULL if that is nothing, or has been freed. */
static inline struct pin *segment_borrow(struct pins *pins, block_ref link)
{
    return link != 0 ? pin_borrow(pins, link) : NULL;
}

/* Whether a run of `span` bytes here leaves room for the seal. */
static inline bool cursor_fits(const struct cursor *cursor, uint32_t span)
{
    return cursor->offset + span <= cursor->pin->block.bytes - CACHE_LINE;
}

/* Asks for the `span` bytes, and at least the two lines, that are PREFETCH_BYTES past a cell. */
ALWAYS_INLINE void cell_prefetch_after(const struct cell *cell, uint32_t span)
{
    const char *ahead = (const char *)cell + PREFETCH_BYTES;
    prefetch_for_write(ahead);
    prefetch_for_write(ahead + CACHE_LINE);
    for (uint32_t at = 2 * CACHE_LINE; unlikely(at < span); at += CACHE_LINE)
        prefetch_for_write(ahead + at);
}

/* Producing --------------------------------------------------------------- */

/*
 * Where the put cursor is. Each atomic makes the compiler load again, so a put works from this
 * copy.
 */
struct claim {
    struct board *board;
    struct pin *pin;
    struct segment *segment;
    uint32_t offset;
};

ALWAYS_INLINE struct claim ring_put_place(const struct ring_view *ring)
{
    return (struct claim){ring->pins->board, ring->put.pin, cursor_segment(&ring->put),
                          ring->put.offset};
}

ALWAYS_INLINE struct cell *claim_cell(const struct claim *claim)
{
    return cell_at(claim->segment, claim->offset);
}

/* EMPTY -> CLAIMED. Dying after this leaves a run for recovery to void. */
ALWAYS_INLINE bool ring_try_claim(const struct ring_view *ring, const struct claim *claim,
                                  uint32_t span)
{
    struct board *board = claim->board;
    uint64_t claimed = cell_word(CELL_CLAIMED, span, ring->pins->holder, 0);
    store_release(&board->put_segment, claim->pin->block.ref);
    store_release(&board->put_cell, claim->offset);
    CRASH_POINT("ring.claim_noted");

    if (unlikely(!cas64(&claim_cell(claim)->word, CELL_EMPTY, claimed))) {
        store_release(&board->put_cell, 0);
        return false;
    }
    CRASH_POINT("ring.claimed");
    store_release(&board->put_cell, claim->offset + PUT_CLAIMED);
    CRASH_POINT("ring.claim_confirmed");
    return true;
}

/* As ring_claim(), with no search. Returns false, having done nothing, if one is needed. */
ALWAYS_INLINE bool ring_claim_at_cursor(struct ring_view *ring, uint32_t span, struct claim *out)
{
    struct cursor at = ring->put;
    if (unlikely(at.pin == NULL))
        return false;
    *out = ring_put_place(ring);
    if (likely(cursor_wake(&at, &ring->shared->tail) && cursor_fits(&at, span) &&
               ring_try_claim(ring, out, span)))
        return true;
    pin_unuse_kept(at.pin);
    return false;
}

/* Is posted in a segment before each try at a claim there, and so before the seal if that works. */
struct claim_notice {
    void (*post)(struct segment *segment, const void *context);
    const void *context;
};

int ring_claim_searching(struct ring_view *ring, uint32_t span, const struct claim_notice *notice);

/*
 * Claims `span` bytes, a multiple of CELL_UNIT, at cursor_cell(&ring->put).
 * After success, write the cells, commit, and call ring_put_done(). `notice` may be NULL.
 */
ALWAYS_INLINE int ring_claim(struct ring_view *ring, uint32_t span,
                             const struct claim_notice *notice)
{
    return likely(notice == NULL && ring_claim_at_cursor(ring, span, &(struct claim){0}))
               ? 0
               : ring_claim_searching(ring, span, notice);
}

/*
 * Ends a claim that can wait no longer: READY if it was committed, else VOID.
 * The caller is its writer, or knows that any commit is visible by now.
 */
void cell_decide_claim(struct cell *cell);

/* Publishes the run, where `label` leads to its second cell. Fails if the run was voided. */
ALWAYS_INLINE bool ring_commit(struct cell *first, uint64_t label)
{
    CRASH_POINT("ring.written");

    /* Release: pairs with cell_ready_label(). */
    store_release(&first->label, label);
    CRASH_POINT("ring.committed");
    barrier_light(); /* Pairs with pass_writer(). */

    /* Relaxed: we learn only the outcome from it, and read nothing that it guards. */
    uint64_t word = load_relaxed(&first->word);
    if (unlikely(cell_state(word) == CELL_CLAIMED && word & CLAIM_DOUBTED)) {
        cell_decide_claim(first);
        word = atomic_load(&first->word);
    }
    return likely(cell_state(word) != CELL_VOID);
}

/* Takes down the note of the put, whether it was committed or voided. */
ALWAYS_INLINE void ring_end_claim(struct ring_view *ring, const struct claim *claim, uint32_t span)
{
    store_release(&claim->board->put_cell, 0);
    CRASH_POINT("ring.put_done");
    uint32_t next = ring->put.offset = claim->offset + span;
    cell_prefetch_after(cell_at(claim->segment, next), 0);

    /* Release: whoever jumps here must see the run before it as claimed. */
    store_release(&claim->segment->put_hint, next);
    pin_unuse_kept(claim->pin);
}

static inline void ring_put_done(struct ring_view *ring, uint32_t span)
{
    struct claim claim = ring_put_place(ring);
    ring_end_claim(ring, &claim, span);
}

/* The segment that the last search for room found full; 0 if there was none. */
static inline block_ref ring_full_segment(const struct ring_view *ring)
{
    return ring->put.pin != NULL ? ring->put.pin->block.ref : 0;
}

/* Returns as ring_claim() would just now, and claims nothing. */
int ring_find_room(struct ring_view *ring, uint32_t span);

/* Ends the segment at the put cursor, unless that cell has been claimed. */
static inline void ring_seal_at_cursor(const struct ring_view *ring)
{
    cas64(cursor_word(&ring->put), CELL_EMPTY, CELL_SEALED);
    CRASH_POINT("ring.sealed");
}

/* Ends the tail segment where it is. Returns RING_NEEDS_SEGMENT or an error. */
static inline int ring_seal(struct ring_view *ring)
{
    return ring_find_room(ring, MAX_SEGMENT_BYTES); /* Fits nowhere. */
}

/* A position after every cell that has been claimed, and no later than any that is yet to be. */
uint64_t ring_tail_position(struct ring_view *ring);

/* The tail segment's size and age, if it is still ring_full_segment(); else false. */
bool ring_describe_full(struct ring_view *ring, uint32_t *bytes, int64_t *created_ns);

/* What a new segment's header is to say. */
struct segment_start {
    uint64_t first_position;
    uint64_t fixed_for_user[SEGMENT_FIXED_WORDS];
    uint64_t for_user[SEGMENT_USER_WORDS];
};

/*
 * Adds a segment after ring_full_segment(), unless someone else has. Returns as
 * heap_alloc() does.
 */
int ring_extend(struct ring_view *ring, uint32_t bytes, enum heap_zone zone,
                const struct segment_start *start);

/* Consuming --------------------------------------------------------------- */

/* What a consumer found at its cursor. */
struct sighting {
    uint64_t word;
    uint64_t label; /* 0 unless the cell is ready. */
};

/* Sequentially consistent: a sleeper's look must come after it has raised its flag. */
ALWAYS_INLINE struct sighting cell_look(const struct cell *cell)
{
    uint64_t word = atomic_load(&cell->word);
    return (struct sighting){word, cell_ready_label(cell, word)};
}

/* For a reader that makes no exchange: a label that came with a later word is no commit. */
static inline bool cell_sighting_stands(const struct cell *cell, struct sighting seen)
{
    return seen.label == 0 || atomic_load(&cell->word) == seen.word;
}

/*
 * The label of a ready cell that is to join a run, or 0. No exchange will check
 * this cell's word, and a mover fills in the label once the cell is PREPARED, so the
 * label is a commit only if the word that we saw still stands.
 */
ALWAYS_INLINE uint64_t cell_label_if_joinable(const struct cell *cell)
{
    uint64_t word = atomic_load(&cell->word);
    CRASH_POINT("ring.neighbour_seen");
    if (likely(cell_state(word) == CELL_READY))
        return load_acquire(&cell->label);
    uint64_t label = cell_ready_label(cell, word);
    return atomic_load(&cell->word) == word ? label : 0;
}

int ring_peek_searching(struct ring_view *ring, struct sighting *out);

/*
 * Moves the take cursor to the first ready cell. On success the caller has a use
 * of the cursor's pin: it keeps it for a run that it takes, or gives it back.
 */
ALWAYS_INLINE int ring_peek(struct ring_view *ring, struct sighting *out)
{
    if (unlikely(!cursor_hold(ring, &ring->take, &ring->shared->head)))
        return RING_EMPTY;
    *out = cell_look(cursor_cell(&ring->take));
    return likely(out->label != 0) ? 0 : ring_peek_searching(ring, out);
}

/* A number that changes with each put near the take cursor, which the caller has in use. */
static inline uint64_t ring_put_progress(const struct ring_view *ring)
{
    return atomic_load(&ring->shared->tail) + load_relaxed(&cursor_segment(&ring->take)->put_hint);
}

/* Returns 0 if a cell is ready, and otherwise as ring_peek() does. Keeps nothing. */
int ring_state(struct ring_view *ring);

/*
 * Takes the ready run that `taken`, a TAKEN or TIMED word, describes. The pin is
 * already posted, so recovery will find the run.
 */
ALWAYS_INLINE bool ring_take_at(struct ring_view *ring, struct segment *segment, uint32_t offset,
                                uint32_t span, uint64_t word, uint64_t taken)
{
    CRASH_POINT("ring.peeked");
    if (unlikely(!cas64(&cell_at(segment, offset)->word, word, taken)))
        return false;
    CRASH_POINT("ring.taken");
    ring->take.offset = offset + span;

    /* Release: whoever jumps here must see the cells that we saw. */
    store_release(&segment->take_hint, offset + span);
    return true;
}

ALWAYS_INLINE bool ring_take(struct ring_view *ring, uint64_t word, uint64_t taken)
{
    return ring_take_at(ring, cursor_segment(&ring->take), ring->take.offset, cell_span(taken),
                        word, taken);
}

/* Decides a CLAIMED or PREPARED cell, for a reader that cannot skip it. False means damage. */
bool ring_decide_cell(struct ring_view *ring, struct cell *cell, uint64_t word);

/* The size of the last segment, or 0. Needs no board, and may be out of date. */
uint32_t ring_tail_bytes(const struct heap *heap, const struct ring *ring);

/* Recovery ---------------------------------------------------------------- */

/* Finishes a link that its maker left half done, so that every linked segment says so. */
void ring_finish_link(struct ring_view *ring);

/* Ends the put on a dead holder's board, after its move, and returns whether it was committed. */
bool ring_decide_put(struct pins *pins, uint32_t dead_holder);

int ring_fail_damaged(void);

#endif
