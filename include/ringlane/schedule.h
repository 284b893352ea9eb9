/*
 * Schedules: named messages that a queue puts to itself again and again.
 *
 * There is no daemon, so a schedule is fired by whoever next takes from, waits on,
 * puts to or inspects its queue, or sweeps the store. Each firing puts one message,
 * however many processes are attached and whichever of them is killed.
 *
 * Missed firings: if several fall due while nobody is there, or while the queue is
 * full, they put one message between them and use up one of `count`. The schedule
 * then goes on at its usual times.
 */
#ifndef RINGLANE_SCHEDULE_H
#define RINGLANE_SCHEDULE_H

#include <ringlane/jobs.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Give either period_ns or cron. */
typedef struct rlq_schedule_options {
    uint32_t struct_size;
    uint32_t flags; /**< None yet. */
    /** At least 1 ms. A change of the date does not move it. */
    int64_t period_ns;
    /** How long until a period's first firing. Default: one period. */
    int64_t delay_ns;
    /**
     * "MINUTE HOUR DAY MONTH WEEKDAY" in UTC, up to 255 bytes, as crontab(5) has it:
     * `*`, lists, ranges, steps, names such as jan and mon, and @hourly and its kin.
     * If neither DAY nor WEEKDAY starts with `*`, a day that matches either fires.
     * It follows a change of the date within a minute, and never fires twice for one
     * minute.
     */
    const char *cron;
    /** How many messages to put before the schedule ends. Default: no end. */
    uint64_t count;

    /* For each message, as in rlq_put_options. */
    uint32_t priority;
    uint32_t header_count;
    const rlq_header *headers;
    int64_t ttl_ns;
} rlq_schedule_options;

/**
 * Add the schedule `name`, which is any 1 to 255 bytes, or replace it. If it has
 * this period or cron already, it keeps its next time, so that a program can declare
 * its schedules each time it starts. Never waits.
 *
 * Returns 0, or as rlq_put() does. -EINVAL includes a cron that could never fire.
 */
RLQ_API int rlq_schedule(rlq_queue *queue, const char *name, const void *data, size_t size,
                         const rlq_schedule_options *options);

/** Remove a schedule. The messages that it has put stay. Returns 0, or -ENOENT. */
RLQ_API int rlq_unschedule(rlq_queue *queue, const char *name);

/** Its pointers are valid during the visit. */
typedef struct rlq_schedule_info {
    const char *name;
    const char *cron; /**< "" for a period. */
    int64_t period_ns;
    int64_t next_at_ns; /**< Since 1970. */
    uint64_t remaining; /**< 0 for no end. */
    uint64_t fired;     /**< Since it was added or replaced. */
    const void *data;
    size_t size;
    rlq_headers headers;
    int64_t ttl_ns;
    uint32_t priority;
} rlq_schedule_info;

/**
 * Call `visit` for each schedule, by name. A non-zero result ends the list and is
 * returned. `visit` may use any handle but this one.
 */
RLQ_API int rlq_list_schedules(rlq_queue *queue,
                               int (*visit)(const rlq_schedule_info *schedule, void *context),
                               void *context);

#ifdef __cplusplus
}
#endif

#endif
