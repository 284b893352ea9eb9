/* ringlane-bench: plan the runs, run them in rounds, and report. docs/benchmarks.md explains. */
#include "cpus.h"
#include "report.h"
#include "rounds.h"

#include <stdio.h>
#include <stdlib.h>

static int fail(const char *reason)
{
    fprintf(stderr, "ringlane-bench: %s\n", reason);
    return 1;
}

/* A rival that stalls is a result. A wrong delivery, or a stall of Ringlane's, is an error. */
static bool went_wrong(const struct report *report)
{
    const struct series_list *list = report->list;

    for (size_t i = 0; i < report->options->study_count; i++)
        if (findings_have_failure(&report->findings[i]))
            return true;
    for (size_t i = 0; i < list->count; i++) {
        const struct series *series = &list->items[i];
        if (series->failures > 0 || (series->stalls > 0 && series->peer->ringlane))
            return true;
    }
    return false;
}

static int run_and_report(const struct options *options, struct series_list *list)
{
    if (list->count == 0 && options->study_count == 0)
        return fail("none of these peers can run these scenarios");

    struct machine machine;
    machine_describe(&machine);
    catch_interruptions();
    rounds_run(options, list);

    static struct findings findings[MAX_CHOICES];
    for (size_t i = 0; i < options->study_count; i++)
        study_run(options->studies[i], options, &findings[i]);

    struct report report = {options, &machine, list, findings};
    if (!options->json)
        report_table(&report);
    if ((options->json && report_json(&report) < 0) || fflush(stdout) != 0)
        return fail("cannot write the report");
    if (interruption())
        return 128 + interruption();
    return went_wrong(&report) ? fail("some runs went wrong; the report says how") : 0;
}

int main(int argc, char **argv)
{
    struct options options;
    options_parse(argc, argv, &options);
    if (cpus_count() < 2)
        return fail("at least two CPUs are needed");

    struct series_list list;
    int status =
        rounds_plan(&options, &list) < 0 ? fail("out of memory") : run_and_report(&options, &list);
    free(list.items);
    return status;
}
