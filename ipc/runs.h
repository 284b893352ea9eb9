/*
 * Reaching single cells inside a segment's runs: walking them, splitting a timed
 * run, and keeping consumers off a ready cell.
 *
 * Anyone may end a TIMED lease once its deadline has passed, so its holder settles
 * it with an exchange. A timed run has one deadline and no bits for its cells. To
 * treat one cell alone, anyone may split the run: each later cell gets a TIMED word
 * of its own, and then the first cell's span shrinks to uncover them.
 */
#ifndef IPC_RUNS_H
#define IPC_RUNS_H

#include "ipc/ring.h"

/* A deadline is the low 32 bits of a count of these, which places it within 26 days of now. */
#define DEADLINE_SHIFT 20

static inline uint32_t deadline_detail(int64_t deadline_ns)
{
    return (uint32_t)((deadline_ns >> DEADLINE_SHIFT) + 1);
}

static inline int64_t cell_deadline_ns(uint64_t word, int64_t about_now_ns)
{
    int64_t now = about_now_ns >> DEADLINE_SHIFT;
    return (now + (int32_t)(cell_detail(word) - (uint32_t)now)) * (INT64_C(1) << DEADLINE_SHIFT);
}

/* One cell, and the run that it was last seen in. A ready cell is a run of its own. */
struct spot {
    struct cursor run;
    uint64_t word; /* The run's. */
    uint32_t offset;
    uint32_t place;
};

static inline struct cell *spot_cell(const struct spot *spot)
{
    return cell_at(spot->run.pin->block.data, spot->offset);
}

static inline bool spot_is_ready(const struct spot *spot)
{
    return cell_state(spot->word) == CELL_READY || cell_state(spot->word) == CELL_CLAIMED;
}

/* No cell before this offset is ready. */
static inline uint32_t segment_take_hint(const struct segment *segment)
{
    return MAX(load_acquire(&segment->take_hint), FIRST_CELL) & ~(CELL_UNIT - 1U);
}

struct walk {
    struct pins *pins;
    struct spot next;
    bool stops_at_head; /* Leases lie only before the first cell that nobody has taken. */
    bool sealed;        /* It came to the end of the segment. */
    bool damaged;
};

static inline struct walk walk_segment(struct pins *pins, struct pin *segment, bool stops_at_head)
{
    return (struct walk){.pins = pins,
                         .next = {.run = {segment, FIRST_CELL}, .offset = FIRST_CELL},
                         .stops_at_head = stops_at_head};
}

/* Leaves out only cells that are not ready. */
static inline struct walk walk_from_head(struct pins *pins, struct pin *segment)
{
    struct walk walk = walk_segment(pins, segment, false);
    struct cursor head = {segment, segment_take_hint(cursor_segment(&walk.next.run))};
    if (cursor_fits(&head, 0))
        walk.next = (struct spot){.run = head, .offset = head.offset};
    return walk;
}

/* Finds the next cell that is ready, leased or LOST. Returns false at the end. */
bool walk_next(struct walk *walk, struct spot *out);

enum standing {
    NOT_HELD,
    HELD,
    LOST
};

/* Brings a taken spot up to date. If it is TIMED, it is then a run of its own. */
enum standing spot_refresh(const struct roster *roster, struct spot *spot, uint32_t holder);

/* Brings a ready spot up to date. A cell that is inside a taken run still looks ready. */
bool spot_stays_ready(const struct roster *roster, struct spot *spot);

/*
 * Call after locking a ready cell, which a consumer may be about to take as part of
 * a run without another look at it. Any such consumer has read the word of the first
 * ready cell, so nudging that word makes its exchange fail. Returns false if the cell
 * has been taken already.
 */
bool spot_fend_off_takers(const struct roster *roster, const struct spot *spot);

#endif
