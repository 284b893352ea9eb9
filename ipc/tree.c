#include "ipc/tree.h"

#include "ipc/linked.h"

#include <string.h>

#define SUBTREES (MAX_DEPTH - 1)
#define ALL_FULL ((UINT64_C(1) << NODE_ENTRIES) - 1)

/* A wing's part of a root. */
static const struct wing {
    uint32_t first;
    uint32_t slabs;
} wing_parts[] = {{0, MAIN_ENTRIES - SUBTREES},
                  {MAIN_ENTRIES, NODE_ENTRIES - MAIN_ENTRIES - SUBTREES}};

/* The number of nodes on a route that starts at this entry of the root. */
static uint32_t depth_through(uint32_t root_entry)
{
    uint32_t from_end = (root_entry < MAIN_ENTRIES ? MAIN_ENTRIES : NODE_ENTRIES) - root_entry;
    return from_end > SUBTREES ? 1 : MAX_DEPTH + 1 - from_end;
}

bool route_is_complete(const struct route *route)
{
    return route->depth > 0 && route->depth == depth_through(route->entries[0]);
}

/* The link to the route's next node. */
static _Atomic block_ref *next_link(const struct route *route)
{
    return route->depth > 0 ? route_link(route) : &route->forest->roots[route->size];
}

struct node *route_next_node(const struct heap *heap, const struct route *route)
{
    block_ref ref = atomic_load(next_link(route));
    return ref != 0 && block_is_in_range(heap, ref) ? (void *)block_address(heap, ref, NODE_BYTES)
                                                    : NULL;
}

uint64_t route_address(const struct route *route)
{
    uint64_t side = route->entries[0] >= MAIN_ENTRIES;
    uint64_t first = MIN(route->entries[0] - wing_parts[side].first, wing_parts[side].slabs);
    uint64_t number = 0;
    for (uint64_t level = 1, slabs = 1; level < route->depth; level++) {
        first += level > 1 ? slabs : 0;
        slabs *= NODE_ENTRIES;
        number = number * NODE_ENTRIES + route->entries[level];
    }
    return side << WING_SHIFT | (uint64_t)route->size << 30 | (first + number) << 6;
}

bool route_to_address(const struct heap *heap, struct forest *forest, uint64_t address,
                      struct route *out)
{
    uint32_t number = bit_field(address, 6, 24);
    const struct wing *wing = &wing_parts[address_is_aside(address)];
    if (address_size(address) >= BAY_SIZES)
        return false;
    route_start(out, forest, address_size(address));
    struct node *root = route_next_node(heap, out);
    if (root != NULL && number < wing->slabs) {
        route_step(out, root, wing->first + number);
        return true;
    }

    uint32_t entries[MAX_DEPTH] = {MIN(number, wing->slabs)};
    number -= entries[0];
    for (uint32_t slabs = NODE_ENTRIES; number >= slabs; slabs *= NODE_ENTRIES) {
        number -= slabs;
        entries[0]++;
    }
    if (entries[0] >= wing->slabs + SUBTREES)
        return false;
    entries[0] += wing->first;
    uint32_t depth = depth_through(entries[0]);
    for (uint32_t level = depth - 1; level > 0; level--, number /= NODE_ENTRIES)
        entries[level] = number % NODE_ENTRIES;

    while (out->depth < depth) {
        struct node *node = route_next_node(heap, out);
        if (node == NULL)
            return false;
        route_step(out, node, entries[out->depth]);
    }
    return true;
}

void node_format(struct node *node)
{
    memset(node, 0, sizeof *node);
    store_relaxed(&node->lowest_rank, NEVER);
    store_relaxed(&node->lowest_negated_rank, NEVER);
    store_relaxed(&node->earliest_start_ns, NEVER);
    for (int group = 0; group < NODE_GROUPS; group++)
        store_relaxed(&node->group_due_ns[group], NEVER);
    for (int entry = 0; entry < NODE_ENTRIES; entry++)
        store_relaxed(&node->due_ns[entry], NEVER);
}

