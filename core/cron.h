/* Five-field cron expressions in UTC. The syntax is in <ringlane/schedule.h>. */
#ifndef CORE_CRON_H
#define CORE_CRON_H

#include "ipc/base.h"

/* A bit for each value that matches. This is stored in shared memory. */
struct cron {
    uint64_t minutes;
    uint32_t hours;
    uint32_t days;
    uint16_t months;
    uint8_t weekdays;
    uint8_t either_day; /* A day needs to match only one of `days` and `weekdays`. */
    uint32_t unused;
};

/* Returns 0, or -EINVAL with a sentence that names the field, or says that it never fires. */
int cron_parse(const char *text, struct cron *out);

/* The first matching minute after `after_ns`. Both are since 1970. INT64_MAX if there is none. */
int64_t cron_next_ns(const struct cron *cron, int64_t after_ns);

#endif
