#include "core/wal/writer.h"

#include "core/backlog/file.h"
#include "core/wal/files.h"
#include "core/wal/service.h"

#include <stdlib.h>

#include <unistd.h>

/* A frame's header and the largest entry that is not a part. */
#define MIN_FRAME_BYTES (2 * DISK_BLOCK_BYTES)

#define MIN_PART_BYTES (sizeof(struct part_entry) + CACHE_LINE)

/* One frame is filled while the one before it is written. */
struct log_writer {
    struct disk_writer *disk;
    char *buffers;
    bool is_kept;
};

struct stream {
    struct writing *writing;
    rlq_store *store;
    struct log_writer *writer;
    int fd;
    uint32_t segment_bytes;
    struct log_place previous;

    struct frame *frame; /* NULL until there is an entry for it. */
    uint32_t used;
    uint32_t capacity;
    uint32_t frames;
    int64_t write_began_ns; /* 0 if none is in flight. */
};

static void writer_free(struct log_writer *writer)
{
    if (writer == NULL)
        return;
    disk_writer_free(writer->disk);
    free(writer->buffers);
    free(writer);
}

/* An io_uring may start a kernel thread, which a client with only memory queues is spared. */
static struct log_writer *writer_take(rlq_store *store)
{
    struct log_writer *writer = atomic_exchange(&store->log.idle_writer, NULL);
    if (writer != NULL || (writer = malloc(sizeof *writer)) == NULL)
        return writer;
    bool is_kept = atomic_load(&store->log.uses_durable_queues);
    *writer =
        (struct log_writer){disk_writer_new(is_kept),
                            aligned_alloc(DISK_BLOCK_BYTES, 2 * (size_t)MAX_FRAME_BYTES), is_kept};
    if (writer->disk != NULL && writer->buffers != NULL)
        return writer;
    writer_free(writer);
    return NULL;
}

static void writer_give_back(rlq_store *store, struct log_writer *writer)
{
    writer_free(writer->is_kept ? atomic_exchange(&store->log.idle_writer, writer) : writer);
}

static void close_kept(uint64_t kept)
{
    if (kept != 0)
        close((int)bit_field(kept, 0, 32));
}

void writer_close_segment(rlq_store *store)
{
    close_kept(atomic_exchange(&store->log.open_segment, 0));
}

/* The look comes last, so either we see the want cleared or its clearer sees the segment. */
static void keep_segment(rlq_store *store, uint32_t number, int fd)
{
    close_kept(atomic_exchange(&store->log.open_segment, (uint64_t)number << 32 | (uint32_t)fd));
    if (!service_follows_flush(store))
        writer_close_segment(store);
}

/* A number stands for one file for as long as the store's memory lasts. */
static int reopen_segment(rlq_store *store, uint32_t number)
{
    uint64_t kept = atomic_exchange(&store->log.open_segment, 0);
    if (kept != 0 && bit_field(kept, 32, 32) == number)
        return (int)bit_field(kept, 0, 32);
    close_kept(kept);
    return disk_open(store->log.dir_fd, segment_name(number).text);
}

void writer_forget(rlq_store *store)
{
    writer_close_segment(store);
    writer_free(atomic_exchange(&store->log.idle_writer, NULL));
}

/* Frames ------------------------------------------------------------------ */

static int end_write(struct stream *stream)
{
    if (stream->write_began_ns == 0)
        return 0;
    struct writing *writing = stream->writing;
    int rc = disk_write_end(stream->writer->disk);
    CRASH_POINT("writer.write_ended");

    writing->slowest_write_ns = MAX(now_ns() - stream->write_began_ns, writing->slowest_write_ns);
    stream->write_began_ns = 0;
    return rc;
}

