/* NUMA placement. Advisory: containers often deny these calls, and the store works regardless. */
#ifndef IPC_NUMA_H
#define IPC_NUMA_H

#include "ipc/base.h"

#define MAX_NODES 64

/* Parses a list such as "0-1,3"; NULL means every node. */
int placement_parse(const char *nodes, uint64_t *node_mask);

/* The policy belongs to the file, so it holds for pages that any client adds later. */
void placement_set(void *start, uint64_t bytes, bool interleave, uint64_t node_mask);

/* Whether the machine has more than one node. */
bool placement_has_choice(void);

/* The node that holds a backed address, or -1 if the kernel will not say. */
int placement_of(void *address);

#endif
