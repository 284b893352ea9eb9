#include "ipc/numa.h"

#include "ipc/error.h"
#include "ipc/files.h"

#include <ctype.h>
#include <fcntl.h>
#include <linux/mempolicy.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The file has a list in rising order. A kernel with no NUMA has no such file. */
static unsigned long find_last_node(void)
{
    char list[1024] = {0};
    ssize_t end = file_read(AT_FDCWD, "/sys/devices/system/node/online", list, sizeof list - 1);
    ssize_t start = MAX(end - 1, 0); /* At the newline. */
    while (start > 0 && isdigit((unsigned char)list[start - 1]))
        start--;
    return MIN(strtoul(list + start, NULL, 10), MAX_NODES - 1);
}

int placement_parse(const char *nodes, uint64_t *node_mask)
{
    unsigned long last_node = find_last_node();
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
    long mode = interleave ? MPOL_INTERLEAVE : MPOL_BIND;
    syscall(SYS_mbind, start, bytes, mode, &mask, MAX_NODES + 1UL, 0UL);
}

bool placement_has_choice(void)
{
    return find_last_node() > 0;
}

int placement_of(void *address)
{
    int node;
    unsigned long flags = MPOL_F_NODE | MPOL_F_ADDR;
    if (syscall(SYS_get_mempolicy, &node, NULL, 0UL, address, flags) < 0 || node >= MAX_NODES)
        return -1;
    return node;
}
