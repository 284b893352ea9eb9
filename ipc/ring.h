/*
 * A lock-free multi-producer multi-consumer ring, as one holder sees it. The
 * layout is in cell.h.
 *
 * Producers claim the first EMPTY cell and consumers the first READY one, each
 * walking from a private cursor; no shared counter is on the path. A writer that
 * stalls is passed as soon as a later cell is ready: its run is made VOID, its
 * commit fails, and it writes again at the tail. So a commit that returns is
 * ahead of every put that begins afterwards.
 */
#ifndef IPC_RING_H
#define IPC_RING_H

#include "ipc/pins.h"

struct cursor {
    struct pin *pin; /* NULL until first used. */
    uint32_t offset; /* Always a run boundary. */
};

struct ring_view {
    struct ring *shared;
    struct pins *pins;
    struct cursor put;
    struct cursor take;
};

/* Positive results, beside 0 and negative errnos. */
enum ring_result {
    RING_NEEDS_SEGMENT = 1, /* Call ring_extend() and try again. */
    RING_EMPTY,
    RING_WRITER_AT_HEAD, /* Nothing to take yet, but not empty. */
};

void ring_view_init(struct ring_view *ring, struct pins *pins, uint32_t number);

/* Lets go of the cursors' pins. The view can still be used. */
void ring_view_leave(struct ring_view *ring);

bool cursor_move_to_end(struct ring_view *ring, struct cursor *cursor, _Atomic block_ref *end);

/* Takes a use of the segment at `end`, or returns false if the ring has none. */
ALWAYS_INLINE bool cursor_hold(struct ring_view *ring, struct cursor *cursor,
                               _Atomic block_ref *end)
{
    if (likely(cursor->pin != NULL)) {
        pin_use(cursor->pin);

        /* Acquire: keeps our reads of the segment after this check. */
        if (likely(load_acquire(end) == cursor->pin->block.ref))
            return true;
    }
    return cursor_move_to_end(ring, cursor, end);
}

static inline char *cursor_cell(const struct cursor *cursor)
{
    return cursor->pin->block.data + cursor->offset;
}

static inline struct segment *cursor_segment(const struct cursor *cursor)
{
    return (struct segment *)cursor->pin->block.data;
}

static inline _Atomic uint64_t *cursor_word(const struct cursor *cursor)
{
    return cell_at(cursor->pin->block.data, cursor->offset);
}

/* Whether a run of `span` bytes here leaves room for the seal. */
static inline bool cursor_fits(const struct cursor *cursor, uint32_t span)
{
    return cursor->offset + span <= cursor->pin->block.bytes - CACHE_LINE;
}

/* Producing --------------------------------------------------------------- */

/* EMPTY -> WRITING. Dying after this leaves a run for recovery to void. */
ALWAYS_INLINE bool ring_try_claim(struct ring_view *ring, uint32_t span)
{
    struct board *board = ring->pins->board;
    store_release(&board->put_segment, ring->put.pin->block.ref);
    store_release(&board->put_cell, ring->put.offset);
    CRASH_POINT("ring.claim_noted");

    if (unlikely(!cas64(cursor_word(&ring->put), CELL_EMPTY,
                        cell_word(CELL_WRITING, span, ring->pins->holder, 0)))) {
        store_release(&board->put_cell, 0);
        return false;
    }
    CRASH_POINT("ring.claimed");
    store_release(&board->put_cell, ring->put.offset + PUT_CLAIMED);
    CRASH_POINT("ring.claim_confirmed");
    return true;
}

int ring_claim_searching(struct ring_view *ring, uint32_t span);

/*
 * Claims `span` bytes, a multiple of CACHE_LINE, at cursor_cell(&ring->put).
 * After success, write the cells, commit, and call ring_put_done().
 */
ALWAYS_INLINE int ring_claim(struct ring_view *ring, uint32_t span)
{
    if (unlikely(!cursor_hold(ring, &ring->put, &ring->shared->tail)))
        return RING_NEEDS_SEGMENT;
    if (likely(cursor_fits(&ring->put, span) && ring_try_claim(ring, span)))
        return 0;
    return ring_claim_searching(ring, span);
}

