/* The inside of a parking's slabs, for parking.c, parking_find.c and sift.c. */
#ifndef IPC_SLAB_H
#define IPC_SLAB_H

#include "ipc/parking.h"

static const struct shape {
    uint32_t bay_bytes;
    uint32_t bays;
} shapes[BAY_SIZES] = {{128, 56}, {192, 56},  {272, 56},  {384, 40}, {512, 30},
                       {768, 20}, {1024, 15}, {1536, 10}, {2560, 6}, {MAX_BAY_BYTES, 4}};

static inline uint32_t slab_bytes(uint32_t size)
{
    return NODE_BYTES + shapes[size].bays * shapes[size].bay_bytes;
}

static inline struct node *node_of(const struct pin *slab)
{
    return (struct node *)slab->block.data;
}

static inline struct cursor word_cursor(const struct bay *bay)
{
    return (struct cursor){bay->slab, (uint32_t)(offsetof(struct node, entries) +
                                                 address_bay(bay->address) * sizeof(uint64_t))};
}

static inline struct cell *record_of(const struct bay *bay)
{
    uint32_t bay_bytes = shapes[address_size(bay->address)].bay_bytes;
    return cell_at(bay->slab->block.data, NODE_BYTES + address_bay(bay->address) * bay_bytes);
}

static inline struct bay bay_in_row(const struct bay *row, uint64_t further)
{
    return (struct bay){row->slab, row->address + further, row->word, row->due_ns, 0};
}

/* Fills in the bay's word and time, and returns whether it holds a record. */
static inline bool bay_look(const struct lot *lot, struct bay *bay)
{
    struct cursor at = word_cursor(bay);
    for (;;) {
        bay->word = atomic_load(cursor_word(&at));
        if (!cell_is_locked(bay->word) || cell_holder(bay->word) == lot->pins->holder ||
            !move_await(&lot->pins->roster, cursor_word(&at), bay->word))
            break;
    }
    bay->due_ns = atomic_load(&node_of(bay->slab)->due_ns[address_bay(bay->address)]);
    return cell_state(bay->word) == CELL_READY;
}

/* Of a bay that has been seen beyond CLAIMED. */
static inline int64_t rank_of(const struct lot *lot, const struct bay *bay)
{
    return lot->rank_of_key != NULL
               ? lot->rank_of_key(load_relaxed(&record_of(bay)->word))
               : atomic_load(&node_of(bay->slab)->due_ns[address_bay(bay->address)]);
}

/* As a floor sees it: NEVER if none lets it through, and -FAR_NS if all do. */
static inline int64_t negate_rank(const struct lot *lot, int64_t rank)
{
    return lot->rank_of_key == NULL || rank == NEVER ? NEVER : rank == ANY_RANK ? -FAR_NS : -rank;
}

/* Even. A locked word does not show the record's sort, which its start may depend on. */
static inline int64_t start_of(const struct lot *lot, const struct bay *bay)
{
    return lot->start_of == NULL       ? NEVER
           : cell_is_locked(bay->word) ? LONG_AGO
                                       : lot->start_of(bay, record_of(bay)) & ~INT64_C(1);
}

/* The earliest time in a group of bays, or NEVER. Sets *bay to where that is. */
int64_t slab_earliest_in_group(const struct node *slab, uint32_t group, uint32_t *bay);

/*
 * Raises the hints from a group upwards, as route_raise() does. `slab` is NULL if the route's link
 * was empty.
 */
void slab_raise_hints(const struct lot *lot, const struct route *route, const struct pin *slab,
                      uint32_t group, int64_t removed_ns);

#endif
