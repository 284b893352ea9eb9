/* Bad arguments, names and handles are refused by the calls on streams and groups. */
#include "support/stream_suite.h"

/* One byte too long; and from its second byte on, the longest that there can be. */
static const char *long_name(void)
{
    static char name[RLQ_MAX_NAME_BYTES + 2];
    return memset(name, 'x', RLQ_MAX_NAME_BYTES + 1);
}

#define require_invalid(call, words) require_error(call, EINVAL, words)
#define OPEN_STREAM(...) rlq_stream_open(store, "new", STREAM_OPTIONS(__VA_ARGS__), &stream)
#define OPEN_GROUP(...) rlq_group_open(store, "events", "new", GROUP_OPTIONS(__VA_ARGS__), &group)

STREAM_TEST(stream_arguments, bad_settings_create_and_change_no_stream)
{
    require_invalid(OPEN_STREAM(.flags = 1 << 20), "flag");
    require_invalid(OPEN_STREAM(.flags = RLQ_STREAM_LOSSLESS | RLQ_STREAM_LOSSY), "RLQ_STREAM_");
    require_invalid(OPEN_STREAM(.flags = RLQ_STREAM_LOSSLESS), "max_entries");
    require_invalid(OPEN_STREAM(.max_age_ns = -2), "max_age");
    require_invalid(OPEN_STREAM(.max_age_ns = RLQ_MAX_DELAY_NS + 1), "max_age");
    require_invalid(OPEN_STREAM(.max_memory_bytes = 1), "128 KiB");
    require_invalid(rlq_stream_open(store, "new", &(rlq_stream_options){0}, &stream), "size");
    require_invalid(rlq_stream_open(store, "", NULL, &stream), "name");
    require_invalid(rlq_stream_open(store, NULL, NULL, &stream), "");
    require_invalid(rlq_stream_open(store, "new", NULL, NULL), "");
    require_invalid(rlq_stream_open(NULL, "new", NULL, &stream), "");
    require_error(rlq_stream_open(store, long_name(), NULL, &stream), ENAMETOOLONG, "255");
    require_eq(info_of(store).streams, 1);

    require_error(rlq_stream_configure(store, "new", STREAM_OPTIONS()), ENOENT, "new");
    require_invalid(
        rlq_stream_configure(store, "events", STREAM_OPTIONS(.max_entries = 1, .spin_ns = 1)), "");
    require_eq(events_stats(store).max_entries, 0);
}

STREAM_TEST(stream_arguments, bad_settings_create_and_change_no_group)
{
    rlq_group *group = WORKERS(store);
    require_invalid(OPEN_GROUP(.flags = 1 << 20), "flag");
    require_invalid(OPEN_GROUP(.flags = RLQ_GROUP_EXISTING | RLQ_GROUP_NEW), "RLQ_GROUP_");
    require_invalid(OPEN_GROUP(.ttr_ns = RLQ_MAX_TTR_NS + 1), "ttr");
    require_invalid(OPEN_GROUP(.backoff = 4), "backoff");
    require_invalid(OPEN_GROUP(.backoff_ns = -2), "backoff");
    require_invalid(OPEN_GROUP(.dead_letter = "a", .dead_letter_exchange = "b"), "dead");
    require_invalid(rlq_group_open(store, "events", "new", &(rlq_group_options){0}, &group), "");
    require_invalid(rlq_group_open(store, "events", "", NULL, &group), "name");
    require_invalid(rlq_group_open(store, "events", NULL, NULL, &group), "");
    require_invalid(rlq_group_open(store, NULL, "new", NULL, &group), "");
    require_invalid(rlq_group_open(store, "events", "new", NULL, NULL), "");
    require_error(rlq_group_open(store, "events", long_name(), NULL, &group), ENAMETOOLONG, "255");
    require_error(rlq_group_open(store, "absent", "new", NULL, &group), ENOENT, "absent");
    require(OPEN_GROUP(.dead_letter = "events") < 0);
    require(events_stats(store).groups == 1 && info_of(store).queues == 0);

    require_invalid(rlq_group_configure(group, GROUP_OPTIONS(.flags = RLQ_GROUP_FROM_END)), "");
    require_invalid(rlq_group_configure(group, GROUP_OPTIONS(.after = NTH(1), .ttr_ns = DAY)), "");
    require_eq(group_stats_of(group).ttr_ns, 0);
}

