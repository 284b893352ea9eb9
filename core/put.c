/* Producing: single messages and batches, which all end in publish(). */
#include "core/put.h"

#include "core/limits.h"

/* Messages that one exchange publishes together. A body in a block is always a run of one. */
struct run {
    const struct iovec *bodies;
    uint32_t count;
    uint32_t span;
    struct pin *block;
    struct tally tally;
};

static inline uint32_t packed_bytes(size_t payload_bytes)
{
    return (uint32_t)round_up(sizeof(struct cell) + payload_bytes, CELL_UNIT);
}

/* The longest run, of at least one body, that starts `bodies`. */
ALWAYS_INLINE struct run plan_run(const rlq_queue *queue, const struct iovec *bodies, size_t count)
{
    struct run run = {.bodies = bodies};
    do {
        run.span += packed_bytes(bodies[run.count].iov_len);
        tally_add(&run.tally, bodies[run.count].iov_len, 0);
        run.count++;
    } while (run.count < count && bodies[run.count].iov_len <= queue->max_inline_bytes &&
             (bodies[run.count].iov_base != NULL || bodies[run.count].iov_len == 0) &&
             run.span + packed_bytes(bodies[run.count].iov_len) <= queue->max_run_bytes);
    /* A run that ends on a line is handed over sooner; packed ones move fewer lines. */
    if (!load_relaxed(&queue->shared->streaming))
        run.span = (uint32_t)round_up(run.span, CACHE_LINE);
    return run;
}

#define MAX_SHORT_BYTES 128

/* Copies between `part` and twice `part` bytes. */
ALWAYS_INLINE void copy_ends(char *to, const char *from, size_t size, size_t part)
{
    memcpy(to, from, part);
    memcpy(to + size - part, from + size - part, part);
}

/* A call to memcpy() costs as much as the rest of a short put. */
ALWAYS_INLINE void copy_body(char *to, const char *from, size_t size)
{
    if (size > MAX_SHORT_BYTES)
        memcpy(to, from, size);
    else if (size > 64)
        copy_ends(to, from, size, 64);
    else if (size >= 32)
        copy_ends(to, from, size, 32);
    else if (size >= 16)
        copy_ends(to, from, size, 16);
    else if (size >= 8)
        copy_ends(to, from, size, 8);
    else if (size >= 4)
        copy_ends(to, from, size, 4);
    else if (size >= 2)
        copy_ends(to, from, size, 2);
    else if (size == 1)
        *to = *from;
}

/* Writes all but the first cell's word and span, and returns that span. */
ALWAYS_INLINE uint32_t write_run(struct cell *first, const struct run *run)
{
    uint32_t offset = 0;
    for (uint32_t i = 0; i < run->count; i++) {
        size_t size = run->bodies[i].iov_len;
        uint32_t span = i + 1 < run->count ? packed_bytes(size) : run->span - offset;
        struct cell *record = cell_at(first, offset);
        if (i > 0) { /* Relaxed: the commit publishes them. */
            store_relaxed(&record->word, cell_word(CELL_READY, span, 0, 0));
            store_relaxed(&record->span, (uint16_t)span);
        }
        record->size = (uint32_t)size;
        record->flags = run->block != NULL ? RECORD_IN_BLOCK : 0;

        if (run->block != NULL)
            *(struct record_block *)(record + 1) =
                (struct record_block){run->block->block.ref, run->block->block.bytes, 0};
        else
            copy_body((char *)(record + 1), run->bodies[i].iov_base, size);
        offset += span;
    }
    return run->count > 1 ? packed_bytes(run->bodies[0].iov_len) : run->span;
}

static void report_ids(const struct cursor *cursor, uint32_t count, uint64_t *ids)
{
    char *segment = cursor->pin->block.data;
    for (uint32_t i = 0, offset = cursor->offset; i < count; i++) {
        ids[i] = record_origin(segment, offset).id;
        offset += record_span(cell_at(segment, offset));
    }
}

