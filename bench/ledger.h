/*
 * A receiver's check on every message: its size, each of its bytes, and its place in its
 * producer's sequence. What competing consumers cannot see alone, a message that went to none
 * of them or to two, shows when the harness compares the scores.
 */
#ifndef BENCH_LEDGER_H
#define BENCH_LEDGER_H

#include "body.h"
#include "worker.h"

#include <inttypes.h>

struct ledger {
    struct score score;
    size_t size_bytes;
    unsigned producers;
    bool sole_consumer;    /* If so, a sequence may have no gaps. */
    uint64_t *next_stamps; /* For each producer. Elsewhere, so that the rest fits in registers. */
};

HOT struct ledger ledger_open(const struct workload *workload, size_t size_bytes)
{
    uint64_t *next_stamps = (uint64_t *)worker_alloc(workload->producers * sizeof(uint64_t));
    for (unsigned i = 0; i < workload->producers; i++)
        next_stamps[i] = stamp_first(i);

    struct ledger ledger = {
        {0, 0}, size_bytes, workload->producers, workload->consumers == 1, next_stamps};
    return ledger;
}

HOT void ledger_accept(struct ledger *ledger, const void *body, size_t size_bytes)
{
    if (size_bytes != ledger->size_bytes)
        worker_fail("a body has %zu bytes instead of %zu", size_bytes, ledger->size_bytes);

    uint64_t stamp = body_stamp(body);
    unsigned producer = stamp_producer(stamp);
    if (producer >= ledger->producers || !body_is_intact(body, ledger->size_bytes, stamp))
        worker_fail("the body stamped %#" PRIx64 " is damaged", stamp);

    uint64_t next = ledger->next_stamps[producer];
    if (stamp != next && (stamp < next || ledger->sole_consumer))
        worker_fail("message %#" PRIx64 " came when %#" PRIx64 " was due", stamp, next);
    ledger->next_stamps[producer] = stamp + 1;
    score_add(&ledger->score, stamp);
}

/* For the bare peers, whose signal only says that the sole producer's next message was sent. */
HOT void ledger_accept_signal(struct ledger *ledger)
{
    score_add(&ledger->score, ledger->next_stamps[0]++);
}

#endif
