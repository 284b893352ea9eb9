/* The table of targets, and how each is judged. */
#include "target.h"

#include <math.h>
#include <string.h>

#define BOTH "ttr+lanes"
#define FLOORS "+"
#define ALONE "1-reader"
/* clang-format off */
#define ANYWHERE(limit) {[PLACEMENT_ANY] = (limit)}
#define RATE_OVER(scenario, peer, limit) \
    {scenario, "rate / " peer, METRIC_RATE, AT_LEAST, ANYWHERE(limit), peer, NULL, NULL}
#define CPU_OVER(scenario, peer, limit) \
    {scenario, "CPU / " peer, METRIC_SERVER_CPU, AT_MOST, ANYWHERE(limit), peer, NULL, NULL}
#define AMONG(scenario, form) \
    {scenario, form " / alone", METRIC_RATE, AT_LEAST, ANYWHERE(0.9), "ringlane", NULL, form}
/* clang-format on */

const struct target targets[] = {
    {"single", "rate / ck_ring", METRIC_RATE, AT_LEAST, {2.5, 5}, "ck_ring", NULL, NULL},
    {"single", "rate / boost", METRIC_RATE, AT_LEAST, {10, 10}, "boost", NULL, NULL},
    {"single", "rate / iceoryx", METRIC_RATE, AT_LEAST, {35, 35}, "iceoryx", NULL, NULL},
    {"batch", "rate / ck_ring", METRIC_RATE, AT_LEAST, {8, 15}, "ck_ring", NULL, NULL},
    {"4x4", "rate / boost", METRIC_RATE, AT_LEAST, {8, 8}, "boost", NULL, NULL},
    {"16x16", "rate / own 4x4", METRIC_RATE, AT_LEAST, {0.5, 0.5}, "ringlane", "4x4", NULL},
    {"1KiB", "rate / best peer", METRIC_RATE, AT_LEAST, {1.5, 1}, "*", NULL, NULL},
    {"64KiB", "rate / best peer", METRIC_RATE, AT_LEAST, {1.5, 1}, "*", NULL, NULL},
    {"polling", "p50 / line", METRIC_P50, AT_MOST, {1.3, 1.3}, "line", NULL, NULL},
    {"polling", "p99.9 / best peer", METRIC_P999, BELOW, {1, 1}, "*", NULL, NULL},
    {"blocking", "p50 / own polling", METRIC_P50, AT_MOST, {1.5, 1.5}, "ringlane", "polling", NULL},
    {"paced", "% of a core", METRIC_CPU, BELOW, {3, 3}, NULL, NULL, NULL},
    {"wake", "p50 / futex", METRIC_P50, AT_MOST, {1.2, 1.2}, "futex", NULL, NULL},
    {"idle", "% of a core", METRIC_CPU, BELOW, {0.1, 0.1}, NULL, NULL, NULL},
    {"lanes", "both / plain", METRIC_RATE, AT_LEAST, {0.5, 0.5}, "ringlane", NULL, BOTH},
    {"lanes-batch", "both / plain", METRIC_RATE, AT_LEAST, {0.5, 0.5}, "ringlane", NULL, BOTH},
    {"routed", "direct / plain", METRIC_RATE, AT_LEAST, {0.5, 0.5}, "ringlane", NULL, "direct"},
    {"stream-batch", "rate / ck_ring", METRIC_RATE, AT_LEAST, {6, 12}, "ck_ring", NULL, NULL},
    {"readers", "CPU / 1 reader", METRIC_SEND_CPU, AT_MOST, {1.25, 1.25}, ALONE, NULL, NULL},
    {"readers-held", "CPU / 1 reader", METRIC_SEND_CPU, AT_MOST, {1.25, 1.25}, ALONE, NULL, NULL},
    {"readers-paced", "CPU / 1 reader", METRIC_SEND_CPU, AT_MOST, {1.25, 1.25}, ALONE, NULL, NULL},
    {"durable-put", "rate / disk", METRIC_RATE, AT_LEAST, ANYWHERE(0.85), "disk", NULL, NULL},
    {"durable-cycle", "rate / best peer", METRIC_RATE, AT_LEAST, ANYWHERE(3), "*", NULL, NULL},
    {"durable-256", "rate / best peer", METRIC_RATE, AT_LEAST, ANYWHERE(20), "*", NULL, NULL},
    {"durable-16", "rate / durable-put", METRIC_RATE, AT_LEAST, ANYWHERE(5), "ringlane",
     "durable-put", NULL},
    {"durable-64KiB", "rate / disk", METRIC_RATE, AT_LEAST, ANYWHERE(0.7), "disk", NULL, NULL},
    CPU_OVER("amqp-64B", "rabbitmq", 0.1),
    RATE_OVER("amqp-64B", "rabbitmq", 5),
    CPU_OVER("amqp-1KiB", "rabbitmq", 0.1),
    RATE_OVER("amqp-1KiB", "rabbitmq", 5),
    CPU_OVER("amqp-lib-64B", "rabbitmq", 0.1),
    RATE_OVER("amqp-lib-64B", "rabbitmq", 2),
    CPU_OVER("amqp-lib-1KiB", "rabbitmq", 0.1),
    RATE_OVER("amqp-lib-1KiB", "rabbitmq", 2),
    RATE_OVER("amqp-256", "rabbitmq", 5),
    RATE_OVER("amqp-lib-256", "rabbitmq", 3),
    RATE_OVER("link", "rabbitmq", 5),
    {"amqp-1", "time / both floors", METRIC_RATE, AT_MOST, ANYWHERE(1.3), FLOORS, NULL, NULL},
    CPU_OVER("resp-memory", "redis", 0.5),
    RATE_OVER("resp-durable", "redis", 2),
    AMONG("crowd", "idlers"),
    AMONG("crowd", "consumers"),
    AMONG("crowd-1", "idlers"),
    AMONG("crowd-1", "consumers"),
};