static int send_frame(struct stream *stream, uint32_t flags)
{
    struct writing *writing = stream->writing;
    struct frame *frame = stream->frame;
    stream->frame = NULL;
    *frame = (struct frame){.flags = flags,
                            .salt = stream->store->identity.log_secret + writing->place.segment,
                            .place = writing->place,
                            .previous = writing->place.offset == 0 ? stream->previous
                                                                   : (struct log_place){0}};
    uint32_t span = frame_seal(frame, stream->used);

    int rc = end_write(stream);
    if (rc < 0 || !writing->keep_turn(writing, NULL))
        return rc < 0 ? rc : -EAGAIN;
    CRASH_POINT("writer.about_to_write");
    stream->write_began_ns = now_ns();
    disk_write_begin(stream->writer->disk, stream->fd, frame, span, writing->place.offset);
    writing->place.offset += span;
    writing->bytes += span;
    return 0;
}

static int open_segment(struct stream *stream)
{
    if (stream->fd >= 0)
        close(stream->fd);
    stream->fd = reopen_segment(stream->store, stream->writing->place.segment);

    /* Not fstat(): once a file's times have been read, the next write must update them exactly. */
    off_t bytes = stream->fd >= 0 ? lseek(stream->fd, 0, SEEK_END) : 0;
    if (stream->fd < 0 || bytes < 0)
        return stream->fd < 0 ? stream->fd : negative_errno();
    stream->segment_bytes =
        (uint32_t)MIN(bytes, (off_t)MAX_LOG_SEGMENT_BYTES) & ~(DISK_BLOCK_BYTES - 1);
    return 0;
}

static int add_segment(struct stream *stream)
{
    struct writing *writing = stream->writing;
    uint32_t number;
    int rc = end_write(stream);
    if (rc < 0 || !writing->keep_turn(writing, &number))
        return rc < 0 ? rc : -EAGAIN;
    if (writing->first_added == 0)
        writing->first_added = number;

    writing->needs_segment = false;

    /* A segment with no frame cannot be a link in the chain. */
    bool is_rescue = writing->is_rescue && number == writing->first_added;
    if (writing->place.offset != 0 && !is_rescue)
        stream->previous = writing->place;
    writing->place = (struct log_place){number, 0};
    int64_t began_ns = now_ns();
    rc = files_add_segment(stream->store, number, is_rescue);
    writing->slowest_write_ns = MAX(now_ns() - began_ns, writing->slowest_write_ns);
    if (rc < 0 || (rc = open_segment(stream)) < 0)
        return rc;

    struct log_state *log = &stream->store->header->log;
    atomic_store(&log->segment_bytes, stream->segment_bytes);
    atomic_fetch_add(&log->started_bytes, stream->segment_bytes);
    atomic_store(&log->has_rolled, true);
    return 0;
}

/* Makes sure that the frame has room for `bytes`, which is no more than a block. */
static int make_room(struct stream *stream, uint32_t bytes)
{
    if (likely(stream->frame != NULL && stream->used + bytes <= stream->capacity))
        return 0;

    struct writing *writing = stream->writing;
    int rc = stream->frame != NULL ? send_frame(stream, 0) : 0;
    if (rc == 0 && stream->fd < 0 && !writing->needs_segment)
        rc = open_segment(stream);
    while (rc == 0 && (writing->needs_segment ||
                       writing->place.offset + MIN_FRAME_BYTES > stream->segment_bytes))
        rc = add_segment(stream);
    if (rc < 0)
        return rc;

    stream->frame =
        (struct frame *)(stream->writer->buffers + stream->frames++ % 2 * (size_t)MAX_FRAME_BYTES);
    stream->used = sizeof *stream->frame;
    stream->capacity = MIN(stream->segment_bytes - writing->place.offset, MAX_FRAME_BYTES);
    return 0;
}

/* Entries ----------------------------------------------------------------- */

/*
 * The body is not pinned, so it is read through the file, where a page that has been given
 * back cannot fault, and trusted only if its block is still there afterwards.
 */
