/*
 * A group's takes and acks in batches, beside a queue's, in one process. Neither waits for the
 * disk, so each is timed until a sync after its last ack.
 */
#include "shelf.h"

#define CONSUMER "worker"

enum {
    GROUP,
    QUEUE,
    OVER_QUEUE,
};

static void audit_group(rlq_group *group, size_t total)
{
    rlq_group_stats stats = {.struct_size = sizeof stats};
    must(rlq_group_stat(group, &stats), "rlq_group_stat");

    uint64_t left = stats.lag + stats.taken + stats.ready + stats.delayed + stats.buried;
    if (stats.total_acked != total || left != 0)
        worker_fail("the group has acked %" PRIu64 " entries and has %" PRIu64
                    " left, not %zu and 0",
                    stats.total_acked, left, total);
}

/* Each of these two returns its mean per entry, in nanoseconds. */

static double time_group(const struct worker *worker, size_t total)
{
    const struct shelf shelf = shelf_open(worker);
    rlq_entry entries[SHELF_BATCH];
    rlq_entry_id ids[SHELF_BATCH];
    rlq_group *group;
    size_t count;

    must(rlq_group_open(subject_store(worker), STREAM_NAME, "group", NULL, &group),
         "rlq_group_open");
    shelf_fill(&shelf, total);

    int64_t start_ns = now_ns();
    for (size_t done = 0; done < total; done += count) {
        must(rlq_group_take(group, CONSUMER, 0, entries, SHELF_BATCH, &count), "rlq_group_take");
        for (size_t i = 0; i < count; i++) {
            shelf_verify(&shelf, &entries[i], done + i + 1);
            ids[i] = entries[i].id;
        }
        must(rlq_group_ack(group, CONSUMER, ids, count, NULL), "rlq_group_ack");
    }
    must(rlq_sync(rlq_group_handle(group), RLQ_EVERYTHING, RLQ_FOREVER), "rlq_sync");
    double mean_ns = mean_since_ns(start_ns, total);

    audit_group(group, total);
    return mean_ns;
}

static void fill_queue(struct subject *subject, size_t total)
{
    struct iovec *batch = client_batch_alloc(SHELF_BATCH, STUDY_BODY_BYTES);
    rlq_put_options options = put_options();

    options.flags |= RLQ_PUT_ASYNC;
    while (subject->owed.count < total) {
        size_t count = size_min(SHELF_BATCH, total - subject->owed.count);
        client_batch_fill(batch, count, STUDY_BODY_BYTES, subject->next_stamp);
        must(rlq_put_batch(subject->queue, batch, count, &options, NULL), "rlq_put_batch");
        while (count-- > 0)
            score_add(&subject->owed, subject->next_stamp++);
    }
    must(rlq_sync(subject->queue, RLQ_EVERYTHING, RLQ_FOREVER), "rlq_sync");
}

static double time_queue(const struct worker *worker, size_t total)
{
    struct subject subject = subject_open(worker, "queue");
    rlq_message messages[SHELF_BATCH];
    size_t count;

    fill_queue(&subject, total);

    int64_t start_ns = now_ns();
    for (size_t done = 0; done < total; done += count) {
        must(rlq_take_batch(subject.queue, 0, messages, SHELF_BATCH, &count), "rlq_take_batch");
        for (size_t i = 0; i < count; i++)
            ledger_accept(&subject.ledger, messages[i].data, messages[i].size);
        must(rlq_ack_batch(subject.queue, messages, count), "rlq_ack_batch");
    }
    must(rlq_sync(subject.queue, RLQ_EVERYTHING, RLQ_FOREVER), "rlq_sync");
    double mean_ns = mean_since_ns(start_ns, total);

    subject_audit(worker, &subject, 0);
    return mean_ns;
}

static void work(struct worker *worker)
{
    double *out = worker->run->board->figures;

    out[QUEUE] = time_queue(worker, worker->run->workload.messages);
    out[GROUP] = time_group(worker, worker->run->workload.messages);
    out[OVER_QUEUE] = out[GROUP] / out[QUEUE];
}

static const struct figure figures[] = {
    [GROUP] = {"group_take_ack_ns", "a group's take and ack, ns per entry", 1, false},
    [QUEUE] = {"queue_take_ack_ns", "a queue's take and ack, ns per message", 1, false},
    [OVER_QUEUE] = {"group_over_queue", "group / queue", 2, false},
};

#define GROUP_STUDY(study_name, kind, is_durable)                                                  \
    {                                                                                              \
        .name = (study_name), .summary = "a " kind " group, 64 entries per call, beside a queue",  \
        .stage_count = 1, .unit = "entries", .durable = (is_durable),                              \
        .messages = subject_tenth_of_backlog, .budget_bytes_per_message = 1024, .work = work,      \
        .figures = figures, .figure_count = COUNT_OF(figures),                                     \
    }

const struct study study_group = GROUP_STUDY("group", "memory", false);
const struct study study_durable_group = GROUP_STUDY("durable-group", "durable", true);