const size_t target_count = COUNT_OF(targets);

bool target_applies(const struct target *target, const struct options *options)
{
    const struct scenario *scenario = scenario_find(target->scenario);
    bool scenario_chosen = false;

    for (size_t i = 0; i < options->scenario_count; i++)
        scenario_chosen |= options->scenarios[i] == scenario;
    return scenario_chosen && options_have_peer(options, &peer_ringlane) &&
           !options_are_free_form(options) &&
           options_workload(options, scenario).idlers == scenario->workload.idlers;
}

bool target_has_placement(const struct target *target, enum placement placement)
{
    return placement_applies(placement, &scenario_find(target->scenario)->workload);
}

static bool name_covers(const char *name, const struct peer *peer)
{
    if (strcmp(name, "*") == 0)
        return !peer->ringlane && !peer->bare;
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

/* The time of one bare sync and one bare round trip. */
static double floor_seconds(const struct series_list *list, const char *scenario)
{
    return 1 / best_figure(list, scenario, peer_disk.name, PLACEMENT_ANY, METRIC_RATE) +
           1 / best_figure(list, scenario, peer_loopback.name, PLACEMENT_ANY, METRIC_RATE);
}

double target_value(const struct target *target, const struct series_list *list,
                    enum placement placement)
{
    const char *subject = target->form ? target->form : peer_ringlane.name;
    double own = best_figure(list, target->scenario, subject, placement, target->metric);
    if (!target->peer)
        return own;

    const char *scenario = target->peer_scenario ? target->peer_scenario : target->scenario;
    double ratio = strcmp(target->peer, FLOORS) == 0
                       ? 1 / own / floor_seconds(list, scenario)
                       : own / best_figure(list, scenario, target->peer, placement, target->metric);
    return isfinite(ratio) ? ratio : NAN;
}

const char *target_verdict(const struct target *target, enum placement placement, double value)
{
    return bound_verdict(target->bound, target->limits[placement], value);
}

const char *bound_verdict(enum bound bound, double limit, double value)
{
    if (isnan(value))
        return "not seen";
    if (value == limit)
        return bound == BELOW ? "missed" : "met";
    return (value > limit) == (bound == AT_LEAST) ? "met" : "missed";
}

const char *bound_symbol(enum bound bound)
{
    static const char *const symbols[] = {[AT_LEAST] = ">=", [AT_MOST] = "<=", [BELOW] = "<"};
    return symbols[bound];
}
