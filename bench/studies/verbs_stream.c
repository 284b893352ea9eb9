/* The trials of the calls on streams and groups. */
#include "verbs.h"

#define CONSUMER "quick"

COUNTER(count_stream, rlq_stream_stats)
COUNTER(count_group, rlq_group_stats)
COUNTER(count_pending, rlq_pending)
COUNTER(count_consumer, rlq_consumer_stats)

/* Writes the bodies of the next entries. The first gets its own id, and the rest follow that. */
static rlq_append_options next_entries(struct stand *stand, size_t count, uint32_t flags)
{
    const uint64_t stamp = stand->last_entry + 1;

    client_batch_fill(stand->batch, count, STUDY_BODY_BYTES, stamp);
    stand->last_entry += count;
    return *OPTIONS(rlq_append_options, .flags = RLQ_APPEND_GIVEN_ID | flags, .id = {stamp, 0});
}

static void verify(struct stand *stand, const rlq_entry *entry)
{
    expect("an entry's stamp", ledger_verify(&stand->deep.ledger, entry->data, entry->size),
           entry->id.ms + entry->id.sequence);
}

static void append_untimed(struct stand *stand, size_t count)
{
    const rlq_append_options options = next_entries(stand, count, RLQ_PUT_ASYNC);
    MUST(rlq_append_batch(stand->stream, stand->batch, count, &options, NULL));
}

void verbs_fill_stream(struct stand *stand)
{
    for (size_t done = 0; done < stand->depth; done += BATCH)
        append_untimed(stand, size_min(BATCH, stand->depth - done));
}

static rlq_entry read_at_random(struct stand *stand)
{
    const rlq_entry_id id = {stand->last_entry - BATCH - random_below(stand->depth / 2), 0};
    rlq_entry entry;

    TIME(stream_seek, rlq_stream_seek(stand->stream, id, 0));
    TIME(stream_read, rlq_stream_read(stand->stream, 0, &entry, 1, &(size_t){0}));
    verify(stand, &entry);
    return entry;
}

static rlq_entry take_next(struct stand *stand)
{
    rlq_entry entry;

    TIME(group_take, rlq_group_take(stand->group, CONSUMER, 0, &entry, 1, &(size_t){0}));
    verify(stand, &entry);
    return entry;
}

static void try_group(struct stand *stand)
{
    rlq_group *group = stand->group;
    rlq_entry entry = take_next(stand);

    TIME(group_release, rlq_group_release(group, CONSUMER, entry.id));
    TIME(group_claim, rlq_group_claim(group, CONSUMER, entry.id, NULL, &entry));
    TIME(group_fail, rlq_group_fail(group, CONSUMER, entry.id, "try again"));
    TIME(group_ack, rlq_group_ack(group, NULL, &entry.id, 1, NULL));
    TIME(group_take_acked, rlq_group_take_acked(group, CONSUMER, 0, &entry, 1, &(size_t){0}));
    verify(stand, &entry);
    TIME(group_stat, rlq_group_stat(group, RESULT(rlq_group_stats)));
    append_untimed(stand, 2);
}

static int stop_at_first(const rlq_pending *pending, void *context)
{
    (void)pending, (void)context;
    return 1;
}

static void try_pending(struct stand *stand)
{
    rlq_group *group = stand->group;
    const rlq_pending_filter *first = OPTIONS(rlq_pending_filter, .limit = 1);
    rlq_entry entry;
    size_t count = 0;

    TIME(list_pending_first, rlq_list_pending(group, first, stop_at_first, NULL));
    TIME(group_claim_idle,
         rlq_group_claim_idle(group, "slow", NULL, &(rlq_entry_id){0, 0}, &entry, 1, &count));
    expect("claimed", count, 1);
    verify(stand, &entry);
    TIME(group_add_consumer, rlq_group_add_consumer(group, "passing"));
    TIME(list_consumers, rlq_list_consumers(group, count_consumer, &count));
    TIME(group_remove_consumer, rlq_group_remove_consumer(group, "passing", NULL));
    MUST(rlq_group_add_consumer(group, "passing"));
    TIME(group_drop_consumer, rlq_group_drop_consumer(group, "passing", NULL));
}

