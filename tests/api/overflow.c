/* Limits on ready messages, a ttl of RLQ_AT_ONCE, and queues with fewer lanes. */
#include "support/exchanges.h"
#include "support/job_suite.h"

#define REFUSING .overflow = RLQ_OVERFLOW_REFUSE

/* Acks all that is ready. */
static struct path tags_in(rlq_queue *queue)
{
    struct path text = {""};
    for (rlq_message message; rlq_take(queue, 0, &message) == 0;) {
        text = path_format("%s%lu", text.text, tag_of(&message));
        require_ok(rlq_ack(queue, &message));
    }
    return text;
}

#define require_tags(queue, expected) require_text(tags_in(queue).text, expected)

SIZED_TEST(overflow, the_head_makes_way_and_is_dead_lettered, .max_ready = 2,
           .dead_letter = "failed")
{
    put_many(queue, 3, size);
    rlq_draft draft = draft_of(queue, 3, size);
    require_ok(rlq_commit(queue, &draft));

    rlq_queue *failed = queue_open(store, "failed");
    rlq_message letter = take_exactly(failed, 0, 1);
    require_eq(inspect(failed, &letter).cause, RLQ_CAUSE_OVERFLOWED);
    require_tags(failed, "1");
    require_tags(queue, "23");
    rlq_queue_stats stats = stats_of(store, "jobs");
    require(stats.total_dropped == 2 && stats.total_dead_lettered == 2 && stats.total_acked == 2);
}

JOB_TEST(overflow, the_head_is_the_highest_lane_s_and_a_batch_is_trimmed_too, .max_ready = 3)
{
    PUT(queue, 9, SMALL, .priority = 5);
    put_batch_with(queue, 5, SMALL, NULL);
    require_tags(queue, "234");
}

static void require_only_ready_count(rlq_store *store, rlq_queue *queue, size_t size)
{
    rlq_message held = put_taken(queue, 0, size);
    put_buried(queue, 1, size);
    PUT(queue, 2, size, .delay_ns = HOUR);
    put(queue, 3, size);
    put(queue, 4, size);
    require_states(store, "jobs", .ready = 2, .taken = 1, .delayed = 1, .buried = 1);

    require_ok(rlq_release(queue, &held));
    time_pass(DAY);
    require_states(store, "jobs", .ready = 2, .buried = 1);
    require_tags(queue, "42");
}

SIZED_TEST(overflow, only_ready_messages_count, .max_ready = 2)
{
    require_only_ready_count(store, queue, size);
}

SIZED_TEST(overflow, only_ready_bytes_count)
{
    require_ok(rlq_configure(store, "jobs", QUEUE_OPTIONS(.max_ready_bytes = 2 * size)));
    require_only_ready_count(store, queue, size);
    put(queue, 5, 2 * size + 1);
    require_empty(queue);
}

JOB_TEST(overflow, what_a_consumer_has_room_for_is_spared, .max_ready = 2)
{
    require_ok(rlq_consume(queue, 2));
    put_many(queue, 7, SMALL);
    require_tags(queue, "0156");

    require_ok(rlq_configure(store, "jobs",
                             QUEUE_OPTIONS(.max_ready = RLQ_UNLIMITED, .max_ready_bytes = SMALL)));
    put_many(queue, 7, SMALL);
    require_tags(queue, "016");
}

SIZED_TEST(overflow, a_consumer_that_has_room_but_never_takes_does_not_fill_the_store,
           .max_ready = 2)
{
    require_ok(rlq_consume(queue, 3));
    uint64_t used_bytes = info_of(store).used_bytes;
    for (uint64_t tag = 0; tag < 4000; tag++)
        put(queue, tag, size);
    require(info_of(store).used_bytes < used_bytes + 2 * MIB);
    require_states(store, "jobs", .ready = 5);
}

JOB_TEST(overflow, a_limit_of_zero_passes_only_what_is_taken_at_once, .max_ready = RLQ_ZERO)
{
    put(queue, 0, SMALL);
    require_ok(rlq_consume(queue, 1));
    rlq_message held = put_taken(queue, 1, SMALL);
    put(queue, 2, SMALL);
    require_ok(rlq_ack(queue, &held));
    put(queue, 3, SMALL);
    require_states(store, "jobs", .ready = 1);
    require_ok(rlq_stop_consuming(queue));
    require_states(store, "jobs", 0);
    require_eq(stats_of(store, "jobs").total_dropped, 3);
    require_eq(stats_of(store, "jobs").max_ready, RLQ_ZERO);
}

