/* The steps of a put, which drafts take one at a time. Each waits as `room` allows. */
#ifndef CORE_PUT_H
#define CORE_PUT_H

#include "core/room.h"
#include "core/segments.h"

/* Copies in a run of small bodies from the start of `bodies`. Returns its length, or an error. */
int put_inline(rlq_queue *queue, const struct iovec *bodies, size_t count, enum purpose purpose,
               struct room *room, uint64_t *ids);

/* A block for a body. It counts against the queue's share until it is put or freed. */
int put_new_block(rlq_queue *queue, size_t size, struct room *room, struct pin **block);
int put_block(rlq_queue *queue, struct pin *block, size_t size, struct room *room, uint64_t *ids);
void put_free_block(rlq_queue *queue, struct pin *block);

/* Checks the handle too. */
ALWAYS_INLINE int put_read_options(const rlq_queue *queue, const rlq_put_options *options,
                                   int64_t *timeout_ns, uint64_t **ids)
{
    *timeout_ns = RLQ_FOREVER;
    *ids = NULL;
    int rc = handle_check(queue);
    if (rc != 0 || options == NULL)
        return rc;

    rc = CHECK_OPTIONS(rlq_put_options, options, RLQ_PUT_NO_WAIT);
    if (rc != 0)
        return rc;
    *ids = options->ids;
    if (options->flags & RLQ_PUT_NO_WAIT)
        *timeout_ns = 0;
    else if (options->timeout_ns != 0)
        *timeout_ns = options->timeout_ns;
    return check_timeout(options->timeout_ns);
}

#endif
