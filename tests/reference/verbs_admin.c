/* The verbs that change settings, schedules and the clocks. */
#include "tests/reference/verbs.h"

#include <ringlane/schedule.h>
#include <string.h>

#define MINUTE_NS (60 * SECOND)

/* Crons that fire at even intervals, so that the model needs no calendar. */
static const struct even_cron {
    const char *text;
    int64_t period_minutes;
    int64_t first_minute; /* Since 1970, which began on a Thursday. */
} crons[] = {
    {"* * * * *", 1, 0}, {"1-59/2 * * * *", 2, 1},     {"7,22,37,52 * * * *", 15, 7},
    {"@hourly", 60, 0},  {"30 2 * * *", 24 * 60, 150}, {"0 0 * * fri", 7 * 24 * 60, 24 * 60},
};

void verb_configure(struct handle *handle)
{
    rlq_queue_options options = pick_settings(handle->queue);
    world_configure(handle->queue, &options);
}

static void pick_times(struct schedule *schedule, rlq_schedule_options *options)
{
    if (pick_one_in(3)) {
        const struct even_cron *cron = &PICK_FROM(crons);
        int64_t date_ns = model.now_ns + model.date_offset_ns;
        schedule->cron = options->cron = cron->text;
        schedule->period_ns = cron->period_minutes * MINUTE_NS;
        schedule->next_ns = date_ns + schedule->period_ns -
                            (date_ns - cron->first_minute * MINUTE_NS) % schedule->period_ns;
        return;
    }
    /* Few periods, so that a schedule is often declared again with the one that it has. */
    static const int64_t periods_ns[] = {1009 * MILLISECOND, 3 * SECOND, 3600 * SECOND};
    schedule->cron = "";
    schedule->period_ns = options->period_ns = PICK_FROM(periods_ns);
    options->delay_ns = pick_one_in(2) ? pick_duration_ns() : 0;
    schedule->next_ns =
        model.now_ns + (options->delay_ns != 0 ? options->delay_ns : options->period_ns);
}

void verb_schedule(struct handle *handle)
{
    uint32_t index = pick_below(SCHEDULE_COUNT);
    struct schedule schedule = {.exists = true, .request = pick_request()};
    schedule.request.delay_ns = 0;
    schedule.remaining = pick_below(4);

    const struct content *content = &schedule.request.content;
    rlq_header headers[MAX_HEADERS];
    content_headers(content, headers);
    rlq_schedule_options options = {.struct_size = sizeof options,
                                    .count = schedule.remaining,
                                    .priority = schedule.request.priority,
                                    .header_count = content->header_count,
                                    .headers = headers,
                                    .ttl_ns = schedule.request.ttl_ns};
    pick_times(&schedule, &options);
    journal_note("  %u: cron '%s', period %" PRId64 " ms, delay %" PRId64 " ms, count %" PRIu64,
                 index, schedule.cron, options.period_ns / MILLISECOND,
                 options.delay_ns / MILLISECOND, options.count);

    /* On the stroke of a minute, either that one or the next could be a cron's first. */
    int64_t in_minute_ns = (model.now_ns + model.date_offset_ns + TOLERANCE_NS) % MINUTE_NS;
    if (schedule.cron[0] != '\0' && in_minute_ns < 2 * TOLERANCE_NS)
        return;

    const char name[] = {(char)('0' + index), '\0'};
    REQUIRE_OK(rlq_schedule(handle->real, name, content_body(content), content->size, &options));
    struct schedule *old = &handle->queue->schedules[index];
    if (old->exists && old->period_ns == schedule.period_ns && !strcmp(old->cron, schedule.cron))
        schedule.next_ns = old->next_ns;
    *old = schedule;
}

void verb_unschedule(struct handle *handle)
{
    uint32_t index = pick_below(SCHEDULE_COUNT);
    struct schedule *schedule = &handle->queue->schedules[index];
    const char name[] = {(char)('0' + index), '\0'};
    journal_note("  %s", name);
    compare_result(rlq_unschedule(handle->real, name), schedule->exists ? 0 : -ENOENT);
    schedule->exists = false;
}

void verb_wait(struct handle *handle)
{
    (void)handle;
    world.pause_ns = pick_duration_ns();
}

/* Crons follow within a minute, so let one pass. Nothing else may move. */
void verb_change_date(struct handle *handle)
{
    (void)handle;
    int64_t change_ns = pick_duration_ns() * (pick_one_in(2) ? 60 : 1);
    if (pick_one_in(2))
        change_ns = -change_ns;
    change_ns %= 30 * 24 * 60 * MINUTE_NS;
    journal_note("  by %" PRId64 " ms", change_ns / MILLISECOND);
    model.date_offset_ns += change_ns;

    bool has_cron = false;
    for (size_t i = 0; i < QUEUE_COUNT * SCHEDULE_COUNT; i++) {
        const struct schedule *schedule =
            &model.queues[i / SCHEDULE_COUNT].schedules[i % SCHEDULE_COUNT];
        has_cron |= schedule->exists && schedule->cron[0] != '\0';
    }
    world_advance(has_cron ? MINUTE_NS + SECOND : SECOND);
    world_notice(NULL);
}

void verb_compare(struct handle *handle)
{
    (void)handle;
    compare_all();
}
