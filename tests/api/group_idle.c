/* Finding the entries that have been idle for long, which takes no look at the others. */
#include "support/stream_suite.h"

/* Enough for two levels of nodes above their slabs. */
#define MANY 8000

/* Every idle time is whole hours, and what the test has really taken. */
#define HOURS(count) ((int64_t)(count)*HOUR)

struct model {
    struct {
        uint32_t state; /* 0 unless it is pending. */
        int64_t since_hour;
        const char *consumer;
    } of[MANY + 1];
    int64_t hour;

    rlq_pending_filter filter;
    uint64_t last;
};

static uint64_t next_match(struct model *model)
{
    const rlq_pending_filter *filter = &model->filter;
    while (++model->last <= MANY) {
        if (model->of[model->last].state & filter->states &&
            !id_precedes(NTH(model->last), filter->min_id) &&
            HOURS(model->hour - model->of[model->last].since_hour) >= filter->min_idle_ns &&
            (filter->consumer == NULL || filter->consumer == model->of[model->last].consumer))
            break;
    }
    return model->last;
}

static int check_entry(const rlq_pending *pending, void *model)
{
    require_id(pending->id, NTH(next_match(model)));
    return 0;
}

static void require_matches(rlq_group *group, struct model *model, const rlq_pending_filter *filter)
{
    model->filter = *filter;
    model->last = 0;
    require_ok(rlq_list_pending(group, filter, check_entry, model));
    require(next_match(model) > MANY);
}

static void note_taken(struct model *model, uint64_t n, const char *consumer, int64_t idle_hours)
{
    model->of[n].state = RLQ_TAKEN;
    model->of[n].since_hour = model->hour - idle_hours;
    model->of[n].consumer = consumer;
}

static void claim_the_idlest(rlq_group *group, struct model *model, int64_t min_idle_ns)
{
    rlq_entry entries[3];
    size_t count;
    require_ok(rlq_group_claim_idle(group, "sweeper", CLAIM_OPTIONS(.min_idle_ns = min_idle_ns),
                                    &NO_ID, entries, COUNT_OF(entries), &count));
    model->filter = *PENDING_FILTER(.states = RLQ_TAKEN, .min_idle_ns = min_idle_ns);
    model->last = 0;
    for (size_t i = 0; i < count; i++) {
        require_id(entries[i].id, NTH(next_match(model)));
        note_taken(model, model->last, "sweeper", 0);
    }
    require(count == COUNT_OF(entries) || next_match(model) > MANY);
}

/* The ttr changes on the way, so the order of due times says nothing of idle times. */
STREAM_TEST(group_idle, lists_and_claims_find_just_the_idle_whatever_their_ttr)
{
    static struct model model;
    static const char *const consumers[] = {
        "ann", "bob", "one whose name needs a larger bay than the others' do"};
    const int64_t ttrs_ns[] = {RLQ_FOREVER, RLQ_MAX_TTR_NS, RLQ_MAX_TTR_NS - HOURS(24)};
    uint64_t random = random_seed();
    model = (struct model){0};
    rlq_group *group = WORKERS(store, .max_attempts = 1);
    rlq_group *watcher = WORKERS(store);
    append_range(stream, 1, MANY, 8);

    for (uint64_t n = 1; n <= MANY;) {
        rlq_entry entries[100];
        size_t count;
        require_ok(rlq_group_configure(group, GROUP_OPTIONS(.ttr_ns = ttrs_ns[n / 1000 % 3])));
        require_ok(rlq_group_take(group, consumers[0], 0, entries, COUNT_OF(entries), &count));
        while (count-- > 0)
            note_taken(&model, n++, consumers[0], 0);
    }

    for (int round = 0; round < 600; round++) {
        uint64_t n = 1 + random_below(&random, MANY);
        const char *consumer = consumers[random_below(&random, COUNT_OF(consumers))];
        int64_t hours = 1 + (int64_t)random_below(&random, 60);
        if (round % 50 == 0) {
            time_pass(HOUR);
            model.hour++;
            require_ok(rlq_group_configure(group, GROUP_OPTIONS(.ttr_ns = ttrs_ns[round % 3])));
        }
        if (model.of[n].state != RLQ_TAKEN || round % 2 == 0) {
            CLAIM(group, consumer, n, .flags = RLQ_CLAIM_FORCE, .idle_ns = HOURS(hours));
            note_taken(&model, n, consumer, hours);
        } else if (round % 30 == 1) {
            require_ok(rlq_group_fail(group, model.of[n].consumer, NTH(n), "no"));
            model.of[n].state = RLQ_BURIED;
        } else {
            require_ok(try_ack(group, NULL, NTH(n)));
            model.of[n].state = 0;
        }

        int64_t min_idle_ns = HOURS(1 + random_below(&random, 70)) - HOUR / 2;
        require_matches(watcher, &model,
                        PENDING_FILTER(.states = RLQ_TAKEN | RLQ_BURIED, .min_idle_ns = min_idle_ns,
                                       .consumer = round % 3 == 0 ? consumer : NULL));
        require_matches(watcher, &model,
                        PENDING_FILTER(.states = RLQ_TAKEN | RLQ_BURIED, .min_id = NTH(n),
                                       .min_idle_ns = HOUR / 2 + HOURS(12)));
        if (round % 4 == 0)
            claim_the_idlest(watcher, &model, min_idle_ns);
    }
    require_matches(watcher, &model, PENDING_FILTER(.states = RLQ_TAKEN, .min_idle_ns = INT64_MAX));
}

static int count_entry(const rlq_pending *pending, void *count)
{
    (void)pending;
    ++*(size_t *)count;
    return 0;
}

static size_t count_idle(rlq_group *group, int64_t min_idle_ns)
{
    size_t count = 0;
    require_ok(
        rlq_list_pending(group, PENDING_FILTER(.min_idle_ns = min_idle_ns), count_entry, &count));
    return count;
}

STREAM_TEST(group_idle, a_buried_entry_is_found_by_the_date)
{
    rlq_group *group = WORKERS(store, .max_attempts = 1);
    append_range(stream, 1, 2, 8);
    take_range(group, "ann", 1, 2);
    require_ok(rlq_group_fail(group, "ann", NTH(1), "no"));
    require_eq(count_idle(group, HOUR), 0);
    date_shift(2 * HOUR);
    require_eq(count_idle(group, HOUR), 1);
}

RESTART_TEST(group_idle, the_idle_are_found_after_a_restart)
{
    rlq_group *group = WORKERS(store);
    append_range(stream, 1, 300, 8);
    take_range(group, "ann", 1, 300);
    CLAIM(group, "bob", 150, .idle_ns = 2 * HOUR);
    group = WORKERS(restart(store, variant.restart));
    require_eq(count_idle(group, HOUR), 1);
    require_eq(count_idle(group, 3 * HOUR), 0);
}

/* The rival raises hints, just as each claim makes those wrong. */
STREAM_TEST(group_idle, a_rivals_looks_never_hide_an_idle_entry)
{
    rlq_group *group = WORKERS(store);
    append_range(stream, 1, 301, 8);
    take_range(group, "ann", 1, 300);

    pid_t rival = child_fork();
    if (rival == 0) {
        for (group = WORKERS(store_open(STREAM_BUDGET_BYTES));;)
            count_idle(group, HOUR);
    }
    for (int round = 0; round < 10000; round++) {
        CLAIM(group, "bob", 301, .flags = RLQ_CLAIM_FORCE, .idle_ns = 2 * HOUR);
        require_eq(count_idle(group, HOUR), 1);
        ack_range(group, "bob", 301, 301);
    }
    child_kill(rival);
}