/* Fills a claimed run and commits it. Returns false if it was voided, and must be claimed again. */
ALWAYS_INLINE bool fill_and_commit(rlq_queue *queue, const struct run *run, uint64_t *ids)
{
    struct ring_view *ring = &queue->rings[RING_FRESH];
    struct cell *first = cursor_cell(&ring->put);
    bool committed = ring_commit(first, write_run(first, run));
    if (likely(committed)) {
        /* Recovery repeats these two if we die before the note comes down. */
        ledger_end(&queue->holder->in, run->tally);
        CRASH_POINT("put.counted");
        if (run->block != NULL)
            pin_forget_block(&queue->pins, run->block);
        if (ids != NULL)
            report_ids(&ring->put, run->count, ids);
    }
    ring_put_done(ring, run->span);
    return committed;
}

/* Returns 0, -EAGAIN with queue->shortage set, or an error. Never waits. */
ALWAYS_INLINE int publish(rlq_queue *queue, const struct run *run, enum purpose purpose,
                          uint64_t *ids)
{
    int rc = 0;
    if (unlikely(queue->has_exact_limit))
        rc = limits_admit(queue, run->tally);
    else
        ledger_begin(&queue->holder->in, run->tally);
    if (rc < 0)
        return rc;
    CRASH_POINT("put.pending");

    do {
        rc = segments_claim(queue, &queue->rings[RING_FRESH], run->span, purpose);
        if (unlikely(rc < 0)) {
            ledger_decide(&queue->holder->in, false);
            return rc;
        }
    } while (unlikely(!fill_and_commit(queue, run, ids)));
    announce_messages(queue, run->count);
    return 0;
}

static void count_draft(rlq_queue *queue, int64_t bytes)
{
    _Atomic uint64_t *total = &queue->holder->draft_bytes;
    store_release(total, load_relaxed(total) + (uint64_t)bytes);
}

static int try_new_block(rlq_queue *queue, size_t size, struct pin **block)
{
    uint32_t bytes = heap_block_bytes(round_up(size, MAX(queue->shared->settings.alignment, 1)));
    struct tally one = {{1, size}};
    int rc = limits_probe(queue, one);
    if (rc == 0)
        rc = limits_draw_memory(queue, block_footprint(bytes));
    if (rc < 0)
        return rc;

    rc = pin_new_block(&queue->pins, bytes, HEAP_NORMAL, block);
    if (rc == -EAGAIN)
        queue->shortage = SHORT_OF_BUDGET;
    if (rc == 0)
        count_draft(queue, (int64_t)block_footprint(bytes));
    return rc;
}

int put_new_block(rlq_queue *queue, size_t size, struct room *room, struct pin **block)
{
    int rc = handle_ensure_pins(queue);
    if (rc < 0)
        return rc;
    do
        rc = try_new_block(queue, size, block);
    while (room_await(room, &rc));
    return rc;
}

void put_free_block(rlq_queue *queue, struct pin *block)
{
    count_draft(queue, -(int64_t)block_footprint(block->block.bytes));
    pin_free_block(&queue->pins, block);
    announce_room(queue);
}

int put_block(rlq_queue *queue, struct pin *block, size_t size, struct room *room, uint64_t *ids)
{
    uint32_t block_bytes = block->block.bytes;
    block_ref ref = block->block.ref;
    struct iovec body = {.iov_len = size};
    struct run run = {.bodies = &body, .count = 1, .span = CACHE_LINE, .block = block};
    tally_add(&run.tally, size, block_bytes);

    int rc;
    do {
        store_release(&queue->holder->put_block, ref);
        rc = publish(queue, &run, FOR_DRAFT, ids);
        store_release(&queue->holder->put_block, 0);
    } while (room_await(room, &rc));

    if (rc == 0)
        count_draft(queue, -(int64_t)block_footprint(block_bytes));
    return rc;
}

static int put_in_block(rlq_queue *queue, const struct iovec *body, struct room *room,
                        uint64_t *ids)
{
    struct pin *block;
    int rc = put_new_block(queue, body->iov_len, room, &block);
    if (rc != 0)
        return rc;

    memcpy(block->block.data, body->iov_base, body->iov_len);
    rc = put_block(queue, block, body->iov_len, room, ids);
    if (rc < 0)
        put_free_block(queue, block);
    return rc;
}

