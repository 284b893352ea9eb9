/* What a run asks of a peer, in terms that no peer is favoured by. */
#ifndef BENCH_WORKLOAD_H
#define BENCH_WORKLOAD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MAX_PRODUCERS = 64,
    MAX_CONSUMERS = 64,
    MAX_BATCH = 4096,
    LANES = 8,
};

enum pattern {
    PATTERN_STREAM,     /* Producers send as fast as they can. */
    PATTERN_ROUND_TRIP, /* One message at a time, answered at once on a second channel. */
    PATTERN_PACED,      /* One message each millisecond. */
    PATTERN_IDLE,       /* One message, and then silence. */

    /* Besides streams, a durable workload may be one of these. */
    PATTERN_PUTS,    /* Only puts are timed: the consumer starts when the run stops. */
    PATTERN_TRAILED, /* The consumer takes only what is confirmed, so every body is written. */
    PATTERN_CYCLE,   /* The producer takes and acks each message itself, before the next put. */
};

struct workload {
    enum pattern pattern;
    size_t size_bytes;
    size_t batch; /* Messages per call, for the peers that have such calls. */
    unsigned producers;
    unsigned consumers;
    bool blocking;   /* Waits must be able to sleep. */
    bool jobs;       /* For Ringlane alone: its plain queue beside each of job_peers. */
    size_t messages; /* How many a study handles. Other runs go by the clock. */
    size_t window;   /* How many of a producer's puts may await the disk; 0 if none is durable. */
    bool choices;    /* For Ringlane alone: each of choice_peers. */
};

enum {
    CHANNEL_FORWARD,
    CHANNEL_REPLY,
    MAX_CHANNELS,
};

static inline unsigned workload_channels(const struct workload *workload)
{
    return workload->pattern == PATTERN_ROUND_TRIP ? 2 : 1;
}

static inline bool workload_is_durable(const struct workload *workload)
{
    return workload->window > 0;
}

static inline bool workload_has_rivals(const struct workload *workload)
{
    return !workload->jobs && !workload->choices;
}

static inline unsigned workload_workers(const struct workload *workload)
{
    return workload->producers + workload->consumers;
}

#endif
