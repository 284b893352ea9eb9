/* Finding parked records by their hints of rank, start and badge (tree.h), and correcting those. */
#include "ipc/slab.h"

/* What may be in some part of a tree. */
struct traces {
    int64_t lowest_rank;         /* Even. */
    int64_t lowest_negated_rank; /* Even. */
    int64_t earliest_start_ns;   /* Even. */
    uint64_t badges;             /* The word that one badge is in. */
};

#define NO_TRACES ((struct traces){NEVER, NEVER, NEVER, 0})

static struct traces node_traces(const struct node *node, uint32_t badge)
{
    return (struct traces){atomic_load(&node->lowest_rank) & ~INT64_C(1),
                           atomic_load(&node->lowest_negated_rank) & ~INT64_C(1),
                           atomic_load(&node->earliest_start_ns) & ~INT64_C(1),
                           badges_read(&node->badges, badge)};
}

static bool mesh_passes_floor(struct mesh mesh, int64_t negated_rank)
{
    return mesh.floor == 0 || negated_rank <= -MIN(mesh.floor, FAR_NS);
}

static bool mesh_passes_start(struct mesh mesh, int64_t start_ns)
{
    return mesh.started_by_ns == NULL || start_ns <= MAX(*mesh.started_by_ns, LONG_AGO);
}

static bool mesh_may_pass(struct mesh mesh, struct traces traces)
{
    return traces.lowest_rank <= *mesh.ceiling &&
           mesh_passes_floor(mesh, traces.lowest_negated_rank) &&
           mesh_passes_start(mesh, traces.earliest_start_ns) &&
           (mesh.badge == 0 || badge_is_among(mesh.badge, traces.badges));
}

struct sifting {
    const struct lot *lot;
    struct mesh mesh;
    int (*visit)(const struct bay *bay, void *context);
    void *context;
    int rc;
};

/*
 * Corrects the ranks in the slab's hints and in *traces. A bay counts from when it is locked as a
 * target, which is before the hints are lowered.
 */
static void sift_bays(struct sifting *sifting, const struct route *route, struct pin *slab,
                      struct traces *traces)
{
    const struct lot *lot = sifting->lot;
    const struct mesh mesh = sifting->mesh;
    struct node *node = node_of(slab);
    int64_t mark = due_mark(&node->lowest_rank, lot->pins->holder);
    int64_t negated_mark =
        mesh.floor != 0 ? due_mark(&node->lowest_negated_rank, lot->pins->holder) : 0;
    int64_t lowest = NEVER;
    int64_t lowest_negated = NEVER;
    uint64_t address = route_address(route);
    for (uint32_t i = 0; i < shapes[route->size].bays; i++) {
        struct bay bay = {slab, address | i, 0, 0, 0};
        if (cell_state(atomic_load(&node->entries[i])) <= CELL_CLAIMED)
            continue;
        int64_t rank = rank_of(lot, &bay);
        lowest = MIN(rank, lowest);
        lowest_negated = MIN(negate_rank(lot, rank), lowest_negated);
        if (sifting->rc == 0 && rank <= *mesh.ceiling &&
            mesh_passes_floor(mesh, negate_rank(lot, rank)) && bay_look(lot, &bay) &&
            (mesh.badge == 0 || mesh.badge == bay_badge(bay.word)))
            sifting->rc = sifting->visit(&bay, sifting->context);
    }
    due_raise(&node->lowest_rank, mark, lowest);
    if (mesh.floor != 0)
        due_raise(&node->lowest_negated_rank, negated_mark, lowest_negated);
    traces->lowest_rank = lowest;
    traces->lowest_negated_rank = lowest_negated;
}

/* Returns whether a bay may have the badge. A locked word does not show its own. */
static bool sift_badges(const struct lot *lot, struct node *slab, uint32_t badge, uint64_t *needed)
{
    uint64_t mark = badges_mark(&slab->badges, badge, lot->pins->holder);
    uint64_t found = 0;
    bool may_have_it = false;
    for (uint32_t i = 0; i < NODE_ENTRIES; i++) {
        uint64_t word = atomic_load(&slab->entries[i]);
        if (cell_state(word) <= CELL_CLAIMED)
            continue;
        found |= cell_is_locked(word) ? ALL_BADGES : badge_bits_beside(badge, bay_badge(word));
        may_have_it |= cell_is_locked(word) || bay_badge(word) == badge;
    }
    *needed = badges_keep(&slab->badges, badge, mark, found);
    return may_have_it;
}

/* Corrects the slab's hint, and returns that. Bays count as in sift_bays(). */
static int64_t sift_starts(const struct lot *lot, const struct route *route, struct pin *slab)
{
    struct node *node = node_of(slab);
    int64_t mark = due_mark(&node->earliest_start_ns, lot->pins->holder);
    int64_t earliest_ns = NEVER;
    uint64_t address = route_address(route);
    for (uint32_t i = 0; i < shapes[route->size].bays; i++) {
        struct bay bay = {slab, address | i, atomic_load(&node->entries[i]), 0, 0};
        bay.due_ns = atomic_load(&node->due_ns[i]);
        int64_t start_ns = cell_state(bay.word) > CELL_CLAIMED ? start_of(lot, &bay) : NEVER;
        earliest_ns = MIN(start_ns, earliest_ns);
    }
    due_raise(&node->earliest_start_ns, mark, earliest_ns);
    return earliest_ns;
}

