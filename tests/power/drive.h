/*
 * The log's files, and a record of what in them is not yet durable.
 *
 * The files are real, and show what the page cache would. The record is shared by all of a
 * test's processes and outlives them. Callers exclude each other.
 */
#ifndef TESTS_POWER_DRIVE_H
#define TESTS_POWER_DRIVE_H

#include "core/wal/disk.h"

enum durability {
    UNSYNCED,
    SYNCED,
    /* The kernel has given up on it, so that a later sync succeeds and does nothing. */
    ABANDONED
};

struct extent {
    ino_t inode;
    uint64_t offset;
    uint32_t bytes;
};

/* Within a sandbox, before any fork. Forgets the files of an earlier store. */
void drive_format(void);

/* Of the files that have a name. */
uint64_t drive_used_bytes(void);

/* Each changes the real files, and returns 0 or a negative errno. */
int drive_create(int dir_fd, const char *name, uint64_t bytes, const struct ownership *ownership);
int drive_rename(int dir_fd, const char *from, const char *to);
int drive_remove(int dir_fd, const char *name);

/* Until this, or a sync, a new file may lose its length. */
void drive_finish_creating(int dir_fd, const char *name);

/* The bytes are readable at once, and unsynced. A file that is gone for good ignores them. */
void drive_write(struct extent extent, const void *data);
void drive_mark(struct extent extent, enum durability durability);
void drive_sync(int fd);

/* Whether a write has failed on the file under its present name. */
bool drive_has_failed(ino_t inode);

/*
 * Once no process is left. Each unsynced sector keeps its new bytes, its old ones or garbage,
 * and each file gets any one of the names, or the lack of one, that it has had since a sync.
 */
void drive_lose_power(uint64_t *random);

#endif
