/*
 * What a queue holds, for those who add up all queues. Its records are kilobytes apart, and mapping
 * them would cost a new process far more than the sums. So the last handle to go leaves a copy in
 * a dense array.
 *
 * The copy is only a cache, and needs no recovery. Its seal is a hash of its figures, the queue's
 * catalog word and the count of attachments. A handle raises that count before it changes anything,
 * so one that is open or has died leaves the seal broken. So does a writer of the copy that is
 * late, or stops halfway. A reader then goes to the records.
 */
#ifndef CORE_SUMMARY_H
#define CORE_SUMMARY_H

#include "core/store.h"

struct summary {
    struct tally held;
    uint64_t draft_bytes;
    uint32_t idle_ring_bytes; /* What lane 0 would keep if it were empty. */
    bool is_durable;
};

/* Needs no holder. Returns false, and garbage, unless the queue is still live afterwards. */
bool summary_read(const rlq_store *store, struct queue_ref queue, struct summary *out);

/* For a new handle, once it has its holder. */
void summary_note_attachment(const rlq_store *store, uint32_t index);

uint64_t summary_attachments(const rlq_store *store, uint32_t index);

/* Leaves a copy unless the queue has a holder in use. Anyone may call this at any time. */
void summary_save(const rlq_store *store, struct queue_ref queue);

#endif
