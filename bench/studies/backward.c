/* Reading a whole stream from its end, beside reading it from its start. */
#include "shelf.h"

enum {
    FORWARD_BATCH,
    BACKWARD_BATCH,
    FORWARD_SINGLE,
    BACKWARD_SINGLE,
};

/* Returns the mean CPU time per entry, in nanoseconds. */
static double time_reading(const struct shelf *shelf, size_t total, bool backward, size_t batch)
{
    const uint32_t flags = backward ? RLQ_SEEK_BACKWARD | RLQ_SEEK_END : 0;
    rlq_entry entries[SHELF_BATCH];
    size_t count;

    int64_t start_cpu_ns = cpu_ns();
    must(rlq_stream_seek(shelf->stream, (rlq_entry_id){0, 0}, flags), "rlq_stream_seek");
    for (size_t done = 0; done < total; done += count) {
        must(rlq_stream_read(shelf->stream, 0, entries, batch, &count), "rlq_stream_read");
        for (size_t i = 0; i < count; i++)
            shelf_verify(shelf, &entries[i], backward ? total - done - i : done + i + 1);
    }
    return mean_cpu_since_ns(start_cpu_ns, total);
}

static void work(struct worker *worker)
{
    const size_t count = worker->run->workload.messages;
    double *out = worker->run->board->figures;
    const struct shelf shelf = shelf_open(worker);

    shelf_fill(&shelf, count);
    out[FORWARD_BATCH] = time_reading(&shelf, count, false, SHELF_BATCH);
    out[BACKWARD_BATCH] = time_reading(&shelf, count, true, SHELF_BATCH);
    out[FORWARD_SINGLE] = time_reading(&shelf, count, false, 1);
    out[BACKWARD_SINGLE] = time_reading(&shelf, count, true, 1);
}

static const struct figure figures[] = {
    [FORWARD_BATCH] = {"forward_batch_ns", "forward, 64 per call, CPU ns per entry", 1, false},
    [BACKWARD_BATCH] = {"backward_batch_ns", "backward, 64 per call, CPU ns per entry", 1, false},
    [FORWARD_SINGLE] = {"forward_single_ns", "forward, 1 per call, CPU ns", 1, false},
    [BACKWARD_SINGLE] = {"backward_single_ns", "backward, 1 per call, CPU ns", 1, false},
};

const struct study study_backward = {
    .name = "backward",
    .summary = "reading a stream backward, beside forward",
    .stage_count = 1,
    .unit = "entries",
    .messages = subject_backlog,
    .budget_bytes_per_message = SHELF_BYTES_PER_ENTRY,
    .work = work,
    .figures = figures,
    .figure_count = COUNT_OF(figures),
};
