/* Export and import: the sifted log as a stream of frames. */
#include "core/wal/confirm.h"
#include "core/wal/flush.h"
#include "core/wal/load.h"
#include "core/wal/recovery.h"
#include "core/wal/sift.h"
#include "core/wal/upkeep.h"

#include <ringlane/admin.h>

#include <inttypes.h>
#include <poll.h>

#include <stdlib.h>
#include <unistd.h>

struct tape {
    int fd;
    struct frame *frame;
    uint32_t used;
    uint32_t frames;
    uint64_t offset;
    uint64_t messages;
};

static int open_tape(rlq_store *store, int fd, struct tape *out)
{
    int rc = store_check_handle(store);
    *out = (struct tape){.fd = fd, .used = sizeof(struct frame)};
    if (rc == 0 && (out->frame = malloc(MAX_FRAME_BYTES)) == NULL)
        rc = fail(ENOMEM, "out of memory for an export or import");
    return rc;
}

static int close_tape(struct tape *tape, uint64_t *messages, int rc)
{
    free(tape->frame);
    if (messages != NULL)
        *messages = rc == 0 ? tape->messages : 0;
    return rc;
}

/*
 * Returns how many bytes it moved, which is fewer only at the end of the input, or a negative
 * errno.
 */
static ssize_t move_bytes(struct tape *tape, bool writes, char *bytes, size_t count)
{
    size_t done = 0;
    while (done < count) {
        ssize_t step = writes ? write(tape->fd, bytes + done, count - done)
                              : read(tape->fd, bytes + done, count - done);
        if (step == 0)
            break;
        if (step < 0 && errno == EAGAIN)
            poll(&(struct pollfd){tape->fd, writes ? POLLOUT : POLLIN, 0}, 1, -1);
        else if (step < 0 && errno != EINTR)
            return fail_errno("cannot %s the export", writes ? "write" : "read");
        done += (size_t)MAX(step, 0);
    }
    tape->offset += done;
    return (ssize_t)done;
}

/* Export ------------------------------------------------------------------ */

static int write_frame(struct tape *tape, uint32_t flags)
{
    *tape->frame = (struct frame){.flags = flags, .place = {0, tape->frames++}};
    uint32_t span = frame_seal(tape->frame, tape->used);
    tape->used = sizeof *tape->frame;
    return (int)MIN(move_bytes(tape, true, (char *)tape->frame, span), 0);
}

static int write_entry(struct log_entry *entry, void *context)
{
    struct tape *tape = context;
    int rc = tape->used + entry_span(entry) > MAX_FRAME_BYTES ? write_frame(tape, 0) : 0;
    memcpy((char *)tape->frame + tape->used, entry, entry_span(entry));
    tape->used += entry_span(entry);
    const struct record_entry *record = (const struct record_entry *)entry;
    tape->messages += entry->type == ENTRY_RECORD && entry_is_message(record) &&
                      !(record->flags & ENTRY_IN_GROUP);
    return rc;
}

static int write_export(struct survey *survey, void *tape)
{
    int rc = sift_log(survey, write_entry, tape);
    return rc != 0 ? rc : write_frame(tape, FRAME_COMMITS);
}

int rlq_export(rlq_store *store, int fd, uint64_t *messages)
{
    struct tape tape;
    rlq_queue *journal = NULL;
    int rc = open_tape(store, fd, &tape);
    if (rc == 0 && (rc = journal_attach(store, &journal)) == 0)
        (void)flush_all(journal); /* If the disk is failing, a backup is wanted all the more. */
    handle_detach(journal);
    return close_tape(&tape, messages,
                      rc != 0 ? rc : recovery_with_live_log(store, write_export, &tape));
}

/* Import ------------------------------------------------------------------ */

static int fail_damaged(uint64_t offset)
{
    return fail(EUCLEAN, "the export is damaged or cut short, at or after offset %" PRIu64, offset);
}

static int read_frame(struct tape *tape)
{
    struct frame *frame = tape->frame;
    uint64_t offset = tape->offset;
    ssize_t bytes = move_bytes(tape, false, (char *)frame, DISK_BLOCK_BYTES);
    if (bytes < 0)
        return (int)bytes;
    if (offset == 0 &&
        (bytes < (ssize_t)sizeof *frame ||
         memcmp(frame->magic, LOG_MAGIC, sizeof frame->magic) != 0 || frame->place.segment != 0))
        return fail(EUCLEAN, "that is not an export; if it is compressed, unpack it first");
    if (bytes < DISK_BLOCK_BYTES || frame->bytes < sizeof *frame || frame->bytes > MAX_FRAME_BYTES)
        return fail_damaged(offset);

    bytes = move_bytes(tape, false, (char *)frame + DISK_BLOCK_BYTES,
                       frame_span(frame) - DISK_BLOCK_BYTES);
    if (bytes < 0)
        return (int)bytes;
    bool is_whole = tape->offset - offset == frame_span(frame) &&
                    frame_is_whole(frame, frame->bytes, (struct log_place){0, tape->frames++});
    int rc = is_whole ? frame_check_entries(frame) : -EUCLEAN;
    return rc == -EUCLEAN ? fail_damaged(offset) : rc;
}

static int load_frames(struct tape *tape, struct loader *loader)
{
    for (;;) {
        uint64_t offset = tape->offset;
        int rc = read_frame(tape);
        if (rc != 0)
            return rc;
        FOR_EACH_ENTRY (entry, tape->frame) {
            if ((rc = loader_add(entry, loader)) != 0)
                return rc == -EUCLEAN ? fail_damaged(offset) : rc;
        }
        if (tape->frame->flags & FRAME_COMMITS)
            return loader->payload == NULL ? 0 : fail_damaged(offset);
    }
}

int rlq_import(rlq_store *store, int fd, uint64_t *messages)
{
    struct tape tape;
    int rc = open_tape(store, fd, &tape);
    if (rc != 0)
        return close_tape(&tape, messages, rc);

    struct loader loader;
    loader_begin(&loader, store);
    rc = load_frames(&tape, &loader);
    if (rc == 0)
        rc = confirm_catalog(store);
    tape.messages = loader.messages;

    struct saved_error error;
    error_save(&error);
    loader_end(&loader, rc != 0);
    if (rc != 0) {
        (void)confirm_catalog(store);
        error_restore(&error);
    }
    return close_tape(&tape, messages, rc);
}