JOB_TEST(overflow, a_sweep_trims_after_a_lower_limit, .dead_letter = "failed")
{
    put_many(queue, 3, SMALL);
    require_ok(rlq_configure(store, "jobs", QUEUE_OPTIONS(.max_ready = 2)));
    rlq_message letter = take_within(queue_open(store, "failed"), PATIENCE_NS);
    require_eq(tag_of(&letter), 0);
}

JOB_TEST(overflow, an_expired_message_leaves_its_place_to_another, .max_ready = 1, REFUSING)
{
    PUT(queue, 0, SMALL, .ttl_ns = HOUR);
    time_pass(DAY);
    put(queue, 1, SMALL);
    require_eq(stats_of(store, "jobs").total_expired, 1);
}

SIZED_TEST(overflow, a_refusal_is_told_apart_from_a_full_queue_and_never_waits, .max_ready = 1,
           REFUSING, .dead_letter = "failed")
{
    rlq_message held = put_taken(queue, 0, size);
    put(queue, 1, size);
    require_error(try_put(queue, 2, size, NULL), EDQUOT, "no more than 1 messages");
    rlq_draft draft = draft_of(queue, 3, size);
    require_error(rlq_commit(queue, &draft), EDQUOT, "refused");
    require_ok(rlq_abort(queue, &draft));
    require_ok(rlq_release(queue, &held));
    require_tags(queue, "01");
    require_eq(stats_of(store, "jobs").total_refused, 2);
    require_states(store, "failed", 0);
}

DEFINE_JOB_TEST(overflow, a_refused_message_can_be_dead_lettered, PUBLISHED_SIZES,
                .max_ready_bytes = RLQ_ZERO, .overflow = RLQ_OVERFLOW_REFUSE_AND_DEAD_LETTER,
                .dead_letter_exchange = "events")
{
    require_error(try_put(queue, 0, size, NULL), EDQUOT, "0 bytes");
    rlq_queue *first = subscribe(store, "#");
    require_error(try_put(queue, 1, size, NULL), EDQUOT, "refused");
    rlq_queue *second = subscribe(store, "#");
    require_error(try_put(queue, 2, size, PUT_OPTIONS(LABELLED)), EDQUOT, "refused");
    require_tags(first, "12");

    rlq_message letter = take_exactly(second, 2, 1);
    require_eq(inspect(second, &letter).cause, RLQ_CAUSE_OVERFLOWED);
    require_label(inspect(second, &letter).headers);
    rlq_queue_stats stats = stats_of(store, "jobs");
    require(stats.total_refused == 3 && stats.total_dead_lettered == 2 && stats.total_put == 0);
}

DEFINE_JOB_TEST(overflow, the_other_queues_of_a_fanout_get_what_one_refuses, PUBLISHED_SIZES,
                .max_ready = 1, .max_messages = 5, REFUSING)
{
    rlq_exchange *events = events_open();
    rlq_queue *before = subscribe(store, "#");
    bind_queue(events, queue, "#");
    rlq_queue *after = subscribe_with(store, "#", QUEUE_OPTIONS(.max_ready = 1, .max_messages = 2));
    require_eq(publish(events, "", 0, size), 3);
    for (uint64_t tag = 1; tag <= 2; tag++) {
        uint32_t count;
        require_error(try_publish(events, "", tag, size, NULL, &count), EDQUOT, "'jobs'");
        require_eq(count, 2);
    }
    require_tags(before, "012");
    require_tags(queue, "0");
    require_tags(after, "2");
}

JOB_TEST(overflow, queues_that_overflow_into_each_other_come_to_rest, .max_ready = 1,
         .dead_letter = "other", .flags = RLQ_QUEUE_DISCARD_UNROUTED)
{
    require_ok(rlq_configure(store, "other", QUEUE_OPTIONS(.max_ready = 1, .dead_letter = "jobs")));
    put_many(queue, 9, SMALL);
    require_states(store, "jobs", .ready = 1);
    require_states(store, "other", .ready = 1, .buried = 7);
}

static int has_had_a_flood(const rlq_queue_stats *stats, void *context)
{
    (void)context;
    return stats->total_put > 10000;
}

JOB_TEST(overflow, many_queues_that_all_overflow_into_each_other_come_to_rest_soon)
{
    rlq_exchange *events = events_open();
    for (int i = 0; i < 9; i++)
        queue = subscribe_with(store, "#",
                               QUEUE_OPTIONS(.max_ready = 1, .dead_letter_exchange = "events",
                                             .flags = RLQ_QUEUE_DISCARD_UNROUTED));
    require_eq(publish(events, "", 0, SMALL), 9);
    put(queue, 1, SMALL);
    require_eq(rlq_list(store, has_had_a_flood, NULL), 0);
}