STREAM_TEST(stream_arguments, names_may_be_as_long_as_a_queues)
{
    const char *name = long_name() + 1;
    append_range(stream_open_with(store, name, STREAM_OPTIONS(.flags = variant.flags)), 1, 1, size);
    rlq_group *group = group_open_with(store, name, name, NULL);
    take_nth(group, name, 1, 1);
    require_text(group_stats_of(group).name, name);
    require_pending(group, 1, RLQ_TAKEN, name, 1);
}

#define TRY_APPEND(...) rlq_append(stream, "", 0, APPEND_OPTIONS(__VA_ARGS__))

STREAM_TEST(stream_arguments, a_bad_call_on_a_stream_changes_nothing)
{
    append_range(stream, 1, 3, size);
    rlq_draft draft;
    rlq_entry entry;
    size_t count;
    require_invalid(TRY_APPEND(.flags = 1 << 20), "flag");
    require_invalid(TRY_APPEND(.flags = RLQ_APPEND_GIVEN_ID | RLQ_APPEND_GIVEN_MS, .id = NTH(9)),
                    "RLQ_APPEND_");
    require_invalid(TRY_APPEND(.header_count = 1), "header");
    require_invalid(rlq_append(stream, "", 0, &(rlq_append_options){0}), "size");
    require_invalid(rlq_append(stream, NULL, 1, NULL), "NULL");
    require_invalid(rlq_append_batch(stream, NULL, 1, NULL, NULL), "NULL");
    require_error(rlq_stream_reserve(stream, RLQ_MAX_BODY_BYTES + 1, NULL, &draft), EMSGSIZE, "");
    require_error(rlq_stream_reserve(stream, STREAM_BUDGET_BYTES, NULL, &draft), EMSGSIZE, "");
    require_invalid(rlq_stream_reserve(stream, 1, APPEND_OPTIONS(WITH_ID(NTH(9))), &draft), "id");
    require_invalid(rlq_stream_reserve(stream, 1, APPEND_OPTIONS(.ids = &entry.id), &draft), "id");
    require_invalid(rlq_stream_reserve(stream, 1, NULL, NULL), "");
    require_invalid(rlq_stream_commit(stream, &(rlq_draft){0}, NULL), "draft");

    require_invalid(rlq_stream_seek(stream, NTH(3), 1 << 20), "flag");
    require_invalid(rlq_stream_read(stream, 0, NULL, 1, &count), "");
    require_invalid(rlq_stream_read(stream, 0, &entry, 0, &count), "");
    require_invalid(rlq_stream_read(stream, 0, &entry, 1, NULL), "");
    require_invalid(rlq_stream_trim(stream, TRIM_OPTIONS(.flags = 1 << 20), NULL), "flag");
    require_invalid(rlq_stream_trim(stream, &(rlq_trim_options){.flags = RLQ_TRIM_BYTES}, NULL),
                    "");
    require_invalid(
        rlq_stream_trim(stream, TRIM_OPTIONS(.flags = RLQ_TRIM_AGE, .max_age_ns = -2), NULL),
        "age");
    require_invalid(rlq_stream_trim(stream, TRIM_OPTIONS(.min_id = NTH(3)), NULL), "flags");
    require_invalid(rlq_stream_advance(stream, NULL), "NULL");
    require_invalid(rlq_stream_stat(store, "events", &(rlq_stream_stats){0}), "size");
    require_invalid(rlq_list_streams(store, NULL, NULL), "");

    require_ok(rlq_append_batch(stream, NULL, 0, NULL, &count));
    require_eq(count, 0);
    require_reads(stream, 1, 3);
    require_events(store, 1, 3);
}

