/* A stream under study, which keeps all its entries. An entry's stamp is its number. */
#ifndef BENCH_SHELF_H
#define BENCH_SHELF_H

#include "subject.h"

enum {
    SHELF_BATCH = 64,
    SHELF_BYTES_PER_ENTRY = 256, /* For a study's budget. */
};

struct shelf {
    rlq_stream *stream;
    struct ledger ledger; /* Only to verify bodies with. */
};

/* An empty stream that may fill the store. Durable if the study is. */
struct shelf shelf_open(const struct worker *worker);

/* Append its first `count` entries in batches, with generated ids, and sync them. */
void shelf_fill(const struct shelf *shelf, size_t count);

/* Fail unless the entry is whole, and is the `number`th. */
HOT void shelf_verify(const struct shelf *shelf, const rlq_entry *entry, uint64_t number)
{
    uint64_t stamp = ledger_verify(&shelf->ledger, entry->data, entry->size);
    if (stamp != number || entry->number != number)
        worker_fail("entry %" PRIu64 ", stamped %" PRIu64 ", came when %" PRIu64 " was due",
                    entry->number, stamp, number);
}

#endif
