/* The trials of the calls on messages. Whatever enters the deep queue is owed until it leaves. */
#include "verbs.h"

#include <errno.h>
#include <ringlane/schedule.h>
#include <ringlane/trace.h>

#define REASON "the mail server said: try again later"
#define HOUR_NS (60 * MINUTE_NS)

COUNTER(count_schedule, rlq_schedule_info)
COUNTER(count_route, char)

/* The next body, which is then owed. */
static const void *owe(struct stand *stand)
{
    body_fill(stand->body, sizeof stand->body, stand->deep.next_stamp);
    score_add(&stand->deep.owed, stand->deep.next_stamp++);
    return stand->body;
}

static const struct iovec *owe_batch(struct stand *stand, size_t count)
{
    client_batch_fill(stand->batch, count, STUDY_BODY_BYTES, stand->deep.next_stamp);
    for (size_t i = 0; i < count; i++)
        score_add(&stand->deep.owed, stand->deep.next_stamp++);
    return stand->batch;
}

static void pay(struct stand *stand, const void *body, size_t size_bytes)
{
    ledger_count(&stand->deep.ledger, ledger_verify(&stand->deep.ledger, body, size_bytes));
}

/* Untimed. */
static void put_one(struct stand *stand, rlq_queue *queue, uint64_t *id)
{
    MUST(rlq_put(queue, owe(stand), STUDY_BODY_BYTES,
                 OPTIONS(rlq_put_options, .flags = RLQ_PUT_ASYNC, .ids = id)));
}

static void consume_one(struct stand *stand, rlq_queue *queue)
{
    rlq_message message;
    MUST(rlq_take(queue, 0, &message));
    pay(stand, message.data, message.size);
    MUST(rlq_ack(queue, &message));
}

/* A message that was given back must come next. */
static void retake(rlq_queue *queue, rlq_message *message)
{
    const uint64_t id = message->id;
    MUST(rlq_take(queue, 0, message));
    expect("the id of a redelivery", message->id, id);
}

static void put_many(struct stand *stand, size_t first, size_t end)
{
    for (size_t done = first; done < end; done += BATCH) {
        const size_t count = size_min(BATCH, end - done);
        MUST(rlq_put_batch(
            stand->deep.queue, owe_batch(stand, count), count,
            OPTIONS(rlq_put_options, .flags = RLQ_PUT_ASYNC, .ids = &stand->ids[done]), NULL));
    }
}

/* The first message is kicked into the middle. */
void verbs_fill_queue(struct stand *stand)
{
    rlq_queue *queue = stand->deep.queue;

    MUST(rlq_put(queue, owe(stand), STUDY_BODY_BYTES,
                 OPTIONS(rlq_put_options, .delay_ns = HOUR_NS, .ids = &stand->ids[0])));
    put_many(stand, 1, stand->depth / 2 + 1);
    MUST(rlq_kick(queue, stand->ids[0]));
    put_many(stand, stand->depth / 2 + 1, stand->depth);
}

static void try_out_of_order(struct stand *stand)
{
    rlq_details details = {.struct_size = sizeof details};

    TIME(peek_out_of_order, rlq_peek(stand->deep.queue, stand->ids[0], &details));
}

static void try_ids(struct stand *stand)
{
    rlq_queue *queue = stand->deep.queue;
    rlq_details details = {.struct_size = sizeof details};

    uint64_t *id = &stand->ids[random_below(stand->depth)];
    TIME(peek, rlq_peek(queue, *id, &details));
    pay(stand, details.data, details.size);
    TIME(delete, rlq_delete(queue, *id));
    TIME(peek_missing, rlq_peek(queue, *id, &details) == -ENOENT ? 0 : -1);
    put_one(stand, queue, id);

    id = &stand->ids[random_below(stand->depth)];
    TIME(move, rlq_move(queue, *id, stand->side));
    consume_one(stand, stand->side);
    put_one(stand, queue, id);
}

static void try_put_and_take(struct stand *stand)
{
    rlq_queue *queue = stand->deep.queue;
    rlq_message message;

    owe(stand);
    TIME(put, rlq_put(queue, stand->body, sizeof stand->body, NULL));
    TIME(take, rlq_take(queue, 0, &message));
    pay(stand, message.data, message.size);
    TIME(ack, rlq_ack(queue, &message));
    TIME(take_empty, rlq_take(stand->side, 0, &message) == -EAGAIN ? 0 : -1);
}

static void try_async(struct stand *stand)
{
    uint64_t ticket;
    const rlq_put_options *options =
        OPTIONS(rlq_put_options, .flags = RLQ_PUT_ASYNC, .ticket = &ticket);

    owe(stand);
    TIME(put_async, rlq_put(stand->deep.queue, stand->body, sizeof stand->body, options));
    TIME(sync, rlq_sync(stand->deep.queue, ticket, RLQ_FOREVER));
    consume_one(stand, stand->deep.queue);
    TIME(store_sync, rlq_store_sync(stand->store));
}