void route_mark_full(const struct route *route)
{
    atomic_fetch_or(&route->nodes[route->depth - 1]->full, UINT64_C(1)
                                                               << route->entries[route->depth - 1]);
    CRASH_POINT("tree.marked_full");
}

void route_mark_room(const struct route *route)
{
    for (uint32_t level = route->depth; level-- > 0;) {
        uint64_t bit = UINT64_C(1) << route->entries[level];
        if (atomic_load(&route->nodes[level]->full) & bit)
            atomic_fetch_and(&route->nodes[level]->full, ~bit);
    }
}

static int add_node(struct pins *pins, const struct route *route, enum heap_zone last_resort)
{
    if (atomic_load(next_link(route)) != 0)
        return route_next_node(pins->heap, route) != NULL ? 0 : -EUCLEAN;
    struct pin *pin;
    int rc = linked_new(pins, NODE_BYTES, last_resort, &pin);
    if (rc == 0) {
        node_format((struct node *)pin->block.data);
        linked_install(pins, pin, TAG_LINKED, next_link(route));
        pin_unuse(pins, pin);
    }
    return rc;
}

int route_to_room(struct pins *pins, struct forest *forest, uint32_t size, uint64_t wing,
                  enum heap_zone last_resort, struct route *out)
{
    route_start(out, forest, size);
    while (!route_is_complete(out)) {
        struct node *node = route_next_node(pins->heap, out);
        uint64_t usable = out->depth == 0 ? wing : ALL_FULL;
        uint64_t room = node != NULL ? ~atomic_load(&node->full) & usable : 0;
        if (node == NULL) {
            int rc = add_node(pins, out, last_resort);
            if (rc < 0)
                return rc;
        } else if (room != 0) {
            route_step(out, node, (uint32_t)__builtin_ctzll(room));
        } else if (out->depth == 0) {
            return -EAGAIN;
        } else {
            route_mark_full(out);
            if (atomic_load(&node->full) != ALL_FULL)
                route_mark_room(out);
            out->depth = 0;
        }
    }
    return 0;
}

uint32_t earliest_of(const _Atomic int64_t *hints, uint32_t count)
{
    uint32_t earliest = 0;
    int64_t earliest_ns = INT64_MAX;
    for (uint32_t i = 0; i < count; i++) {
        int64_t due_ns = atomic_load(&hints[i]);
        earliest = due_ns < earliest_ns ? i : earliest;
        earliest_ns = MIN(due_ns, earliest_ns);
    }
    return earliest;
}

int64_t earliest_time(const _Atomic int64_t *hints, uint32_t count)
{
    int64_t earliest_ns = NEVER;
    for (uint32_t i = 0; i < count; i++)
        earliest_ns = MIN(atomic_load(&hints[i]), earliest_ns);
    return due_value(earliest_ns);
}

bool route_to_earliest(const struct heap *heap, struct forest *forest, struct route *out)
{
    route_start(out, forest, earliest_of(forest->due_ns, BAY_SIZES));
    while (!route_is_complete(out)) {
        struct node *node = route_next_node(heap, out);
        if (node == NULL)
            return false;
        uint32_t first = earliest_of(node->group_due_ns, NODE_GROUPS) * GROUP_ENTRIES;
        route_step(out, node, first + earliest_of(&node->due_ns[first], GROUP_ENTRIES));
    }
    return true;
}

bool route_lower(const struct route *route, _Atomic int64_t *top, int64_t due_ns)
{
    for (uint32_t level = route->depth; level-- > 0;) {
        struct node *node = route->nodes[level];
        due_lower(&node->due_ns[route->entries[level]], due_ns);
        due_lower(&node->group_due_ns[route->entries[level] / GROUP_ENTRIES], due_ns);
        CRASH_POINT("tree.lowered");
    }
    due_lower(&route->forest->due_ns[route->size], due_ns);
    return due_lower(top, due_ns);
}

