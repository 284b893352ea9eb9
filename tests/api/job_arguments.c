/* Bad arguments to the calls on jobs are refused, with a sentence that names the cause. */
#include "support/job_suite.h"

#define TOO_LONG_NS (RLQ_MAX_DELAY_NS + 1)

static const char *name_of_length(size_t length)
{
    static char name[RLQ_MAX_NAME_BYTES + 2];
    memset(name, 'x', length);
    name[length] = '\0';
    return name;
}

#define OPEN(...)                                                                                  \
    rlq_queue_open(store, "new", QUEUE_OPTIONS(.flags = RLQ_QUEUE_MEMORY, __VA_ARGS__), &queue)
#define WEIGHTS(...)                                                                               \
    .weights = (rlq_lane_weight[]){__VA_ARGS__},                                                   \
    .weight_count = COUNT_OF(((rlq_lane_weight[]){__VA_ARGS__}))

JOB_TEST(job_arguments, bad_settings_create_no_queue)
{
    require_error(OPEN(.backoff = 4), EINVAL, "backoff");
    require_error(OPEN(.backoff_ns = -2), EINVAL, "backoff");
    require_error(OPEN(.max_backoff_ns = TOO_LONG_NS), EINVAL, "max_backoff");
    require_error(OPEN(.ttr_ns = -2), EINVAL, "ttr");
    require_error(OPEN(.ttr_ns = RLQ_MAX_TTR_NS + 1), EINVAL, "ttr");
    require_error(OPEN(.ttl_ns = TOO_LONG_NS, .dead_letter = "failed"), EINVAL, "ttl");
    require_error(OPEN(.dedup_window_ns = -2), EINVAL, "dedup_window");
    require_error(OPEN(.dead_letter = name_of_length(256)), ENAMETOOLONG, "255");
    require_error(OPEN(.dead_letter = "new"), EINVAL, "dead");
    require_error(OPEN(.weight_count = 1), EINVAL, "weight");
    require_error(OPEN(WEIGHTS({1, 0})), EINVAL, "weight");
    require_error(OPEN(WEIGHTS({256, 1})), EINVAL, "255");
    require_error(OPEN(WEIGHTS({1, 2}, {1, 3})), EINVAL, "weight");

    static const uint32_t opposites[] = {RLQ_QUEUE_DROP_OLDEST | RLQ_QUEUE_WAIT_WHEN_FULL,
                                         RLQ_QUEUE_OWNED | RLQ_QUEUE_EXISTING};
    for (size_t i = 0; i < COUNT_OF(opposites); i++) {
        const rlq_queue_options *options = QUEUE_OPTIONS(.flags = RLQ_QUEUE_MEMORY | opposites[i]);
        require_error(rlq_queue_open(store, "new", options, &queue), EINVAL, "RLQ_QUEUE_");
    }
    require_eq(info_of(store).queues, 1);
}

JOB_TEST(job_arguments, settings_may_be_at_their_limits)
{
    rlq_lane_weight weights[RLQ_MAX_WEIGHTS + 1];
    for (size_t i = 0; i < COUNT_OF(weights); i++)
        weights[i] = (rlq_lane_weight){(uint16_t)(RLQ_MAX_PRIORITY - i), UINT16_MAX};
    require_error(OPEN(.weights = weights, .weight_count = COUNT_OF(weights)), EINVAL, "16");
    require_ok(OPEN(.weights = weights, .weight_count = RLQ_MAX_WEIGHTS, .ttr_ns = RLQ_MAX_TTR_NS,
                    .ttl_ns = RLQ_MAX_DELAY_NS, .backoff_ns = RLQ_MAX_DELAY_NS,
                    .max_backoff_ns = RLQ_MAX_DELAY_NS, .dedup_window_ns = RLQ_MAX_DELAY_NS,
                    .dead_letter = name_of_length(255)));
    require_text(stats_of(store, "new").dead_letter, name_of_length(255));
    uint64_t id = PUT(queue, 0, size, .delay_ns = RLQ_MAX_DELAY_NS, .dedup_key = "key");
    require_near(peek(queue, id).expires_at_ns, wall_now_ns() + 2 * RLQ_MAX_DELAY_NS);
}

/* Each of the four ways to put must refuse the options. */
static void check_refused(int line, rlq_queue *queue, int error, const char *words,
                          const rlq_put_options *options)
{
    rlq_message message = put_taken(queue, 0, SMALL);
    check_error(__FILE__, line, "a put", rlq_put(queue, "", 0, options), error, words);
    check_error(__FILE__, line, "a batch",
                rlq_put_batch(queue, &(struct iovec){"", 0}, 1, options, NULL), error, words);
    check_error(__FILE__, line, "a draft", rlq_reserve(queue, 0, options, &(rlq_draft){0}), error,
                words);
    check_error(__FILE__, line, "an ack and put",
                rlq_ack_and_put(queue, &message, queue, "", 0, options), error, words);
    require_ok(rlq_ack(queue, &message));
    require_empty(queue);
}

