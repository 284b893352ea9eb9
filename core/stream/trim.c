#include "core/stream/trim.h"

#include "core/limits.h"
#include "core/policy.h"
#include "core/settle.h"
#include "core/stream/tail.h"
#include "core/sweep.h"
#include "core/transfer.h"
#include "core/wait.h"
#include "core/wal/flush.h"

#include <inttypes.h>

/* Positive, beside HELD_BACK. */
#define GO_ON 2

int front_hold(rlq_stream *stream, struct sighting *seen)
{
    struct ring_view *ring = stream_ring(stream);
    for (int rc; (rc = ring_peek(ring, seen)) != 0; pin_unuse(ring->pins, ring->take.pin)) {
        seen->label = 0;
        if (rc < 0 || ring->take.pin == NULL)
            return MIN(rc, 0);
        if (cursor_wake(&ring->take, &ring->shared->head))
            break;
    }

    struct bookmark *front = &stream->front;
    bookmark_enter(front, &ring->take);
    if (front->offset > ring->take.offset) /* It went on over void cells. */
        *front = bookmark_at_start(ring->take.pin);
    if (likely(front->offset == ring->take.offset) ||
        bookmark_skip(ring->pins, front, NULL, ring->take.offset, &(struct view){0}) !=
            SIGHT_DAMAGE)
        return 0;
    pin_unuse(ring->pins, ring->take.pin);
    return ring_fail_damaged();
}

static void front_let_go(rlq_stream *stream)
{
    if (stream_ring(stream)->take.pin != NULL)
        pin_unuse(&stream->queue.pins, stream_ring(stream)->take.pin);
}

void front_free_passed(rlq_stream *stream)
{
    struct ring_view *ring = stream_ring(stream);
    block_ref head = atomic_load(&ring->shared->head);
    (void)ring_state(ring);
    if (atomic_load(&ring->shared->head) != head)
        announce_room(&stream->queue);
}

int front_describe(rlq_stream *stream, struct stamp *first)
{
    struct sighting seen;
    int rc = tail_update(stream);
    *first = (struct stamp){.number = tail_history(stream).entries_added + 1};
    if (rc != 0 || (rc = front_hold(stream, &seen)) != 0)
        return rc;

    struct bookmark at = stream->front;
    struct view entry;
    if (seen.label != 0 && bookmark_look(&stream->queue.pins, &at, &entry) <= SIGHT_REMOVED)
        *first = entry.stamp;
    front_let_go(stream);
    return 0;
}

int front_stop_trimmers(rlq_stream *stream)
{
    atomic_fetch_add(&stream->queue.shared->seeks, 1);
    CRASH_POINT("trim.seek_counted");
    for (bool is_done = false; !is_done; front_let_go(stream)) {
        struct sighting seen;
        int rc = front_hold(stream, &seen);
        if (rc != 0)
            return rc;
        is_done = seen.label == 0 ||
                  cas64(cursor_word(&stream_ring(stream)->take), seen.word, seen.word + CELL_NUDGE);
    }
    return 0;
}

/* How far a trim may go ---------------------------------------------------- */

struct cut {
    uint64_t keep[GAUGE_MEMORY]; /* The most entries and bytes to leave. */
    uint64_t before_ms;
    rlq_entry_id before_id;
    uint64_t left; /* The most entries that may still be removed. */
    bool spares_readers;
};

static uint64_t date_before_ms(int64_t age_ns)
{
    return (uint64_t)MAX(wall_now_ns() - age_ns, 0) / MILLISECOND;
}

/* Never too much. Bookmarks are quicker than the ledgers, but know nothing of deletions. */
static uint64_t held(rlq_stream *stream, enum gauge gauge)
{
    const struct progress *front = &stream->front.before;
    const struct progress *tail = &stream->tail.before;
    if (id_is_before(front->last.id, stream_memo(stream)->max_deleted_id))
        return queue_least_usage(stream->queue.store, stream->queue.ref.index, gauge);
    return gauge == GAUGE_MESSAGES ? less(tail->count, front->count)
                                   : less(tail->bytes, front->bytes);
}

