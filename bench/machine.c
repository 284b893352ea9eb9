/* Reading the machine's description. Whatever cannot be read is left unknown. */
#include "machine.h"

#include "system.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static void read_cpuinfo(struct machine *out)
{
    FILE *file = fopen("/proc/cpuinfo", "re");
    if (!file)
        return;

    char line[4096];
    while (fgets(line, sizeof line, file) && line[0] != '\n') {
        sscanf(line, "model name : %127[^\n]", out->cpu_model);
        out->virtual_machine |= strstr(line, " hypervisor") != NULL;
    }
    fclose(file);
}

/* Summed over all CPUs. Unlike busy time, the kernel does not round it to whole ticks. */
static double idle_seconds(void)
{
    char idle[32];
    FILE *file = fopen("/proc/uptime", "re");
    if (!file)
        return NAN;
    bool found = fscanf(file, "%*s %31s", idle) == 1;
    fclose(file);
    return found ? strtod(idle, NULL) : NAN;
}

static double cpu_seconds(int who)
{
    struct rusage usage = {0};
    getrusage(who, &usage);
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

/* CPU time that was neither idle nor ours. Only the difference of two readings has a meaning. */
static double others_seconds(void)
{
    double all = (double)now_ns() / SECOND_NS * (double)sysconf(_SC_NPROCESSORS_ONLN);
    return all - idle_seconds() - cpu_seconds(RUSAGE_SELF) - cpu_seconds(RUSAGE_CHILDREN);
}

double machine_others_cpu_percent(const struct machine *machine)
{
    double used = others_seconds() - machine->start_others_seconds;
    return used < 0 ? 0 : 100 * used * SECOND_NS / (double)(now_ns() - machine->start_ns);
}

void machine_describe(struct machine *out)
{
    *out = (struct machine){.cpu_model = "unknown CPU"};
    read_cpuinfo(out);
    uname(&out->system);
    out->start_ns = now_ns();
    out->start_others_seconds = others_seconds();

    time_t now = time(NULL);
    struct tm utc;
    strftime(out->date, sizeof out->date, "%FT%TZ", gmtime_r(&now, &utc));
}
