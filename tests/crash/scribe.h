/*
 * A scribe is a handle on the stream, whose every call is entered in the chronicle. An error that
 * the call may not return fails the test, so results say only whether, or how much, it did.
 */
#ifndef TESTS_CRASH_SCRIBE_H
#define TESTS_CRASH_SCRIBE_H

#include "tests/crash/chronicle.h"

#define SCRIBE_BATCH 40

struct scribe {
    rlq_store *store;
    rlq_stream *stream;
    int64_t timeout_ns; /* For appends and reads. */

    /* As a reader. */
    bool is_backward;
    const struct annal *sought; /* If it has read nothing since it sought that. */
    packed_id after;            /* Forward, what it reads next must be past this. */
    struct annal *last;         /* The latest that it has read since its seek. */
    uint64_t missed;            /* Since then. */
    size_t held_count;
    rlq_entry held[SCRIBE_BATCH];
};

void scribe_open(struct scribe *scribe, rlq_store *store);
void scribe_close(struct scribe *scribe);

/* Every second body of a batch is small. `flags` are enum rlq_put_flags or rlq_append_flags. */
uint32_t scribe_append(struct scribe *scribe, size_t size, uint32_t count, uint32_t flags);

/* Reserves, writes and commits one entry. */
bool scribe_draft(struct scribe *scribe, size_t size);

/* To an entry whose id is known, or with NULL to an end of the stream. */
void scribe_seek(struct scribe *scribe, const struct annal *annal, uint32_t flags);

/* Goes on past being overtaken. */
size_t scribe_read(struct scribe *scribe, size_t capacity);
size_t scribe_read_all(struct scribe *scribe);

/* The id must be known. */
bool scribe_delete(struct scribe *scribe, struct annal *annal);

uint64_t scribe_trim(struct scribe *scribe, rlq_trim_options options);
bool scribe_advance(struct scribe *scribe);

/* Of a stream, with an entry and a group, that is in no chronicle. Its memory must all come back.
 */
bool scribe_create_and_drop(rlq_store *store);

rlq_stream_stats scribe_stat(rlq_store *store);

#endif