int put_inline(rlq_queue *queue, const struct iovec *bodies, size_t count, enum purpose purpose,
               struct room *room, uint64_t *ids)
{
    int rc;
    for (;;) {
        struct run run = plan_run(queue, bodies, count);
        rc = publish(queue, &run, purpose, ids);
        if (rc == 0)
            return (int)run.count;

        /* Part of the run may fit where the whole does not. */
        if (rc == -EAGAIN && run.count > 1 && queue->shortage < COUNT_MEMORY)
            count = run.count / 2;
        else if (!room_await(room, &rc))
            return rc;
    }
}

static int check_body(const rlq_queue *queue, const struct iovec *body)
{
    if (body->iov_base == NULL && body->iov_len > 0)
        return fail(EINVAL, "a body of %zu bytes is at a NULL address", body->iov_len);
    return limits_check_size(queue, body->iov_len);
}

static NOINLINE int put_all(rlq_queue *queue, const struct iovec *bodies, size_t count,
                            int64_t timeout_ns, uint64_t *ids, size_t *done)
{
    struct room room = room_for(queue, timeout_ns);
    int rc = 0;
    while (rc >= 0 && *done < count && (rc = check_body(queue, &bodies[*done])) == 0) {
        uint64_t *next_ids = ids != NULL ? ids + *done : NULL;
        if (bodies[*done].iov_len <= queue->max_inline_bytes)
            rc = put_inline(queue, &bodies[*done], count - *done, FOR_NEW_MESSAGE, &room, next_ids);
        else if ((rc = put_in_block(queue, &bodies[*done], &room, next_ids)) == 0)
            rc = 1;
        *done += (size_t)MAX(rc, 0);
    }
    return room_finish(&room, MIN(rc, 0));
}

static NOINLINE int put_one(rlq_queue *queue, const void *data, size_t size,
                            const rlq_put_options *options)
{
    int64_t timeout_ns;
    uint64_t *ids;
    int rc = put_read_options(queue, options, &timeout_ns, &ids);
    if (rc != 0)
        return rc;

    struct iovec body = {(void *)data, size};
    if (size <= queue->max_inline_bytes && data != NULL) {
        struct run run = plan_run(queue, &body, 1);
        rc = publish(queue, &run, FOR_NEW_MESSAGE, ids);
        if (rc != -EAGAIN)
            return rc;
    }
    return put_all(queue, &body, 1, timeout_ns, ids, &(size_t){0});
}

/* The common case on its own: a short body, no limit to check, and room at the cursor. */
int rlq_put(rlq_queue *queue, const void *data, size_t size, const rlq_put_options *options)
{
    if (unlikely(options != NULL || !handle_is_usable(queue) || data == NULL ||
                 size > MAX_SHORT_BYTES || size > queue->max_inline_bytes ||
                 queue->has_exact_limit))
        return put_one(queue, data, size, options);

    struct iovec body = {(void *)data, size};
    struct run run = plan_run(queue, &body, 1);
    ledger_begin(&queue->holder->in, run.tally);
    if (unlikely(!ring_claim_at_cursor(&queue->rings[RING_FRESH], run.span) ||
                 !fill_and_commit(queue, &run, NULL)))
        return put_one(queue, data, size, NULL);
    announce_messages(queue, 1);
    return 0;
}

int rlq_put_batch(rlq_queue *queue, const struct iovec *bodies, size_t count,
                  const rlq_put_options *options, size_t *put_count)
{
    int64_t timeout_ns;
    uint64_t *ids;
    size_t done = 0;
    int rc = put_read_options(queue, options, &timeout_ns, &ids);
    if (rc == 0 && bodies == NULL && count > 0)
        rc = fail(EINVAL, "the array of bodies is NULL");
    if (rc == 0)
        rc = put_all(queue, bodies, count, timeout_ns, ids, &done);
    if (put_count != NULL)
        *put_count = done;
    return rc;
}