JOB_TEST(overflow, rival_producers_never_trim_too_much, .max_ready = 100)
{
    pid_t children[3];
    for (size_t i = 0; i < COUNT_OF(children); i++) {
        if ((children[i] = child_fork()) == 0) {
            queue = jobs_open();
            child_stop();
            put_many(queue, 5000, SMALL);
            _exit(0);
        }
    }
    children_start(children, COUNT_OF(children));
    children_join(children, COUNT_OF(children));
    require_states(store, "jobs", .ready = 100);
    require_eq(stats_of(store, "jobs").total_dropped, 3 * 5000 - 100);
}

/* A ttl of 0 ------------------------------------------------------------------ */

SIZED_TEST(overflow, a_ttl_of_zero_expires_unless_a_consumer_has_room, .ttl_ns = RLQ_AT_ONCE,
           .dead_letter = "failed")
{
    rlq_queue *failed = queue_open(store, "failed");
    put(queue, 0, size);
    require_tags(failed, "0");

    require_ok(rlq_consume(queue, 1));
    put(queue, 1, size);
    put(queue, 2, size);
    rlq_message held = take_exactly(queue, 1, 1);
    require_ok(rlq_release(queue, &held));
    require_empty(queue);
    require_tags(failed, "12");

    put(queue, 3, size);
    time_pass(MINUTE);
    require_empty(queue);
    require_eq(stats_of(store, "jobs").total_expired, 4);
}

JOB_TEST(overflow, a_waiting_take_has_room_for_a_message_with_a_ttl_of_zero)
{
    PUT(queue, 0, SMALL, .ttl_ns = RLQ_AT_ONCE);
    pid_t child = child_fork();
    if (child == 0) {
        rlq_message message = take_within(jobs_open(), PATIENCE_NS);
        require_eq(tag_of(&message), 1);
        _exit(0);
    }
    await(stats_of(store, "jobs").waiting_consumers == 1);
    PUT(queue, 1, SMALL, .ttl_ns = RLQ_AT_ONCE);
    child_join(child);
}

/* Lanes ----------------------------------------------------------------------- */

SIZED_TEST(overflow, a_queue_with_one_lane_is_plain_fifo, .lane_count = 1)
{
    PUT(queue, 0, size, .priority = 0);
    require_ok(try_put(queue, 1, size, PUT_OPTIONS(.priority = 9)));
    rlq_draft draft = draft_with(queue, 2, size, PUT_OPTIONS(.priority = 200));
    require_ok(rlq_commit(queue, &draft));
    PUT(queue, 3, size, .priority = 255, LABELLED);
    require_tags(queue, "0123");
}

DEFINE_JOB_TEST(overflow, each_queue_clamps_for_itself_and_the_priority_travels_on, PUBLISHED_SIZES,
                .lane_count = 3, .dead_letter = "failed")
{
    rlq_queue *queues[] = {bind_queue(events_open(), queue, "#"), subscribe(store, "#"),
                           queue_open(store, "failed")};
    PUBLISH(events_open(), "", 0, size, .priority = 9);
    for (size_t i = 0; i < COUNT_OF(queues); i++) {
        rlq_message message = take(queues[i]);
        require_eq(message.priority, i == 0 ? 2 : 9);
        require_eq(inspect(queues[i], &message).put_priority, 9);
        require_ok(rlq_reject(queues[i], &message, NULL));
    }
}

TEST(overflow, the_settings_and_a_clamped_priority_survive_a_reboot)
{
    const rlq_queue_options *options =
        QUEUE_OPTIONS(.lane_count = 2, .max_ready = 1, .max_ready_bytes = MIB, REFUSING);
    uint64_t id = PUT(durable_open_with(store_open(0), "jobs", options), 0, SMALL, .priority = 7);
    durable_open_with(store_open(0), "brief", QUEUE_OPTIONS(.ttl_ns = RLQ_AT_ONCE));

    rlq_store *store = power_cycle();
    rlq_queue *queue = durable_open_with(store, "jobs", options);
    require(peek(queue, id).priority == 1 && peek(queue, id).put_priority == 7);
    require_error(try_put(queue, 1, SMALL, NULL), EDQUOT, "refused");
    require_eq(stats_of(store, "brief").ttl_ns, RLQ_AT_ONCE);
    require_error(rlq_queue_open(store, "jobs", QUEUE_OPTIONS(.max_ready = RLQ_ZERO), &queue),
                  EEXIST, "max_ready 1, not 0");
    require_error(rlq_queue_open(store, "jobs", QUEUE_OPTIONS(.lane_count = 257), &queue), EINVAL,
                  "lane_count");
    require_error(rlq_queue_open(store, "jobs", QUEUE_OPTIONS(.overflow = 4), &queue), EINVAL,
                  "overflow");
}
