/* Turning a sifted log, or an export, back into queues and messages. */
#ifndef CORE_WAL_LOAD_H
#define CORE_WAL_LOAD_H

#include "core/handle.h"
#include "core/map.h"
#include "core/wal/convoy.h"
#include "core/wal/format.h"

/* It keeps the ids if the store is being recovered. Otherwise all is new, and is logged. */
struct loader {
    rlq_store *store;
    int64_t date_offset_ns;
    uint64_t messages;

    struct loaded_queue {
        uint64_t id; /* As its entries have it. */
        rlq_queue *handle;
    } * queues;
    size_t queue_count;
    size_t queue_capacity;

    struct map shared_bodies;
    uint64_t shared_bytes;
    rlq_queue *journal; /* Owns a share of each; NULL until there is one. */

    /* An import's queues all log through this: each handle on the journal slows the others. */
    rlq_queue *lent_journal;

    /* A record whose parts are coming. */
    rlq_queue *queue;
    struct pin *block;
    char *payload; /* Where they go; NULL if none are due. */
    uint64_t bytes_come;
    union {
        struct record_entry entry;
        char with_note[sizeof(struct record_entry) + MAX_NOTE_BYTES];
    } record;

    struct convoy convoy; /* Only a recovery's messages have the ids that it needs. */
};

static inline void loader_begin(struct loader *loader, rlq_store *store)
{
    *loader = (struct loader){.store = store, .date_offset_ns = date_of(0)};
}

/* Returns 0, -EUCLEAN with no sentence if the entry is out of place, or another error. */
int loader_add(struct log_entry *entry, void *loader);

/* Puts what it is holding back. A recovery must call this after its last entry. */
int loader_flush(struct loader *loader);

/* With `undo`, drops the queues that it made. */
void loader_end(struct loader *loader, bool undo);

#endif
