/* What the calls of a job queue cost in one process, beside a plain put, take and ack. */
#include "subject.h"

#include <stdio.h>

#define KEY_BYTES 32
#define REASON "the mail server said: try again later"

enum {
    PUT,
    TAKE_ACK,
    DEDUP_PUT,
    ACK_AND_PUT,
    FAIL_RETAKE,
    BURY_KICK,
};

/* Each of these begins and ends with an empty queue, and returns its mean in nanoseconds. */

static double time_dedup_put(struct subject *subject, size_t count)
{
    char(*keys)[KEY_BYTES] = worker_alloc(count * sizeof *keys);
    for (size_t i = 0; i < count; i++)
        snprintf(keys[i], sizeof *keys, "order-%zu", i);

    rlq_put_options options = put_options();
    int64_t start_ns = now_ns();
    for (size_t i = 0; i < count; i++) {
        options.dedup_key = keys[i];
        score_add(&subject->owed, subject_put(subject, &options));
    }
    double mean_ns = mean_since_ns(start_ns, count);

    /* A duplicate is not owed, so the audit fails if it gets in. */
    options.dedup_key = keys[count / 2];
    subject_put(subject, &options);
    subject_drain(subject, count);
    return mean_ns;
}

static double time_ack_and_put(struct subject *source, struct subject *target, size_t count)
{
    const rlq_put_options options = put_options();
    subject_put_ready(source, count);

    int64_t start_ns = now_ns();
    for (size_t i = 0; i < count; i++) {
        rlq_message message;
        uint64_t stamp = subject_take(source, &message);
        must(rlq_ack_and_put(source->queue, &message, target->queue, message.data, message.size,
                             &options),
             "rlq_ack_and_put");
        score_add(&source->ledger.score, stamp);
        score_add(&target->owed, stamp);
    }
    double mean_ns = mean_since_ns(start_ns, count);

    subject_drain(target, count);
    return mean_ns;
}

static double time_fail_retake(struct subject *subject, size_t count)
{
    subject_put_ready(subject, count);

    int64_t start_ns = now_ns();
    for (size_t i = 0; i < count; i++) {
        rlq_message message;
        uint64_t stamp = subject_take(subject, &message);
        must(rlq_fail(subject->queue, &message, REASON), "rlq_fail");
        if (subject_take(subject, &message) != stamp || message.attempt != 2)
            worker_fail("message %#" PRIx64 " did not come back next, at attempt 2", stamp);
        subject_ack(subject, &message, stamp);
    }
    return mean_since_ns(start_ns, count);
}

static double time_bury_kick(struct subject *subject, size_t count)
{
    subject_put_ready(subject, count);

    int64_t start_ns = now_ns();
    for (size_t i = 0; i < count; i++) {
        rlq_message message;
        subject_take(subject, &message);
        must(rlq_bury(subject->queue, &message, REASON), "rlq_bury");
        must(rlq_kick(subject->queue, message.id), "rlq_kick");
    }
    double mean_ns = mean_since_ns(start_ns, count);

    /* Each went to the end of the lane, so they are in their first order again. */
    subject_drain(subject, count);
    return mean_ns;
}

static void work(struct worker *worker)
{
    const size_t count = worker->run->workload.messages;
    double *out = worker->run->board->figures;
    struct subject first = subject_open(worker, "first");
    struct subject second = subject_open(worker, "second");

    /* Untimed, so that the plain calls do not pay for the page faults of the rest. */
    subject_put_ready(&first, 3 * count);
    subject_drain(&first, 3 * count);

    int64_t start_ns = now_ns();
    subject_put_ready(&first, count);
    out[PUT] = mean_since_ns(start_ns, count);
    start_ns = now_ns();
    subject_drain(&first, count);
    out[TAKE_ACK] = mean_since_ns(start_ns, count);

    out[ACK_AND_PUT] = time_ack_and_put(&first, &second, count);
    out[FAIL_RETAKE] = time_fail_retake(&first, count);
    out[BURY_KICK] = time_bury_kick(&first, count);
    out[DEDUP_PUT] = time_dedup_put(&first, count);
    subject_audit(worker, &first, 0);
    subject_audit(worker, &second, 0);
}

static const struct figure figures[] = {
    [PUT] = {"put_ns", "plain put, ns", 0, false},
    [TAKE_ACK] = {"take_ack_ns", "plain take and ack, ns", 0, false},
    [DEDUP_PUT] = {"dedup_put_ns", "put with a new deduplication key, ns", 0, false},
    [ACK_AND_PUT] = {"take_ack_and_put_ns", "take, and ack-and-put to another queue, ns", 0, false},
    [FAIL_RETAKE] = {"take_fail_retake_ack_ns", "take, fail, take again and ack, ns", 0, false},
    [BURY_KICK] = {"take_bury_kick_ns", "take, bury and kick, ns", 0, false},
};

const struct study study_costs = {
    .name = "costs",
    .summary = "deduplication, ack-and-put, retry, bury and kick, in one process",
    .stage_count = 1,
    .messages = subject_tenth_of_backlog,
    .budget_bytes_per_message = 1024,
    .work = work,
    .figures = figures,
    .figure_count = COUNT_OF(figures),
};
