/* Delayed messages arrive when they are due, and never earlier. */
#include "support/job_suite.h"

#include <poll.h>

SIZED_TEST(delays, a_message_joins_the_end_of_its_lane_when_it_is_due)
{
    uint64_t id = PUT(queue, 1, size, .delay_ns = HOUR);
    require_near(peek(queue, id).due_at_ns, wall_now_ns() + HOUR);
    time_pass(59 * MINUTE);
    require_empty(queue);
    require_states(store, "jobs", .delayed = 1);
    put(queue, 0, size);
    time_pass(2 * MINUTE);
    await_states(store, "jobs", .ready = 2);
    put(queue, 2, size);
    require_eq(peek(queue, id).due_at_ns, 0);
    consume_all(queue, 3, size);
}

JOB_TEST(delays, those_of_every_magnitude_arrive_one_by_one_in_order)
{
    enum {
        COUNT = 22
    };
    uint64_t random = random_seed();
    size_t order[COUNT];
    random_order(&random, order, COUNT);
    int64_t start_ns = now_ns();
    for (size_t i = 0; i < COUNT; i++)
        PUT(queue, order[i], size, .delay_ns = MINUTE << order[i]);
    PUT(queue, COUNT, size, .delay_ns = RLQ_MAX_DELAY_NS);
    int64_t spread_ns = now_ns() - start_ns;

    for (uint64_t tag = 0; tag <= COUNT; tag++) {
        int64_t due_ns = start_ns + (tag < COUNT ? MINUTE << tag : RLQ_MAX_DELAY_NS);
        time_pass(due_ns - PATIENCE_NS - now_ns());
        require_empty(queue);
        time_pass(PATIENCE_NS + spread_ns);
        finish(queue, tag, 1);
    }
}

JOB_TEST(delays, many_that_fall_due_unseen_arrive_by_when_they_were_due)
{
    enum {
        COUNT = 3000
    };
    static size_t order[COUNT];
    uint64_t random = random_seed();
    random_order(&random, order, COUNT);
    for (size_t i = 0; i < COUNT; i++)
        PUT(queue, order[i], size, .delay_ns = (int64_t)(order[i] + 1) * MINUTE);
    time_pass((COUNT + 1) * MINUTE);
    for (uint64_t tag = 0; tag < COUNT; tag++)
        finish(queue, tag, 1);
}

SIZED_TEST(delays, a_batch_is_delayed_whole_and_keeps_its_order_and_options)
{
    uint64_t ids[50];
    put_batch_with(queue, COUNT_OF(ids), size,
                   PUT_OPTIONS(.delay_ns = HOUR, .priority = 9, .ids = ids, LABELLED));
    require_states(store, "jobs", .delayed = COUNT_OF(ids));
    time_pass(HOUR + SECOND);
    for (uint64_t tag = 0; tag < COUNT_OF(ids); tag++) {
        rlq_message message = take_exactly(queue, tag, 1);
        require(message.id == ids[tag] && message.priority == 9);
        require_label(inspect(queue, &message).headers);
    }
}

SIZED_TEST(delays, a_draft_s_delay_and_ttl_start_at_its_commit)
{
    uint64_t id = 0;
    rlq_put_options *options = PUT_OPTIONS(.delay_ns = HOUR, .ttl_ns = HOUR, .ids = &id);
    rlq_draft draft = draft_with(queue, 0, size, options);
    rlq_draft aborted = draft_with(queue, 1, size, options);
    *options = (rlq_put_options){0};
    time_pass(DAY);
    draft.size -= 8;
    require_ok(rlq_commit(queue, &draft));
    require_ok(rlq_abort(queue, &aborted));
    require_near(peek(queue, id).due_at_ns, wall_now_ns() + HOUR);
    require_near(peek(queue, id).expires_at_ns, wall_now_ns() + 2 * HOUR);
    time_pass(HOUR + SECOND);
    require_eq(take_exactly(queue, 0, 1).size, size - 8);
    require_states(store, "jobs", .taken = 1);
}