STREAM_TEST(stream_arguments, a_bad_call_on_a_group_changes_nothing)
{
    append_range(stream, 1, 2, size);
    rlq_group *group = WORKERS(store);
    take_nth(group, "ann", 1, 1);
    rlq_entry entry;
    size_t count;
    const char *const consumers[] = {NULL, "", long_name()};
    for (size_t i = 0; i < COUNT_OF(consumers); i++) {
        int error = i == 2 ? ENAMETOOLONG : EINVAL;
        require_error(try_take_entry(group, consumers[i], 0, &entry), error, "");
        require_error(rlq_group_claim(group, consumers[i], NTH(1), NULL, &entry), error, "");
        require_error(rlq_group_claim_idle(group, consumers[i], NULL, &NO_ID, &entry, 1, &count),
                      error, "");
        require_error(rlq_group_fail(group, consumers[i], NTH(1), NULL), error, "");
        require_error(rlq_group_release(group, consumers[i], NTH(1)), error, "");
        require_error(rlq_group_add_consumer(group, consumers[i]), error, "");
        require_error(rlq_group_remove_consumer(group, consumers[i], NULL), error, "");
    }
    require_invalid(rlq_group_take(group, "ann", 0, NULL, 1, &count), "");
    require_invalid(rlq_group_take(group, "ann", 0, &entry, 0, &count), "");
    require_invalid(rlq_group_take(group, "ann", 0, &entry, 1, NULL), "");
    require_invalid(rlq_group_ack(group, "ann", NULL, 1, NULL), "NULL");
    require_invalid(rlq_group_claim(group, "ann", NTH(1), NULL, NULL), "");
    require_invalid(rlq_group_claim(group, "ann", NTH(1), CLAIM_OPTIONS(.flags = 1 << 20), &entry),
                    "flag");
    require_invalid(rlq_group_claim(group, "ann", NTH(1), CLAIM_OPTIONS(.idle_ns = -2), &entry),
                    "idle");
    require_invalid(rlq_group_claim_idle(group, "ann", NULL, NULL, &entry, 1, &count), "");
    require_invalid(rlq_group_seek(group, NO_ID, RLQ_SEEK_BACKWARD, 0), "");
    require_invalid(rlq_group_stat(group, &(rlq_group_stats){0}), "size");
    require_invalid(rlq_list_pending(group, NULL, NULL, NULL), "");
    require_invalid(rlq_list_consumers(group, NULL, NULL), "");
    require_invalid(rlq_list_groups(store, "events", NULL, NULL), "");

    require_ok(rlq_group_ack(group, "ann", NULL, 0, NULL));
    require_consumers(group, "ann:1 ");
    require_pending(group, 1, RLQ_TAKEN, "ann", 1);
    take_nth(group, "ann", 2, 1);
}

static int ignore_group(const rlq_group_stats *stats, void *unused)
{
    (void)stats, (void)unused;
    return 0;
}

#define require_other_kind(call) require_error(call, EPROTOTYPE, "stream")

STREAM_TEST(stream_arguments, a_name_is_a_queues_or_a_streams)
{
    rlq_queue *queue = queue_open(store, "jobs");
    require_other_kind(rlq_stream_open(store, "jobs", NULL, &stream));
    require_other_kind(rlq_stream_configure(store, "jobs", STREAM_OPTIONS(.max_entries = 1)));
    require_other_kind(rlq_stream_stat(store, "jobs", OPTIONS(rlq_stream_stats)));
    require_other_kind(rlq_group_open(store, "jobs", "workers", NULL, &(rlq_group *){NULL}));
    require_other_kind(rlq_group_drop(store, "jobs", "workers"));
    require_other_kind(rlq_list_groups(store, "jobs", ignore_group, NULL));
    require_other_kind(rlq_queue_open(store, "events", NULL, &queue));
    require_other_kind(rlq_configure(store, "events", QUEUE_OPTIONS(.max_messages = 1)));
    require_other_kind(rlq_stat(store, "events", OPTIONS(rlq_queue_stats)));

    /* A group's name is no queue's, and is its stream's alone. */
    WORKERS(store);
    require_error(rlq_drop(store, "workers"), ENOENT, "workers");
    require_working(queue_open(store, "workers"));
    stream_open_with(store, "other", NULL);
    group_open_with(store, "other", "workers", GROUP_OPTIONS(.flags = RLQ_GROUP_NEW));
}

STREAM_TEST(stream_arguments, calls_on_queues_refuse_a_streams_or_a_groups_handle)
{
    append_range(stream, 1, 1, size);
    rlq_queue *queue = queue_open(store, "jobs");
    rlq_message message = put_taken(queue, 0, size);
    rlq_draft draft = draft_of(queue, 1, size);
    uint64_t id = put(queue, 2, size);
    rlq_queue *const handles[] = {rlq_stream_handle(stream), rlq_group_handle(WORKERS(store))};
    for (size_t i = 0; i < COUNT_OF(handles); i++) {
        rlq_queue *handle = handles[i];
        require_ok(rlq_sync(handle, RLQ_EVERYTHING, PATIENCE_NS));
        require_invalid(rlq_put(handle, "", 0, NULL), "");
        require_invalid(rlq_put_batch(handle, &(struct iovec){"", 0}, 1, NULL, NULL), "");
        require_invalid(rlq_reserve(handle, 1, NULL, &(rlq_draft){0}), "");
        require_invalid(rlq_commit(handle, &draft), "");
        require_invalid(rlq_take(handle, 0, &(rlq_message){0}), "");
        require_invalid(rlq_take_batch(handle, 0, &(rlq_message){0}, 1, &(size_t){0}), "");
        require_invalid(rlq_ack(handle, &message), "");
        require_invalid(rlq_release_all(handle), "");
        require_invalid(rlq_peek(handle, 1, OPTIONS(rlq_details)), "");
        require_invalid(rlq_purge(handle, RLQ_READY, NULL), "");
        require_invalid(rlq_schedule(handle, "tick", "", 0, SCHEDULE_OPTIONS(.period_ns = DAY)),
                        "");
        require_invalid(rlq_move(queue, id, handle), "");
        require_invalid(rlq_ack_and_put(queue, &message, handle, "", 0, NULL), "");
    }
    require_invalid(rlq_stream_commit(stream, &draft, NULL), "draft");
    require_events(store, 1, 1);
    require_states(store, "jobs", .ready = 1, .taken = 1);
}