#define REFUSED(error, words, ...)                                                                 \
    check_refused(__LINE__, queue, error, words, PUT_OPTIONS(__VA_ARGS__))
#define HEADER(...) .header_count = 1, .headers = (&(rlq_header){__VA_ARGS__})

JOB_TEST(job_arguments, bad_put_options_put_nothing)
{
    REFUSED(EINVAL, "priority", .priority = 256);
    REFUSED(EINVAL, "delay", .delay_ns = -1);
    REFUSED(EINVAL, "delay", .delay_ns = TOO_LONG_NS);
    REFUSED(EINVAL, "deliver_at", .deliver_at_ns = INT64_MAX);
    REFUSED(EINVAL, "deliver_at", .delay_ns = 1, .deliver_at_ns = wall_now_ns());
    REFUSED(EINVAL, "ttl", .ttl_ns = -3);
    REFUSED(EINVAL, "ttl", .ttl_ns = TOO_LONG_NS);
    REFUSED(EINVAL, "key", .dedup_key = "");
    REFUSED(ENAMETOOLONG, "255", .dedup_key = name_of_length(256));
    REFUSED(EINVAL, "header", .header_count = 1);
    REFUSED(EINVAL, "name", HEADER(.name = NULL, .type = RLQ_HEADER_INTEGER));
    REFUSED(EINVAL, "name", HEADER(.name = "", .type = RLQ_HEADER_INTEGER));
    REFUSED(ENAMETOOLONG, "255", HEADER(.name = name_of_length(256), .type = RLQ_HEADER_INTEGER));
    REFUSED(EINVAL, "type", HEADER(.name = "a", .type = 0));
    REFUSED(EINVAL, "type", HEADER(.name = "a", .type = RLQ_HEADER_OPAQUE + 1));
    REFUSED(EINVAL, "NULL", HEADER(.name = "a", .type = RLQ_HEADER_BYTES, .size = 1));

    struct iovec two[] = {{"", 0}, {"", 0}};
    require_error(rlq_put_batch(queue, two, 2, PUT_OPTIONS(.dedup_key = "key"), NULL), EINVAL,
                  "batch");
    require_states(store, "jobs", 0);
}

JOB_TEST(job_arguments, bad_calls_on_a_lease_leave_it_held)
{
    rlq_message message = put_taken(queue, 0, size);
    require_error(rlq_release_after(queue, &message, -1), EINVAL, "delay");
    require_error(rlq_release_after(queue, &message, TOO_LONG_NS), EINVAL, "delay");
    require_error(rlq_inspect(queue, &message, NULL), EINVAL, "NULL");
    require_error(rlq_inspect(queue, &message, &(rlq_details){0}), EINVAL, "struct_size");
    require_error(rlq_ack_and_put(queue, &message, NULL, "", 0, NULL), EINVAL, "NULL");
    require_error(rlq_ack_and_put(queue, &message, queue, NULL, 1, NULL), EINVAL, "NULL");

    rlq_queue *other = jobs_open();
    for (enum settlement how = 0; how < SETTLEMENTS; how++) {
        require_error(settle(other, &message, how), EINVAL, "does not hold");
        require_error(settle(NULL, &message, how), EINVAL, "NULL");
        if (how != BY_ACK_AND_PUT)
            require_error(settle(queue, NULL, how), EINVAL, "message");
    }
    require_error(rlq_touch(other, &message), EINVAL, "does not hold");
    require_error(rlq_touch(queue, NULL), EINVAL, "message");
    require_error(rlq_inspect(other, &message, OPTIONS(rlq_details)), EINVAL, "does not hold");
    require_ok(rlq_ack(queue, &message));
}

static int visit_nothing(const rlq_details *message, void *context)
{
    (void)message, (void)context;
    fail_at(HERE, "a call that was refused visited a message");
}

JOB_TEST(job_arguments, bad_calls_by_id_or_state_change_nothing)
{
    rlq_queue *other = queue_open(store, "other");
    uint64_t id = put_buried(queue, 0, size);
    require_error(rlq_peek(queue, id, NULL), EINVAL, "NULL");
    require_error(rlq_peek(queue, id, &(rlq_details){0}), EINVAL, "struct_size");
    require_error(rlq_move(queue, id, NULL), EINVAL, "NULL");
    require_error(rlq_move(queue, id, queue_open(store_open(0), "other")), EINVAL, "store");
    require_error(rlq_move(queue, id, queue_open(store, "jobs")), EINVAL, "queue");
    require_error(rlq_browse(queue, ANY_STATE, NULL, NULL), EINVAL, "function");
    require_error(rlq_browse(queue, ANY_STATE + 1, visit_nothing, NULL), EINVAL, "state");
    require_error(rlq_kick_all(queue, RLQ_READY | RLQ_BURIED, 1, NULL), EINVAL, "state");
    require_error(rlq_move_all(queue, ANY_STATE, 1, other, NULL), EINVAL, "state");
    uint64_t count = 1;
    require_error(rlq_purge(queue, ANY_STATE, &count), EINVAL, "state");
    require_eq(count, 0);
    require_error(rlq_stat_lanes(queue, NULL), EINVAL, "NULL");
    require_error(rlq_list_holders(queue, NULL, NULL), EINVAL, "function");
    require_error(rlq_header_next(NULL, &(rlq_header){0}), EINVAL, "headers");
    require_error(rlq_header_find(&(rlq_headers){0}, NULL, &(rlq_header){0}), EINVAL, "name");
    require_states(store, "jobs", .buried = 1);
}

