/* Small files that every user of a store can open, whoever made them and under any umask. */
#ifndef IPC_FILES_H
#define IPC_FILES_H

#include "ipc/base.h"

#include <sys/types.h>

struct ownership {
    uid_t owner;
    gid_t group;
    mode_t mode; /* 0600, or 0660 if the group may use the store. */
};

static inline bool ownership_has_group(const struct ownership *ownership)
{
    return (ownership->mode & 0060) != 0;
}

/*
 * Passes on the result of an open, moved above 2. In a program started with its
 * standard streams closed, the first printf() would otherwise land in the store.
 */
int fd_above_stdio(int fd);

int file_set_ownership(int fd, const char *name, const struct ownership *ownership);

/* Returns -ENOENT if there is no such file, else its length up to `size`, or an error. */
ssize_t file_read(int dir_fd, const char *name, void *contents, size_t size);

/* Atomic and durable. Callers that replace one name must exclude each other. */
int file_replace(int dir_fd, const char *name, const void *contents, size_t size,
                 const struct ownership *ownership);

/* As mkdir -p. The last directory is its owner's alone. */
int directory_make(const char *path, mode_t parent_mode);

/* Calls `visit` for each entry whose name starts with `prefix`, until it returns non-zero. */
int directory_scan(int dir_fd, const char *prefix,
                   int (*visit)(int dir_fd, const char *name, void *context), void *context);

#endif
