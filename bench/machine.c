/* Reading the machine's description. Whatever cannot be read is left unknown. */
#include "machine.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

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

void machine_describe(struct machine *out)
{
    *out = (struct machine){.cpu_model = "unknown CPU"};
    read_cpuinfo(out);
    uname(&out->system);
    getloadavg(&out->load_average, 1);

    time_t now = time(NULL);
    struct tm utc;
    strftime(out->date, sizeof out->date, "%FT%TZ", gmtime_r(&now, &utc));
}
