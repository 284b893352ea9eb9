#include "core/stream/trim.h"

#include "core/limits.h"
#include "core/policy.h"
#include "core/settle.h"
#include "core/stream/gaps.h"
#include "core/stream/retention.h"
#include "core/stream/tail.h"
#include "core/stream/trace.h"
#include "core/sweep.h"
#include "core/transfer.h"
#include "core/wait.h"
#include "core/wal/flush.h"

#include <inttypes.h>

/* Positive, beside HELD_BACK. */
#define GO_ON 2

/* How far a trim may go ---------------------------------------------------- */

/* Never too much. Bookmarks are quicker than the ledgers. */
static uint64_t held(rlq_stream *stream, enum gauge gauge)
{
    const struct progress *front = &stream->front.before;
    const struct progress *tail = &stream->tail.before;
    if (trim_may_meet_gaps(stream))
        return queue_least_usage(stream->queue.store, stream->queue.ref.index, gauge);
    return gauge == GAUGE_MESSAGES ? less(tail->count, front->count)
                                   : less(tail->bytes, front->bytes);
}

static uint64_t excess(rlq_stream *stream, const struct cut *cut, enum gauge gauge)
{
    return cut->keep[gauge] != UINT64_MAX ? less(held(stream, gauge), cut->keep[gauge]) : 0;
}

const struct slowest *trim_slowest(rlq_stream *stream, uint64_t count)
{
    rlq_queue *queue = &stream->queue;
    struct slowest *slowest = &stream->slowest;
    uint64_t as_of = (uint64_t)atomic_load(&queue->shared->seeks) << 32 | queue->policy_version;
    if (likely(slowest->as_of == as_of && slowest->count > count))
        return slowest;

    *slowest = (struct slowest){UINT64_MAX, UINT64_MAX, as_of};
    FOR_EACH_BOARD (id, &queue->pins.roster) {
        const struct holder *holder = store_holder(queue->store, id);
        uint64_t reads_next = atomic_load(&holder->reads_next);
        if (reads_next != 0) {
            slowest->count = MIN(reads_next - 1, slowest->count);
            slowest->bytes = MIN(load_relaxed(&holder->read_bytes), slowest->bytes);
        }
    }
    return slowest;
}

