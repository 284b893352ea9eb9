#include "core/latency.h"

#include "core/lease.h"

#define SAMPLE_PERIOD_MS 100
#define MAX_TAKES_SKIPPED 255

int latency_sample_if_due(rlq_queue *queue, const rlq_message *message)
{
    struct sampling *sampling = &queue->sampling;
    uint64_t now_ms = put_time_ms();
    struct cursor run;
    if (now_ms - sampling->sampled_ms < SAMPLE_PERIOD_MS || message->attempt != 1 ||
        !lease_find_run(queue, message, &run)) {
        sampling->takes_left = sampling->skipped;
        sampling->skipped = MIN(2 * sampling->skipped + 1, MAX_TAKES_SKIPPED);
        return 0;
    }

    struct parcel parcel;
    parcel_read(queue->pins.heap, cell_at(run.pin->block.data, lease_cell_offset(message)), 0, 0,
                &parcel);
    samples_add(&queue->shared->waits_ms, less(now_ms, parcel.put_at_ms));
    *sampling = (struct sampling){.sampled_ms = now_ms};
    return 0;
}
