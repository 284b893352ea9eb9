/*
 * Locks that last exactly as long as their process: open file description locks
 * on single bytes of a file.
 *
 * The kernel drops them when the last reference to the description goes. So the
 * descriptor is never mapped, is close-on-exec, and is closed in a forked child.
 */
#ifndef IPC_LOCK_FILE_H
#define IPC_LOCK_FILE_H

#include "ipc/base.h"

#include <fcntl.h>
#include <sys/queue.h>

struct lock_file {
    int fd;
    bool inherited; /* This is a forked child's copy, and holds nothing. */
    LIST_ENTRY(lock_file) link;
};

/* `flags` may be O_CREAT. The struct must not move until it is closed. */
int lock_file_open(struct lock_file *file, int dir_fd, const char *name, int flags);

void lock_file_close(struct lock_file *file);

/* `type` is F_RDLCK, F_WRLCK or F_UNLCK. Returns 0, -EAGAIN if it is held, or an error. */
int lock_try(int fd, uint32_t byte, short type);

/* As lock_try() with F_WRLCK, trying until `patience_ns` has passed. */
int lock_within(int fd, uint32_t byte, int64_t patience_ns);

/* Whether another description locks any of these bytes. In doubt, it does. */
bool lock_is_held(int fd, uint32_t first_byte, uint32_t count);

#endif