static uint64_t excess(rlq_stream *stream, const struct cut *cut, enum gauge gauge)
{
    return cut->keep[gauge] != UINT64_MAX ? less(held(stream, gauge), cut->keep[gauge]) : 0;
}

static uint64_t slowest_reader_count(rlq_stream *stream)
{
    rlq_queue *queue = &stream->queue;
    struct slowest *slowest = &stream->slowest;
    uint64_t as_of = (uint64_t)atomic_load(&queue->shared->seeks) << 32 | queue->policy_version;
    if (slowest->as_of == as_of && slowest->count > stream->front.before.count)
        return slowest->count;

    *slowest = (struct slowest){UINT64_MAX, as_of};
    FOR_EACH_BOARD (id, &queue->pins.roster) /* 0, for no reader, wraps round. */
        slowest->count =
            MIN(atomic_load(&store_holder(queue->store, id)->reads_next) - 1, slowest->count);
    return slowest->count;
}

static struct reach reach_of(rlq_stream *stream, const struct cut *cut)
{
    const struct progress *front = &stream->front.before;
    uint64_t max_count = front->count + MIN(cut->left, (uint64_t)UINT32_MAX);
    return (struct reach){
        .count = front->count + excess(stream, cut, GAUGE_MESSAGES),
        .bytes = front->bytes + excess(stream, cut, GAUGE_BYTES),
        .put_at_ms = cut->before_ms,
        .id = cut->before_id,
        .max_count = cut->spares_readers ? MIN(slowest_reader_count(stream), max_count) : max_count,
        .max_offset = stream->front.offset + MAX_RUN_BYTES,
    };
}

/* Whether any entry after `before` could be within reach. */
static bool reaches_past(const struct reach *reach, const struct progress *before)
{
    return reach_wants(reach, before, before->last.id, 0);
}

/* Whether the entry at a bookmark is within reach, with no void cell before it. */
static bool may_remove(const rlq_stream *stream, struct bookmark at, const struct reach *reach,
                       struct view *entry)
{
    uint32_t offset = at.offset;
    return at.before.count < reach->max_count && reaches_past(reach, &at.before) &&
           bookmark_look(&stream->queue.pins, &at, entry) == SIGHT_ENTRY && at.offset == offset &&
           offset + entry->span <= reach->max_offset &&
           reach_wants(reach, &at.before, entry->stamp.id, entry->parcel.put_at_ms);
}

/* Removing. Each of these returns how many entries went, 0 if none may, or an error. */

/* A rival came first. */
#define LOST_RACE (-EAGAIN)

static int remove_run(rlq_stream *stream, uint64_t word, const struct reach *reach)
{
    struct ring_view *ring = stream_ring(stream);
    const struct progress *front = &stream->front.before;
    struct untaken cells = {.run = ring->take, .word = word};
    struct bookmark at = stream->front;
    for (struct view entry;; bookmark_pass(&at, &entry)) {
        cells.tally.of[GAUGE_MEMORY] += bookmark_glide(&at, *reach, NULL);
        uint64_t place = at.before.count - front->count;
        if (!may_remove(stream, at, reach, &entry) ||
            (entry.parcel.block != 0 && place >= MAX_RUN_CELLS))
            break;
        cells.tally.of[GAUGE_MEMORY] += parcel_footprint(&entry.parcel, false);
        cells.in_blocks |= entry.parcel.block != 0 ? UINT32_C(1) << place : 0;
    }

    cells.span = at.offset - stream->front.offset;
    cells.tally.of[GAUGE_MESSAGES] = at.before.count - front->count;
    cells.tally.of[GAUGE_BYTES] = at.before.bytes - front->bytes;
    if (cells.span == 0)
        return 0;
    if (!settle_untaken(&stream->queue, &cells))
        return LOST_RACE;
    stream->front = at;
    ring->take.offset = at.offset;
    raise_to32(&cursor_segment(&ring->take)->take_hint, at.offset);
    return (int)cells.tally.of[GAUGE_MESSAGES];
}