/* Returns traces that cover all that it found behind the link. */
static struct traces sift_slab(struct sifting *sifting, const struct route *route)
{
    const struct lot *lot = sifting->lot;
    const uint32_t badge = sifting->mesh.badge;
    struct pin *slab = pin_follow(lot->pins, route_link(route));
    if (slab == NULL)
        return NO_TRACES;
    struct traces traces = node_traces(node_of(slab), badge);
    if (sifting->mesh.started_by_ns != NULL && mesh_may_pass(sifting->mesh, traces))
        traces.earliest_start_ns = sift_starts(lot, route, slab);
    if (sifting->rc == 0 && mesh_may_pass(sifting->mesh, traces) &&
        (badge == 0 || sift_badges(lot, node_of(slab), badge, &traces.badges)))
        sift_bays(sifting, route, slab, &traces);
    pin_unuse(lot->pins, slab);
    return traces;
}

/*
 * A record that this misses is added below after the marks, and its adder comes to this node later
 * still. So it cancels a mark, or puts back what was taken away.
 */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than MAX_DEPTH. */
static struct traces sift_below(struct sifting *sifting, struct route *route)
{
    if (route_is_complete(route))
        return sift_slab(sifting, route);
    const struct pins *pins = sifting->lot->pins;
    const uint32_t badge = sifting->mesh.badge;
    struct node *node = route_next_node(pins->heap, route);
    struct traces all = node != NULL ? node_traces(node, badge) : NO_TRACES;
    if (node == NULL || !mesh_may_pass(sifting->mesh, all))
        return all;

    int64_t rank_mark = due_mark(&node->lowest_rank, pins->holder);
    const bool has_floor = sifting->mesh.floor != 0;
    int64_t negated_mark = has_floor ? due_mark(&node->lowest_negated_rank, pins->holder) : 0;
    const bool goes_by_start = sifting->mesh.started_by_ns != NULL;
    int64_t start_mark = goes_by_start ? due_mark(&node->earliest_start_ns, pins->holder) : 0;
    uint64_t badge_mark = badge != 0 ? badges_mark(&node->badges, badge, pins->holder) : 0;
    all = NO_TRACES;
    for (uint32_t entry = 0; entry < NODE_ENTRIES; entry++, route->depth--) {
        route_step(route, node, entry);
        struct traces below = sift_below(sifting, route);
        all = (struct traces){MIN(below.lowest_rank, all.lowest_rank),
                              MIN(below.lowest_negated_rank, all.lowest_negated_rank),
                              MIN(below.earliest_start_ns, all.earliest_start_ns),
                              below.badges | all.badges};
    }
    due_raise(&node->lowest_rank, rank_mark, all.lowest_rank);
    if (has_floor)
        due_raise(&node->lowest_negated_rank, negated_mark, all.lowest_negated_rank);
    if (goes_by_start)
        due_raise(&node->earliest_start_ns, start_mark, all.earliest_start_ns);
    if (badge != 0)
        all.badges = badges_keep(&node->badges, badge, badge_mark, all.badges);
    return all;
}

int parking_sift(const struct lot *lot, uint64_t wings, struct mesh mesh,
                 int (*visit)(const struct bay *bay, void *context), void *context)
{
    struct sifting sifting = {lot, mesh, visit, context, 0};
    for (uint32_t size = 0; size < BAY_SIZES; size++) {
        struct route route;
        route_start(&route, &lot->parking->forest, size);
        struct node *root = route_next_node(lot->pins->heap, &route);
        for (uint64_t left = root != NULL ? wings : 0; left != 0; left &= left - 1, route.depth--) {
            route_step(&route, root, (uint32_t)__builtin_ctzll(left));
            sift_below(&sifting, &route);
        }
    }
    return sifting.rc;
}

bool parking_is_siftable(const struct lot *lot, const struct bay *bay)
{
    struct route route;
    if (!route_to_address(lot->pins->heap, &lot->parking->forest, bay->address, &route))
        return false;
    const int64_t rank = rank_of(lot, bay);
    const struct mesh mesh = {&rank, bay_badge(bay->word), &(int64_t){start_of(lot, bay)},
                              MAX(-negate_rank(lot, rank), 0)};
    bool passes = mesh_may_pass(mesh, node_traces(node_of(bay->slab), mesh.badge));
    for (uint32_t level = 1; level < route.depth; level++)
        passes &= mesh_may_pass(mesh, node_traces(route.nodes[level], mesh.badge));
    return passes || !parking_stands(lot, bay);
}
