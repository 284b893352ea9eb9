/*
 * A doorbell is a FIFO in the store's directory: any client can make it readable
 * knowing only its id, which is what lets a waiter use epoll with no daemon.
 */
#ifndef IPC_DOORBELL_H
#define IPC_DOORBELL_H

#include "ipc/clients.h"
#include "ipc/files.h"

#define DOORBELL_PREFIX "doorbell."

static inline uint64_t doorbell_id(uint32_t client, uint32_t serial)
{
    return (uint64_t)client << 32 | serial;
}

/* Returns a non-blocking descriptor, or a negative errno. */
int doorbell_create(int dir_fd, uint64_t id, const struct ownership *ownership);

void doorbell_remove(int dir_fd, uint64_t id);
/* Removes the doorbells of dead clients; with no table, all of them. */
void doorbells_reap(int dir_fd, struct client_table *clients);

/* Best effort: every waiter also wakes by itself. */
void doorbell_ring(int dir_fd, uint64_t id);

/* Safe in a signal handler. */
void doorbell_ring_fd(int fd);

/* Reads a doorbell, or a timer, until it is no longer readable. */
void doorbell_silence(int fd);

#endif
