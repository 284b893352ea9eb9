/*
 * Deciding what to run, and running it. A round runs every series once, so that a drift in the
 * machine's speed or placement falls on all the peers alike.
 */
#ifndef BENCH_ROUNDS_H
#define BENCH_ROUNDS_H

#include "series.h"

/* One empty series for each setting to be tried. Returns 0 or -ENOMEM. Free out->items. */
int rounds_plan(const struct options *options, struct series_list *out);

/*
 * Run the rounds, and then spend up to one more round's time on series that missed a placement.
 * Returns early on an interruption, keeping the runs that were complete.
 */
void rounds_run(const struct options *options, struct series_list *list);

#endif
