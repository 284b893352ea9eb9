/* A change of the date moves no lease, delay, ttl, window or period. */
#include "support/job_suite.h"

static const int64_t shifts_ns[] = {400 * DAY, -800 * DAY, 400 * DAY};

/* Runs `check` after each shift, once others have had time for housekeeping. */
#define AFTER_EACH_SHIFT(check)                                                                    \
    for (size_t i = 0; i < COUNT_OF(shifts_ns); i++) {                                             \
        date_shift(shifts_ns[i]);                                                                  \
        time_pass(2 * MINUTE);                                                                     \
        check;                                                                                     \
    }

/* Lets the rest of an hour pass, with the date far behind. */
static void end_the_hour(void)
{
    date_shift(-400 * DAY);
    time_pass(55 * MINUTE);
}

JOB_TEST(date, a_lease_lasts_its_ttr, .ttr_ns = HOUR)
{
    put_taken(queue, 0, size);
    AFTER_EACH_SHIFT(require_empty(jobs_open()))
    end_the_hour();
    finish(queue, 0, 2);
}

JOB_TEST(date, a_delay_and_a_time_of_delivery_keep_their_length)
{
    PUT(queue, 0, size, .delay_ns = HOUR - MINUTE);
    uint64_t id = PUT(queue, 1, size, .deliver_at_ns = wall_now_ns() + HOUR);
    AFTER_EACH_SHIFT(require_empty(queue))
    date_shift(DAY);
    require_near(peek(queue, id).due_at_ns, wall_now_ns() + 54 * MINUTE);
    end_the_hour();
    finish(queue, 0, 1);
    finish(queue, 1, 1);
}

JOB_TEST(date, a_message_lives_for_its_ttl, .ttl_ns = HOUR)
{
    put_many(queue, COUNT_OF(shifts_ns) + 1, size);
    AFTER_EACH_SHIFT(consume(queue, i, size))
    end_the_hour();
    require_empty(queue);
}

JOB_TEST(date, a_key_is_remembered_for_its_window, .dedup_window_ns = HOUR)
{
    uint64_t id = PUT(queue, 0, size, .dedup_key = "key");
    AFTER_EACH_SHIFT(require_eq(PUT(queue, 0, size, .dedup_key = "key"), id))
    end_the_hour();
    require(PUT(queue, 0, size, .dedup_key = "key") != id);
}

JOB_TEST(date, a_period_keeps_its_length)
{
    require_ok(rlq_schedule(queue, "tick", "", 0, SCHEDULE_OPTIONS(.period_ns = HOUR)));
    AFTER_EACH_SHIFT(require_empty(queue))
    end_the_hour();
    require_eq(take_soon(queue).size, 0);
}

static void schedule_for_noon_at(rlq_queue *queue, int64_t time_of_day_ns)
{
    date_shift(time_of_day_ns - wall_now_ns() % DAY);
    require_ok(rlq_schedule(queue, "noon", "", 0, SCHEDULE_OPTIONS(.cron = "0 12 * * *")));
}

JOB_TEST(date, a_cron_follows_it_forward_within_a_minute)
{
    schedule_for_noon_at(queue, HOUR);
    date_shift(11 * HOUR);
    time_pass(MINUTE + SECOND);
    await_states(store, "jobs", .ready = 1);
}

JOB_TEST(date, a_cron_follows_it_back_and_never_fires_twice_for_one_minute)
{
    schedule_for_noon_at(queue, 11 * HOUR);
    date_shift(-HOUR);
    time_pass(HOUR + MINUTE);
    require_empty(queue);
    time_pass(HOUR);
    await_states(store, "jobs", .ready = 1);

    date_shift(-10 * MINUTE);
    for (int step = 0; step < 40; step++) {
        time_pass(MINUTE / 2);
        require_states(store, "jobs", .ready = 1);
    }
    time_pass(DAY);
    await_states(store, "jobs", .ready = 2);
}
