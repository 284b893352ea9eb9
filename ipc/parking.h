/*
 * Parking: records that wait outside any ring, found by key or by which is due first.
 *
 * A record lies in a bay of a slab. Each size of bay has a tree of slabs (tree.h),
 * which says where a bay is free and where the earliest time is, and one index
 * (index.h) leads from keys to bays. Both are hints. The truth is the bay's word, laid
 * out as a cell's, with the user's sort in the span, a generation in the detail and, while it is
 * READY, the record's badge for a holder:
 *
 *   EMPTY -> CLAIMED -> PREPARED -> READY -> MOVING -> CLAIMED -> EMPTY
 *
 * Only moves (move.h) make a record READY and end it. A CLAIMED bay belongs to one
 * holder, which fills it or clears it up, or to the reaper that takes it over. Bays are
 * reused, so a reader copies a record and then checks that the word still stands.
 *
 * A tree has two wings, so that the few records in one can be visited without the millions in the
 * other. The side wing has those that are never due, and those whose key has KEY_ASIDE.
 *
 * A record's rank is its place in the order that its user lists them in: its time, or what the user
 * makes of its key. The lowest few are found without a look at the rest, and by key so are the next
 * few from any rank. So are those with one badge (badges.h), and those whose start is early enough.
 * That is a time that the user reads from a record, and that never falls. In a row, the first has
 * the earliest.
 *
 * A row is some bays of one slab that have the same word, so that one part of a move serves for all
 * (move.h). Those that are claimed together get one generation, which is new to each of them.
 * Afterwards each is a record like any other, and any that are still alike can leave as a row.
 *
 * A slab is freed with its last record, so memory follows the records that are left.
 */
#ifndef IPC_PARKING_H
#define IPC_PARKING_H

#include "ipc/index.h"
#include "ipc/move.h"
#include "ipc/tree.h"

#define MAX_BAY_BYTES 3840

#define KEY_ASIDE (UINT64_C(3) << 62)

struct parking {
    struct forest forest;
    struct index index;
};

/* Of a record that may belong anywhere in the order, so that no sift passes it over for that. */
#define ANY_RANK 0

/* Returns an even number from ANY_RANK to FAR_NS, or NEVER for a record that is not listed. */
typedef int64_t ranking(uint64_t key);

/* The start of a record that no sift may pass over. */
#define LONG_AGO (-FAR_NS)

struct bay;

/*
 * Returns a start from LONG_AGO to NEVER. The bay's word is READY, but `record` is shared and may
 * be overwritten meanwhile, and then any of those will do.
 */
typedef int64_t dating(const struct bay *bay, const struct cell *record);

/* A holder's view of one parking. */
struct lot {
    struct pins *pins;
    struct parking *parking;
    _Atomic int64_t *next_due_ns; /* Kept apart, where it is read for each message. */
    ranking *rank_of_key;         /* NULL to go by time. Every holder has the same. */
    dating *start_of;             /* NULL if records have none. Likewise. */
};

/* One bay, with a use of its slab's pin. A record is a struct cell whose word is its key. */
struct bay {
    struct pin *slab;
    uint64_t address;
    uint64_t word;
    int64_t due_ns;
    uint64_t row; /* Bit n: it also stands for the bay that is n further on. Bit 0 is clear. */
};

#define MAX_ROW_BAYS NODE_ENTRIES

static inline uint32_t bay_count(const struct bay *bay)
{
    return 1 + (bay->row != 0 ? (uint32_t)__builtin_popcountll(bay->row) : 0);
}

static inline uint32_t bay_sort(uint64_t word)
{
    return cell_span(word) / CELL_UNIT;
}

/* Of a READY word. */
static inline uint32_t bay_badge(uint64_t word)
{
    return cell_holder(word);
}

/* As index_prefetch(), for a key that is about to be added or removed. */
static inline bool parking_prefetch_key(const struct lot *lot, uint64_t key)
{
    return index_prefetch(lot->pins, &lot->parking->index, key);
}

/* Of zeroed memory that nobody else can see yet. */
void parking_format(struct parking *parking, _Atomic int64_t *next_due_ns);

/* What a record of `record_bytes` takes, with its part of the slab's header and the index. */
uint32_t parking_footprint(uint32_t record_bytes);

/* Adding -------------------------------------------------------------------- */

/*
 * Claims a bay, copies the record there and indexes it. A time of FAR_NS or later only
 * orders records, and is never due. Returns as heap_alloc() does.
 */
int parking_prepare(const struct lot *lot, const struct cell *record, int64_t due_ns,
                    enum heap_zone last_resort, struct bay *out);

