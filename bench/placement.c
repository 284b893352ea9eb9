/* The placement probe is a very short run of the bare cache-line ping-pong. */
#include "placement.h"

#include "run.h"

#include <math.h>

const char *placement_name(enum placement placement)
{
    static const char *const names[] = {
        [PLACEMENT_NEAR] = "near", [PLACEMENT_FAR] = "far", [PLACEMENT_ANY] = "any"};
    return names[placement];
}

bool placement_applies(enum placement placement, const struct workload *workload)
{
    return (placement == PLACEMENT_ANY) == workload_is_durable(workload);
}

enum placement placement_probe(int64_t far_ns, double *round_trip_ns)
{
    struct run run = {
        .peer = &peer_line,
        .setting = {.waiting = WAIT_PAUSE},
        .workload = {PATTERN_ROUND_TRIP, .size_bytes = 64, .batch = 1, .producers = 1,
                     .consumers = 1},
        .duration_ns = 2 * MILLISECOND_NS,
        .min_messages = 1000,
    };
    double figures[METRIC_COUNT];

    /* Few trips mean that the two did not run side by side, and timed the scheduler instead. */
    bool valid = run_start(&run) == 0 && run_measure(&run, figures) == 0 &&
                 figures[METRIC_MESSAGES] >= (double)run.min_messages;
    run_end(&run);

    *round_trip_ns = valid ? figures[METRIC_P50] : NAN;
    if (!valid)
        return PLACEMENT_UNKNOWN;
    return *round_trip_ns < (double)far_ns ? PLACEMENT_NEAR : PLACEMENT_FAR;
}
