/* Named messages that repeat. */
#include "support/job_suite.h"

#define SCHEDULE(queue, name, tag, size, ...)                                                      \
    schedule_with(queue, name, tag, size, SCHEDULE_OPTIONS(__VA_ARGS__))

static void schedule_with(rlq_queue *queue, const char *name, uint64_t tag, size_t size,
                          const rlq_schedule_options *options)
{
    char body[LARGE];
    body_write(body, tag, size);
    require_ok(rlq_schedule(queue, name, body, size, options));
}

static int copy_info(const rlq_schedule_info *schedule, void *out)
{
    *(rlq_schedule_info *)out = *schedule;
    return 1;
}

/* Of the first by name. Its pointers are no longer valid. */
static rlq_schedule_info first_schedule(rlq_queue *queue)
{
    rlq_schedule_info info;
    require_eq(rlq_list_schedules(queue, copy_info, &info), 1);
    return info;
}

/* Requires exactly one message after `wait_ns`, and none a minute before. */
static void require_firing_after(rlq_queue *queue, int64_t wait_ns, uint64_t tag)
{
    time_pass(wait_ns - MINUTE);
    require_empty(queue);
    time_pass(MINUTE);
    finish(queue, tag, 1);
    require_empty(queue);
}

SIZED_TEST(schedules, one_fires_each_period_until_its_count_is_used_up)
{
    SCHEDULE(queue, "tick", 5, size, .period_ns = HOUR, .count = 3);
    require_states(store, "jobs", 0);
    for (uint64_t fired = 0; fired < 3; fired++) {
        rlq_schedule_info info = first_schedule(queue);
        require(info.fired == fired && info.remaining == 3 - fired);
        require_near(info.next_at_ns, wall_now_ns() + HOUR);
        require_firing_after(queue, HOUR, 5);
        churn(queue, size);
    }
    time_pass(DAY);
    require_empty(queue);
    require_error(rlq_unschedule(queue, "tick"), ENOENT, "tick");
    rlq_queue_stats stats = stats_of(store, "jobs");
    require(stats.schedules == 0 && stats.memory_bytes == 0);
}

SIZED_TEST(schedules, each_message_is_new_and_has_the_schedule_s_options)
{
    SCHEDULE(queue, "tick", 5, size, .period_ns = DAY, .delay_ns = HOUR, .priority = 9,
             .ttl_ns = 3 * HOUR, LABELLED);
    uint64_t last_id = 0;
    for (int i = 0; i < 3; i++) {
        time_pass(i == 0 ? HOUR : DAY);
        rlq_message message = take_exactly(queue, 5, 1);
        rlq_details details = inspect(queue, &message);
        require(details.priority == 9 && details.id != last_id);
        require_label(details.headers);
        require_near(details.put_at_ns, wall_now_ns());
        require_near(details.expires_at_ns, wall_now_ns() + 3 * HOUR);
        last_id = details.id;
    }
}

JOB_TEST(schedules, missed_firings_put_one_message_and_the_usual_times_go_on)
{
    SCHEDULE(queue, "tick", 5, size, .period_ns = HOUR, .count = 10);
    time_pass(5 * HOUR + 20 * MINUTE);
    finish(queue, 5, 1);
    require_eq(first_schedule(queue).remaining, 9);
    require_firing_after(queue, 40 * MINUTE, 5);
}

SIZED_TEST(schedules, firings_that_meet_a_full_queue_put_one_message_once_there_is_room,
           .max_messages = 1)
{
    SCHEDULE(queue, "tick", 5, size, .period_ns = HOUR, .count = 10);
    put(queue, 0, size);
    for (int i = 0; i < 4; i++) {
        time_pass(HOUR);
        require_states(store, "jobs", .ready = 1);
    }
    finish(queue, 0, 1);
    time_pass(10 * MINUTE);
    finish(queue, 5, 1);
    require_eq(first_schedule(queue).remaining, 9);
    require_firing_after(queue, 50 * MINUTE, 5);
}