static void try_drafts(struct stand *stand)
{
    rlq_queue *queue = stand->deep.queue;
    rlq_draft draft;

    MUST(rlq_reserve(queue, STUDY_BODY_BYTES, NULL, &draft));
    TIME(abort, rlq_abort(queue, &draft));
    TIME(reserve, rlq_reserve(queue, STUDY_BODY_BYTES, NULL, &draft));
    memcpy(draft.data, owe(stand), STUDY_BODY_BYTES);
    TIME(commit, rlq_commit(queue, &draft));
    consume_one(stand, queue);
}

static void try_batches(struct stand *stand)
{
    rlq_queue *queue = stand->deep.queue;
    rlq_message messages[BATCH];
    size_t count;

    TIME(take_batch, rlq_take_batch(queue, 0, messages, BATCH, &count));
    for (size_t i = 0; i < count; i++)
        pay(stand, messages[i].data, messages[i].size);
    TIME(ack_batch, rlq_ack_batch(queue, messages, count));
    owe_batch(stand, count);
    TIME(put_batch, rlq_put_batch(queue, stand->batch, count, NULL, NULL));
}

static void try_headers(struct stand *stand)
{
    static const rlq_header headers[] = {
        {.name = "content-type", .type = RLQ_HEADER_STRING, .data = "application/json"},
        {.name = "tenant", .type = RLQ_HEADER_INTEGER, .integer = 42},
    };
    const rlq_put_options *options =
        OPTIONS(rlq_put_options, .headers = headers, .header_count = COUNT_OF(headers));
    rlq_details details = {.struct_size = sizeof details};
    rlq_message message;
    rlq_header tenant;

    owe(stand);
    TIME(put_headers, rlq_put(stand->side, stand->body, sizeof stand->body, options));
    MUST(rlq_take(stand->side, 0, &message));
    TIME(inspect, rlq_inspect(stand->side, &message, &details));
    TIME(header_find, rlq_header_find(&details.headers, "tenant", &tenant));
    expect("a header", (uint64_t)tenant.integer, (uint64_t)headers[1].integer);
    TIME(touch, rlq_touch(stand->side, &message));
    pay(stand, message.data, message.size);
    TIME(reject, rlq_reject(stand->side, &message, REASON));
}

static void try_delays(struct stand *stand)
{
    rlq_queue *queue = stand->deep.queue;
    rlq_details details = {.struct_size = sizeof details};
    uint64_t id;
    const rlq_put_options *options =
        OPTIONS(rlq_put_options, .delay_ns = random_long_delay_ns(), .ids = &id);

    owe(stand);
    TIME(put_delayed, rlq_put(queue, stand->body, sizeof stand->body, options));
    TIME(peek_delayed, rlq_peek(queue, id, &details));
    pay(stand, details.data, details.size);
    TIME(delete_delayed, rlq_delete(queue, id));

    rlq_message message;
    owe(stand);
    MUST(rlq_put(queue, stand->body, sizeof stand->body,
                 OPTIONS(rlq_put_options, .delay_ns = MINUTE_NS)));
    TIME(move_one_delayed, rlq_move_all(queue, RLQ_DELAYED, 1, stand->side, NULL));
    MUST(rlq_take(stand->side, 0, &message));
    pay(stand, message.data, message.size);
    MUST(rlq_ack(stand->side, &message));
}

static void try_keys(struct stand *stand)
{
    const rlq_put_options *options = OPTIONS(rlq_put_options, .dedup_key = "order-1");

    owe(stand);
    TIME(put_keyed, rlq_put(stand->deep.queue, stand->body, sizeof stand->body, options));
    TIME(forget_key, rlq_forget_key(stand->deep.queue, options->dedup_key));
    consume_one(stand, stand->deep.queue);
}

static void try_giving_back(struct stand *stand)
{
    rlq_queue *queue = stand->deep.queue;
    rlq_message message;

    MUST(rlq_take(queue, 0, &message));
    TIME(release, rlq_release(queue, &message));
    retake(queue, &message);
    TIME(fail, rlq_fail(queue, &message, REASON));
    retake(queue, &message);
    TIME(check_lease, rlq_check_lease(queue, &message));
    TIME(release_all, rlq_release_all(queue));
    retake(queue, &message);
    TIME(release_after, rlq_release_after(queue, &message, HOUR_NS));
    MUST(rlq_kick(queue, message.id));
    retake(queue, &message);
    TIME(bury, rlq_bury(queue, &message, REASON));
    TIME(kick, rlq_kick(queue, message.id));
}

static void try_passing_on(struct stand *stand)
{
    rlq_queue *queue = stand->deep.queue;
    rlq_message message;
    uint64_t count;

    TIME(move_all_one, rlq_move_all(queue, RLQ_READY, 1, stand->side, &count));
    MUST(rlq_take(stand->side, 0, &message));
    TIME(ack_and_put,
         rlq_ack_and_put(stand->side, &message, queue, message.data, message.size, NULL));
}

static int stop_at_first(const rlq_details *message, void *context)
{
    struct stand *stand = context;
    ledger_verify(&stand->deep.ledger, message->data, message->size);
    return 1;
}

