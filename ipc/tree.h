/*
 * The trees over a parking's slabs, one for each size of bay.
 *
 * A node has 56 entries, and for each a due hint (due.h) and a bit that says that it
 * has no free bay. Hints for groups of 8 entries, for each tree and for the whole sit
 * above those, so finding the earliest record reads one cache line at each level.
 * A slab starts with a node too, whose entries are its bays' words.
 *
 * Each node but a root also has due hints for the lowest and highest ranks and the earliest start
 * (parking.h) below it, and a hint of the badges there (badges.h). Whoever adds a record sees to
 * those from the slab upwards. A removal leaves them, for the next sift to correct. Each node but a
 * slab's may have a digest (digest.h).
 *
 * A root's first 48 entries are the main wing and its last 8 the side wing (see parking.h). Each
 * wing's last 4 are subtrees 1 to 4 nodes high, and the rest are slabs, so a small parking has one
 * node and a short route. Inner nodes are never unlinked: they keep a third of a byte for each
 * record that there has ever been at once.
 */
#ifndef IPC_TREE_H
#define IPC_TREE_H

#include "ipc/badges.h"
#include "ipc/due.h"
#include "ipc/pins.h"

#define BAY_SIZES 10
#define NODE_ENTRIES 56
#define GROUP_ENTRIES 8
#define NODE_GROUPS (NODE_ENTRIES / GROUP_ENTRIES)
#define MAX_DEPTH 5

#define FAR_NS (INT64_C(1) << 62)

/* Sets of a root's entries. */
#define MAIN_ENTRIES 48
#define BOTH_WINGS ((UINT64_C(1) << NODE_ENTRIES) - 1)
#define MAIN_WING ((UINT64_C(1) << MAIN_ENTRIES) - 1)
#define SIDE_WING (BOTH_WINGS - MAIN_WING)

struct node {
    uint64_t home;
    _Atomic int64_t group_due_ns[NODE_GROUPS];
    _Atomic int64_t due_ns[NODE_ENTRIES];
    _Atomic uint64_t entries[NODE_ENTRIES];
    union {
        _Atomic uint64_t full; /* A hint, which any bay that is freed below it corrects. */
        _Atomic uint64_t life; /* Of a slab. */
    };
    union {
        _Atomic uint64_t digest;
        uint64_t slab_address;
    };
    _Atomic int64_t lowest_rank;
    _Atomic int64_t lowest_negated_rank; /* So that the highest is a due hint too. */
    _Atomic int64_t earliest_start_ns;
    struct badge_hint badges;
};

static inline bool digest_is_block(uint64_t digest)
{
    return digest != 0 && digest % 2 == 0;
}

#define NODE_BYTES ((uint32_t)MIN_BLOCK_BYTES)
static_assert(sizeof(struct node) <= NODE_BYTES, "a node is the smallest block");

struct forest {
    _Atomic block_ref roots[BAY_SIZES];
    _Atomic int64_t due_ns[BAY_SIZES];
};

/* An address: bits 0-5 the bay, 6-29 the slab's number in its wing, 30-33 the size, 34 the wing. */
static inline uint32_t address_bay(uint64_t address)
{
    return bit_field(address, 0, 6);
}

static inline uint32_t address_size(uint64_t address)
{
    return bit_field(address, 30, 4);
}

#define WING_SHIFT 34

static inline bool address_is_aside(uint64_t address)
{
    return bit_field(address, WING_SHIFT, 1);
}

/* The way from a root to one slab's link. */
struct route {
    struct forest *forest;
    uint32_t size;
    uint32_t depth;
    struct node *nodes[MAX_DEPTH];
    uint32_t entries[MAX_DEPTH];
};

static inline void route_start(struct route *route, struct forest *forest, uint32_t size)
{
    route->forest = forest;
    route->size = size;
    route->depth = 0;
}

static inline void route_step(struct route *route, struct node *node, uint32_t entry)
{
    route->nodes[route->depth] = node;
    route->entries[route->depth++] = entry;
}

/* Whether it has come to a slab's link. */
bool route_is_complete(const struct route *route);

/* Of one that has not. NULL if the tree ends there. */
struct node *route_next_node(const struct heap *heap, const struct route *route);

static inline _Atomic block_ref *route_link(const struct route *route)
{
    return &route->nodes[route->depth - 1]->entries[route->entries[route->depth - 1]];
}

/* Of the slab's first bay. */
uint64_t route_address(const struct route *route);

/* Formats an inner node or a slab's. */
void node_format(struct node *node);

/* Returns false if the tree does not reach that far. */
bool route_to_address(const struct heap *heap, struct forest *forest, uint64_t address,
                      struct route *out);

/* Leads to the first link that may have a free bay, adding nodes. Returns as heap_alloc() does. */
int route_to_room(struct pins *pins, struct forest *forest, uint32_t size, uint64_t wing,
                  enum heap_zone last_resort, struct route *out);

/* Follows the earliest hints. Returns false if they lead to no slab's link. */
bool route_to_earliest(const struct heap *heap, struct forest *forest, struct route *out);

/* The caller must then look at the slab again, and call route_mark_room() if it has any. */
void route_mark_full(const struct route *route);
void route_mark_room(const struct route *route);

static inline _Atomic int64_t *route_due(const struct route *route)
{
    return &route->nodes[route->depth - 1]->due_ns[route->entries[route->depth - 1]];
}

/* Lowers route_due() and the hints above it. Returns as due_lower() does for the top one. */
bool route_lower(const struct route *route, _Atomic int64_t *top, int64_t due_ns);

/* Raises the hints above route_due(), as far as they are no earlier than `removed_ns`. */
void route_raise(const struct route *route, _Atomic int64_t *top, int64_t removed_ns,
                 uint32_t holder);

/* The index of the earliest of some hints, and its value. */
uint32_t earliest_of(const _Atomic int64_t *hints, uint32_t count);

int64_t earliest_time(const _Atomic int64_t *hints, uint32_t count);

/*
 * Calls `visit` for each slab's link in `wings` whose hint is no later than `limit_ns`, until it
 * returns non-zero. Counts the blocks of nodes and digests.
 */
int forest_visit(const struct heap *heap, struct forest *forest, uint64_t wings, int64_t limit_ns,
                 int (*visit)(const struct route *route, void *context), void *context,
                 uint64_t *blocks);

/* Sees to the hints of rank, start and badge, in the slab and above it. */
void route_note_record(const struct route *route, struct node *slab, int64_t rank,
                       int64_t negated_rank, int64_t start_ns, uint32_t badge);

#endif
