/* Opening, filling, draining and auditing a queue under study. */
#include "subject.h"

static rlq_store *store;

rlq_store *subject_store(const struct worker *worker)
{
    if (!store) {
        must(rlq_open(worker->run->dir, NULL, &store), "rlq_open");
        worker_await_start(worker);
    }
    return store;
}

void subject_close_store(void)
{
    rlq_close(store);
    store = NULL;
}

struct subject subject_open(const struct worker *worker, const char *name)
{
    return subject_open_as(worker, name, worker->run->peer->durable ? 0 : RLQ_QUEUE_MEMORY);
}

struct subject subject_open_as(const struct worker *worker, const char *name, uint32_t flags)
{
    const rlq_queue_options options = {
        .struct_size = sizeof options,
        .flags = flags,
        .max_memory_bytes = RLQ_UNLIMITED,
        .backoff = RLQ_BACKOFF_NONE,
    };
    struct subject subject = {
        .name = name,
        .next_stamp = stamp_first(0),
        .ledger = ledger_open(&worker->run->workload, STUDY_BODY_BYTES),
    };
    must(rlq_queue_open(subject_store(worker), name, &options, &subject.queue), "rlq_queue_open");
    return subject;
}

void subject_audit(const struct worker *worker, const struct subject *subject, size_t delayed)
{
    if (!score_equals(subject->ledger.score, subject->owed))
        worker_fail("the %" PRIu64 " messages taken from '%s' are not the %" PRIu64
                    " that were due",
                    subject->ledger.score.count, subject->name, subject->owed.count);

    rlq_queue_stats stats = {.struct_size = sizeof stats};
    must(rlq_stat(subject_store(worker), subject->name, &stats), "rlq_stat");
    uint64_t others = stats.ready + stats.taken + stats.buried;
    if (stats.delayed != delayed || others != 0)
        worker_fail("'%s' holds %" PRIu64 " delayed messages and %" PRIu64 " others, not %zu and 0",
                    subject->name, stats.delayed, others, delayed);
}

rlq_store_info subject_store_info(const struct worker *worker)
{
    rlq_store_info info = {.struct_size = sizeof info};
    must(rlq_info(subject_store(worker), &info), "rlq_info");
    return info;
}

void subject_put_ready(struct subject *subject, size_t count)
{
    const rlq_put_options options = put_options();
    for (size_t i = 0; i < count; i++)
        score_add(&subject->owed, subject_put(subject, &options));
}

void subject_drain(struct subject *subject, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        rlq_message message;
        ledger_enter(&subject->ledger, subject_take(subject, &message), 0, false);
        must(rlq_ack(subject->queue, &message), "rlq_ack");
    }
}

size_t subject_backlog(const struct options *options, unsigned stage)
{
    return (size_t)options->backlog * (stage == 0 ? 1 : 10);
}

size_t subject_tenth_of_backlog(const struct options *options, unsigned stage)
{
    return subject_backlog(options, stage) / 10;
}

uint64_t random_below(uint64_t bound)
{
    /* A linear congruential generator, of which only the high bits are any good. */
    static uint64_t state;
    state = state * UINT64_C(6364136223846793005) + 1;
    return (uint64_t)((double)(state >> 12) * 0x1p-52 * (double)bound);
}

int64_t random_long_delay_ns(void)
{
    return 50 * MINUTE_NS + (int64_t)random_below(20 * MINUTE_NS);
}
