/* The log refers to an earlier copy of a shared body only if a reader will find that body there. */
#include "tests/crash/body.h"
#include "tests/crash/rounds.h"

#include <signal.h>
#include <stdio.h>

/* So many share a body of this size, which fills more than a frame and less than a segment. */
#define QUEUES 4
#define BODY_BYTES (17 * KIB)

#define ASYNC OPTIONS(rlq_put_options, .flags = RLQ_PUT_ASYNC)

static bool names_collide;

uint32_t __real_heap_shared_name(const struct heap *heap, block_ref ref);

uint32_t __wrap_heap_shared_name(const struct heap *heap, block_ref ref)
{
    uint32_t name = __real_heap_shared_name(heap, ref);
    return names_collide ? name != 0 : name;
}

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

static void publish_second_body(void)
{
    leave_flushing_to_others();
    publish_body(2, ASYNC);
}

static void replace_both_bodies(void)
{
    leave_flushing_to_others();
    consume_from_each(1);
    consume_from_each(2);
    publish_body(3, ASYNC);
}

static void sync_everything(void)
{
    REQUIRE_OK(rlq_sync(rlq_exchange_handle(open_exchange("events")), RLQ_EVERYTHING, RLQ_FOREVER));
}

/*
 * A flusher that finds the second body gone goes on to the third. That has the pages, the size and
 * the name of the first, which it has just written.
 */
ROUNDS(a_shared_body_is_not_taken_for_the_one_whose_block_it_reuses)
{
    names_collide = true;
    bind_queues(QUEUES);
    leave_store();
    struct actor flusher = run_to(publish_first_body, "flush.turn_taken", SIGSTOP);
    actor_await(start(publish_second_body), 0);

    trap_set(trap_point_named("writer.body_read"), hit, SIGSTOP);
    kill(flusher.pid, SIGCONT);
    bool is_reading = actor_next_signal(flusher) != 0;
    REQUIRE(is_reading || hit > 3, "the flusher did not read both bodies");
    actor_await(start(replace_both_bodies), 0);
    if (is_reading)
        actor_finish(flusher);
    actor_await(start(sync_everything), 0);

    cut_power();
    consume_from_each(3);
    return is_reading;
}

static int unseen_shares;
static int most_unseen_shares;

bool __real_heap_share(const struct heap *heap, block_ref from, uint32_t owner,
                       _Atomic uint64_t *claim, struct block *out);
void __real_store_dir_show_progress(const struct store_dir *dir);

bool __wrap_heap_share(const struct heap *heap, block_ref from, uint32_t owner,
                       _Atomic uint64_t *claim, struct block *out)
{
    unseen_shares++;
    most_unseen_shares = MAX(unseen_shares, most_unseen_shares);
    return __real_heap_share(heap, from, owner, claim, out);
}

void __wrap_store_dir_show_progress(const struct store_dir *dir)
{
    unseen_shares = 0;
    __real_store_dir_show_progress(dir);
}

/* One segment may stand for gigabytes, and others who open the store wait only for progress. */
ROUNDS(a_shared_body_is_loaded_into_many_queues_with_signs_of_progress)
{
    const int queues = 40;
    bind_queues(queues);
    leave_store();
    actor_await(start(publish_over_segments), 0);

    cut_power();
    REQUIRE(most_unseen_shares > 0 && most_unseen_shares < queues / 2,
            "a recovery loaded %d bodies with no sign of progress", most_unseen_shares);
    return false;
}