static int read_body(const struct stream *stream, const struct record_entry *record,
                     const struct record_block *block, uint64_t offset, void *to, uint32_t bytes)
{
    const struct heap *heap = heap_of(&stream->store->heap, block->ref);
    const struct region *region = heap->pages.region;
    uint32_t page = block_span_page(heap, block->ref);
    const char *data = record->place == AT_BODY ? page_address(&heap->pages, page)
                                                : body_address(heap, block->ref, block->bytes);
    off_t start = data - region->base;
    ssize_t done = 0;
    for (ssize_t step = 1; step > 0 && done < bytes; done += step) {
        step = pread(region->fd, (char *)to + done, bytes - (size_t)done,
                     start + (off_t)offset + done);
        if (step < 0)
            return negative_errno();
    }
    CRASH_POINT("writer.body_read");
    /* A system call is no fence. This keeps the read before the check; see heap_alloc(). */
    atomic_thread_fence(memory_order_acquire);
    if (record->place == AT_BODY ? !heap_has_labelled(heap, page, record->id)
                                 : !block_is_allocated(heap, block->ref))
        return 0;
    return done == bytes ? 1 : -EUCLEAN;
}

/*
 * A body that has been freed is left unfinished, which cancels its entry. Whatever removed
 * the message is in the journal by now, and must be part of this flush: it may have moved
 * the message to another queue.
 */
static int add_parts(struct stream *stream, const struct record_entry *record,
                     const struct record_block *block)
{
    if (!block_is_in_range(&stream->store->heap, block->ref))
        return -EUCLEAN;
    for (uint64_t offset = 0, end = entry_payload_bytes(record); offset < end;) {
        int rc = make_room(stream, MIN_PART_BYTES);
        if (rc < 0)
            return rc;
        struct part_entry *part = (struct part_entry *)((char *)stream->frame + stream->used);
        uint32_t bytes =
            (uint32_t)MIN(end - offset, stream->capacity - stream->used - sizeof *part);
        rc = read_body(stream, record, block, offset, part + 1, bytes);
        if (rc <= 0) {
            stream->writing->to = MAX(journal_tail(stream->writing->journal), stream->writing->to);
            return rc;
        }
        *part =
            (struct part_entry){{(uint32_t)sizeof *part + bytes, ENTRY_PART}, record->id, offset};
        memset((char *)part + part->head.bytes, 0, entry_span(&part->head) - part->head.bytes);
        stream->used += entry_span(&part->head);
        offset += bytes;
    }
    return 0;
}

static int add_cell(const char *entries, uint32_t bytes, void *context)
{
    struct stream *stream = context;
    for (const char *end = entries + bytes; entries < end;) {
        const struct record_entry *entry = (const struct record_entry *)entries;
        uint32_t span = entry_span(&entry->head);
        if (span == 0 || span > (size_t)(end - entries) || span > DISK_BLOCK_BYTES)
            return -EUCLEAN;
        int rc = make_room(stream, span);
        if (rc < 0)
            return rc;
        memcpy((char *)stream->frame + stream->used, entry, span);
        stream->used += span;
        entries += span;

        if (entry->head.type == ENTRY_RECORD && entry->flags & ENTRY_HAS_PARTS) {
            if ((rc = add_parts(stream, entry, (const struct record_block *)entries)) < 0)
                return rc;
            entries += sizeof(struct record_block);
        }
    }
    return 0;
}

int writer_run(struct writing *writing)
{
    rlq_store *store = writing->journal->store;
    struct stream stream = {
        .writing = writing, .store = store, .writer = writer_take(store), .fd = -1};
    if (stream.writer == NULL)
        return -ENOMEM;

    int rc = backlog_check(store);
    if (rc == 0)
        rc = journal_read(writing->journal, writing->from, &writing->to, add_cell, &stream);
    if (rc == 0 && stream.frame != NULL && (rc = backlog_check_writes(store)) == 0)
        rc = send_frame(&stream, FRAME_COMMITS);
    int ended = end_write(&stream);
    rc = rc < 0 ? rc : ended;
    if (stream.fd >= 0 && rc == 0)
        keep_segment(store, writing->place.segment, stream.fd);
    else if (stream.fd >= 0)
        close(stream.fd);
    writer_give_back(store, stream.writer);
    return rc;
}