static int ignore_pending(const rlq_pending *pending, void *unused)
{
    (void)pending, (void)unused;
    return 0;
}

static int ignore_consumer(const rlq_consumer_stats *stats, void *unused)
{
    (void)stats, (void)unused;
    return 0;
}

static void require_each_call_fails(rlq_stream *stream, rlq_group *group, int error,
                                    const char *words)
{
    rlq_entry entry;
    size_t count;
#define require_refused(call) require_error(call, error, words)
    require_refused(rlq_append(stream, "", 0, NULL));
    require_refused(rlq_append_batch(stream, &(struct iovec){"", 0}, 1, NULL, NULL));
    require_refused(rlq_stream_reserve(stream, 1, NULL, &(rlq_draft){0}));
    require_refused(rlq_stream_read(stream, 0, &entry, 1, &count));
    require_refused(rlq_stream_seek(stream, NO_ID, 0));
    require_refused(rlq_stream_delete(stream, NTH(1)));
    require_refused(rlq_stream_trim(stream, TRIM_OPTIONS(.flags = RLQ_TRIM_ENTRIES), NULL));
    require_refused(rlq_stream_advance(stream, &(rlq_stream_history){.entries_added = 9}));

    require_refused(rlq_group_configure(group, GROUP_OPTIONS(.ttr_ns = DAY)));
    require_refused(rlq_group_seek(group, NO_ID, 0, 0));
    require_refused(rlq_group_take(group, "ann", 0, &entry, 1, &count));
    require_refused(rlq_group_ack(group, "ann", &NTH(1), 1, NULL));
    require_refused(rlq_group_fail(group, "ann", NTH(1), NULL));
    require_refused(rlq_group_release(group, "ann", NTH(1)));
    require_refused(rlq_group_claim(group, "bob", NTH(1), NULL, &entry));
    require_refused(rlq_group_claim_idle(group, "bob", NULL, &NO_ID, &entry, 1, &count));
    require_refused(rlq_group_add_consumer(group, "bob"));
    require_refused(rlq_group_remove_consumer(group, "ann", NULL));
    require_refused(rlq_list_pending(group, NULL, ignore_pending, NULL));
    require_refused(rlq_list_consumers(group, ignore_consumer, NULL));
    require_refused(rlq_group_stat(group, OPTIONS(rlq_group_stats)));
    rlq_stream_close(stream);
    rlq_group_close(group);
}

STREAM_TEST(stream_arguments, every_call_refuses_a_handle_that_is_null_inherited_or_dropped)
{
    require_each_call_fails(NULL, NULL, EINVAL, "NULL");
    require(rlq_stream_handle(NULL) == NULL && rlq_group_handle(NULL) == NULL);

    append_range(stream, 1, 3, size);
    rlq_group *group = WORKERS(store);
    take_nth(group, "ann", 1, 1);
    require_reads(stream, 1, 1);
    pid_t child = child_fork();
    if (child == 0) {
        require_each_call_fails(stream, group, ECHILD, "fork");
        require_error(OPEN_STREAM(), ECHILD, "fork");
        require_error(OPEN_GROUP(), ECHILD, "fork");
        require_error(rlq_group_drop(store, "events", "workers"), ECHILD, "fork");
        store_close(store);
        take_nth(WORKERS(store_open(0)), "bob", 2, 1);
        _exit(0);
    }
    child_join(child);
    require_eq(events_stats(store).readers, 1);
    require_reads(stream, 2, 2);
    require_consumers(group, "ann:1 bob:1 ");

    require_ok(rlq_drop(store, "events"));
    require_each_call_fails(stream, group, EIDRM, "dropped");
}
