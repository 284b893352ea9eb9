/* Handles that ack each message as they take it. */
#include "support/job_suite.h"

#define AUTO_ACK .flags = RLQ_QUEUE_AUTO_ACK

SIZED_TEST(auto_ack, the_message_is_gone_at_once_and_its_bytes_last_until_the_next_take, AUTO_ACK,
           .max_leases = 8)
{
    rlq_queue *other = jobs_open();
    for (int round = 0; round < 3; round++) {
        rlq_message batch[8];
        size_t count;
        put_batch_with(other, COUNT_OF(batch), size, PUT_OPTIONS(LABELLED));
        require_ok(rlq_take_batch(queue, 0, batch, COUNT_OF(batch), &count));
        require_eq(count, COUNT_OF(batch));
        require_states(store, "jobs", 0);
        require_gone(other, batch[0].id);
        churn(other, size);
        for (size_t i = 0; i < count; i++) {
            require_body(&batch[i], i, size);
            require_label(inspect(queue, &batch[i]).headers);
        }
    }
}

SIZED_TEST(auto_ack, it_frees_the_place_and_never_runs_out_of_leases, AUTO_ACK, .max_messages = 1)
{
    for (uint64_t tag = 0; tag < 10000; tag++)
        put_taken(queue, tag, size);
    require_empty(queue);
    rlq_queue_stats stats = stats_of(store, "jobs");
    require(stats.total_taken == 10000 && stats.total_acked == 10000 && stats.memory_bytes == 0);
}

SIZED_TEST(auto_ack, nothing_brings_the_message_back, AUTO_ACK, .ttr_ns = HOUR)
{
    rlq_message message = put_taken(queue, 0, size);
    for (enum settlement how = 0; how < SETTLEMENTS; how++)
        require_error(settle(queue, &message, how), EINVAL, "");
    require_ok(rlq_release_all(queue));

    pid_t child = child_fork();
    if (child == 0) {
        put_taken(queue_open_with(store_open(0), "jobs", QUEUE_OPTIONS(AUTO_ACK)), 1, size);
        _exit(0);
    }
    child_join(child);
    time_pass(DAY);
    await(info_of(store).clients == 1);
    require_empty(queue);
    require_eq(stats_of(store, "jobs").total_acked, 2);
}