static void try_by_state(struct stand *stand)
{
    rlq_queue *queue = stand->deep.queue;
    rlq_message message;
    uint64_t count;

    TIME(browse_first, rlq_browse(queue, RLQ_READY, stop_at_first, stand));
    MUST(rlq_take(queue, 0, &message));
    MUST(rlq_bury(queue, &message, NULL));
    TIME(kick_all_one, rlq_kick_all(queue, RLQ_BURIED, 1, &count));
    expect("kicked", count, 1);

    MUST(rlq_take(queue, 0, &message));
    pay(stand, message.data, message.size);
    MUST(rlq_bury(queue, &message, NULL));
    TIME(purge_one, rlq_purge(queue, RLQ_BURIED, &count));
    expect("purged", count, 1);
    put_one(stand, queue, NULL);
}

static void try_consumers(struct stand *stand)
{
    TIME(consume, rlq_consume(stand->deep.queue, BATCH));
    TIME(stop_consuming, rlq_stop_consuming(stand->deep.queue));
    TIME(trace_handle, rlq_trace_handle(stand->deep.queue, 0));
    TIME(renew, rlq_renew(stand->deep.queue));
}

static void try_schedules(struct stand *stand)
{
    rlq_queue *queue = stand->deep.queue;
    const rlq_schedule_options *options = OPTIONS(rlq_schedule_options, .cron = "0 0 29 2 *");
    size_t count = 0;

    TIME(schedule, rlq_schedule(queue, "leap", stand->body, sizeof stand->body, options));
    TIME(list_schedules, rlq_list_schedules(queue, count_schedule, &count));
    expect("schedules", count, 1);
    TIME(unschedule, rlq_unschedule(queue, "leap"));
}

static void try_poller(struct stand *stand)
{
    rlq_poller *poller;
    rlq_poll_event event;
    size_t count;

    TIME(poller_open, rlq_poller_open(stand->store, &poller));
    TIME(poller_add, rlq_poller_add(poller, stand->side, RLQ_POLL_MESSAGE, NULL));
    TIME(poller_wait_idle, rlq_poller_wait(poller, 0, &event, 1, &count) == -EAGAIN ? 0 : -1);
    put_one(stand, stand->side, NULL);
    TIME(poller_wait, rlq_poller_wait(poller, 0, &event, 1, &count));
    consume_one(stand, event.queue);
    TIME(poller_ticket, rlq_poller_ticket(poller, &(uint64_t){0}));
    TIME(poller_remove, rlq_poller_remove(poller, stand->side));
    TIME_VOID(poller_close, rlq_poller_close(poller));
}

static void try_publish(struct stand *stand)
{
    static const char *const keys[] = {"side.one", "nowhere"};
    size_t count = 0;

    owe(stand);
    TIME(publish,
         rlq_publish(stand->exchange, "side.one", stand->body, sizeof stand->body, NULL, NULL));
    consume_one(stand, stand->side);
    owe(stand);
    TIME(publish_keys, rlq_publish_keys(stand->exchange, keys, COUNT_OF(keys), stand->body,
                                        sizeof stand->body, NULL, NULL));
    consume_one(stand, stand->side);
    TIME(list_routes, rlq_list_routes(stand->exchange, "side.one", NULL, count_route, &count));
    expect("routes", count, 1);
}

static void try_new_publisher(struct stand *stand)
{
    rlq_exchange *exchange;

    owe(stand);
    TIME(exchange_open, rlq_exchange_open(stand->store, EXCHANGE_NAME, NULL, &exchange));
    TIME(publish_first,
         rlq_publish(exchange, "side.one", stand->body, sizeof stand->body, NULL, NULL));
    owe(stand);
    TIME(publish_second,
         rlq_publish(exchange, "side.two", stand->body, sizeof stand->body, NULL, NULL));
    TIME_VOID(exchange_close, rlq_exchange_close(exchange));
    consume_one(stand, stand->side);
    consume_one(stand, stand->side);
}

trial *const queue_trials[] = {
    try_out_of_order,  try_ids,       try_put_and_take, try_async,
    try_drafts,        try_batches,   try_headers,      try_delays,
    try_keys,          try_poller,    try_giving_back,  try_passing_on,
    try_by_state,      try_consumers, try_schedules,    try_publish,
    try_new_publisher, NULL,
};

static int pay_for_browsed(const rlq_details *message, void *stand)
{
    pay(stand, message->data, message->size);
    return 0;
}

void verbs_end_queue(struct stand *stand)
{
    uint64_t count;

    TIME(browse_all, rlq_browse(stand->deep.queue, RLQ_READY, pay_for_browsed, stand));
    TIME(purge_all, rlq_purge(stand->deep.queue, RLQ_READY, &count));
    expect("purged", count, stand->depth);
    subject_audit(stand->worker, &stand->deep, stand->depth / PARKED_PART);

    verbs_fill_queue(stand);
    rlq_queue_close(stand->deep.queue);
    TIME(drop_backlog, rlq_drop(stand->store, DEEP_QUEUE));
}