/* Returns false, and does nothing, if something earlier than the removed time accounts for it. */
static bool raise_over(_Atomic int64_t *hint, const _Atomic int64_t *below, uint32_t count,
                       int64_t removed_ns, uint32_t holder)
{
    if (due_value(atomic_load(hint)) < removed_ns)
        return false;
    int64_t mark = due_mark(hint, holder);
    due_raise(hint, mark, earliest_time(below, count));
    return true;
}

void route_raise(const struct route *route, _Atomic int64_t *top, int64_t removed_ns,
                 uint32_t holder)
{
    for (uint32_t level = route->depth; level-- > 0;) {
        struct node *node = route->nodes[level];
        uint32_t group = route->entries[level] / GROUP_ENTRIES;
        _Atomic int64_t *above = level > 0
                                     ? &route->nodes[level - 1]->due_ns[route->entries[level - 1]]
                                     : &route->forest->due_ns[route->size];
        if (!raise_over(&node->group_due_ns[group], &node->due_ns[(size_t)group * GROUP_ENTRIES],
                        GROUP_ENTRIES, removed_ns, holder) ||
            !raise_over(above, node->group_due_ns, NODE_GROUPS, removed_ns, holder))
            return;
    }
    raise_over(top, route->forest->due_ns, BAY_SIZES, removed_ns, holder);
}

/* The first entry from `entry` on whose hint is no later than the limit, or NODE_ENTRIES. */
static uint32_t next_within(const struct node *node, uint32_t entry, int64_t limit_ns)
{
    while (entry < NODE_ENTRIES) {
        if (load_relaxed(&node->group_due_ns[entry / GROUP_ENTRIES]) > limit_ns)
            entry += GROUP_ENTRIES - entry % GROUP_ENTRIES;
        else if (load_relaxed(&node->due_ns[entry]) > limit_ns)
            entry++;
        else
            break;
    }
    return entry;
}

int forest_visit(const struct heap *heap, struct forest *forest, uint64_t wings, int64_t limit_ns,
                 int (*visit)(const struct route *route, void *context), void *context,
                 uint64_t *blocks)
{
    for (uint32_t size = 0; size < BAY_SIZES; size++) {
        struct route route;
        route_start(&route, forest, size);
        do {
            bool is_wanted = route.depth == 0 || wings >> route.entries[0] & 1;
            struct node *node =
                !is_wanted || route_is_complete(&route) ? NULL : route_next_node(heap, &route);
            int rc = is_wanted && route_is_complete(&route) ? visit(&route, context) : 0;
            if (rc != 0)
                return rc;
            if (node != NULL) {
                route_step(&route, node, UINT32_MAX); /* Just before its first entry. */
                *blocks += 1U + digest_is_block(load_relaxed(&node->digest));
            }
            for (; route.depth > 0; route.depth--) {
                uint32_t *entry = &route.entries[route.depth - 1];
                *entry = next_within(route.nodes[route.depth - 1], *entry + 1, limit_ns);
                if (*entry < NODE_ENTRIES)
                    break;
            }
        } while (route.depth > 0);
    }
    return 0;
}

void route_note_record(const struct route *route, struct node *slab, int64_t rank,
                       int64_t negated_rank, int64_t start_ns, uint32_t badge)
{
    for (uint32_t level = route->depth; level > 0; level--) {
        struct node *node = level == route->depth ? slab : route->nodes[level];
        due_lower(&node->lowest_rank, rank);
        if (negated_rank != NEVER)
            due_lower(&node->lowest_negated_rank, negated_rank);
        if (start_ns != NEVER)
            due_lower(&node->earliest_start_ns, start_ns);
        if (badge != 0)
            badges_add(&node->badges, badge);
    }
}
