/*
 * Reading the whole frames of one segment. They pass through a window of one frame's size, which
 * stays in the processor's cache from the copy to the checksum and the entries.
 */
#ifndef CORE_WAL_FRAMES_H
#define CORE_WAL_FRAMES_H

#include "core/store.h"
#include "core/wal/format.h"

enum reading {
    READING_FIRST,
    READING_AGAIN,
    READING_LAST
};

struct frames {
    /* The caller sets these, and zeroes the rest. */
    rlq_store *store;
    enum reading reading;
    bool is_salvaging; /* So a block that cannot be read is taken for zeros. */

    uint32_t number;
    uint32_t bytes; /* That there are to read. */
    bool is_missing;
    int fd;
    char *window;
    uint32_t window_start;
    uint32_t window_end;
};

/* For a segment up to `end`. A missing one has no bytes. Call frames_close() even if this fails. */
int frames_open(struct frames *frames, struct log_place end);

/* Finds the first whole frame from `offset` on, or NULL. It lasts until the next call. */
int frames_find(struct frames *frames, uint32_t offset, struct frame **out);

void frames_close(struct frames *frames);

#endif
