/* Calls that trim, sort or drop a queue, stopped while a rival does what could catch them out. */
#include "tests/crash/rounds.h"
#include "tests/crash/tracked.h"

#include <ringlane/admin.h>

#include <inttypes.h>
#include <signal.h>

#define RETURNED 24

static char body[1000];

static rlq_queue *open_jobs(const rlq_queue_options *options)
{
    rlq_queue *queue;
    REQUIRE_OK(rlq_queue_open(store, "jobs", options, &queue));
    return queue;
}

static uint64_t count_ready(void)
{
    rlq_queue_stats stats = {.struct_size = sizeof stats};
    REQUIRE_OK(rlq_stat(store, "jobs", &stats));
    return stats.ready;
}

static void put_with(uint32_t priority)
{
    REQUIRE_OK(rlq_put(open_jobs(NULL), body, sizeof body,
                       OPTIONS(rlq_put_options, .priority = priority)));
}

static void put_low(void)
{
    traps_expose();
    put_with(0);
}

static void put_high(void)
{
    traps_expose();
    put_with(5);
}

/* The first has picked its next message before the second's arrives ahead of that. */
ROUNDS(two_trimmers_that_pick_different_messages_discard_only_one)
{
    open_jobs(OPTIONS(rlq_queue_options, .flags = RLQ_QUEUE_MEMORY, .max_ready = 2));
    put_with(0);
    put_with(0);
    struct actor first = run_to(put_low, "overflow.found", SIGSTOP);
    go_on_to(first, "overflow.picked", SIGSTOP);
    struct actor second = run_to(put_high, "overflow.found", SIGSTOP);
    actor_finish(first);
    actor_finish(second);
    REQUIRE(count_ready() == 2, "%" PRIu64 " are ready", count_ready());
    return false;
}

static void drop_if_empty(void)
{
    traps_expose();
    REQUIRE_OK_OR(-ENOTEMPTY, rlq_drop_if(store, "jobs", RLQ_IF_EMPTY, NULL));
}

ROUNDS(a_durable_put_either_stops_a_drop_if_empty_or_fails)
{
    rlq_queue *queue = open_jobs(NULL);
    struct actor dropper;
    if (!run_to_hit(drop_if_empty, hit, SIGSTOP, &dropper))
        return false;
    int rc = REQUIRE_OK_OR(-EIDRM, rlq_put(queue, body, sizeof body, NULL));
    REQUIRE(rc == 0 || rlq_queue_check(queue) == -EIDRM, "a put has left the drop undone");
    actor_finish(dropper);
    REQUIRE(rlq_queue_check(queue) == rc, "the put returned %d", rc);
    return true;
}

static int *put_result;

static void put_unless_dropped(void)
{
    rlq_queue *queue = open_jobs(NULL);
    traps_expose();
    *put_result = REQUIRE_OK_OR(-EIDRM, rlq_put(queue, body, sizeof body, NULL));
}

ROUNDS(a_drop_if_empty_either_sees_a_stopped_durable_put_or_fails_it)
{
    if (put_result == NULL)
        put_result = process_share(sizeof *put_result);
    open_jobs(NULL);
    struct actor producer;
    if (!run_to_hit(put_unless_dropped, hit, SIGSTOP, &producer))
        return false;
    int rc = REQUIRE_OK_OR(-ENOTEMPTY, rlq_drop_if(store, "jobs", RLQ_IF_EMPTY, NULL));
    actor_finish(producer);
    REQUIRE((rc == 0) == (*put_result != 0), "the drop returned %d and the put %d", rc,
            *put_result);
    return true;
}

static void compact(void)
{
    traps_expose();
    REQUIRE_OK(rlq_compact(store));
}

/* The sort moves them to segments that are newer than the checkpoint's walk. */
ROUNDS(a_checkpoint_misses_no_message_that_a_sort_moves)
{
    rlq_queue *queue = open_jobs(OPTIONS(rlq_queue_options, .flags = RLQ_QUEUE_SORT_RETURNS));
    rlq_message held[RETURNED];
    for (size_t i = 0; i < RETURNED; i++) {
        REQUIRE_OK(rlq_put(queue, body, sizeof body, NULL));
        REQUIRE_OK(rlq_take(queue, 0, &held[i]));
    }
    for (size_t i = RETURNED; i-- > 0;)
        REQUIRE_OK(rlq_release(queue, &held[i]));

    struct actor compactor;
    if (!run_to_hit(compact, 16 * hit, SIGSTOP, &compactor))
        return false;
    REQUIRE_OK(rlq_take(queue, 0, held));
    actor_finish(compactor);
    leave_store();
    cut_power();
    REQUIRE(count_ready() == RETURNED, "%" PRIu64 " have survived", count_ready());
    return true;
}

ROUNDS(a_slow_recovery_does_not_use_up_a_queue_s_max_unused_time)
{
    open_jobs(OPTIONS(rlq_queue_options, .max_unused_ns = 10 * SECOND));
    put_with(0);
    leave_store();

    trap_set(trap_point_named("transfer.pending"), 1, SIGSTOP);
    struct actor loader = actor_fork();
    if (loader.pid == 0) {
        traps_expose();
        cut_power();
        _exit(0);
    }
    actor_await(loader, SIGSTOP);
    sleep_ns(20 * SECOND);
    actor_finish(loader);
    store = tracked_store(0);
    sleep_ns(SECOND);
    REQUIRE(count_ready() == 1, "the message has gone");
    return false;
}
