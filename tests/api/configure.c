/* A queue's settings: their defaults, conflicts at open, and changes while it is in use. */
#include "support/job_suite.h"

#define CONFIGURE(store, ...) require_ok(rlq_configure(store, "jobs", QUEUE_OPTIONS(__VA_ARGS__)))

static const rlq_lane_weight weights[] = {{1, 2}, {9, 4}};

#define EVERY_SETTING                                                                              \
    .max_messages = 11, .max_bytes = 12000, .max_memory_bytes = MIB, .max_attempts = 13,           \
    .backoff = RLQ_BACKOFF_FIXED, .backoff_ns = 14 * SECOND, .max_backoff_ns = 15 * SECOND,        \
    .ttr_ns = 16 * SECOND, .ttl_ns = 17 * SECOND, .dedup_window_ns = 18 * SECOND,                  \
    .dead_letter = "failed", .weights = weights, .weight_count = COUNT_OF(weights)

static void require_every_setting(rlq_store *store)
{
    rlq_queue_stats stats = stats_of(store, "jobs");
    require(stats.max_messages == 11 && stats.max_bytes == 12000 && stats.max_memory_bytes == MIB);
    require(stats.max_attempts == 13 && stats.backoff == RLQ_BACKOFF_FIXED);
    require(stats.backoff_ns == 14 * SECOND && stats.max_backoff_ns == 15 * SECOND);
    require(stats.ttr_ns == 16 * SECOND && stats.ttl_ns == 17 * SECOND);
    require(stats.dedup_window_ns == 18 * SECOND && stats.weight_count == 2);
    require(stats.weights[0].priority == 9 && stats.weights[0].weight == 4);
    require(stats.weights[1].priority == 1 && stats.weights[1].weight == 2);
    require_text(stats.dead_letter, "failed");
    require_states(store, "failed", 0);
}

static void require_nothing_set(const rlq_queue_stats *stats)
{
    require(stats->max_messages == 0 && stats->max_bytes == 0 && stats->weight_count == 0);
    require(stats->ttr_ns == 0 && stats->ttl_ns == 0);
    require_text(stats->dead_letter, "");
}

JOB_TEST(configure, the_defaults_are_reported_and_may_be_spelled_out)
{
    rlq_queue_stats stats = stats_of(store, "jobs");
    require_nothing_set(&stats);
    require(stats.max_attempts == 20 && stats.backoff == RLQ_BACKOFF_EXPONENTIAL);
    require(stats.backoff_ns == SECOND && stats.max_backoff_ns == 10 * MINUTE);
    require_eq(stats.dedup_window_ns, 5 * MINUTE);
    queue_open_with(store, "jobs",
                    QUEUE_OPTIONS(.flags = RLQ_QUEUE_WAIT_WHEN_FULL, .max_attempts = 20,
                                  .max_messages = RLQ_UNLIMITED, .max_bytes = RLQ_UNLIMITED,
                                  .backoff = RLQ_BACKOFF_EXPONENTIAL, .backoff_ns = SECOND,
                                  .ttr_ns = RLQ_FOREVER, .ttl_ns = RLQ_FOREVER, .dead_letter = "",
                                  .weights = weights));
}

#define require_conflict(setting, its_value, given_value, ...)                                     \
    do {                                                                                           \
        require_error(rlq_queue_open(store, "jobs", QUEUE_OPTIONS(__VA_ARGS__), &queue), EEXIST,   \
                      setting);                                                                    \
        require(strstr(rlq_last_error(), its_value) && strstr(rlq_last_error(), given_value));     \
    } while (0)

JOB_TEST(configure, a_conflict_at_open_names_the_setting_and_both_values, EVERY_SETTING)
{
    require_every_setting(store);
    queue_open_with(store, "jobs", QUEUE_OPTIONS(EVERY_SETTING));
    queue_open_with(
        store, "jobs",
        QUEUE_OPTIONS(.weights = (rlq_lane_weight[]){{9, 4}, {1, 2}}, .weight_count = 2));
    require_conflict("max_attempts", "13", "77", .max_attempts = 77);
    require_conflict("backoff", "fixed", "none", .backoff = RLQ_BACKOFF_NONE);
    require_conflict("backoff", "14", "37", .backoff_ns = 37 * SECOND);
    require_conflict("max_backoff", "15", "37", .max_backoff_ns = 37 * SECOND);
    require_conflict("ttr", "16", "37", .ttr_ns = 37 * SECOND);
    require_conflict("ttr", "16", "not 0", .ttr_ns = RLQ_FOREVER);
    require_conflict("ttl", "17", "37", .ttl_ns = 37 * SECOND);
    require_conflict("dedup_window", "18", "37", .dedup_window_ns = 37 * SECOND);
    require_conflict("dead_letter", "failed", "elsewhere", .dead_letter = "elsewhere");
    require_conflict("weights", "4", "2", .weights = weights, .weight_count = 1);
    require_every_setting(store);
    require_eq(info_of(store).queues, 2);
}

JOB_TEST(configure, every_setting_can_be_given_kept_and_lifted)
{
    CONFIGURE(store, EVERY_SETTING);
    CONFIGURE(store);
    require_every_setting(store);
    CONFIGURE(store, .max_messages = RLQ_UNLIMITED, .max_bytes = RLQ_UNLIMITED,
              .max_attempts = RLQ_UNLIMITED, .ttr_ns = RLQ_FOREVER, .ttl_ns = RLQ_FOREVER,
              .dead_letter = "", .weights = weights);
    rlq_queue_stats stats = stats_of(store, "jobs");
    require_nothing_set(&stats);
    require(stats.max_attempts == 0 && stats.backoff_ns == 14 * SECOND);
}

