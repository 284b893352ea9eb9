#include "ipc/numa.h"

#include "ipc/error.h"

#include <numa.h>
#include <numaif.h>
#include <stdlib.h>

/* By hand, since numa_parse_nodestring() prints its complaints. */
int placement_parse(const char *nodes, uint64_t *node_mask)
{
    unsigned long last_node = (unsigned long)MIN(MAX(numa_max_node(), 0), MAX_NODES - 1);
    if (nodes == NULL) {
        *node_mask = UINT64_MAX >> (MAX_NODES - 1 - last_node);
        return 0;
    }

    *node_mask = 0;
    for (const char *next = nodes;;) {
        char *end;
        unsigned long first = strtoul(next, &end, 10);
        unsigned long last = first;
        if (end != next && *end == '-') {
            next = end + 1;
            last = strtoul(next, &end, 10);
        }
        if (end == next || first > last || last > last_node || (*end != ',' && *end != '\0'))
            return fail(EINVAL, "'%s' is not a list of this machine's NUMA nodes, 0 to %lu", nodes,
                        last_node);

        for (unsigned long node = first; node <= last; node++)
            *node_mask |= UINT64_C(1) << node;
        if (*end == '\0')
            return 0;
        next = end + 1;
    }
}

void placement_set(void *start, uint64_t bytes, bool interleave, uint64_t node_mask)
{
    unsigned long mask = node_mask;
    mbind(start, bytes, interleave ? MPOL_INTERLEAVE : MPOL_BIND, &mask, MAX_NODES + 1, 0);
}

bool placement_has_choice(void)
{
    return numa_max_node() > 0;
}

int placement_of(void *address)
{
    int node;
    if (get_mempolicy(&node, NULL, 0, address, MPOL_F_NODE | MPOL_F_ADDR) < 0 || node >= MAX_NODES)
        return -1;
    return node;
}
