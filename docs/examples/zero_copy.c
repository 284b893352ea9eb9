/*
 * Write a large message straight into shared memory, and read it where it lies.
 *
 *     cc zero_copy.c $(pkg-config --cflags --libs ringlane)
 */
#include <inttypes.h>
#include <ringlane/ringlane.h>
#include <stdio.h>

enum {
    MAX_SAMPLES = 256 * 1024
};

/* Stands for a device or a decoder: only afterwards is it known how much it gave. */
static size_t capture(uint32_t *samples, size_t capacity)
{
    size_t count = 0;
    for (; count < capacity && count < 100000; count++)
        samples[count] = (uint32_t)count + 1;
    return count;
}

static int produce(rlq_queue *queue)
{
    rlq_draft draft;
    int rc = rlq_reserve(queue, MAX_SAMPLES * sizeof(uint32_t), NULL, &draft);
    if (rc < 0)
        return rc;

    /* Nobody sees the draft or waits for it. If we die here, its memory is reclaimed. */
    draft.size = capture(draft.data, MAX_SAMPLES) * sizeof(uint32_t);

    /* After a failure the draft is still open, until rlq_abort() or rlq_close(). */
    return rlq_commit(queue, &draft);
}

static int consume(rlq_queue *queue)
{
    rlq_message message;
    int rc = rlq_take(queue, RLQ_FOREVER, &message);
    if (rc < 0)
        return rc;

    /* The very bytes that the producer wrote. They are valid until the ack. */
    const uint32_t *samples = message.data;
    size_t count = message.size / sizeof *samples;
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += samples[i];
    printf("%zu samples, sum %" PRIu64 "\n", count, sum);
    return rlq_ack(queue, &message);
}

int main(void)
{
    const rlq_queue_options options = {
        .struct_size = sizeof options,
        .flags = RLQ_QUEUE_MEMORY,
        .alignment = 64, /* Enough for any vector load. */
    };
    rlq_store *store = NULL;
    rlq_queue *queue = NULL;
    int rc = rlq_open(NULL, NULL, &store);
    if (rc == 0)
        rc = rlq_queue_open(store, "samples", &options, &queue);
    if (rc == 0)
        rc = produce(queue);
    if (rc == 0)
        rc = consume(queue);
    if (rc < 0)
        fprintf(stderr, "zero_copy: %s\n", rlq_last_error());
    rlq_close(store);
    return rc < 0;
}
