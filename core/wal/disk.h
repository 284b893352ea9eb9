/*
 * Every call by which the log changes the disk. It is kept narrow so that tests can
 * stand in for it, and cut the power or fail at any step.
 *
 * A write is durable once it has ended without error. A new name, a rename or a removal
 * is durable once the directory has been synced. All return 0 or a descriptor, or a
 * negative errno with no sentence.
 */
#ifndef CORE_WAL_DISK_H
#define CORE_WAL_DISK_H

#include "ipc/files.h"

/* Buffers, lengths and offsets of writes are multiples of this. */
#define DISK_BLOCK_BYTES 4096U

/* Has one write in flight at a time, begun and ended by one thread. */
struct disk_writer;

/* NULL if there is no memory. */
struct disk_writer *disk_writer_new(bool wants_io_uring);
void disk_writer_free(struct disk_writer *writer);
bool disk_writer_has_io_uring(struct disk_writer *writer);

/*
 * Makes a file that reads as `bytes` of zeros, durably but for its name. Leaves nothing if it
 * fails.
 */
int disk_create(int dir_fd, const char *name, uint64_t bytes, const struct ownership *ownership);

/* Opens a file for disk_write_begin(), with O_DIRECT if its file system allows. */
int disk_open(int dir_fd, const char *name);

void disk_write_begin(struct disk_writer *writer, int fd, const void *data, uint32_t bytes,
                      uint64_t offset);
int disk_write_end(struct disk_writer *writer);

/* Of a directory, or of a file that someone else may have been writing. */
int disk_sync(int fd);

/* Returns -EEXIST rather than replace a file, unless that has only just appeared. */
int disk_rename(int dir_fd, const char *from, const char *to);

int disk_remove(int dir_fd, const char *name);

#endif
