/* Queues that vanish with their owner, and what a drop does to jobs. */
#include "support/job_suite.h"

#define OWNED QUEUE_OPTIONS(.flags = RLQ_QUEUE_MEMORY | RLQ_QUEUE_OWNED)

static bool exists(rlq_store *store, const char *name)
{
    return rlq_stat(store, name, OPTIONS(rlq_queue_stats)) == 0;
}

JOB_TEST(owned, the_queue_must_be_new)
{
    require_error(rlq_queue_open(store, "jobs", OWNED, &queue), EEXIST, "exists");
    queue_open_with(store, "replies", OWNED);
    require_error(rlq_queue_open(store, "replies", OWNED, &queue), EEXIST, "exists");
    require_eq(stats_of(store, "replies").flags, RLQ_QUEUE_MEMORY | RLQ_QUEUE_OWNED);
    require_eq(stats_of(store, "jobs").flags, RLQ_QUEUE_MEMORY);
}

SIZED_TEST(owned, others_use_it_until_the_owner_s_handle_closes)
{
    rlq_queue *owner = queue_open_with(store, "replies", OWNED);
    rlq_queue_close(queue_open(store, "replies"));
    rlq_queue *guest = queue_open(store_open(0), "replies");
    put_many(guest, 2, size);
    finish(owner, 0, 1);
    rlq_message held = take(guest);

    rlq_queue_close(owner);
    require(!exists(store, "replies"));
    require_error(try_put(guest, 0, size, NULL), EIDRM, "dropped");
    require_body(&held, 1, size);
    require_ok(rlq_ack(guest, &held));
    require_empty(queue_open_with(store, "replies", OWNED));
}

static pid_t owner_start(void)
{
    pid_t owner = child_fork();
    if (owner == 0) {
        queue_open_with(store_open(0), "replies", OWNED);
        child_stop();
        _exit(0);
    }
    child_await_stop(owner);
    return owner;
}

JOB_TEST(owned, a_stopped_owner_keeps_it_and_a_dead_one_s_waiters_are_woken)
{
    pid_t owner = owner_start();
    rlq_queue *guest = queue_open(store, "replies");
    require_error(rlq_take(guest, RECOVERY_NS, &(rlq_message){0}), EAGAIN, "");
    child_kill(owner);
    require_error(rlq_take(guest, PATIENCE_NS, &(rlq_message){0}), EIDRM, "dropped");
    require(!exists(store, "replies"));
}

JOB_TEST(owned, a_restarted_owner_can_have_the_name_at_once)
{
    for (int restart = 0; restart < 5; restart++)
        child_kill(owner_start());
    queue_open_with(store, "replies", OWNED);
    require_eq(info_of(store).queues, 2);
}

JOB_TEST(owned, an_old_owner_does_not_drop_a_new_queue_of_that_name)
{
    pid_t dying = owner_start();
    require_ok(rlq_drop(store, "replies"));
    rlq_queue *closing = queue_open_with(store, "replies", OWNED);
    require_ok(rlq_drop(store, "replies"));
    rlq_queue *successor = queue_open(store, "replies");

    rlq_queue_close(closing);
    child_kill(dying);
    await(info_of(store).clients == 1);
    require_working(successor);
}

JOB_TEST(owned, a_forked_child_that_closes_the_handle_does_not_drop_it)
{
    rlq_queue *owner = queue_open_with(store, "replies", OWNED);
    pid_t child = child_fork();
    if (child == 0) {
        rlq_queue_close(owner);
        store_close(store);
        _exit(0);
    }
    child_join(child);
    require_working(owner);
}

SIZED_TEST(owned, everything_in_it_is_freed_with_it)
{
    uint64_t first_bytes = 0;
    for (int round = 0; round < 30; round++) {
        rlq_queue *owner = queue_open_with(store, "replies", OWNED);
        for (uint32_t tag = 0; tag < 50; tag++) {
            put_buried(owner, tag, size);
            PUT(owner, tag, size, .delay_ns = HOUR, .priority = tag,
                .dedup_key = FORMAT("%u", tag));
            require_ok(
                rlq_schedule(owner, FORMAT("%u", tag), "", 0, SCHEDULE_OPTIONS(.period_ns = HOUR)));
        }
        put_taken(owner, 0, size);
        rlq_queue_close(owner);
        first_bytes = round == 0 ? info_of(store).used_bytes : first_bytes;
    }
    require_le(info_of(store).used_bytes, first_bytes + 16 * KIB);
}

SIZED_TEST(owned, after_a_drop_leases_can_be_settled_and_nothing_else_works)
{
    rlq_message held[BY_ACK_AND_PUT];
    for (enum settlement how = 0; how < COUNT_OF(held); how++)
        held[how] = put_taken(queue, how, size);
    uint64_t id = put_buried(queue, 9, size);
    require_ok(rlq_drop(store, "jobs"));

    for (enum settlement how = 0; how < COUNT_OF(held); how++) {
        require_body(&held[how], how, size);
        require_ok(settle(queue, &held[how], how));
    }
    require_error(rlq_peek(queue, id, OPTIONS(rlq_details)), EIDRM, "dropped");
    require_error(rlq_kick(queue, id), EIDRM, "dropped");
    require_error(rlq_purge(queue, NOT_TAKEN, NULL), EIDRM, "dropped");
    require_error(rlq_schedule(queue, "tick", "", 0, SCHEDULE_OPTIONS(.period_ns = HOUR)), EIDRM,
                  "dropped");
}