/*
 * WRITING -> READY, where `first_span` leads from the first cell to the second.
 * Fails if the run was voided. Sequentially consistent: it releases the cells
 * to ring_peek(), and comes before the caller's look for sleepers.
 */
ALWAYS_INLINE bool ring_commit(struct ring_view *ring, uint32_t span, uint32_t first_span)
{
    CRASH_POINT("ring.written");
    bool committed =
        cas64(cursor_word(&ring->put), cell_word(CELL_WRITING, span, ring->pins->holder, 0),
              cell_word(CELL_READY, first_span, 0, 0));
    CRASH_POINT("ring.committed");
    return committed;
}

/* Takes down the note of the put, whether it was committed or voided. */
ALWAYS_INLINE void ring_put_done(struct ring_view *ring, uint32_t span)
{
    store_release(&ring->pins->board->put_cell, 0);
    CRASH_POINT("ring.put_done");
    ring->put.offset += span;

    /* Release: whoever jumps here must see the run before it as claimed. */
    store_release(&cursor_segment(&ring->put)->put_hint, ring->put.offset);
    pin_unuse(ring->pins, ring->put.pin);
}

/* The segment that the last search for room found full; 0 if there was none. */
static inline block_ref ring_full_segment(const struct ring_view *ring)
{
    return ring->put.pin != NULL ? ring->put.pin->block.ref : 0;
}

/* Returns as ring_claim() would just now, and claims nothing. */
int ring_find_room(struct ring_view *ring, uint32_t span);

/* Ends the tail segment where it is. Returns RING_NEEDS_SEGMENT or an error. */
static inline int ring_seal(struct ring_view *ring)
{
    return ring_find_room(ring, MAX_SEGMENT_BYTES); /* Fits nowhere. */
}

/* The tail segment's size and age, if it is still ring_full_segment(); else false. */
bool ring_describe_full(struct ring_view *ring, uint32_t *bytes, int64_t *created_ns);

/*
 * Adds a segment after ring_full_segment(), unless someone else has. Returns as
 * heap_alloc() does.
 */
int ring_extend(struct ring_view *ring, uint32_t bytes, enum heap_zone zone,
                uint64_t first_position);

/* Consuming --------------------------------------------------------------- */

int ring_peek_searching(struct ring_view *ring, uint64_t *word);

/*
 * Moves the take cursor to the first READY cell. On success the caller has a use
 * of the cursor's pin: it keeps it for a run that it takes, or gives it back.
 */
ALWAYS_INLINE int ring_peek(struct ring_view *ring, uint64_t *word)
{
    if (unlikely(!cursor_hold(ring, &ring->take, &ring->shared->head)))
        return RING_EMPTY;

    /* Acquire: pairs with ring_commit(), so a READY cell is whole. */
    *word = load_acquire(cursor_word(&ring->take));
    if (likely(cell_state(*word) == CELL_READY))
        return 0;
    return ring_peek_searching(ring, word);
}

/* READY -> TAKEN, for `count` cells. The pin is already posted, so recovery will find the run. */
ALWAYS_INLINE bool ring_take(struct ring_view *ring, uint64_t word, uint32_t span, uint32_t count)
{
    CRASH_POINT("ring.peeked");
    uint32_t leases = UINT32_MAX >> (MAX_RUN_CELLS - count);
    if (unlikely(!cas64(cursor_word(&ring->take), word,
                        cell_word(CELL_TAKEN, span, ring->pins->holder, leases))))
        return false;
    CRASH_POINT("ring.taken");
    ring->take.offset += span;

    /* Release: whoever jumps here must see the cells that we saw. */
    store_release(&cursor_segment(&ring->take)->take_hint, ring->take.offset);
    return true;
}

/* Recovery ---------------------------------------------------------------- */

/* Finishes a link that its maker left half done, so that every linked segment says so. */
void ring_finish_link(struct ring_view *ring);

/* Ends the put on a dead holder's board, and returns whether it had been committed. */
bool ring_decide_put(struct pins *pins, uint32_t dead_holder);

/* Spins briefly, and returns true if the cell still holds `word`. */
bool cell_stalls(_Atomic uint64_t *cell, uint64_t word);

int ring_fail_damaged(void);

#endif
