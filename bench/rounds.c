/* The plan of a benchmark, and the placement probes around each of its runs. */
#include "rounds.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int plan_peer(const struct options *options, const struct scenario *scenario,
                     const struct peer *peer, struct series_list *list)
{
    struct workload workload = options_workload(options, scenario);
    if (peer->refuse && peer->refuse(&workload))
        return 0;

    bool replaced = options->setting_count > 0 && !workload_is_durable(&workload);
    const struct setting *settings = replaced ? options->settings : peer->settings;
    size_t count = replaced ? options->setting_count : peer->setting_count;
    for (size_t i = 0; i < count; i++) {
        if (!setting_suits(&settings[i], &workload))
            continue;
        struct series *items = reallocarray(list->items, list->count + 1, sizeof *items);
        if (!items)
            return -ENOMEM;
        list->items = items;

        struct series *series = &items[list->count++];
        *series = (struct series){.scenario = scenario, .peer = peer, .setting = settings[i]};
        if (peer->ringlane && series->setting.capacity_bytes == 0)
            series->setting.capacity_bytes = options->queue_memory_bytes;
    }
    return 0;
}

static int plan_scenario(const struct options *options, const struct scenario *scenario,
                         struct series_list *list)
{
    const struct peer *const *lineup = scenario->workload.lineup;
    int rc = 0;

    for (size_t i = 0; rc == 0 && lineup && lineup[i]; i++)
        if (options_have_peer(options, peer_selector(lineup[i])))
            rc = plan_peer(options, scenario, lineup[i], list);
    for (size_t i = 0; rc == 0 && !lineup && i < options->peer_count; i++) {
        const struct peer *peer = peer_form(options->peers[i], &scenario->workload);
        rc = peer ? plan_peer(options, scenario, peer, list) : 0;
    }
    return rc;
}

int rounds_plan(const struct options *options, struct series_list *out)
{
    *out = (struct series_list){NULL, 0};
    for (size_t i = 0; i < options->scenario_count; i++)
        if (plan_scenario(options, options->scenarios[i], out) < 0)
            return -ENOMEM;
    return 0;
}

/* The probes hug the measurement: setting up and tearing down a peer can take far longer. */
static int measure_between_probes(struct run *run, int64_t far_ns, struct sample *out)
{
    if (workload_is_durable(&run->workload)) {
        *out = (struct sample){PLACEMENT_ANY, NAN, NAN, {0}};
        return run_measure(run, out->figures);
    }

    enum placement before = placement_probe(far_ns, &out->probe_before_ns);
    int rc = run_measure(run, out->figures);
    enum placement after = placement_probe(far_ns, &out->probe_after_ns);

    out->placement = before == after ? before : PLACEMENT_UNKNOWN;
    return rc;
}

static void run_once(const struct options *options, struct series *series)
{
    struct run run = {
        .peer = series->peer,
        .setting = series->setting,
        .workload = options_workload(options, series->scenario),
        .duration_ns = options->duration_ns * series->scenario->durations,
        .min_messages = series->scenario->min_messages,
        .parent_dir = series->peer->durable ? options->disk_dir : options->parent_dir,
    };
    struct sample sample = {.placement = PLACEMENT_UNKNOWN};

    if (run.peer->features & FEATURE_ONE_READER)
        run.workload.consumers = 1;
    int rc = run_start(&run);
    if (rc == 0)
        rc = measure_between_probes(&run, options->far_ns, &sample);
    run_end(&run);

    if (interruption())
        return;
    if (run.error[0] == '\0') {
        series->samples[series->sample_count++] = sample;
        return;
    }
    memcpy(series->error, run.error, sizeof series->error);
    if (rc == -ETIMEDOUT)
        series->stalls++;
    else
        series->failures++;
}

static void show_series(const char *stage, const struct series *series)
{
    if (series)
        show_progress("%s: %s, %s", stage, series->scenario->name, series->peer->name);
    else
        show_progress("%s", "");
}

/* Whether the series lacks a run that a comparison within its scenario is waiting for. */
static bool has_gap(const struct series_list *list, const struct series *series,
                    enum placement placement)
{
    if (series->error[0] != '\0' || series->sample_count == MAX_SAMPLES ||
        series_runs(series, placement) > 0 ||
        !placement_applies(placement, &series->scenario->workload))
        return false;
    if (series_runs(series, PLACEMENT_UNKNOWN) == series->sample_count)
        return true;
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].scenario == series->scenario &&
            series_runs(&list->items[i], placement) > 0)
            return true;
    return false;
}

static struct series *find_gap(struct series_list *list, enum placement placement)
{
    for (size_t i = 0; placement != PLACEMENT_UNKNOWN && i < list->count; i++)
        if (has_gap(list, &list->items[i], placement))
            return &list->items[i];
    return NULL;
}

/* The placement cannot be chosen, so run whatever lacks the present one, or wait for a change. */
static void fill_gaps(const struct options *options, struct series_list *list, int64_t deadline_ns)
{
    while (now_ns() < deadline_ns && !interruption() &&
           (find_gap(list, PLACEMENT_NEAR) || find_gap(list, PLACEMENT_FAR))) {
        double round_trip_ns;
        struct series *series = find_gap(list, placement_probe(options->far_ns, &round_trip_ns));
        show_series("filling gaps", series);
        if (series)
            run_once(options, series);
        else
            sleep_ns(20 * MILLISECOND_NS);
    }
}

void rounds_run(const struct options *options, struct series_list *list)
{
    int64_t round_ns = 0;

    for (unsigned round = 1; round <= options->rounds; round++) {
        int64_t start_ns = now_ns();
        char stage[32];
        snprintf(stage, sizeof stage, "round %u of %u", round, options->rounds);
        for (size_t i = 0; i < list->count && !interruption(); i++) {
            show_series(stage, &list->items[i]);
            run_once(options, &list->items[i]);
        }
        round_ns = now_ns() - start_ns;
    }
    for (size_t i = 0; i < options->peer_count; i++)
        if (options->peers[i]->shut_down)
            options->peers[i]->shut_down();
    fill_gaps(options, list, now_ns() + round_ns);
    show_series(NULL, NULL);
}