/*
 * A row goes in the slab that a batch of steps (pins.h) last used. Returns how many more records
 * of this size and time that has room for.
 */
uint32_t parking_room_for_row(const struct lot *lot, uint32_t record_bytes, int64_t due_ns);

/* Claims that many bays there, or none. Fill each, or clear the row. Takes a use of the slab. */
bool parking_claim_row(const struct lot *lot, uint32_t count, struct bay *out);

/* For the row's bay that is `further` on. Returns as heap_alloc() does. */
int parking_fill(const struct lot *lot, struct bay *row, uint64_t further,
                 const struct cell *record, int64_t due_ns, enum heap_zone last_resort);

/* Makes a prepared bay a target of the move. Returns whether it will be the first that is due. */
bool parking_lock_target(const struct lot *lot, struct move *move, const struct bay *bay,
                         uint32_t sort, uint32_t badge);

/* Removing ------------------------------------------------------------------ */

/* Fails if the record has gone. If the move commits, call parking_clear(). */
bool parking_lock_source(const struct lot *lot, struct move *move, const struct bay *bay);

/* Frees a bay that is CLAIMED by us: a source that has moved, or a target that was not used. */
void parking_clear(const struct lot *lot, const struct bay *bay);

/* Makes a record due later, and needs no room. A late call may postpone another of that time. */
void parking_postpone(const struct lot *lot, const struct bay *bay, int64_t due_ns);

/* Finishes what a dead holder was doing in a slab, once its move is unlocked. */
void parking_recover(const struct lot *lot, struct pin *slab, uint32_t dead_holder);

/* Finding. On success the caller has a use of out->slab, and the word was READY. */

/* Whether the record is still there, once any move of it is decided. */
bool parking_stands(const struct lot *lot, const struct bay *bay);

/* Copies a record to `to`, which has MAX_BAY_BYTES. Returns false if it has gone. */
bool parking_read(const struct lot *lot, const struct bay *bay, struct cell *to);

/* Finds a record that has this key and that `accept` likes. Our own locks are passed over. */
bool parking_find(const struct lot *lot, uint64_t key,
                  bool (*accept)(const struct bay *bay, void *context), void *context,
                  struct bay *out);

/* Finds the next record in the slab with the same word, after those in the row. Takes no use. */
bool parking_next_alike(const struct bay *row, struct bay *out);

/* Sets the key of each bay of a row, and returns how many. Only its lock shows that they are right.
 */
uint32_t parking_row_keys(const struct bay *row, uint64_t keys[MAX_ROW_BAYS]);

/* Finds the earliest record, if it is due by `now_ns`. */
bool parking_first_due(const struct lot *lot, int64_t now_ns, struct bay *out);

/* Start it as zeros, with until_ns at INT64_MIN. */
struct look_ahead {
    int64_t until_ns;
    int64_t reach_ns;
};

/*
 * For a loop over many due records, which has come to `from_ns`: fetches the next few together.
 * When their slabs are scattered, each would otherwise wait for memory several times in a row.
 */
void parking_look_ahead(const struct lot *lot, int64_t from_ns, int64_t now_ns,
                        struct look_ahead *ahead);

/* Finds a record that was seen earlier, by its address, word and time. */
bool parking_revisit(const struct lot *lot, struct bay *bay);

/*
 * Calls `visit` for each record, in no set order, until it returns non-zero. *blocks,
 * if not NULL, is raised by the number of blocks that the parking has.
 */
int parking_visit(const struct lot *lot, int (*visit)(const struct bay *bay, void *context),
                  void *context, uint64_t *blocks);

/* The same, for one wing or both. */
int parking_visit_in(const struct lot *lot, uint64_t wings,
                     int (*visit)(const struct bay *bay, void *context), void *context);

/* The same, for the slab that a route leads to, if there is one. */
int parking_visit_slab(const struct lot *lot, const struct route *route,
                       int (*visit)(const struct bay *bay, void *context), void *context);

/* What a sift lets through. */
struct mesh {
    const int64_t *ceiling;       /* The highest rank. It may fall during the sift. */
    uint32_t badge;               /* 0 for any. */
    const int64_t *started_by_ns; /* NULL for any. It may let some later ones through. */
    int64_t floor;                /* The lowest rank, or 0. Only for ranks that go by key. */
};

/* As parking_visit_in(), but only for those that pass the mesh, whose ceiling `visit` may lower. */
int parking_sift(const struct lot *lot, uint64_t wings, struct mesh mesh,
                 int (*visit)(const struct bay *bay, void *context), void *context);

/* For a check: whether the hints would lead a sift to this record. */
bool parking_is_siftable(const struct lot *lot, const struct bay *bay);

#endif