/* With `memo`, the stream's history takes the entry in. Returns as transfer_run() does. */
static int remove_entry(rlq_stream *stream, struct cursor cell, const struct view *entry,
                        event_set counted, struct memo_version *memo)
{
    struct source source;
    int rc = source_from_spot(&stream->queue, &(struct spot){cell, entry->word, cell.offset, 0},
                              &source);
    source.is_exact = true;
    if (memo != NULL) {
        history_include(&memo->value.history, entry->stamp);
        history_include(&memo->value.history, stream->tail.before.last);
    }
    return rc != 0 ? rc
                   : transfer_run(
                         &(struct transfer){.source = &source, .events = counted, .memo = memo});
}

/* Unless a later entry is in the log, the memo must keep the last id there. */
static int remove_and_log(rlq_stream *stream, uint64_t word, const struct reach *reach)
{
    struct view entry;
    if (!may_remove(stream, stream->front, reach, &entry))
        return 0;
    entry.word = word;

    (void)stream_memo(stream);
    struct memo_version memo = stream->memo;
    bool may_be_last = !id_is_before(entry.stamp.id, stream->tail.before.last.id);
    int rc = remove_entry(stream, stream_ring(stream)->take, &entry, 0, may_be_last ? &memo : NULL);
    if (rc != 0)
        return rc == SOURCE_GONE ? LOST_RACE : rc;
    bookmark_pass(&stream->front, &entry);
    if (stream->queue.journal != NULL)
        (void)flush_keep_pace(stream->queue.journal);
    return 1;
}

/* With the front held. Returns 0, HELD_BACK, GO_ON or an error. */
static int trim_some(rlq_stream *stream, struct cut *cut, uint64_t word)
{
    const struct progress front = stream->front.before;
    struct reach reach = reach_of(stream, cut);
    CRASH_POINT("trim.measured");
    int rc = stream->queue.is_logged ? remove_and_log(stream, word, &reach)
                                     : remove_run(stream, word, &reach);
    if (rc < 0)
        return rc == LOST_RACE ? GO_ON : rc;
    cut->left -= (uint64_t)rc;

    if (rc > 0)
        return reaches_past(&reach, &stream->front.before) ? GO_ON : 0;
    if (atomic_load(cursor_word(&stream_ring(stream)->take)) != word)
        return GO_ON;
    bool is_over = front.count < reach.count || front.bytes < reach.bytes;
    return is_over && front.count >= reach.max_count ? HELD_BACK : 0;
}

static int trim(rlq_stream *stream, struct cut *cut)
{
    uint64_t left = cut->left;
    int rc = GO_ON;
    while (rc == GO_ON && cut->left > 0) {
        struct sighting seen;
        if ((rc = front_hold(stream, &seen)) != 0)
            break;
        if (seen.label != 0)
            rc = cell_sighting_stands(cursor_cell(&stream_ring(stream)->take), seen)
                     ? trim_some(stream, cut, seen.word)
                     : GO_ON;
        front_let_go(stream);
    }
    if (cut->left != left) {
        if (unlikely(
                id_is_before(stream->front.before.last.id, stream_memo(stream)->max_deleted_id)))
            front_free_passed(stream);
        announce_room(&stream->queue);
    }
    return rc == GO_ON ? 0 : rc;
}

