#include "core/samples.h"

/* A sample is one more than a tiny float, which has this many values in each power of two. */
#define STEPS 8

static uint8_t encode(uint64_t length)
{
    uint64_t shift = 0;
    while (length >> shift >= 2 * STEPS)
        shift++;
    return (uint8_t)MIN(shift * STEPS + (length >> shift) + 1, UINT8_MAX);
}

/* The middle of the range that it stands for. */
static int64_t decode(unsigned sample)
{
    unsigned code = sample - 1;
    unsigned shift = MAX(code / STEPS, 1U) - 1;
    return ((int64_t)(2 * (code - shift * STEPS) + 1) << shift) / 2;
}

/* Relaxed throughout: they protect nothing. */
void samples_add(struct samples *samples, uint64_t length)
{
    uint64_t number = atomic_fetch_add_explicit(&samples->count, 1, memory_order_relaxed);
    store_relaxed(&samples->latest[number % RLQ_LATENCY_SAMPLES], encode(length));
    atomic_fetch_add_explicit(&samples->sum, length, memory_order_relaxed);
}

/* The least sample that `percent` of the `total` do not exceed. */
static int64_t percentile(const uint8_t tally[UINT8_MAX + 1], unsigned total, unsigned percent)
{
    unsigned sample = 1;
    for (unsigned seen = tally[sample]; seen * 100 < total * percent;)
        seen += tally[++sample];
    return decode(sample);
}

rlq_latency samples_summarize(const struct samples *samples, int64_t unit_ns)
{
    uint64_t count = load_relaxed(&samples->count);
    if (count == 0)
        return (rlq_latency){0};

    uint8_t tally[UINT8_MAX + 1] = {0};
    for (int i = 0; i < RLQ_LATENCY_SAMPLES; i++)
        tally[load_relaxed(&samples->latest[i])]++;
    unsigned total = RLQ_LATENCY_SAMPLES - tally[0];
    return (rlq_latency){count, load_relaxed(&samples->sum) * (uint64_t)unit_ns,
                         percentile(tally, total, 50) * unit_ns,
                         percentile(tally, total, 90) * unit_ns,
                         percentile(tally, total, 99) * unit_ns};
}
