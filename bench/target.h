/* The project's speed targets, judged against figures from the same invocation. */
#ifndef BENCH_TARGET_H
#define BENCH_TARGET_H

#include "series.h"

enum bound {
    AT_LEAST,
    AT_MOST,
    BELOW,
};

/* Ringlane's figure, divided by that of `peer` if there is one, must be within a limit. */
struct target {
    const char *scenario;
    const char *summary;
    enum metric metric;
    enum bound bound;
    double limits[PLACEMENT_COUNT];
    const char
        *peer; /* "*" is the best of all the rivals; "+" compares times with the floors' sum. */
    const char *peer_scenario; /* NULL: the same. */
    const char *form;          /* The one that stands for Ringlane. NULL: the plain queue. */
};

extern const struct target targets[];
extern const size_t target_count;

/* Whether the command line asked for the target's scenario as it was defined, with Ringlane. */
bool target_applies(const struct target *target, const struct options *options);

bool target_has_placement(const struct target *target, enum placement placement);

/*
 * NAN unless every setting of every peer involved was measured in this placement: the one that
 * is missing might have been the best.
 */
double target_value(const struct target *target, const struct series_list *list,
                    enum placement placement);

/* "met", "missed" or "not seen". */
const char *target_verdict(const struct target *target, enum placement placement, double value);
const char *bound_verdict(enum bound bound, double limit, double value);

const char *bound_symbol(enum bound bound);

#endif
