#include "ipc/slab.h"

/* A bay counts from when it is locked as a target, which is before the hints are lowered. */
int64_t slab_earliest_in_group(const struct node *slab, uint32_t group, uint32_t *bay)
{
    int64_t earliest_ns = FAR_NS;
    for (uint32_t i = group * GROUP_ENTRIES; i < (group + 1) * GROUP_ENTRIES; i++) {
        bool counts = cell_state(atomic_load(&slab->entries[i])) > CELL_CLAIMED;
        int64_t due_ns = atomic_load(&slab->due_ns[i]);
        if (counts && due_ns < earliest_ns) {
            earliest_ns = due_ns;
            *bay = i;
        }
    }
    return earliest_ns < FAR_NS ? earliest_ns : NEVER;
}

void slab_raise_hints(const struct lot *lot, const struct route *route, const struct pin *slab,
                      uint32_t group, int64_t removed_ns)
{
    struct node *node = slab != NULL ? node_of(slab) : NULL;
    if (node != NULL) {
        if (due_value(atomic_load(&node->group_due_ns[group])) < removed_ns)
            return;
        int64_t mark = due_mark(&node->group_due_ns[group], lot->pins->holder);
        due_raise(&node->group_due_ns[group], mark,
                  slab_earliest_in_group(node, group, &(uint32_t){0}));
    }
    if (due_value(atomic_load(route_due(route))) < removed_ns)
        return;

    /* What is under this hint is whichever slab is linked after the mark. */
    int64_t mark = due_mark(route_due(route), lot->pins->holder);
    block_ref linked = atomic_load(route_link(route));
    if (linked == 0 || !block_is_in_range(lot->pins->heap, linked))
        due_raise(route_due(route), mark, NEVER);
    else if (node != NULL && linked == slab->block.ref)
        due_raise(route_due(route), mark, earliest_time(node->group_due_ns, NODE_GROUPS));
    route_raise(route, lot->next_due_ns, removed_ns, lot->pins->holder);
}