/* As workers poll for what others have abandoned, when there is none. */
static void try_nothing_idle(struct stand *stand)
{
    const int64_t day_ns = MINUTE_NS * 60 * 24;
    const rlq_pending_filter *filter = OPTIONS(rlq_pending_filter, .min_idle_ns = day_ns);
    const rlq_claim_options *options = OPTIONS(rlq_claim_options, .min_idle_ns = day_ns);
    size_t listed = 0;
    size_t claimed = 0;

    TIME(list_pending_idle, rlq_list_pending(stand->group, filter, count_pending, &listed));
    TIME(group_claim_none_idle,
         rlq_group_claim_idle(stand->group, CONSUMER, options, &(rlq_entry_id){0, 0},
                              &(rlq_entry){0}, 1, &claimed));
    expect("idle entries", listed + claimed, 0);
}

static void try_new_group(struct stand *stand)
{
    const rlq_group_options *change =
        OPTIONS(rlq_group_options, .max_attempts = 1 + random_below(100));
    rlq_group *group;

    TIME(group_create, rlq_group_open(stand->store, STREAM_NAME, "passing", NULL, &group));
    TIME(group_configure, rlq_group_configure(group, change));
    TIME(group_seek, rlq_group_seek(group, (rlq_entry_id){stand->last_entry / 2, 0}, 0, 0));
    TIME(group_skip, rlq_group_skip(group, (rlq_entry_id){stand->last_entry, 0}));
    TIME_VOID(group_close, rlq_group_close(group));
    TIME(group_drop, rlq_group_drop(stand->store, STREAM_NAME, "passing"));
}

static void try_stream(struct stand *stand)
{
    const rlq_trim_options *trim =
        OPTIONS(rlq_trim_options, .flags = RLQ_TRIM_ENTRIES, .limit = BATCH);

    rlq_append_options options = next_entries(stand, 1, 0);
    TIME(append, rlq_append(stand->stream, stand->batch->iov_base, STUDY_BODY_BYTES, &options));
    options = next_entries(stand, BATCH, 0);
    TIME(append_batch, rlq_append_batch(stand->stream, stand->batch, BATCH, &options, NULL));
    const rlq_entry entry = read_at_random(stand);
    TIME(stream_delete, rlq_stream_delete(stand->stream, entry.id));
    TIME(stream_trim, rlq_stream_trim(stand->stream, trim, NULL));
}

static void try_stream_by_name(struct stand *stand)
{
    const rlq_stream_options *change =
        OPTIONS(rlq_stream_options, .max_entries = UINT32_MAX + random_below(100));
    rlq_stream_stats stats = {.struct_size = sizeof stats};
    rlq_stream *stream;
    size_t count = 0;

    TIME(stream_open, rlq_stream_open(stand->store, STREAM_NAME, NULL, &stream));
    TIME(stream_inspect, rlq_stream_inspect(stream, &stats));
    TIME_VOID(stream_close, rlq_stream_close(stream));
    TIME(stream_stat, rlq_stream_stat(stand->store, STREAM_NAME, &stats));
    TIME(list_streams, rlq_list_streams(stand->store, count_stream, &count));
    TIME(list_groups, rlq_list_groups(stand->store, STREAM_NAME, count_group, &count));
    expect("streams and groups", count, 2);
    TIME(stream_configure, rlq_stream_configure(stand->store, STREAM_NAME, change));
}

/* Last, since its ids come from the clock. */
static void try_stream_drafts(struct stand *stand)
{
    rlq_stream_history history = {0};
    rlq_draft draft;

    TIME(stream_reserve, rlq_stream_reserve(stand->stream, STUDY_BODY_BYTES, NULL, &draft));
    body_fill(draft.data, STUDY_BODY_BYTES, ++stand->last_entry);
    TIME(stream_commit, rlq_stream_commit(stand->stream, &draft, &history.last_id));
    history.last_id.sequence++;
    TIME(stream_advance, rlq_stream_advance(stand->stream, &history));
}

trial *const stream_trials[] = {
    try_group,  try_pending,        try_nothing_idle,  try_new_group,
    try_stream, try_stream_by_name, try_stream_drafts, NULL,
};