JOB_TEST(delays, a_time_of_delivery_is_a_delay_unless_it_has_passed)
{
    uint64_t id = PUT(queue, 1, size, .deliver_at_ns = wall_now_ns() + HOUR);
    require_near(peek(queue, id).due_at_ns, wall_now_ns() + HOUR);
    PUT(queue, 0, size, .deliver_at_ns = wall_now_ns() - DAY);
    consume_all(queue, 1, size);
    time_pass(HOUR + SECOND);
    finish(queue, 1, 1);
}

SIZED_TEST(delays, a_release_may_have_one_or_none)
{
    rlq_message message = put_taken(queue, 0, size);
    require_ok(rlq_release_after(queue, &message, 0));
    message = take(queue);
    require_ok(rlq_release_after(queue, &message, HOUR));
    churn(queue, size);
    time_pass(59 * MINUTE);
    require_empty(queue);
    time_pass(2 * MINUTE);
    require_eq(take_exactly(queue, 0, 3).id, message.id);
}

SIZED_TEST(delays, an_aligned_body_stays_aligned_through_a_delay, .alignment = 64)
{
    PUT(queue, 0, size, .delay_ns = HOUR, LABELLED);
    for (uint32_t attempt = 1; attempt <= 3; attempt++) {
        time_pass(HOUR + SECOND);
        rlq_message message = take_exactly(queue, 0, attempt);
        require_eq((uintptr_t)message.data % (size > 2 * KIB ? 1024 : 64), 0);
        require_ok(rlq_fail(queue, &message, "odd"));
    }
}

/* These use the true clock, and a producer that has gone before anything is due. */

enum {
    TIMED = 100
};

static pid_t put_due_times_once_asleep(void)
{
    pid_t consumer = getpid();
    pid_t producer = child_fork();
    if (producer == 0) {
        uint64_t random = random_seed();
        rlq_queue *queue = jobs_open();
        PUT(queue, 0, SMALL, .delay_ns = HOUR);
        await_sleep(consumer);
        for (int i = 0; i < TIMED; i++) {
            int64_t delay_ns = 1 + (int64_t)random_below(&random, 200 * MILLISECOND);
            PUT(queue, (uint64_t)(now_ns() + delay_ns), i % 2 ? SMALL : LARGE,
                .delay_ns = delay_ns);
        }
        _exit(0);
    }
    return producer;
}

static void require_not_early(rlq_message message)
{
    require_ge(now_ns(), tag_of(&message));
}

JOB_TEST(delays, a_waiting_consumer_gets_each_and_none_early)
{
    pid_t producer = put_due_times_once_asleep();
    for (int i = 0; i < TIMED; i++)
        require_not_early(take_within(queue, RLQ_FOREVER));
    child_join(producer);
}

JOB_TEST(delays, a_consumer_that_never_waits_gets_each_and_none_early)
{
    pid_t producer = put_due_times_once_asleep();
    for (int i = 0; i < TIMED; i++)
        require_not_early(take_soon(queue));
    child_join(producer);
}

JOB_TEST(delays, a_poller_s_descriptor_tells_of_each_and_of_none_early)
{
    rlq_poller *poller = poller_watching(store, queue, RLQ_POLL_MESSAGE);
    pid_t producer = put_due_times_once_asleep();
    for (int taken = 0; taken < TIMED;) {
        struct pollfd watched = {rlq_poller_fd(poller), POLLIN, 0};
        require_eq(TEMP_FAILURE_RETRY(poll(&watched, 1, PATIENCE_NS / MILLISECOND)), 1);
        for (; rlq_poller_wait(poller, 0, &(rlq_poll_event){0}, 1, &(size_t){0}) == 0; taken++)
            require_not_early(take(queue));
    }
    child_join(producer);
}
