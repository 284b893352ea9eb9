/* What a reader needs to know about the machine to make sense of the figures. */
#ifndef BENCH_MACHINE_H
#define BENCH_MACHINE_H

#include <stdbool.h>
#include <sys/utsname.h>

struct machine {
    char cpu_model[128];
    bool virtual_machine;
    struct utsname system;
    char date[32];       /* UTC, ISO 8601. */
    double load_average; /* Over the minute before the benchmark. */
};

void machine_describe(struct machine *out);

#endif
