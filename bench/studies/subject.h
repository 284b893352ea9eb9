/* A queue under study, and the audit of what passes through it. For use inside a worker. */
#ifndef BENCH_SUBJECT_H
#define BENCH_SUBJECT_H

#include "client.h"
#include "ledger.h"
#include "study.h"

#define MINUTE_NS (60 * SECOND_NS)

/* Studies take only what is there or nearly due, so a longer wait means that it is lost. */
#define TAKE_TIMEOUT_NS (3 * SECOND_NS)

struct subject {
    const char *name;
    rlq_queue *queue;
    uint64_t next_stamp;
    struct ledger ledger; /* Of what was taken. It allows gaps, which are the delayed messages. */
    struct score owed;    /* What the ledger's score must come to. */
};

/* The worker's store. The first call waits until the run begins. */
rlq_store *subject_store(const struct worker *worker);

/* Close it, with every subject's queue. The next subject_store() opens it again. */
void subject_close_store(void);

/* A queue that may fill the store, and retries with no back-off. Durable if the study is. */
struct subject subject_open(const struct worker *worker, const char *name);

/* The same, with these flags whatever the study. */
struct subject subject_open_as(const struct worker *worker, const char *name, uint32_t flags);

/* Fail unless all that is owed was taken, and the queue holds `delayed` messages and no others. */
void subject_audit(const struct worker *worker, const struct subject *subject, size_t delayed);

rlq_store_info subject_store_info(const struct worker *worker);

/* Put `count` plain messages, which are then owed. */
void subject_put_ready(struct subject *subject, size_t count);

/* Take, verify and ack `count` messages, which must come in the order of their stamps. */
void subject_drain(struct subject *subject, size_t count);

/* Sizes for a study. The first is --backlog, and then ten times that. */
size_t subject_backlog(const struct options *options, unsigned stage);
size_t subject_tenth_of_backlog(const struct options *options, unsigned stage);

/* A full store is an error, since no other process would make room. */
HOT rlq_put_options put_options(void)
{
    return (rlq_put_options){.struct_size = sizeof(rlq_put_options), .flags = RLQ_PUT_NO_WAIT};
}

/* Returns the message's stamp. */
HOT uint64_t subject_put(struct subject *subject, const rlq_put_options *options)
{
    unsigned char body[STUDY_BODY_BYTES];
    body_fill(body, sizeof body, subject->next_stamp);
    must(rlq_put(subject->queue, body, sizeof body, options), "rlq_put");
    return subject->next_stamp++;
}

/* Returns the stamp of the message, which is whole but not yet in the ledger's score. */
HOT uint64_t subject_take(struct subject *subject, rlq_message *out)
{
    must(rlq_take(subject->queue, TAKE_TIMEOUT_NS, out), "rlq_take");
    return ledger_verify(&subject->ledger, out->data, out->size);
}

/* Ack a message that may have come in any order. */
HOT void subject_ack(struct subject *subject, const rlq_message *message, uint64_t stamp)
{
    score_add(&subject->ledger.score, stamp);
    must(rlq_ack(subject->queue, message), "rlq_ack");
}

/* From 0 to bound - 1. Every run draws the same numbers. */
uint64_t random_below(uint64_t bound);

/* From 50 to 70 minutes. */
int64_t random_long_delay_ns(void);

HOT size_t size_min(size_t size, size_t other)
{
    return size < other ? size : other;
}

HOT double mean_cpu_since_ns(int64_t start_cpu_ns, size_t count)
{
    return (double)(cpu_ns() - start_cpu_ns) / (double)count;
}

HOT double mean_since_ns(int64_t start_ns, size_t count)
{
    return (double)(now_ns() - start_ns) / (double)count;
}

#endif
