/* rlq_ack_and_put(): both or neither. */
#include "support/job_suite.h"

static int pass_on(rlq_queue *queue, const rlq_message *message, rlq_queue *target,
                   const rlq_put_options *options)
{
    return rlq_ack_and_put(queue, message, target, message->data, message->size, options);
}

SIZED_TEST(pipeline, the_old_message_goes_and_the_new_one_has_only_its_own_options)
{
    rlq_queue *next = queue_open(store, "next");
    put_in_state(queue, RLQ_READY, 5, size);
    rlq_message message = take(queue);
    uint64_t id = 0;
    require_ok(pass_on(queue, &message, next, PUT_OPTIONS(.ids = &id)));
    require_error(rlq_ack(queue, &message), EINVAL, "does not hold");
    require_eq(stats_of(store, "jobs").total_acked, 1);
    churn(queue, size);

    message = take_exactly(next, 5, 1);
    require(message.id == id && message.priority == 0);
    require_eq(inspect(next, &message).headers.size, 0);
    require_ok(pass_on(next, &message, queue,
                       PUT_OPTIONS(.priority = 3, .delay_ns = HOUR, .ids = &id, LABELLED)));
    rlq_details details = peek(queue, id);
    require(details.state == RLQ_DELAYED && details.priority == 3 && tag_in(&details) == 5);
    require_label(details.headers);
    require_states(store, "next", 0);
}

SIZED_TEST(pipeline, the_target_may_be_the_same_handle_and_the_data_a_part_of_the_message)
{
    char expected[LARGE];
    body_write(expected, 5, size);
    rlq_message message = put_taken(queue, 5, size);
    for (size_t cut = 1; cut <= SMALL; cut++) {
        require_ok(rlq_ack_and_put(queue, &message, queue, (const char *)message.data + 1,
                                   message.size - 1, NULL));
        uint64_t old_id = message.id;
        message = take(queue);
        require(message.id != old_id && message.attempt == 1 && message.size == size - cut);
        require(memcmp(message.data, expected + cut, message.size) == 0);
    }
    require_states(store, "jobs", .taken = 1);
}

SIZED_TEST(pipeline, a_put_that_fails_leaves_the_lease_held)
{
    rlq_queue *next = queue_open_with(store, "next", QUEUE_OPTIONS(.max_bytes = size));
    put(next, 0, size);
    rlq_message message = put_taken(queue, 1, size);
    require_error(pass_on(queue, &message, next, NO_WAIT), EAGAIN, "full");
    require_error(pass_on(queue, &message, next, PUT_OPTIONS(.timeout_ns = MILLISECOND)), EAGAIN,
                  "full");
    static const char too_long[LARGE + 1];
    require_error(rlq_ack_and_put(queue, &message, next, too_long, size + 1, NULL), EMSGSIZE,
                  "limit");
    require_error(pass_on(queue, &message, jobs_open(), NULL), EINVAL, "store");
    require_ok(rlq_drop(store, "next"));
    require_error(pass_on(queue, &message, next, NULL), EIDRM, "dropped");

    require_states(store, "jobs", .taken = 1);
    require_body(&message, 1, size);
    require_ok(rlq_ack(queue, &message));
}

SIZED_TEST(pipeline, a_duplicate_is_just_an_ack)
{
    rlq_queue *next = queue_open(store, "next");
    for (uint64_t tag = 0; tag < 2; tag++) {
        rlq_message message = put_taken(queue, tag, size);
        int was_duplicate = -1;
        require_ok(pass_on(queue, &message, next,
                           PUT_OPTIONS(.dedup_key = "key", .was_duplicate = &was_duplicate)));
        require_eq(was_duplicate, tag);
        require_states(store, "jobs", 0);
    }
    consume_all(next, 1, size);
}

SIZED_TEST(pipeline, a_lost_lease_puts_nothing_and_leaves_no_key, .ttr_ns = HOUR)
{
    rlq_queue *next = queue_open_with(store, "next", QUEUE_OPTIONS(.max_messages = 1));
    const rlq_put_options *keyed = PUT_OPTIONS(.flags = RLQ_PUT_NO_WAIT, .dedup_key = "key");
    rlq_message lost = put_taken(queue, 0, size);
    time_pass(HOUR + SECOND);
    rlq_message again = take_exactly(queue, 0, 2);
    require_error(pass_on(queue, &lost, next, keyed), ETIMEDOUT, "ttr");
    require_empty(next);
    require_ok(pass_on(queue, &again, next, keyed));
    consume_all(next, 1, size);
}

/* Passes messages on from queue `stage` to the next, until it is killed. */
static pid_t worker_start(uint64_t stage)
{
    pid_t child = child_fork();
    if (child == 0) {
        rlq_store *store = store_open(0);
        rlq_queue *source = queue_open(store, FORMAT("%lu", stage));
        rlq_queue *target = queue_open(store, FORMAT("%lu", stage + 1));
        for (;;) {
            rlq_message message = take_within(source, RLQ_FOREVER);
            require_ok(pass_on(source, &message, target, NULL));
        }
    }
    return child;
}

JOB_TEST(pipeline, each_message_passes_three_stages_once_while_workers_are_killed)
{
    enum {
        STAGES = 3,
        KILLS = 100,
        EACH = 200
    };
    rlq_queue *queues[STAGES + 1];
    for (size_t i = 0; i <= STAGES; i++) {
        queues[i] = queue_open_with(
            store, FORMAT("%zu", i),
            QUEUE_OPTIONS(.max_attempts = RLQ_UNLIMITED, .max_messages = i % STAGES ? 20 : 0));
    }
    pid_t workers[2 * STAGES];
    for (size_t i = 0; i < COUNT_OF(workers); i++)
        workers[i] = worker_start(i % STAGES);

    uint64_t random = random_seed();
    static bool arrived[KILLS * EACH];
    for (uint64_t round = 0; round < KILLS; round++) {
        for (uint64_t i = 0; i < EACH; i++)
            put(queues[0], round * EACH + i, random_size(&random, LARGE));
        for (uint64_t i = 0, kill_at = random_below(&random, EACH / 4); i < EACH; i++) {
            if (i == kill_at) {
                size_t victim = random_below(&random, COUNT_OF(workers));
                child_kill(workers[victim]);
                workers[victim] = worker_start(victim % STAGES);
            }
            rlq_message message = take_within(queues[STAGES], PATIENCE_NS);
            require(!arrived[tag_of(&message)]);
            arrived[tag_of(&message)] = true;
            require_ok(rlq_ack(queues[STAGES], &message));
        }
    }
    for (size_t i = 0; i < COUNT_OF(workers); i++)
        child_kill(workers[i]);
    for (size_t i = 0; i <= STAGES; i++) {
        await_states(store, FORMAT("%zu", i), 0);
        require_eq(stats_of(store, FORMAT("%zu", i)).total_put, KILLS * EACH);
        require_eq(stats_of(store, FORMAT("%zu", i)).total_acked, KILLS * EACH);
    }
}