#define SCHEDULE(name, ...) rlq_schedule(queue, name, "", 0, SCHEDULE_OPTIONS(__VA_ARGS__))

JOB_TEST(job_arguments, bad_schedules_are_not_added, .max_bytes = 3)
{
    require_error(SCHEDULE("a"), EINVAL, "period");
    require_error(SCHEDULE("a", .period_ns = HOUR, .cron = "@daily"), EINVAL, "cron");
    require_error(SCHEDULE("a", .period_ns = MILLISECOND - 1), EINVAL, "period");
    require_error(SCHEDULE("a", .period_ns = TOO_LONG_NS), EINVAL, "period");
    require_error(SCHEDULE("a", .period_ns = HOUR, .delay_ns = -1), EINVAL, "delay");
    require_error(SCHEDULE("a", .period_ns = HOUR, .priority = 256), EINVAL, "priority");
    require_error(SCHEDULE("a", .period_ns = HOUR, .flags = 1), EINVAL, "flags");
    require_error(SCHEDULE("a", .cron = "0 0 30 feb *"), EINVAL, "never");
    require_error(SCHEDULE("a", .cron = "60 * * * *"), EINVAL, "minute");
    require_error(SCHEDULE("", .period_ns = HOUR), EINVAL, "name");
    require_error(SCHEDULE(NULL, .period_ns = HOUR), EINVAL, "name");
    require_error(SCHEDULE(name_of_length(256), .period_ns = HOUR), ENAMETOOLONG, "255");
    require_error(rlq_schedule(queue, "a", "", 0, NULL), EINVAL, "");
    require_error(rlq_schedule(queue, "a", "four", 4, SCHEDULE_OPTIONS(.period_ns = HOUR)),
                  EMSGSIZE, "limit");
    require_error(rlq_unschedule(queue, NULL), EINVAL, "name");
    require_error(rlq_list_schedules(queue, NULL, NULL), EINVAL, "function");
    require_eq(stats_of(store, "jobs").schedules, 0);

    require_ok(SCHEDULE(name_of_length(255), .period_ns = RLQ_MAX_DELAY_NS));
    require_ok(rlq_unschedule(queue, name_of_length(255)));
}

static void require_each_call_fails(rlq_queue *queue, const rlq_message *message, int error,
                                    const char *words)
{
    rlq_lane_stats lanes[RLQ_MAX_PRIORITY + 1];
    for (enum settlement how = 0; how < SETTLEMENTS; how++)
        require_error(settle(queue, message, how), error, words);
    require_error(rlq_touch(queue, message), error, words);
    require_error(rlq_release_all(queue), error, words);
    require_error(rlq_inspect(queue, message, OPTIONS(rlq_details)), error, words);
    require_error(rlq_peek(queue, message->id, OPTIONS(rlq_details)), error, words);
    require_error(rlq_delete(queue, message->id), error, words);
    require_error(rlq_kick(queue, message->id), error, words);
    require_error(rlq_move(queue, message->id, queue), error, words);
    require_error(rlq_browse(queue, ANY_STATE, visit_nothing, NULL), error, words);
    require_error(rlq_purge(queue, NOT_TAKEN, NULL), error, words);
    require_error(rlq_kick_all(queue, RLQ_BURIED, 1, NULL), error, words);
    require_error(rlq_move_all(queue, RLQ_BURIED, 1, queue, NULL), error, words);
    require_error(rlq_stat_lanes(queue, lanes), error, words);
    require_error(SCHEDULE("a", .period_ns = HOUR), error, words);
    require_error(rlq_unschedule(queue, "a"), error, words);
}

JOB_TEST(job_arguments, a_null_or_inherited_handle_is_refused_by_every_call)
{
    rlq_message message = put_taken(queue, 0, size);
    require_each_call_fails(NULL, &message, EINVAL, "NULL");
    require_error(rlq_configure(NULL, "jobs", QUEUE_OPTIONS()), EINVAL, "NULL");
    pid_t child = child_fork();
    if (child == 0) {
        require_each_call_fails(queue, &message, ECHILD, "fork");
        require_error(rlq_configure(store, "jobs", QUEUE_OPTIONS()), ECHILD, "fork");
        _exit(0);
    }
    child_join(child);
    require_ok(rlq_ack(queue, &message));
}
