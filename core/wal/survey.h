/* Finding which frames make up the log, and reading their entries. It changes nothing. */
#ifndef CORE_WAL_SURVEY_H
#define CORE_WAL_SURVEY_H

#include "core/wal/frames.h"

/* For a repair, which goes on past damage. */
struct salvage {
    void (*report)(const char *sentence, void *context);
    void *context;
    bool was_rebuilt; /* The memory was, and so the log was read. */
    uint64_t messages;
    uint32_t *damaged; /* Segments. The caller frees it. */
    size_t damaged_count;
};

struct survey {
    rlq_store *store;
    struct salvage *salvage; /* Or NULL. */

    struct log_place *ends; /* Of the segments that count, newest first. */
    size_t count;
    struct log_place start;
    uint64_t checkpoint; /* Whose copies count; 0 for none. */
    uint32_t highest;    /* Of all the segment files. */
    uint64_t ids;        /* How many the entries name, repeats and all. */
    uint64_t highest_id; /* Of queues, messages, bodies and checkpoints. */
};

/*
 * Verifies the log from its latest checkpoint to `end`, or if that is NULL to its last whole
 * flush. Returns 0, -EUCLEAN with the file and offset, or another error. Call survey_free() after
 * either.
 */
int survey_make(rlq_store *store, const struct log_place *end, struct salvage *salvage,
                struct survey *out);

void survey_free(struct survey *survey);

static inline struct log_place survey_end(const struct survey *survey)
{
    return survey->count > 0 ? survey->ends[0] : (struct log_place){0};
}

/* Removes the segments on either side of those that count. Nobody else may be using the log. */
int survey_remove_unused(const struct survey *survey);

/* Calls `visit` for each entry in order, until it returns non-zero. It may write to a record. */
int survey_read(struct survey *survey, enum reading reading,
                int (*visit)(struct log_entry *entry, void *context), void *context);

#endif
