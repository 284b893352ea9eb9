/* Innocent messages that were held beside a poison one do not run out with it. */
#include "support/job_suite.h"

enum {
    MESSAGES = 8,
    POISON = 3
};

enum loss {
    LOSS_DEATH,
    LOSS_CLOSE,
    LOSS_TTR,
    LOSS_RELEASE_ALL,
    LOSSES
};

/* Takes one batch, or single messages for as long as it may. */
static size_t gather(rlq_queue *queue, bool as_batch, rlq_message held[MESSAGES])
{
    size_t count = 0;
    if (as_batch) {
        require_ok(rlq_take_batch(queue, 0, held, MESSAGES, &count));
        return count;
    }
    int rc = -EAGAIN;
    while (count < MESSAGES && (rc = rlq_take(queue, 0, &held[count])) == 0)
        count++;
    require(count > 0 && (rc == 0 || rc == -EAGAIN || rc == -ENOBUFS));
    return count;
}

/* A worker's round: it acks all that it gathered, unless the poison is among them. */
static void work(rlq_queue *queue, bool as_batch)
{
    rlq_message held[MESSAGES];
    size_t count = gather(queue, as_batch, held);
    for (size_t i = 0; i < count; i++) {
        if (tag_of(&held[i]) == POISON)
            return;
    }
    require_ok(rlq_ack_batch(queue, held, count));
}

static void work_and_lose_the_rest(rlq_store *store, bool as_batch, enum loss loss)
{
    if (loss == LOSS_DEATH) {
        pid_t child = child_fork();
        if (child == 0) {
            work(jobs_open(), as_batch);
            _exit(0);
        }
        child_join(child);
        await(stats_of(store, "jobs").taken == 0);
        return;
    }
    rlq_queue *queue = queue_open(store, "jobs");
    work(queue, as_batch);
    if (loss == LOSS_TTR)
        time_pass(HOUR + SECOND);
    if (loss == LOSS_RELEASE_ALL)
        require_ok(rlq_release_all(queue));
    await(loss == LOSS_CLOSE || stats_of(store, "jobs").taken == 0);
    rlq_queue_close(queue);
}

static void require_only_the_poison_runs_out(rlq_store *store, rlq_queue *queue, size_t size,
                                             bool as_batch)
{
    for (enum loss loss = 0; loss < LOSSES; loss++) {
        uint64_t ids[MESSAGES];
        put_batch_with(queue, MESSAGES, size, PUT_OPTIONS(.ids = ids));
        for (int round = 0; stats_of(store, "jobs").ready > 0; round++) {
            require_le(round, 3 * MESSAGES);
            work_and_lose_the_rest(store, as_batch, loss);
        }
        require_states(store, "jobs", .buried = 1);
        require_le(peek(queue, ids[POISON]).attempts, stats_of(store, "jobs").max_attempts + 1);
        require_ok(rlq_delete(queue, ids[POISON]));
    }
    require_eq(stats_of(store, "jobs").total_acked, LOSSES * (MESSAGES - 1));
}

SIZED_TEST(suspects, innocents_in_a_batch_survive_with_one_attempt, .max_attempts = 1,
           .ttr_ns = HOUR)
{
    require_only_the_poison_runs_out(store, queue, size, true);
}

SIZED_TEST(suspects, innocents_in_a_batch_survive_with_three, .max_attempts = 3, .ttr_ns = HOUR)
{
    require_only_the_poison_runs_out(store, queue, size, true);
}

SIZED_TEST(suspects, innocents_taken_singly_survive_with_one_attempt, .max_attempts = 1,
           .ttr_ns = HOUR)
{
    require_only_the_poison_runs_out(store, queue, size, false);
}

SIZED_TEST(suspects, innocents_taken_singly_survive_with_three, .max_attempts = 3, .ttr_ns = HOUR)
{
    require_only_the_poison_runs_out(store, queue, size, false);
}

/* Leaves the tags 0 and 1 as suspects, with 2 and 3 undelivered behind them. */
static void make_two_suspects(rlq_queue *queue, size_t size)
{
    put_many(queue, 4, size);
    take(queue);
    take(queue);
    require_ok(rlq_release_all(queue));
}

SIZED_TEST(suspects, each_is_a_batch_of_its_own)
{
    make_two_suspects(queue, size);
    static const size_t expected[] = {1, 1, 2};
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        rlq_message held[MESSAGES];
        require_eq(gather(queue, true, held), expected[i]);
        require_eq(tag_of(&held[0]), i);
    }
}

SIZED_TEST(suspects, one_does_not_join_a_batch_that_a_higher_lane_began)
{
    make_two_suspects(queue, size);
    PUT(queue, 9, size, .priority = 1);
    rlq_message held[MESSAGES];
    require_eq(gather(queue, true, held), 1);
    require_eq(tag_of(&held[0]), 9);
}

SIZED_TEST(suspects, on_its_last_attempt_one_is_held_alone, .max_attempts = 2)
{
    rlq_queue *busy = jobs_open();
    rlq_message unrelated = put_taken(busy, 9, size);
    make_two_suspects(queue, size);
    require_error(rlq_take(busy, PATIENCE_NS, &(rlq_message){0}), ENOBUFS, "alone");

    rlq_message suspect = take_exactly(queue, 0, 2);
    require_ok(rlq_ack(busy, &unrelated));
    finish(busy, 1, 2);
    require_error(rlq_take(queue, PATIENCE_NS, &(rlq_message){0}), ENOBUFS, "alone");
    require_ok(rlq_ack(queue, &suspect));
    take_exactly(queue, 2, 1);
    take_exactly(queue, 3, 1);
}
