/* Opening, changing and inspecting groups, and their place in the stream. */
#include "core/stream/group.h"

#include "core/drop.h"
#include "core/names.h"
#include "core/open.h"
#include "core/stats.h"
#include "core/stream/gaps.h"
#include "core/stream/read.h"
#include "core/stream/retention.h"
#include "core/stream/tail.h"
#include "core/sweep.h"
#include "core/wait.h"
#include "core/wal/confirm.h"
#include "core/wal/upkeep.h"

#define KNOWN_FLAGS                                                                                \
    (RLQ_GROUP_EXISTING | RLQ_GROUP_NEW | RLQ_GROUP_FROM_END | RLQ_GROUP_NO_SPIN |                 \
     RLQ_GROUP_COUNTED)

/* A handle with a leader uses the leader's journal, and this one may have trimmed already. */
static void lead(rlq_group *group, rlq_queue *stream)
{
    handle_detach(stream->journal);
    stream->journal = NULL;
    stream->leader = &group->queue;
    group->stream = as_stream(stream);
    group->stream->reader.is_for_group = true;
}

int group_attach_stream(rlq_group *group)
{
    if (likely(group->stream != NULL))
        return handle_check_live(&group->stream->queue);

    rlq_queue *queue = &group->queue;
    const struct queue_settings *settings = &queue->shared->settings;
    struct queue_ref ref;
    rlq_queue *stream;
    int rc = catalog_find_id(queue->store, settings->stream_index, settings->scope, &ref)
                 ? handle_attach(queue->store, ref, &stream)
                 : fail(EIDRM, "the stream of the group '%s' was dropped", settings->name);
    if (rc == 0)
        lead(group, stream);
    return rc;
}

int group_begin(rlq_group *group, const char *consumer, bool is_needed)
{
    int rc = handle_check_live((rlq_queue *)group);
    if (rc != 0 || (rc = group_attach_stream(group)) != 0 ||
        ((is_needed || consumer != NULL) && (rc = name_check("a consumer's name", consumer)) != 0))
        return rc;
    keep_time(&group->queue);
    return retention_keep_age(group->stream, group->queue.coarse_ns);
}

/* The position ---------------------------------------------------------------- */

int group_peek_after(rlq_group *group, rlq_entry_id id, struct view *next)
{
    const struct reader *reader = &group->stream->reader;
    int rc = 0;
    if (reader->state == READER_NEW || !id_is_same(group->reads_after, id))
        rc = reader_seek(group->stream, id, RLQ_SEEK_EXCLUSIVE);
    if (rc != 0)
        return rc;
    group->reads_after = id;
    return reader->state == READER_DONE ? 0 : reader_peek(group->stream, next);
}

bool group_has_next(rlq_group *group)
{
    struct memo_version memo;
    memo_read(&group->queue, &memo);
    return group_attach_stream(group) != 0 ||
           group_peek_after(group, memo.value.position.after, &(struct view){0}) != 0;
}

/* Counts the entries after it that left the stream's start, as front_describe() has just said. */
static void count_missed(const rlq_group *group, struct position *position, uint64_t first_number)
{
    if (!position->was_ahead || id_is_before(position->after, group->stream->front.before.last.id))
        position->missed =
            (position->missed + less(first_number - 1, position->number)) & INT64_MAX;
}

/* After front_describe(). It counts back from entries_added, which an advance may have raised. */
static uint64_t guess_reads(rlq_stream *stream, rlq_entry_id id, bool is_first)
{
    rlq_stream_history history = tail_history(stream);
    if (id_is_same(id, history.last_id))
        return history.entries_added;
    uint64_t later = less(stream->tail.before.count, stream->front.before.count + 1);
    return is_first ? history.entries_added - later : RLQ_UNLIMITED;
}

