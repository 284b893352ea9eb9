/* The table of targets, and how each is judged. */
#include "target.h"

#include <math.h>
#include <string.h>

const struct target targets[] = {
    {"single", "rate / ck_ring", METRIC_RATE, AT_LEAST, {2.5, 5}, "ck_ring", NULL},
    {"single", "rate / boost", METRIC_RATE, AT_LEAST, {10, 10}, "boost", NULL},
    {"single", "rate / iceoryx", METRIC_RATE, AT_LEAST, {35, 35}, "iceoryx", NULL},
    {"batch", "rate / ck_ring", METRIC_RATE, AT_LEAST, {8, 15}, "ck_ring", NULL},
    {"4x4", "rate / boost", METRIC_RATE, AT_LEAST, {8, 8}, "boost", NULL},
    {"16x16", "rate / own 4x4", METRIC_RATE, AT_LEAST, {0.5, 0.5}, "ringlane", "4x4"},
    {"1KiB", "rate / best peer", METRIC_RATE, AT_LEAST, {1.5, 1}, "*", NULL},
    {"64KiB", "rate / best peer", METRIC_RATE, AT_LEAST, {1.5, 1}, "*", NULL},
    {"polling", "p50 / line", METRIC_P50, AT_MOST, {1.3, 1.3}, "line", NULL},
    {"polling", "p99.9 / best peer", METRIC_P999, BELOW, {1, 1}, "*", NULL},
    {"blocking", "p50 / own polling", METRIC_P50, AT_MOST, {1.5, 1.5}, "ringlane", "polling"},
    {"paced", "% of a core", METRIC_CPU, BELOW, {3, 3}, NULL, NULL},
    {"wake", "p50 / futex", METRIC_P50, AT_MOST, {1.2, 1.2}, "futex", NULL},
    {"idle", "% of a core", METRIC_CPU, BELOW, {0.1, 0.1}, NULL, NULL},
};

const size_t target_count = COUNT_OF(targets);

bool target_applies(const struct target *target, const struct options *options)
{
    bool scenario_chosen = false;
    bool ringlane_chosen = false;

    for (size_t i = 0; i < options->scenario_count; i++)
        scenario_chosen |= options->scenarios[i] == scenario_find(target->scenario);
    for (size_t i = 0; i < options->peer_count; i++)
        ringlane_chosen |= options->peers[i] == &peer_ringlane;
    return scenario_chosen && ringlane_chosen && !options_are_free_form(options);
}

static bool name_covers(const char *name, const struct peer *peer)
{
    if (strcmp(name, "*") == 0)
        return peer != &peer_ringlane && !peer->bare;
    return strcmp(name, peer->name) == 0;
}

static double best_figure(const struct series_list *list, const char *scenario, const char *peer,
                          enum placement placement, enum metric metric)
{
    double best = NAN;

    for (size_t i = 0; i < list->count; i++) {
        const struct series *series = &list->items[i];
        if (strcmp(series->scenario->name, scenario) != 0 || !name_covers(peer, series->peer))
            continue;
        double median = series_median(series, placement, metric);
        if (series->failures > 0 || (isnan(median) && series->stalls == 0))
            return NAN;
        if (metric_is_better(metric, median, best))
            best = median;
    }
    return best;
}

double target_value(const struct target *target, const struct series_list *list,
                    enum placement placement)
{
    double own = best_figure(list, target->scenario, peer_ringlane.name, placement, target->metric);
    if (!target->peer)
        return own;

    const char *scenario = target->peer_scenario ? target->peer_scenario : target->scenario;
    double ratio = own / best_figure(list, scenario, target->peer, placement, target->metric);
    return isfinite(ratio) ? ratio : NAN;
}

const char *target_verdict(const struct target *target, enum placement placement, double value)
{
    double limit = target->limits[placement];

    if (isnan(value))
        return "not seen";
    if (value == limit)
        return target->bound == BELOW ? "missed" : "met";
    return (value > limit) == (target->bound == AT_LEAST) ? "met" : "missed";
}

const char *bound_symbol(enum bound bound)
{
    static const char *const symbols[] = {[AT_LEAST] = ">=", [AT_MOST] = "<=", [BELOW] = "<"};
    return symbols[bound];
}
