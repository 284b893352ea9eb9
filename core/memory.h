/*
 * Finding, building and mapping a store's memory file.
 *
 * There is never more than one live memory for a directory. It is built unnamed,
 * recorded in the directory, and only then linked into place, so a builder that
 * dies leaves either nothing or a whole store.
 */
#ifndef CORE_MEMORY_H
#define CORE_MEMORY_H

#include "core/store.h"

/* Message ids come in epochs of this many. Each new memory starts a new one. */
#define EPOCH_BITS 40

/* Positive results of memory_join(). */
enum memory_absence {
    MEMORY_GONE = 1,
    MEMORY_OUT_OF_SIGHT, /* It is on the host, and we are in a container. */
    MEMORY_OUTDATED,     /* It has another layout, and holds nothing that the log does not. */
};

/* Maps the live memory. The caller holds LOCK_ATTACHED. */
int memory_join(rlq_store *store);

/*
 * These make new memory, and then let others find it. The caller holds LOCK_BUILDER, and
 * LOCK_ATTACHED exclusively.
 */
int memory_build(rlq_store *store);
int memory_publish(rlq_store *store);

/* Removes the memory file that the directory records as its own, if there is one. */
int memory_remove(int dir_fd, const struct identity *identity);

/* Whether the directory records the file `name` as its memory. In doubt, it does. */
bool memory_is_recorded(int dir_fd, const char *name);

/* Tells this process's namespace of a kind, such as "mnt", from others. */
uint64_t namespace_id(const char *kind);

#endif
