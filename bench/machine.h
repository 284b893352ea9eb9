/* What a reader needs to know about the machine to make sense of the figures. */
#ifndef BENCH_MACHINE_H
#define BENCH_MACHINE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/utsname.h>

struct machine {
    char cpu_model[128];
    bool virtual_machine;
    struct utsname system;
    char date[32]; /* UTC, ISO 8601. */
    int64_t start_ns;
    double start_others_seconds;
};

void machine_describe(struct machine *out);

/* What all other programs have used since machine_describe(), as a percentage of one core. */
double machine_others_cpu_percent(const struct machine *machine);

#endif
