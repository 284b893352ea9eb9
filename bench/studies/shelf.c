/* Opening and filling a stream under study. */
#include "shelf.h"

struct shelf shelf_open(const struct worker *worker)
{
    const rlq_stream_options options = {
        .struct_size = sizeof options,
        .flags = worker->run->peer->durable ? 0 : RLQ_STREAM_MEMORY,
        .max_memory_bytes = RLQ_UNLIMITED,
    };
    return (struct shelf){
        .stream = client_stream(worker, subject_store(worker), &options),
        .ledger = ledger_open(&worker->run->workload, STUDY_BODY_BYTES),
    };
}

void shelf_fill(const struct shelf *shelf, size_t count)
{
    const rlq_append_options options = {
        .struct_size = sizeof options,
        .flags = RLQ_PUT_NO_WAIT | RLQ_PUT_ASYNC,
    };
    struct iovec *batch = client_batch_alloc(SHELF_BATCH, STUDY_BODY_BYTES);

    for (size_t done = 0; done < count; done += SHELF_BATCH) {
        size_t size = size_min(SHELF_BATCH, count - done);
        client_batch_fill(batch, size, STUDY_BODY_BYTES, done + 1);
        must(rlq_append_batch(shelf->stream, batch, size, &options, NULL), "rlq_append_batch");
    }
    must(rlq_sync(rlq_stream_handle(shelf->stream), RLQ_EVERYTHING, RLQ_FOREVER), "rlq_sync");
}