JOB_TEST(schedules, a_cron_fires_at_its_minutes_in_utc)
{
    date_shift(2 * HOUR - wall_now_ns() % DAY);
    SCHEDULE(queue, "tick", 5, size, .cron = "15,45 3 * * *");
    require_near(first_schedule(queue).next_at_ns % DAY, 3 * HOUR + 15 * MINUTE);
    require_firing_after(queue, HOUR + 15 * MINUTE + SECOND, 5);
    require_firing_after(queue, 30 * MINUTE, 5);
    require_firing_after(queue, DAY - 30 * MINUTE, 5);
    time_pass(10 * DAY + HOUR);
    finish(queue, 5, 1);
    require_firing_after(queue, DAY - HOUR, 5);
}

SIZED_TEST(schedules, declaring_one_again_keeps_its_time_unless_the_period_changes)
{
    SCHEDULE(queue, "tick", 1, size, .period_ns = HOUR);
    require_firing_after(queue, HOUR, 1);
    for (int start = 0; start < 4; start++) {
        time_pass(10 * MINUTE);
        SCHEDULE(jobs_open(), "tick", 2, size, .period_ns = HOUR);
    }
    require_eq(stats_of(store, "jobs").schedules, 1);
    require_eq(first_schedule(queue).fired, 0);
    require_firing_after(queue, 20 * MINUTE, 2);

    time_pass(30 * MINUTE);
    SCHEDULE(queue, "tick", 3, size, .period_ns = 2 * HOUR);
    require_firing_after(queue, 2 * HOUR, 3);
}

JOB_TEST(schedules, declaring_one_again_does_not_lose_a_firing_that_was_missed)
{
    SCHEDULE(queue, "tick", 1, size, .cron = "@daily");
    time_pass(DAY + SECOND);
    SCHEDULE(queue, "tick", 1, size, .cron = "@daily");
    finish(queue, 1, 1);
}

SIZED_TEST(schedules, removing_one_leaves_its_messages_and_other_schedules)
{
    SCHEDULE(queue, "a", 0, size, .period_ns = HOUR);
    SCHEDULE(queue, "b", 1, size, .period_ns = DAY);
    time_pass(HOUR);
    await_states(store, "jobs", .ready = 1);
    require_ok(rlq_unschedule(queue, "a"));
    require_error(rlq_unschedule(queue, "a"), ENOENT, "schedule");
    churn(queue_open(store, "other"), size);
    finish(queue, 0, 1);
    require_firing_after(queue, 23 * HOUR, 1);
}

static int check_listed(const rlq_schedule_info *schedule, void *context)
{
    uint64_t number = (*(uint64_t *)context)++;
    require_text(schedule->name, FORMAT("a/b %03lu", number));
    require_text(schedule->cron, number % 2 ? "@yearly" : "");
    require_eq(schedule->period_ns, number % 2 ? 0 : HOUR);
    require(schedule->priority == number && schedule->ttl_ns == DAY && schedule->remaining == 0);
    require_eq(tag_of(&(rlq_message){.data = schedule->data, .size = schedule->size}), number);
    require_label(schedule->headers);
    return 0;
}

SIZED_TEST(schedules, a_list_has_each_by_name_with_all_that_it_was_given)
{
    uint64_t random = random_seed();
    size_t order[200];
    random_order(&random, order, COUNT_OF(order));
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        SCHEDULE(queue, FORMAT("a/b %03zu", order[i]), order[i], size,
                 .cron = order[i] % 2 ? "@yearly" : NULL, .period_ns = order[i] % 2 ? 0 : HOUR,
                 .priority = (uint32_t)order[i], .ttl_ns = DAY, LABELLED);
    }
    uint64_t listed = 0;
    require_ok(rlq_list_schedules(jobs_open(), check_listed, &listed));
    require_eq(listed, COUNT_OF(order));
}

