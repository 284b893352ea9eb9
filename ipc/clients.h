/*
 * Who is attached, and who has died.
 *
 * The client in slot n holds a lock on byte n of the lock file from before its
 * slot says ATTACHED until after it says FREE. An ATTACHED slot with no lock is
 * therefore dead, whatever its pid namespace, and a stopped client is alive.
 *
 * A client's id is its slot and a generation, so whatever is stamped with an id
 * can be judged by client_is_alive() long after the slot has been reused.
 */
#ifndef IPC_CLIENTS_H
#define IPC_CLIENTS_H

#include "ipc/base.h"

#define MAX_CLIENTS 2048
#define CLIENT_ID_BITS 28
#define NO_CLIENT 0

enum client_state {
    CLIENT_FREE,
    CLIENT_ATTACHED,
    CLIENT_DEAD
};

struct client_table {
    _Atomic uint32_t used;
    struct client_slot {
        _Atomic uint32_t word; /* state << CLIENT_ID_BITS | id */
        _Atomic int32_t pid;   /* For display only. */
    } slots[MAX_CLIENTS];
};

static inline bool client_is_alive(const struct client_table *table, uint32_t id)
{
    return atomic_load(&table->slots[id % MAX_CLIENTS].word) ==
           ((uint32_t)CLIENT_ATTACHED << CLIENT_ID_BITS | id);
}

int client_attach(struct client_table *table, int lock_fd, uint32_t *id);

/* Frees the slot of a client that is leaving, or of a dead one that has been cleared up. */
void client_detach(struct client_table *table, uint32_t id);

/* Returns the id in `slot` if that client is dead and not yet cleared up, else NO_CLIENT. */
uint32_t client_find_dead(struct client_table *table, int lock_fd, uint32_t slot);

uint32_t client_count(const struct client_table *table);

#endif
