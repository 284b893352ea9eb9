/*
 * How far apart the producer's and the consumer's CPUs are. A hypervisor moves virtual CPUs
 * between cache domains at will, and every figure changes with it, so figures from different
 * placements are never mixed.
 */
#ifndef BENCH_PLACEMENT_H
#define BENCH_PLACEMENT_H

#include "workload.h"

enum placement {
    PLACEMENT_NEAR,
    PLACEMENT_FAR,
    PLACEMENT_ANY, /* Of every run in a durable scenario, which is neither pinned nor probed. */
    PLACEMENT_COUNT,
    PLACEMENT_UNKNOWN = PLACEMENT_COUNT,
};

const char *placement_name(enum placement placement);

/* Whether a run of this workload can have this placement. */
bool placement_applies(enum placement placement, const struct workload *workload);

/* Time a cache line's round trip for a few milliseconds. From far_ns up, the CPUs are far. */
enum placement placement_probe(int64_t far_ns, double *round_trip_ns);

#endif