JOB_TEST(configure, a_change_that_is_refused_changes_nothing, EVERY_SETTING)
{
#define TRY(...) rlq_configure(store, "jobs", QUEUE_OPTIONS(.max_attempts = 1, __VA_ARGS__))
    require_error(TRY(.max_leases = 1), EINVAL, "handle");
    require_error(TRY(.spin_ns = 1), EINVAL, "handle");
    require_error(TRY(.wait_ns = 1), EINVAL, "handle");
    require_error(TRY(.flags = RLQ_QUEUE_AUTO_ACK), EINVAL, "handle");
    require_error(TRY(.flags = RLQ_QUEUE_NO_SPIN), EINVAL, "handle");
    require_error(TRY(.alignment = 256, .dead_letter = "elsewhere"), EINVAL, "alignment");
    require_error(TRY(.ttr_ns = RLQ_MAX_TTR_NS + 1), EINVAL, "ttr");
    require_error(rlq_configure(store, "absent", QUEUE_OPTIONS()), ENOENT, "absent");
    require_every_setting(store);
    require_eq(info_of(store).queues, 2);
}

SIZED_TEST(configure, open_handles_follow_at_their_next_call)
{
    require_working(queue);
    CONFIGURE(store_open(0), .ttl_ns = DAY, .ttr_ns = HOUR, .max_attempts = 1,
              .dead_letter = "failed");
    rlq_message message = put_taken(queue, 0, size);
    require_near(inspect(queue, &message).expires_at_ns, wall_now_ns() + DAY);
    require_near(inspect(queue, &message).due_at_ns, wall_now_ns() + HOUR);
    require_ok(rlq_release(queue, &message));
    require_states(store, "failed", .ready = 1);
}

SIZED_TEST(configure, messages_keep_their_ttl_and_leases_their_deadline, .ttl_ns = DAY,
           .ttr_ns = HOUR)
{
    put_taken(queue, 0, size);
    put(queue, 1, size);
    CONFIGURE(store, .ttl_ns = MINUTE, .ttr_ns = MINUTE);
    time_pass(30 * MINUTE);
    finish(queue, 1, 1);
    require_empty(queue);
    CONFIGURE(store, .ttl_ns = RLQ_FOREVER, .ttr_ns = RLQ_FOREVER);
    time_pass(31 * MINUTE);
    finish(queue, 0, 2);
}

SIZED_TEST(configure, a_new_limit_counts_what_is_there_and_is_exact)
{
    put_many(queue, 10, size);
    CONFIGURE(store, .max_messages = 12);
    require_eq(fill(queue, size), 2);
    CONFIGURE(store, .max_messages = RLQ_UNLIMITED, .max_bytes = 15 * size);
    require_eq(fill(queue, size), 3);
    CONFIGURE(store, .max_messages = 5);
    require_eq(fill(queue, size), 0);
    require_eq(drain(queue), 15);
    require_eq(fill(queue, size), 5);
}

SIZED_TEST(configure, a_lowered_limit_discards_nothing_until_the_next_put)
{
    put_many(queue, 10, size);
    CONFIGURE(store, .flags = RLQ_QUEUE_DROP_OLDEST, .max_messages = 3);
    time_pass(MINUTE);
    require_states(store, "jobs", .ready = 10);
    put(queue, 10, size);
    require_states(store, "jobs", .ready = 3);
    CONFIGURE(store, .flags = RLQ_QUEUE_WAIT_WHEN_FULL);
    require_eq(fill(queue, size), 0);
    finish(queue, 8, 1);
}

JOB_TEST(configure, a_raised_limit_lets_a_waiting_producer_in, .max_messages = 1)
{
    pid_t producer = child_fork();
    if (producer == 0) {
        put_batch_with(jobs_open(), 2, size, PATIENTLY);
        _exit(0);
    }
    await(stats_of(store, "jobs").waiting_producers == 1);
    CONFIGURE(store, .max_messages = 2);
    child_join(producer);
    consume_all(queue, 2, size);
}

JOB_TEST(configure, nobody_sees_half_of_a_change_even_if_its_author_is_killed, .max_attempts = 1,
         .ttr_ns = HOUR, .dedup_window_ns = HOUR)
{
    for (int round = 0; round < 20; round++) {
        pid_t author = child_fork();
        if (author == 0) {
            store = store_open(0);
            for (int64_t step = 0;; step = (step + 1) % 100) {
                CONFIGURE(store, .max_attempts = (uint64_t)step + 1, .ttr_ns = (step + 1) * HOUR,
                          .dedup_window_ns = (step + 1) * HOUR);
            }
        }
        uint64_t first = stats_of(store, "jobs").max_attempts;
        await(stats_of(store, "jobs").max_attempts != first);
        for (int look = 0; look < 20; look++) {
            if (look == 19)
                child_kill(author);
            require_working(queue);
            rlq_queue_stats stats = stats_of(store, "jobs");
            require_eq(stats.ttr_ns, (int64_t)stats.max_attempts * HOUR);
            require_eq(stats.dedup_window_ns, stats.ttr_ns);
        }
    }
}
