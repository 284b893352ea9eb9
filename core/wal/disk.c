#include "core/wal/disk.h"

#include "core/uring.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Beside so small a write there is nothing to do, and a plain one is confirmed a tenth sooner. */
#define MAX_PLAIN_WRITE_BYTES (2 * DISK_BLOCK_BYTES)

struct disk_writer {
    struct io_uring ring;
    bool wants_ring; /* It is opened when first needed. */
    bool has_ring;
    bool is_submitted;

    /* What is left of the write. */
    int fd;
    const char *data;
    uint32_t bytes;
    uint64_t offset;
};

struct disk_writer *disk_writer_new(bool wants_io_uring)
{
    struct disk_writer *writer = calloc(1, sizeof *writer);
    if (writer != NULL)
        writer->wants_ring = wants_io_uring;
    return writer;
}

static void give_up_ring(struct disk_writer *writer)
{
    if (writer->has_ring)
        io_uring_queue_exit(&writer->ring);
    writer->has_ring = false;
}

void disk_writer_free(struct disk_writer *writer)
{
    if (writer != NULL)
        give_up_ring(writer);
    free(writer);
}

bool disk_writer_has_io_uring(struct disk_writer *writer)
{
    if (writer->wants_ring)
        writer->has_ring = uring_open(&writer->ring, 1);
    writer->wants_ring = false;
    return writer->has_ring;
}

int disk_create(int dir_fd, const char *name, uint64_t bytes, const struct ownership *ownership)
{
    int fd = fd_above_stdio(openat(dir_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (fd < 0)
        return -errno;

    int rc = file_set_ownership(fd, name, ownership);
    while (rc == 0 && (rc = -posix_fallocate(fd, 0, (off_t)bytes)) == -EINTR)
        rc = 0;
    if (rc == 0)
        rc = disk_sync(fd);
    close(fd);
    if (rc < 0)
        unlinkat(dir_fd, name, 0);
    return rc;
}

int disk_open(int dir_fd, const char *name)
{
    int flags = O_WRONLY | O_NOFOLLOW | O_CLOEXEC;
    int fd = openat(dir_fd, name, flags | O_DIRECT);
    if (fd < 0 && errno != ENOENT)
        fd = openat(dir_fd, name, flags);
    fd = fd_above_stdio(fd);
    return fd >= 0 ? fd : -errno;
}

void disk_write_begin(struct disk_writer *writer, int fd, const void *data, uint32_t bytes,
                      uint64_t offset)
{
    writer->fd = fd;
    writer->data = data;
    writer->bytes = bytes;
    writer->offset = offset;
    if (bytes <= MAX_PLAIN_WRITE_BYTES || !disk_writer_has_io_uring(writer))
        return;

    io_uring_prep_write(io_uring_get_sqe(&writer->ring), fd, data, bytes, offset);
    writer->is_submitted = io_uring_submit(&writer->ring) == 1;
    if (!writer->is_submitted)
        give_up_ring(writer); /* The program may have confined itself since. */
}

static ssize_t await_completion(struct disk_writer *writer)
{
    struct io_uring_cqe *completion;
    while (io_uring_wait_cqe(&writer->ring, &completion) < 0)
        continue; /* The buffer is the kernel's until then. */
    int result = completion->res;
    io_uring_cqe_seen(&writer->ring, completion);
    writer->is_submitted = false;
    return result;
}

/* A request that was cancelled, as one is when its thread exits, says nothing about the disk. */
int disk_write_end(struct disk_writer *writer)
{
    while (writer->bytes > 0) {
        ssize_t done;
        if (writer->is_submitted)
            done = await_completion(writer);
        else if ((done = pwrite(writer->fd, writer->data, writer->bytes, (off_t)writer->offset)) <
                 0)
            done = -errno;

        if (done == -EINTR || done == -ECANCELED || done == -EAGAIN)
            continue;
        if (done <= 0)
            return done < 0 ? (int)done : -EIO;
        writer->data += done;
        writer->bytes -= (uint32_t)done;
        writer->offset += (uint64_t)done;
    }

    /* With O_DSYNC a kernel thread would do this for the ring, and that takes a third longer. */
    return fdatasync(writer->fd) == 0 ? 0 : -errno;
}

int disk_sync(int fd)
{
    return fsync(fd) == 0 ? 0 : -errno;
}

int disk_rename(int dir_fd, const char *from, const char *to)
{
    if (faccessat(dir_fd, to, F_OK, 0) == 0) /* Not every file system has RENAME_NOREPLACE. */
        return -EEXIST;
    return renameat(dir_fd, from, dir_fd, to) == 0 ? 0 : -errno;
}

int disk_remove(int dir_fd, const char *name)
{
    return unlinkat(dir_fd, name, 0) == 0 ? 0 : -errno;
}