JOB_TEST(schedules, a_waiting_consumer_fires_one_whose_author_has_gone)
{
    int64_t start_ns = now_ns();
    pid_t author = child_fork();
    if (author == 0) {
        await_sleep(getppid());
        SCHEDULE(jobs_open(), "tick", 5, size, .period_ns = 5 * MILLISECOND, .count = 20);
        _exit(0);
    }
    for (int firing = 1; firing <= 20; firing++) {
        take_within(queue, PATIENCE_NS);
        require_ge(now_ns() - start_ns, firing * 5 * MILLISECOND);
    }
    child_join(author);
    require_eq(stats_of(store, "jobs").schedules, 0);
}

JOB_TEST(schedules, a_producer_fires_one)
{
    SCHEDULE(queue, "tick", 5000, size, .period_ns = HOUR);
    time_pass(HOUR + SECOND);
    put_many(queue, 1000, size);
    rlq_message message;
    for (int i = 0; i <= 1000; i++)
        message = take(queue);
    require_eq(tag_of(&message), 999);
}

/* A message's time of put tells whether it was fired in the first hour after it was due. */
JOB_TEST(schedules, a_consumer_of_another_queue_fires_one)
{
    SCHEDULE(queue, "tick", 5, size, .period_ns = DAY);
    rlq_queue_close(queue);
    rlq_queue *other = queue_open(store, "other");
    time_pass(DAY + SECOND);
    require_error(rlq_take(other, RECOVERY_NS, &(rlq_message){0}), EAGAIN, "");
    time_pass(HOUR);
    require_ge(stats_of(store, "jobs").oldest_age_ns, HOUR);
}

/* Takes and acks without ever waiting, and so fires whatever is due. */
static pid_t onlooker_start(void)
{
    pid_t child = child_fork();
    if (child == 0) {
        for (rlq_queue *queue = jobs_open();; sched_yield())
            drain(queue);
    }
    return child;
}

JOB_TEST(schedules, each_firing_puts_one_message_whoever_is_attached_or_killed)
{
    enum {
        SCHEDULES = 20,
        ROUNDS = 60
    };
    uint64_t random = random_seed();
    for (uint64_t i = 0; i < SCHEDULES; i++)
        SCHEDULE(queue, FORMAT("%lu", i), i, i % 2 ? SMALL : LARGE, .period_ns = HOUR);
    pid_t onlookers[4];
    for (size_t i = 0; i < COUNT_OF(onlookers); i++)
        onlookers[i] = onlooker_start();

    for (uint64_t round = 1; round <= ROUNDS; round++) {
        time_pass(HOUR);
        spin_ns((int64_t)random_below(&random, 50 * MICROSECOND));
        child_kill(onlookers[round % COUNT_OF(onlookers)]);
        onlookers[round % COUNT_OF(onlookers)] = onlooker_start();
        await(stats_of(store, "jobs").total_acked >= round * SCHEDULES);
    }
    for (size_t i = 0; i < COUNT_OF(onlookers); i++)
        child_kill(onlookers[i]);
    await_states(store, "jobs", 0);
    require_eq(stats_of(store, "jobs").total_put, ROUNDS * SCHEDULES);
    require_eq(first_schedule(queue).fired, ROUNDS);
}

JOB_TEST(schedules, processes_that_declare_one_at_once_leave_one)
{
    pid_t authors[4];
    for (size_t i = 0; i < COUNT_OF(authors); i++) {
        if ((authors[i] = child_fork()) == 0) {
            queue = jobs_open();
            child_stop();
            for (uint64_t step = 0; step < 2000; step++)
                SCHEDULE(queue, FORMAT("%lu", step / 20), 5, size, .period_ns = HOUR);
            _exit(0);
        }
    }
    children_start(authors, COUNT_OF(authors));
    children_join(authors, COUNT_OF(authors));
    require_eq(stats_of(store, "jobs").schedules, 100);
    time_pass(HOUR + SECOND);
    await_states(store, "jobs", .ready = 100);
}