int retention_apply(rlq_stream *stream)
{
    const struct policy *policy = &stream->queue.policy;
    const uint64_t *keep = policy->retention;
    if ((keep[GAUGE_MESSAGES] | keep[GAUGE_BYTES] | (uint64_t)policy->max_age_ns) == 0)
        return 0;

    struct cut cut = {.before_ms = policy->max_age_ns != 0 ? date_before_ms(policy->max_age_ns) : 0,
                      .left = UINT64_MAX,
                      .spares_readers = policy->flags & POLICY_LOSSLESS};
    for (enum gauge gauge = 0; gauge < GAUGE_MEMORY; gauge++)
        cut.keep[gauge] = keep[gauge] != 0 ? keep[gauge] : UINT64_MAX;
    int rc = tail_update(stream);

    /* The real front is no earlier than ours, so this may be all that it takes to know. */
    const struct progress *front = &stream->front.before;
    const struct progress *tail = &stream->tail.before;
    bool is_within = cut.before_ms == 0 &&
                     less(tail->count, front->count) <= cut.keep[GAUGE_MESSAGES] &&
                     less(tail->bytes, front->bytes) <= cut.keep[GAUGE_BYTES];
    return rc != 0 || is_within ? rc : trim(stream, &cut);
}

/* The calls ----------------------------------------------------------------- */

static int read_cut(const rlq_trim_options *options, struct cut *out)
{
    if (options == NULL)
        return fail(EINVAL, "rlq_stream_trim() needs options");
    int rc = CHECK_OPTIONS(rlq_trim_options, options,
                           RLQ_TRIM_ENTRIES | RLQ_TRIM_BYTES | RLQ_TRIM_AGE | RLQ_TRIM_ID);
    if (rc != 0 || (rc = check_duration("max_age_ns", options->max_age_ns, RLQ_MAX_DELAY_NS)) != 0)
        return rc;
    uint32_t flags = options->flags;
    if (flags == 0)
        return fail(EINVAL, "a trim needs flags that say which of its limits apply");

    /* An age of 0 takes in what was appended in this very millisecond. */
    *out = (struct cut){
        .keep = {flags & RLQ_TRIM_ENTRIES ? options->max_entries : UINT64_MAX,
                 flags & RLQ_TRIM_BYTES ? options->max_bytes : UINT64_MAX},
        .before_ms = flags & RLQ_TRIM_AGE
                         ? date_before_ms(options->max_age_ns) + (options->max_age_ns == 0)
                         : 0,
        .before_id = flags & RLQ_TRIM_ID ? options->min_id : (rlq_entry_id){0},
        .left = options->limit != 0 ? options->limit : UINT64_MAX,
    };
    return 0;
}

int rlq_stream_trim(rlq_stream *stream, const rlq_trim_options *options, uint64_t *count)
{
    if (count != NULL)
        *count = 0;
    struct cut cut;
    int rc = handle_check_live((rlq_queue *)stream);
    if (rc != 0 || (rc = read_cut(options, &cut)) != 0 || (rc = tail_update(stream)) != 0)
        return rc;

    /* It ends even if producers go on. */
    uint64_t most = cut.left =
        MIN(cut.left, less(stream->tail.before.count, stream->front.before.count));
    rc = trim(stream, &cut);
    if (count != NULL)
        *count = most - cut.left;
    return MIN(rc, 0);
}

int rlq_stream_delete(rlq_stream *stream, rlq_entry_id id)
{
    rlq_queue *queue = (rlq_queue *)stream;
    int rc = handle_check_live(queue);
    if (rc != 0 || (rc = tail_update(stream)) != 0)
        return rc;

    struct finger finger = {0};
    struct view entry;
    while ((rc = finger_find_entry(queue, &finger, id, &entry)) == 0) {
        struct memo_version memo;
        memo_read(queue, &memo);
        memo.value.history.max_deleted_id = id_max(memo.value.history.max_deleted_id, id);
        rc = remove_entry(stream, (struct cursor){finger.pin, finger.at.offset}, &entry,
                          EVENT(COUNT_DELETED), &memo);
        if (rc != SOURCE_GONE)
            break;
        finger_lift(&queue->pins,
                    &finger); /* Only a walk from the start shows every trimmed run. */
    }
    finger_lift(&queue->pins, &finger);
    if (rc == 0)
        front_free_passed(stream);
    if (rc == -ENOENT)
        return fail(ENOENT, "the stream '%s' has no entry %" PRIu64 "-%" PRIu64,
                    queue->shared->settings.name, id.ms, id.sequence);
    return rc;
}