int group_advance(rlq_group *group, struct position *position, struct stamp entry)
{
    rlq_stream *stream = group->stream;
    bool is_past_gaps = id_is_before(stream_memo(stream)->max_deleted_id, entry.id);
    bool counts_on = position->next_read != 0 && is_past_gaps;
    struct stamp first = {.number = 1};
    int rc = entry.number - 1 > position->number || !counts_on ? front_describe(stream, &first) : 0;
    count_missed(group, position, MIN(first.number, entry.number));

    if (counts_on)
        position->next_read++;
    else
        position->next_read =
            guess_reads(stream, entry.id, is_past_gaps && id_is_same(entry.id, first.id)) + 1;
    position->after = entry.id;
    position->number = entry.number;
    position->was_ahead = false;
    return rc;
}

/* Sets `after`, `number` and `was_ahead`. It moves the stream's reader. */
static int locate(rlq_stream *stream, rlq_entry_id after, bool at_end, struct position *position)
{
    int rc = tail_update(stream);
    rlq_stream_history history = tail_history(stream);
    position->after = at_end ? history.last_id : after;
    position->number = history.entries_added;
    position->was_ahead = id_is_before(history.last_id, position->after);
    if (rc != 0 || !id_is_before(position->after, history.last_id))
        return rc;

    struct view next;
    if ((rc = reader_seek(stream, after, RLQ_SEEK_EXCLUSIVE)) == 0 &&
        (rc = reader_peek(stream, &next)) > 0)
        position->number = next.stamp.number - 1;
    stream->reader.state = READER_NEW;
    return MIN(rc, 0);
}

/* With no `read_count`, it only goes onward. */
static int seek_once(rlq_group *group, rlq_entry_id after, bool at_end, const uint64_t *read_count)
{
    struct memo_version memo;
    memo_read(&group->queue, &memo);
    struct position *position = &memo.value.position;
    if (read_count != NULL)
        position->next_read = *read_count + 1;
    else if (!id_is_before(position->after, after))
        return 0;

    struct stamp first;
    int rc = front_describe(group->stream, &first);
    count_missed(group, position, first.number);
    if (rc != 0 || (rc = locate(group->stream, after, at_end, position)) != 0)
        return rc;
    return memo_write(&group->queue, &memo);
}

static int seek(rlq_group *group, rlq_entry_id after, bool at_end, const uint64_t *read_count)
{
    int rc = group_begin(group, NULL, false);
    if (rc != 0 || (group->queue.is_logged && (rc = upkeep_admit(group->queue.store)) != 0))
        return rc;
    while ((rc = seek_once(group, after, at_end, read_count)) == SOURCE_GONE)
        continue;
    return rc;
}

int rlq_group_seek(rlq_group *group, rlq_entry_id after, uint32_t flags, uint64_t read_count)
{
    rlq_queue *queue = (rlq_queue *)group;
    int rc = flags & ~(uint32_t)RLQ_SEEK_END
                 ? fail(EINVAL, "a group's seek may have no flag but RLQ_SEEK_END")
                 : seek(group, after, flags != 0, &read_count);
    if (rc != 0)
        return rc;
    wake_waiters(queue, SIDE_TAKE, UINT32_MAX);
    return confirm_change(queue, queue->last_entry);
}

int rlq_group_skip(rlq_group *group, rlq_entry_id after)
{
    return seek(group, after, false, NULL);
}

/* Opening --------------------------------------------------------------------- */

static int read_options(const rlq_group_options *options, struct wishes *out)
{
    int rc = CHECK_OPTIONS(rlq_group_options, options, KNOWN_FLAGS);
    if (rc != 0)
        return rc;
    if (options->flags & RLQ_GROUP_EXISTING && options->flags & RLQ_GROUP_NEW)
        return fail(EINVAL, "RLQ_GROUP_EXISTING and RLQ_GROUP_NEW are opposites");
    uint32_t flags = (options->flags & RLQ_GROUP_EXISTING ? RLQ_QUEUE_EXISTING : 0U) |
                     (options->flags & RLQ_GROUP_NO_SPIN ? RLQ_QUEUE_NO_SPIN : 0U);
    *out = (struct wishes){.queue = {.flags = flags,
                                     .ttr_ns = options->ttr_ns,
                                     .max_attempts = options->max_attempts,
                                     .backoff = options->backoff,
                                     .backoff_ns = options->backoff_ns,
                                     .max_backoff_ns = options->max_backoff_ns,
                                     .dead_letter = options->dead_letter,
                                     .dead_letter_exchange = options->dead_letter_exchange,
                                     .dead_letter_key = options->dead_letter_key},
                           .must_be_new = options->flags & RLQ_GROUP_NEW};
    return 0;
}