static struct reach reach_of(rlq_stream *stream, const struct cut *cut)
{
    const struct progress *front = &stream->front.before;
    uint64_t count = front->count + excess(stream, cut, GAUGE_MESSAGES);
    uint64_t max_count = front->count + MIN(cut->left, (uint64_t)UINT32_MAX);
    if (cut->spares_readers)
        max_count = MIN(trim_slowest(stream, MAX(count, stream->head_end.count))->count, max_count);
    return (struct reach){
        .count = count,
        .bytes = front->bytes + excess(stream, cut, GAUGE_BYTES),
        .put_at_ms = cut->before_ms,
        .id = cut->before_id,
        .max_count = max_count,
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

/* From the front to `end`. `cells` has the word, and what is known of bodies in blocks. */
static int remove_up_to(rlq_stream *stream, const struct bookmark *end, struct untaken cells)
{
    struct ring_view *ring = stream_ring(stream);
    const struct progress *front = &stream->front.before;
    cells.run = ring->take;
    cells.span = end->offset - stream->front.offset;
    cells.tally.of[GAUGE_MESSAGES] = end->before.count - front->count;
    cells.tally.of[GAUGE_BYTES] = end->before.bytes - front->bytes;
    cells.tally.of[GAUGE_MEMORY] += end->before.footprint - front->footprint;
    if (cells.span == 0)
        return 0;
    if (!settle_untaken(&stream->queue, &cells))
        return LOST_RACE;
    stream->front = *end;
    ring->take.offset = end->offset;
    raise_to32(&cursor_segment(&ring->take)->take_hint, end->offset);
    return (int)cells.tally.of[GAUGE_MESSAGES];
}

/* Also sets stream->head_end. */
static int remove_segment(rlq_stream *stream, uint64_t word, const struct reach *reach)
{
    struct pins *pins = &stream->queue.pins;
    struct bookmark end;
    struct pin *next = segment_find_end(pins, stream->front.segment, &end);
    if (next == NULL)
        return 0;

    /* The next trim writes these, which readers have in their caches. */
    prefetch_for_write(&((struct segment *)next->block.data)->take_hint);
    prefetch_for_write(cell_at(next->block.data, FIRST_CELL));
    pin_unuse(pins, next);

    const struct progress *last = &end.before;
    stream->head_end = *last;
    bool may_go = (last->count <= reach->count || last->bytes < reach->bytes ||
                   id_is_before(last->last.id, reach->id)) &&
                  last->count <= reach->max_count && last->blocks == stream->front.before.blocks &&
                  end.offset - stream->front.offset <= MAX_RUN_BYTES && !trim_may_meet_gaps(stream);
    return may_go ? remove_up_to(stream, &end, (struct untaken){.word = word}) : 0;
}

static int remove_run(rlq_stream *stream, uint64_t word, const struct reach *reach)
{
    struct untaken cells = {.word = word};
    struct bookmark at = stream->front;
    for (struct view entry;; bookmark_pass(&at, &entry)) {
        bookmark_glide(&at, *reach, NULL);
        uint64_t place = at.before.count - stream->front.before.count;
        if (!may_remove(stream, at, reach, &entry) ||
            (entry.parcel.block != 0 && place >= MAX_RUN_CELLS))
            break;
        cells.tally.of[GAUGE_MEMORY] += entry.parcel.block_bytes;
        cells.in_blocks |= entry.parcel.block != 0 ? UINT32_C(1) << place : 0;
    }
    cell_prefetch_after(bookmark_cell(&stream->front), at.offset - stream->front.offset);
    return remove_up_to(stream, &at, cells);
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
    bool may_reach_end = cut->only_segments || reach.count > front.count + MAX_RUN_CELLS ||
                         reach.bytes > front.bytes + MAX_INLINE_BYTES ||
                         id_is_before(front.last.id, reach.id);
    int rc = stream->queue.is_logged ? remove_and_log(stream, word, &reach)
             : may_reach_end         ? remove_segment(stream, word, &reach)
                                     : 0;
    if (rc == 0 && !stream->queue.is_logged && !cut->only_segments)
        rc = remove_run(stream, word, &reach);
    if (rc < 0)
        return rc == LOST_RACE ? GO_ON : rc;
    cut->left -= (uint64_t)rc;

    if (rc > 0)
        return cut->only_segments || reaches_past(&reach, &stream->front.before) ? GO_ON : 0;
    if (atomic_load(cursor_word(&stream_ring(stream)->take)) != word)
        return GO_ON;
    bool is_over = front.count < reach.count || front.bytes < reach.bytes;
    return is_over && front.count >= reach.max_count ? HELD_BACK : 0;
}

int trim(rlq_stream *stream, struct cut *cut)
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
    if (options->step != 0 && flags & (RLQ_TRIM_BYTES | RLQ_TRIM_AGE))
        return fail(EINVAL, "a trim with a step can go only by entries or by id");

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

/* Lots are counted from the stream's first entry ever, so they do not shift as it is trimmed. */
static int keep_to_lots(rlq_stream *stream, struct cut *cut, uint64_t step)
{
    int rc = front_describe(stream, &(struct stamp){0});
    const uint64_t front = stream->front.before.count;
    uint64_t count = excess(stream, cut, GAUGE_MESSAGES);
    if (id_is_before(stream->front.before.last.id, cut->before_id)) {
        struct finger finger = {0};
        (void)finger_seek(&stream->queue, &finger, cut->before_id, &(struct view){0});
        count = MAX(finger.pin != NULL ? less(finger.at.before.count, front) : 0, count);
        finger_lift(&stream->queue.pins, &finger);
    }
    cut->left = MIN(count, cut->left);
    if (cut->left < held(stream, GAUGE_MESSAGES))
        cut->left = less(cut->left, (front + cut->left) % step);
    return rc;
}

int rlq_stream_trim(rlq_stream *stream, const rlq_trim_options *options, uint64_t *count)
{
    if (count != NULL)
        *count = 0;
    struct cut cut;
    int rc = handle_check_live((rlq_queue *)stream);
    if (rc != 0 || (rc = read_cut(options, &cut)) != 0 ||
        (rc = MIN(retention_apply(stream), 0)) != 0 || (rc = tail_update(stream)) != 0 ||
        (options->step != 0 && (rc = keep_to_lots(stream, &cut, options->step)) != 0))
        return rc;

    struct trace trace = trace_begin(&stream->queue, "trim");

    /* It ends even if producers go on. */
    uint64_t most = cut.left =
        MIN(cut.left, less(stream->tail.before.count, stream->front.before.count));
    rc = trim(stream, &cut);
    if (count != NULL)
        *count = most - cut.left;
    return trace_entries(trace, NULL, NULL, 0, MIN(rc, 0));
}

int rlq_stream_delete(rlq_stream *stream, rlq_entry_id id)
{
    rlq_queue *queue = (rlq_queue *)stream;
    int rc = handle_check_live(queue);

    /* Or an entry that is over the limits would take this one's place. */
    if (rc != 0 || (rc = MIN(retention_apply(stream), 0)) != 0 || (rc = tail_update(stream)) != 0)
        return rc;

    struct trace trace = trace_begin(queue, "delete");
    struct finger finger = {0};
    struct view entry;
    while ((rc = finger_find_entry(queue, &finger, id, &entry)) == 0) {
        gaps_note(queue, finger.pin); /* Early too: appends wait while the memo is locked. */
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
        rc = fail(ENOENT, "the stream '%s' has no entry %" PRIu64 "-%" PRIu64,
                  queue->shared->settings.name, id.ms, id.sequence);
    return trace_entry_id(trace, NULL, id, rc);
}
