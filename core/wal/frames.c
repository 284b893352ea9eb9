#include "core/wal/frames.h"

#include "core/wal/files.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MIN_READ_BYTES (MAX_FRAME_BYTES / 4)

int frames_open(struct frames *frames, struct log_place end)
{
    const struct log_client *log = &frames->store->log;
    struct file_name name = segment_name(end.segment);
    frames->number = end.segment;
    frames->fd = fd_above_stdio(openat(log->dir_fd, name.text, O_RDONLY | O_NOFOLLOW | O_CLOEXEC));
    frames->is_missing = frames->fd < 0 && errno == ENOENT;
    struct stat status;
    if (frames->fd < 0 || fstat(frames->fd, &status) < 0)
        return frames->is_missing ? 0 : fail_errno("cannot open %s/%s", log->path, name.text);
    frames->bytes = (uint32_t)MIN((uint64_t)status.st_size, MIN(end.offset, MAX_LOG_SEGMENT_BYTES));

    /* Pages that were cached while the file was being written around the cache may be stale. */
    if (frames->reading == READING_FIRST)
        (void)posix_fadvise(frames->fd, 0, 0, POSIX_FADV_DONTNEED);
    frames->window = malloc(MAX_FRAME_BYTES);
    return frames->window != NULL ? 0 : fail(ENOMEM, "out of memory for reading the log");
}

/* Makes the window hold `bytes` from `offset` on, or as many as there are. Offsets only rise. */
static int slide_window(struct frames *frames, uint32_t offset, uint32_t bytes)
{
    if (MIN(offset + bytes, frames->bytes) <= frames->window_end)
        return 0;
    if (offset < frames->window_end)
        memmove(frames->window, frames->window + (offset - frames->window_start),
                frames->window_end - offset);
    frames->window_start = offset;
    frames->window_end = MAX(offset, frames->window_end);

    /* In whole blocks, or the zeros for one that cannot be read would reach into the next. */
    uint32_t ahead = (uint32_t)round_up(MAX(bytes, MIN_READ_BYTES), DISK_BLOCK_BYTES);
    uint32_t end = MIN(offset + ahead, frames->bytes);
    while (frames->window_end < end) {
        char *to = frames->window + (frames->window_end - offset);
        uint32_t wanted = end - frames->window_end;
        ssize_t done = pread(frames->fd, to, wanted, frames->window_end);
        if (done < 0 && errno == EIO && frames->is_salvaging)
            memset(to, 0, (size_t)(done = MIN(wanted, DISK_BLOCK_BYTES)));
        else if (done < 0)
            return fail_errno("cannot read %s/%s at offset %u", frames->store->log.path,
                              segment_name(frames->number).text, frames->window_end);
        else if (done == 0)
            frames->bytes = end = frames->window_end;
        frames->window_end += (uint32_t)done;
    }
    return 0;
}

static struct frame *frame_at(const struct frames *frames, uint32_t offset)
{
    return (struct frame *)(frames->window + (offset - frames->window_start));
}

int frames_find(struct frames *frames, uint32_t offset, struct frame **out)
{
    uint64_t salt = frames->store->identity.log_secret + frames->number;
    for (*out = NULL; offset < frames->bytes; offset += DISK_BLOCK_BYTES) {
        int rc = slide_window(frames, offset, sizeof **out);
        if (rc != 0 || offset + sizeof **out > frames->bytes)
            return rc;
        if (frame_at(frames, offset)->salt != salt)
            continue;
        rc = slide_window(frames, offset, MIN(frame_at(frames, offset)->bytes, MAX_FRAME_BYTES));
        if (rc != 0)
            return rc;
        if (frame_is_whole(frame_at(frames, offset), frames->window_end - offset,
                           (struct log_place){frames->number, offset})) {
            *out = frame_at(frames, offset);
            break;
        }
    }
    return 0;
}

void frames_close(struct frames *frames)
{
    free(frames->window);
    if (frames->fd < 0)
        return;
    if (frames->reading == READING_LAST) /* The pages are better used for the messages. */
        (void)posix_fadvise(frames->fd, 0, 0, POSIX_FADV_DONTNEED);
    close(frames->fd);
    if (frames->store->log.is_loading)
        store_dir_show_progress(&frames->store->dir);
}
