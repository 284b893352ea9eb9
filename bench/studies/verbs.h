/*
 * What the trials of the verbs study share. A trial is a cycle of calls that leaves the store as it
 * found it, and is repeated until each call has enough samples.
 */
#ifndef BENCH_VERBS_H
#define BENCH_VERBS_H

#include "subject.h"

#include <ringlane/poll.h>

enum {
    STAGE_ALONE,
    STAGE_QUEUES,
    STAGE_BACKLOG,
    STAGE_PROCESSES,
    STAGES,
};

/* What a call's job may grow with. */
enum {
    QUEUES = 1 << STAGE_QUEUES,
    BACKLOG = 1 << STAGE_BACKLOG,
    PROCESSES = 1 << STAGE_PROCESSES,
};

/* clang-format off */
#define EACH_CALL(X) \
    X(put, 0) X(put_headers, 0) X(put_delayed, 0) X(put_keyed, 0) X(forget_key, 0) \
    X(put_batch, 0) X(put_async, 0) X(sync, 0) X(reserve, 0) X(commit, 0) X(abort, 0) \
    X(take, 0) X(take_empty, 0) X(take_batch, 0) X(inspect, 0) X(header_find, 0) \
    X(ack, 0) X(ack_batch, 0) X(ack_and_put, 0) X(touch, 0) X(release, 0) X(release_after, 0) \
    X(release_all, 0) X(check_lease, 0) X(fail, 0) X(bury, 0) X(reject, 0) X(kick, 0) \
    X(consume, 0) X(stop_consuming, 0) X(renew, 0) \
    X(peek, 0) X(peek_delayed, 0) X(delete, 0) X(delete_delayed, 0) X(move, 0) \
    X(peek_missing, 0) X(peek_out_of_order, 0) \
    X(browse_first, 0) X(kick_all_one, 0) X(move_all_one, 0) X(purge_one, 0) \
    X(move_one_delayed, 0) X(browse_all, BACKLOG) X(purge_all, BACKLOG) \
    X(schedule, 0) X(list_schedules, 0) X(unschedule, 0) \
    X(poller_open, 0) X(poller_add, 0) X(poller_wait, 0) X(poller_wait_idle, 0) \
    X(poller_ticket, 0) X(poller_remove, 0) X(poller_close, 0) \
    X(queue_open, 0) X(queue_close, 0) X(queue_create, 0) X(configure, 0) X(trace_queue, 0) \
    X(drop, 0) X(drop_if, 0) X(drop_backlog, BACKLOG) \
    X(stat, 0) X(stat_after_idling, 0) X(stat_lanes, 0) X(list_holders, PROCESSES) \
    X(list, QUEUES) X(list_names, QUEUES) X(count_ready, 0) \
    X(exchange_open, 0) X(exchange_close, 0) X(exchange_create, 0) X(exchange_drop, 0) \
    X(bind, 0) X(unbind, 0) X(subscribe, 0) X(unsubscribe, 0) X(publish, 0) X(publish_first, 0) \
    X(publish_second, 0) X(publish_keys, 0) X(exchange_drop_if_unused, 0) X(trace_handle, 0) \
    X(list_routes, 0) X(list_bindings, QUEUES) X(exchange_stat, 0) X(list_exchanges, 0) \
    X(stream_open, 0) X(stream_close, 0) X(stream_configure, 0) X(stream_advance, 0) \
    X(append, 0) X(append_batch, 0) X(stream_reserve, 0) X(stream_commit, 0) X(stream_seek, 0) \
    X(stream_read, 0) X(stream_delete, 0) X(stream_trim, 0) X(stream_stat, 0) \
    X(stream_inspect, 0) X(list_streams, 0) \
    X(group_create, 0) X(group_close, 0) X(group_drop, 0) X(group_configure, 0) \
    X(group_seek, 0) X(group_skip, 0) X(group_take, 0) X(group_take_acked, 0) X(group_ack, 0) \
    X(group_fail, 0) X(group_release, 0) X(group_claim, 0) X(group_claim_idle, 0) \
    X(group_add_consumer, 0) X(group_remove_consumer, 0) X(list_pending_first, 0) \
    X(list_pending_idle, 0) X(group_claim_none_idle, 0) \
    X(group_drop_consumer, 0) X(list_consumers, 0) X(group_stat, 0) X(list_groups, 0) \
    X(open, 0) X(close, 0) X(info, 0) X(store_sync, 0) X(set_budget, 0) X(set_disk_budget, 0) \
    X(check, QUEUES | BACKLOG | PROCESSES) X(compact, QUEUES | BACKLOG) \
    X(open_new, 0) X(export, 0) X(import, 0) X(repair, 0) X(destroy, 0) X(gc, 0)
/* clang-format on */

#define CALL_NUMBER(name, larger_in) CALL_##name,
enum {
    EACH_CALL(CALL_NUMBER) CALLS
};

#define BATCH 64
#define DEEP_QUEUE "deep"
#define EXCHANGE_NAME "exchange"
#define GROUP_NAME "group"

/* Of the backlog's size, the queue also has this part delayed, and the group this part pending. */
#define PARKED_PART 10

struct stand {
    const struct worker *worker;
    rlq_store *store;
    rlq_queue_options queue_options; /* For a new queue like the others. */
    struct histogram *times;         /* By call. */

    size_t depth;
    struct subject deep; /* Has `depth` ready messages between trials. */
    uint64_t *ids;       /* Of those, until the first trial that takes any. */
    rlq_queue *side;     /* Empty between trials. It has a ttr. */
    rlq_exchange *exchange;
    rlq_stream *stream; /* Has `depth` entries. A stamp is the sum of its id's parts. */
    uint64_t last_entry;
    rlq_group *group;

    struct iovec *batch;
    unsigned char body[STUDY_BODY_BYTES];
};

/* Time a call, which must succeed. The reading of the clock is not subtracted. */
#define TIME(name, call)                                                                           \
    do {                                                                                           \
        const int64_t start_ns = now_ns();                                                         \
        const int result = (call);                                                                 \
        histogram_add(&stand->times[CALL_##name], now_ns() - start_ns);                            \
        must(result, #name);                                                                       \
    } while (0)

#define TIME_VOID(name, call) TIME(name, ((call), 0))
#define MUST(call) must((call), #call)
#define OPTIONS(type, ...) (&(type){.struct_size = sizeof(type), __VA_ARGS__})
#define RESULT(type) (&(type){.struct_size = sizeof(type)})

static inline void expect(const char *what, uint64_t found, uint64_t expected)
{
    if (found != expected)
        worker_fail("%s: %" PRIu64 " instead of %" PRIu64, what, found, expected);
}

/* A function for a list of `type`, which counts in a size_t. */
#define COUNTER(name, type)                                                                        \
    static int name(const type *item, void *count)                                                 \
    {                                                                                              \
        (void)item;                                                                                \
        ++*(size_t *)count;                                                                        \
        return 0;                                                                                  \
    }

/* These fill the deep queue with ready messages, and the stream with entries. */
void verbs_fill_queue(struct stand *stand);
void verbs_fill_stream(struct stand *stand);

/* Audits the deep queue, and then removes it. */
void verbs_end_queue(struct stand *stand);

/* Each list ends with NULL. */
typedef void trial(struct stand *stand);
extern trial *const queue_trials[], *const stream_trials[], *const store_trials[];

#endif
