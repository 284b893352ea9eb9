/*
 * The shared layout of a ring: a list of write-once segments, each a row of cells.
 *
 * A cell starts with a word, whose span leads over the run that the cell begins:
 *
 *   bits 0-3 state, 4-14 span in 16-byte units, 15-31 holder, 32-63 detail
 *
 *   EMPTY -> CLAIMED ---------------------------> TAKEN or TIMED <-> MOVING -> LOST
 *     |         |                                   ^
 *     v         +--> doubted, or PREPARED <-> READY-+
 *   SEALED                       |
 *                                +--> VOID
 *
 * A producer commits with a plain store: it fills in the first cell's label, last.
 * From then on a CLAIMED cell is as good as READY. A claim is doubted when its
 * writer stalls (ring.h). PREPARED and MOVING cells are locked by a move (move.h).
 *
 * One exchange on the word of its first cell claims a whole run: a producer's
 * run for writing, or a consumer's run of ready cells. Nobody else can reach the
 * cells inside, because every walk has to step over the first. The two kinds of
 * run need not line up: a cell inside a consumer's run stays ready for ever, and
 * still leads a producer to the right place.
 *
 * A new segment is all zeros, which is EMPTY. It is used once, so no word ever
 * returns to an earlier value, except when a move is aborted.
 */
#ifndef IPC_CELL_H
#define IPC_CELL_H

#include "ipc/heap.h"

#define CELL_UNIT 16
#define MAX_RUN_BYTES (2047 * CELL_UNIT)
#define MAX_CELL_BYTES (255 * CELL_UNIT)
#define MAX_RUN_CELLS 32

enum cell_state {
    CELL_EMPTY,
    CELL_CLAIMED,  /* Detail: CLAIM_DOUBTED, and a count of CELL_NUDGEs. */
    CELL_PREPARED, /* Detail: which part of which move. It may turn out ready. */
    CELL_READY,    /* Detail: a count of CELL_NUDGEs. */
    CELL_TAKEN,    /* Detail: a bit for each cell of the run that is not yet settled. */
    CELL_MOVING,   /* Detail: as PREPARED. It was taken. */
    CELL_VOID,
    CELL_SEALED, /* The end of the segment. */
    CELL_TIMED,  /* Taken, all of the run, until the deadline in the detail (runs.h). */
    CELL_LOST,   /* Was TIMED, and moved on without its holder, who has yet to let go. */
};

#define CLAIM_DOUBTED (UINT64_C(1) << 32)
#define CELL_NUDGE (UINT64_C(1) << 33)

struct cell {
    _Atomic uint64_t word;

    /*
     * Bits 0-7 are the span to the very next cell, whatever run the word describes.
     * The other bits, and the bytes that follow, are for the ring's user.
     */
    _Atomic uint64_t label;
};

static inline uint32_t label_span(uint64_t label)
{
    return bit_field(label, 0, 8) * CELL_UNIT;
}

static inline uint64_t label_with_span(uint64_t user_bits, uint32_t span)
{
    return user_bits | span / CELL_UNIT;
}

/* Relaxed: for a cell that the caller has seen to be committed. */
static inline uint32_t cell_own_span(const struct cell *cell)
{
    return label_span(load_relaxed(&cell->label));
}

static inline uint64_t cell_word(enum cell_state state, uint32_t span, uint32_t holder,
                                 uint32_t detail)
{
    return (uint64_t)detail << 32 | (uint64_t)holder << 15 | (uint64_t)span / CELL_UNIT << 4 |
           state;
}

static inline enum cell_state cell_state(uint64_t word)
{
    return bit_field(word, 0, 4);
}

static inline uint32_t cell_span(uint64_t word)
{
    return bit_field(word, 4, 11) * CELL_UNIT;
}

static inline uint32_t cell_holder(uint64_t word)
{
    return bit_field(word, 15, OWNER_BITS);
}

static inline uint32_t cell_detail(uint64_t word)
{
    return bit_field(word, 32, 32);
}

static inline bool cell_is_locked(uint64_t word)
{
    return cell_state(word) == CELL_PREPARED || cell_state(word) == CELL_MOVING;
}

/* The cell's label if it is committed and not yet taken, else 0. */
static inline uint64_t cell_ready_label(const struct cell *cell, uint64_t word)
{
    static_assert((CELL_CLAIMED | 2) == CELL_READY, "one mask must match both");

    /* Acquire: pairs with ring_commit(), so a cell with a label is whole. */
    return (word & (CLAIM_DOUBTED | 13)) == CELL_CLAIMED ? load_acquire(&cell->label) : 0;
}

/* For a cell of a claimed run other than its first. Relaxed: the commit publishes them. */
ALWAYS_INLINE void cell_join_run(struct cell *cell, uint64_t label)
{
    store_relaxed(&cell->word, cell_word(CELL_READY, label_span(label), 0, 0));
    store_relaxed(&cell->label, label);
}

static inline bool cell_is(uint64_t word, enum cell_state state, uint32_t holder)
{
    return (word & UINT32_MAX & ~cell_word(0, MAX_RUN_BYTES, 0, 0)) ==
           cell_word(state, 0, holder, 0);
}

/* The cells of a TAKEN run that `holder` has yet to settle. */
static inline uint32_t cell_leases(uint64_t word, uint32_t holder)
{
    return cell_is(word, CELL_TAKEN, holder) ? cell_detail(word) : 0;
}

static inline uint64_t cell_without(uint64_t taken_word, uint32_t leases)
{
    return taken_word & ~((uint64_t)leases << 32);
}

#define SEGMENT_USER_WORDS 15
#define SEGMENT_FIXED_WORDS 12

struct segment {
    _Atomic block_ref next;  /* Set once, after the segment is SEALED. */
    uint64_t first_position; /* Positions count CELL_UNITs, and are never reused. */
    int64_t created_ns;
    uint64_t fixed_for_user[SEGMENT_FIXED_WORDS]; /* These never change. */

    /* Offsets of run boundaries that each side has reached. They may lag. */
    _Atomic uint32_t put_hint;
    alignas(CACHE_LINE) _Atomic uint32_t take_hint;

    _Atomic uint64_t for_user[SEGMENT_USER_WORDS]; /* The last 8 have a line to themselves. */
};

static_assert(offsetof(struct segment, put_hint) / CACHE_LINE == 1, "takers read the first line");

#define FIRST_CELL 256U
static_assert(sizeof(struct segment) <= FIRST_CELL, "the header overlaps the first cell");

/* The last line is kept for the word that seals the segment. */
#define SEGMENT_OVERHEAD (FIRST_CELL + CACHE_LINE)
#define MAX_SEGMENT_BYTES (512 * KIB)

static inline struct cell *cell_at(void *segment, uint32_t offset)
{
    return (struct cell *)((char *)segment + offset);
}

/* A place in a pinned block. */
struct cursor {
    struct pin *pin;
    uint32_t offset;
};

/* Both are 0 until the first put. The head never passes the tail. */
struct ring {
    _Atomic block_ref head;
    _Atomic block_ref tail;
};

#endif
