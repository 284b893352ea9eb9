/*
 * Bodies that queues share. The log has each as a record of its own, AT_BODY, whose id is in the
 * label of its span (heap.h). A message's record has that id in place of a payload, in every change
 * and copy. So the bytes are logged when they are published, and once by each checkpoint.
 *
 *   1. An id stands for the same bytes for ever. So any whole record of a body will do, wherever
 *      it lies in what is read, and none is removed: a body lives while a live record names it.
 *   2. A publisher takes all the shares, fills the block, labels it, journals the body, and only
 *      then puts the messages. A loader keeps a share for the journal until it has made the rest.
 *   3. After noting its start, a checkpoint journals each labelled body of which a durable queue
 *      or the journal has a share. It finds them in the heap, where they cannot move as messages
 *      do. So by 2, a body that was journalled before the start is found, or is no longer needed.
 *   4. A flusher leaves a body unfinished only if it has no share left. What freed them is in the
 *      journal by then, and joins that flush.
 *
 * So if a message is live at the end of a whole flush, its body is whole between the start and that
 * end. Flushers remember nothing of bodies: one that takes over, or follows a failed write, writes
 * the same journal again. A rescue drops only what was journalled before its scan.
 */
#ifndef CORE_WAL_BODIES_H
#define CORE_WAL_BODIES_H

#include "core/handle.h"

/*
 * Step 2, for a filled block that `queue`, or the journal, has a share of. Returns 0, -EAGAIN with
 * queue->shortage set, or an error.
 */
int bodies_log_new(rlq_queue *queue, struct block block, uint32_t bytes);

/* Step 3. It ends at the first non-zero result of `visit`, and returns that. */
int bodies_each(const rlq_store *store,
                int (*visit)(struct block block, struct span_label label, void *context),
                void *context);

/* What a queue's totals owe to its shares of labelled bodies. */
struct shares {
    uint64_t payload_bytes;
    uint64_t block_bytes;
};

/* Adds to the first `count` queues' figures, and returns the bodies' bytes, counting each once. */
uint64_t bodies_weigh(const rlq_store *store, struct shares *by_queue, uint32_t count);

#endif
