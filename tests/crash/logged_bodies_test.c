/* A live message finds its shared body in the log, whoever stops or dies meanwhile. */
#include "tests/crash/body.h"
#include "tests/crash/rounds.h"

#include <ringlane/admin.h>

#include <signal.h>
#include <stdio.h>

/* So many share a body of this size, which fills more than a frame and less than a segment. */
#define QUEUES 4
#define BODY_BYTES (17 * KIB)

#define ASYNC OPTIONS(rlq_put_options, .flags = RLQ_PUT_ASYNC)

static const char *name_of(int queue)
{
    static char name[16];
    (void)snprintf(name, sizeof name, "%d", queue);
    return name;
}

static void bind_queues(int count)
{
    bodies_create();
    rlq_exchange *exchange = open_exchange("events");
    for (int i = 0; i < count; i++)
        rlq_queue_close(open_bound(exchange, name_of(i), NULL));
}

static void publish_body(uint32_t number, const rlq_put_options *options)
{
    static char body[BODY_BYTES];
    body_write(body, sizeof body, number);
    REQUIRE_OK(rlq_publish(open_exchange("events"), "", body, sizeof body, options, NULL));
}

/* Its handles stay open, since closing would flush. */
static void consume_from_each(uint32_t number)
{
    for (int i = 0; i < QUEUES; i++) {
        rlq_queue *queue;
        rlq_message message;
        REQUIRE_OK(rlq_queue_open(store, name_of(i), NULL, &queue));
        REQUIRE(rlq_take(queue, 0, &message) == 0 && message.size == BODY_BYTES &&
                    body_is_intact(message.data, message.size, number),
                "the queue %d does not have the body %u", i, number);
        REQUIRE_OK(rlq_ack(queue, &message));
    }
}

#define SPLIT_BODIES 8

static void publish_over_segments(void)
{
    for (uint32_t number = 0; number < SPLIT_BODIES; number++)
        publish_body(number, NULL);
}

ROUNDS(a_shared_body_that_the_end_of_a_segment_splits_reaches_every_queue)
{
    bind_queues(QUEUES);
    leave_store();
    actor_await(start(publish_over_segments), 0);

    cut_power();
    for (uint32_t number = 0; number < SPLIT_BODIES; number++)
        consume_from_each(number);
    return false;
}

static void publish_first_body(void)
{
    traps_expose();
    publish_body(1, NULL);
}

/* With no thread, the caller would do its work at once, and replace the stopped flusher. */
static void leave_flushing_to_others(void)
{
    atomic_store(&store->log.is_serving_itself, true);
}

static void replace_the_body(void)
{
    leave_flushing_to_others();
    consume_from_each(1);
    publish_body(2, ASYNC);
}

/*
 * The second body gets the pages of the first, before that is read or between its parts. So the
 * flusher must not finish the first, and must go on to the acks.
 */
ROUNDS(a_shared_body_is_not_taken_for_the_one_whose_block_it_reuses)
{
    bind_queues(QUEUES);
    leave_store();
    struct actor flusher =
        run_to(publish_first_body, hit == 1 ? "flush.tail_read" : "writer.body_read", SIGSTOP);
    actor_await(start(replace_the_body), 0);
    actor_finish(flusher);

    cut_power();
    consume_from_each(2);
    return hit == 1;
}

static void compact(void)
{
    traps_expose();
    REQUIRE_OK(rlq_compact(store));
}

static void release_in_each(void)
{
    for (int i = 0; i < QUEUES; i++) {
        rlq_queue *queue;
        rlq_message message;
        REQUIRE_OK(rlq_queue_open(store, name_of(i), NULL, &queue));
        REQUIRE_OK(rlq_take(queue, 0, &message));
        REQUIRE_OK(rlq_release(queue, &message));
    }
}

static void retry_and_publish(void)
{
    release_in_each();
    publish_body(2, NULL);
}

static void compact_around_others(const char *point)
{
    bind_queues(QUEUES);
    leave_store();
    actor_await(start(publish_first_body), 0);
    struct actor compactor = run_to(compact, point, SIGSTOP);
    actor_await(start(retry_and_publish), 0);
    actor_finish(compactor);

    cut_power();
    consume_from_each(1);
    consume_from_each(2);
}

ROUNDS(a_shared_body_outlasts_a_checkpoint_during_which_its_messages_move)
{
    static const char *const points[] = {"upkeep.checkpoint_begun", "upkeep.bodies_copied",
                                         "upkeep.records_copied"};
    compact_around_others(points[hit - 1]);
    return (size_t)hit < LENGTH(points);
}

/* Its record is then before the checkpoint's start, and those of some messages are after it. */
ROUNDS(a_shared_body_outlasts_a_checkpoint_in_the_middle_of_its_publish)
{
    bind_queues(QUEUES);
    leave_store();
    struct actor publisher = run_to(publish_first_body,
                                    hit == 1   ? "bodies.labelled"
                                    : hit == 2 ? "fanout.filled"
                                               : "publish.queue_reached",
                                    SIGSTOP);
    actor_await(start(compact), 0);
    actor_finish(publisher);

    cut_power();
    consume_from_each(1);
    return hit < 3;
}