static int attach_stream_named(rlq_store *store, const char *name, rlq_queue **out)
{
    *out = NULL;
    return handle_attach_by_name(store, (struct catalog_name){ROLE_STREAM, name, 0}, out);
}

static struct catalog_name name_in(const rlq_queue *stream, const char *name)
{
    return (struct catalog_name){ROLE_GROUP, name, stream->shared->settings.id};
}

int rlq_group_open(rlq_store *store, const char *stream_name, const char *name,
                   const rlq_group_options *options, rlq_group **out)
{
    static const rlq_group_options defaults = {.struct_size = sizeof defaults};
    if (options == NULL)
        options = &defaults;
    struct wishes wishes;
    rlq_queue *stream;
    int rc = read_options(options, &wishes);
    if (rc != 0 || (rc = attach_stream_named(store, stream_name, &stream)) != 0)
        return rc;

    wishes.queue.flags |= stream->shared->settings.is_durable ? 0U : RLQ_QUEUE_MEMORY;
    wishes.stream_index = stream->ref.index;
    wishes.first_memo.position.next_read =
        options->flags & RLQ_GROUP_COUNTED ? options->read_count + 1 : 0;
    as_stream(stream)->reader.is_for_group = true;
    rc = locate(as_stream(stream), options->after, options->flags & RLQ_GROUP_FROM_END,
                &wishes.first_memo.position);
    reader_close(as_stream(stream));
    if (rc != 0 ||
        (rc = open_by_name(store, name_in(stream, name), &wishes, (rlq_queue **)out)) != 0) {
        handle_detach(stream);
        return rc;
    }
    lead(*out, stream);
    return 0;
}

void rlq_group_close(rlq_group *group)
{
    rlq_queue_close((rlq_queue *)group);
}

rlq_queue *rlq_group_handle(rlq_group *group)
{
    return (rlq_queue *)group;
}

int rlq_group_configure(rlq_group *group, const rlq_group_options *options)
{
    struct wishes wishes;
    int rc = options != NULL ? read_options(options, &wishes)
                             : fail(EINVAL, "rlq_group_configure() needs options");
    if (rc != 0 || (rc = group_begin(group, NULL, false)) != 0)
        return rc;
    if (options->flags != 0 || !id_is_same(options->after, (rlq_entry_id){0}))
        return fail(
            EINVAL,
            "rlq_group_configure() takes no flags, and rlq_group_seek() changes the position");
    return open_configure(&group->queue, &wishes);
}

int rlq_group_drop(rlq_store *store, const char *stream_name, const char *name)
{
    rlq_queue *stream;
    int rc = attach_stream_named(store, stream_name, &stream);
    if (rc == 0)
        rc = drop_by_name(store, name_in(stream, name));
    handle_detach(stream);
    return rc;
}

/* Inspecting ------------------------------------------------------------------ */

static int count_lag(rlq_group *group, rlq_entry_id after, uint64_t *lag)
{
    rlq_stream *stream = group->stream;
    struct view next = {0};
    int rc = group_peek_after(group, after, &next);
    if (rc <= 0 || (rc = tail_update(stream)) != 0)
        return rc;

    /* Counts include deleted entries. */
    const struct finger *start = &stream->reader.finger;
    uint64_t deleted = 0;
    if (id_is_before(next.stamp.id, stream_memo(stream)->max_deleted_id))
        rc = gaps_count(&stream->queue, start, &stream->tail, &deleted);
    *lag = less(stream->tail.before.count, start->at.before.count + deleted);
    return rc;
}

