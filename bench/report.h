/* Printing the results on standard output, for people or for programs. */
#ifndef BENCH_REPORT_H
#define BENCH_REPORT_H

#include "machine.h"
#include "study.h"

struct report {
    const struct options *options;
    const struct machine *machine;
    const struct series_list *list;
    const struct findings *findings; /* For each of options->studies. */
};

void report_table(const struct report *report);

/* Returns 0, or -1 if the document could not be built or written. */
int report_json(const struct report *report);

#endif