static int describe_position(rlq_group *group, rlq_group_stats *out)
{
    struct memo_version memo;
    memo_read(&group->queue, &memo);
    const struct position *position = &memo.value.position;
    struct position now = *position;
    struct stamp first;
    int rc = front_describe(group->stream, &first);
    count_missed(group, &now, first.number);
    if (rc != 0 || (now.was_ahead && (rc = locate(group->stream, now.after, false, &now)) != 0))
        return rc;

    out->position = position->after;
    out->entries_read = now.number;
    out->missed = now.missed;
    out->read_count = now.next_read - 1;
    return count_lag(group, position->after, &out->lag);
}

static int read_stats(rlq_group *group, rlq_group_stats *out)
{
    rlq_queue *queue = &group->queue;
    int rc = group_begin(group, NULL, false);
    if (rc != 0)
        return rc;
    timers_catch_up(queue);

    const struct policy *policy = &queue->policy;
    struct totals totals = queue_totals(queue->store, queue->ref.index);
    *out = (rlq_group_stats){
        .struct_size = sizeof *out,
        .consumers = (uint32_t)totals_parked(&totals, KIND_MEMBER),
        .taken = totals_parked(&totals, KIND_PENDING),
        .ready = totals_in_rings(&totals),
        .delayed = totals_parked(&totals, KIND_DELAYED),
        .buried = totals_parked(&totals, KIND_BURIED),
        .ttr_ns = policy->ttr_ns,
        .max_attempts = policy->max_attempts,
        .backoff_ns = policy->backoff_ns,
        .max_backoff_ns = policy->max_backoff_ns,
        .backoff = policy->backoff,
        .total_acked = totals_acked(&totals),
        .total_claimed = totals.of[COUNT_CLAIMED],
        .total_failed = totals.of[COUNT_FAILED],
        .total_timed_out = totals.of[COUNT_TIMED_OUT],
        .total_given_up = totals.of[COUNT_GIVEN_UP],
        .total_dead_lettered = totals.of[COUNT_DEAD_LETTERED],
        .total_dropped = totals.of[COUNT_DROPPED],
    };
    memcpy(out->name, queue->shared->settings.name, sizeof out->name);
    memcpy(out->stream, group->stream->queue.shared->settings.name, sizeof out->stream);
    stats_dead_letters(policy, out->dead_letter, out->dead_letter_exchange, out->dead_letter_key);
    return describe_position(group, out);
}

int rlq_group_stat(rlq_group *group, rlq_group_stats *out)
{
    int rc = handle_check_live((rlq_queue *)group);
    if (rc == 0)
        rc = stats_begin(group->queue.store, (uint32_t *)out, "rlq_group_stats", sizeof *out);
    return rc != 0 ? rc : read_stats(group, out);
}

struct listing {
    int (*visit)(const rlq_group_stats *stats, void *context);
    void *context;
};

static int list_one(rlq_queue *queue, void *context)
{
    const struct listing *listing = context;
    rlq_group_stats stats;
    int rc = read_stats(as_group(queue), &stats);
    return rc == 0 ? listing->visit(&stats, listing->context) : rc == -EIDRM ? 0 : rc;
}

int rlq_list_groups(rlq_store *store, const char *stream_name,
                    int (*visit)(const rlq_group_stats *stats, void *context), void *context)
{
    if (visit == NULL)
        return fail(EINVAL, "rlq_list_groups() needs a function to call");
    struct listing listing = {visit, context};
    if (stream_name == NULL)
        return stats_each(store, ROLE_GROUP, ANY_SCOPE, list_one, &listing);
    rlq_queue *stream;
    int rc = attach_stream_named(store, stream_name, &stream);
    if (rc == 0)
        rc = stats_each(store, ROLE_GROUP, stream->shared->settings.id, list_one, &listing);
    handle_detach(stream);
    return rc;
}
