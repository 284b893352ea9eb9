/* The model's group: its position, its consumers and its pending list. */
#include "stream_model.h"

#define TTR_HOURS 3
#define BACKOFF_HOURS 2
#define MAX_ATTEMPTS 3
#define MAX_BATCH 12

static const char *const consumers[] = {"ann", "bob", "cy"};

static rlq_group *handles[2];

static struct group {
    rlq_entry_id position;
    bool has_consumer[COUNT_OF(consumers)];
    rlq_group_stats totals;

    /* By the entry's index. The state is 0 if it is not pending. */
    struct delivery {
        uint32_t state;
        uint32_t attempts;
        size_t consumer;
        int64_t idle_since_hour;
        int64_t due_hour;
        const char *reason;
    } pending[MODEL_MAX_ENTRIES + 1];
} group;

static rlq_group *handle(void)
{
    return handles[roll(COUNT_OF(handles))];
}

static bool is_live(size_t index)
{
    return index < model.count && model.entries[index].fate == LIVE;
}

static int64_t idle_hours(const struct delivery *delivery)
{
    return model.hour - delivery->idle_since_hour;
}

/* Mostly that of a pending entry. */
static rlq_entry_id some_pending_id(void)
{
    size_t chosen = model.count;
    for (size_t i = 0, seen = 0; i < model.count; i++) {
        if (group.pending[i].state != 0 && roll(++seen) == 0)
            chosen = i;
    }
    return chosen == model.count || roll(8) == 0 ? model_some_id() : model.entries[chosen].id;
}

static void expect_delivery(const rlq_entry *found, size_t index, size_t consumer,
                            uint32_t attempts, int64_t hours_idle)
{
    if (is_live(index)) {
        model_require_entry(found, index);
    } else {
        require(found->data == NULL);
        require_id(found->id, model.entries[index].id);
    }
    require_eq(found->attempt, attempts);
    struct delivery *delivery = &group.pending[index];
    *delivery = (struct delivery){RLQ_TAKEN,
                                  attempts,
                                  consumer,
                                  model.hour - hours_idle,
                                  model.hour + TTR_HOURS,
                                  delivery->state != 0 ? delivery->reason : ""};
}

static void expect_setback(struct delivery *delivery, uint32_t state)
{
    bool is_last = delivery->attempts >= MAX_ATTEMPTS;
    delivery->state = is_last ? RLQ_BURIED : state;
    delivery->due_hour = model.hour + BACKOFF_HOURS;
    group.totals.total_given_up += is_last;
}

/* The index of the stream's next entry for the group. Nothing may be ready ahead of it. */
static size_t expect_fresh(void)
{
    for (size_t i = 0; i < model.count; i++)
        require(group.pending[i].state != RLQ_READY || !is_live(i));
    return model_next_live(model_index_after(group.position));
}

static void take_some(void)
{
    size_t consumer = roll(COUNT_OF(consumers));
    rlq_entry entries[MAX_BATCH];
    size_t capacity = 1 + roll(MAX_BATCH);
    size_t count;
    int rc = rlq_group_take(handle(), consumers[consumer], 0, entries, capacity, &count);
    group.has_consumer[consumer] |= rc == 0;
    if (rc == -EAGAIN) {
        require_eq(expect_fresh(), model.count);
        return;
    }
    require_ok(rc);
    require_between(count, 1, (int64_t)capacity);
    for (size_t i = 0; i < count; i++) {
        size_t index = model_index_of(entries[i].id);
        require(is_live(index));
        struct delivery *delivery = &group.pending[index];
        if (delivery->state != RLQ_READY) {
            require_eq(index, expect_fresh());
            group.position = entries[i].id;
            delivery->attempts = 0;
        }
        expect_delivery(&entries[i], index, consumer, delivery->attempts + 1, 0);
    }
}

/* What a call must return that settles this delivery in the name of a consumer. */
static int expected_verdict(const struct delivery *delivery, size_t consumer)
{
    if (delivery->state == 0)
        return -ENOENT;
    return delivery->state == RLQ_TAKEN && delivery->consumer == consumer ? 0 : -ETIMEDOUT;
}

static void ack_some(void)
{
    size_t consumer = roll(COUNT_OF(consumers));
    bool is_anyone = roll(2) == 0;
    rlq_entry_id ids[2 * MAX_BATCH];
    size_t count = 1 + roll(COUNT_OF(ids));
    size_t expected = 0;
    for (size_t i = 0; i < count; i++) {
        ids[i] = some_pending_id();
        struct delivery *delivery = &group.pending[model_index_of(ids[i])];
        if (is_anyone ? delivery->state != 0 : expected_verdict(delivery, consumer) == 0) {
            delivery->state = 0;
            expected++;
        }
    }
    size_t acked;
    int rc = rlq_group_ack(handle(), is_anyone ? NULL : consumers[consumer], ids, count, &acked);
    require_eq(acked, expected);
    require(acked == count ? rc == 0 : rc == -ENOENT || (rc == -ETIMEDOUT && !is_anyone));
    group.totals.total_acked += acked;
}

static void fail_or_release(void)
{
    static const char *const reasons[] = {"", "no route", "the database was not there"};
    rlq_entry_id id = some_pending_id();
    struct delivery *delivery = &group.pending[model_index_of(id)];
    size_t consumer = roll(4) == 0 ? roll(COUNT_OF(consumers)) : delivery->consumer;
    const char *reason = reasons[roll(COUNT_OF(reasons))];
    int verdict = expected_verdict(delivery, consumer);
    bool is_release = roll(4) == 0;
    require_eq(is_release ? rlq_group_release(handle(), consumers[consumer], id)
                          : rlq_group_fail(handle(), consumers[consumer], id, reason),
               verdict);
    if (verdict == 0 && is_release) {
        expect_setback(delivery, RLQ_READY);
    } else if (verdict == 0) {
        delivery->reason = reason;
        expect_setback(delivery, RLQ_DELAYED);
        group.totals.total_failed++;
    }
}

static rlq_claim_options some_claim_options(void)
{
    static const uint32_t counting[] = {0, 0, RLQ_CLAIM_UNCOUNTED, RLQ_CLAIM_SET_ATTEMPTS};
    rlq_claim_options options = {.struct_size = sizeof options};
    options.flags = counting[roll(COUNT_OF(counting))];
    options.min_idle_ns = just_under((int64_t)roll(3));
    options.idle_ns = roll(4) == 0 ? 2 * HOUR : 0;
    options.attempts = options.flags == RLQ_CLAIM_SET_ATTEMPTS ? (uint32_t)roll(5) : 0;
    return options;
}

static bool is_idle_enough(size_t index, const rlq_claim_options *options)
{
    return idle_hours(&group.pending[index]) * HOUR >= options->min_idle_ns;
}

static void expect_claim(const rlq_entry *found, size_t index, size_t consumer,
                         const rlq_claim_options *options)
{
    uint32_t attempts = group.pending[index].state != 0 ? group.pending[index].attempts : 1;
    if (options->flags & RLQ_CLAIM_SET_ATTEMPTS)
        attempts = (uint32_t)options->attempts;
    else if (!(options->flags & RLQ_CLAIM_UNCOUNTED))
        attempts++;
    expect_delivery(found, index, consumer, attempts, options->idle_ns / HOUR);
    group.totals.total_claimed++;
}

/* Whether a claim that gets nothing adds its consumer is not promised, so this is known already. */
static size_t some_known_consumer(void)
{
    size_t consumer = roll(COUNT_OF(consumers));
    require_eq(rlq_group_add_consumer(handle(), consumers[consumer]),
               group.has_consumer[consumer] ? -EEXIST : 0);
    group.has_consumer[consumer] = true;
    return consumer;
}

static void claim_one(void)
{
    size_t consumer = some_known_consumer();
    rlq_claim_options options = some_claim_options();
    bool is_forced = roll(4) == 0;
    options.flags |= is_forced ? RLQ_CLAIM_FORCE : 0;
    rlq_entry_id id = is_forced ? model_some_id() : some_pending_id();
    size_t index = model_index_of(id);
    int expected = !is_live(index) || is_idle_enough(index, &options) ? 0 : -EBUSY;
    if (group.pending[index].state == 0)
        expected = is_forced && is_live(index) ? 0 : -ENOENT;

    rlq_entry entry;
    require_eq(rlq_group_claim(handle(), consumers[consumer], id, &options, &entry), expected);
    if (expected == 0)
        expect_claim(&entry, index, consumer, &options);
}

static size_t next_claimable(rlq_entry_id from, const rlq_claim_options *options)
{
    size_t index = MIN(model_index_of(from), model_index_after(from));
    while (index < model.count &&
           !(group.pending[index].state == RLQ_TAKEN && is_idle_enough(index, options)))
        index++;
    return index;
}

static void claim_idle_ones(void)
{
    size_t consumer = some_known_consumer();
    rlq_claim_options options = some_claim_options();
    rlq_entry_id from = roll(2) == 0 ? NO_ID : some_pending_id();
    rlq_entry_id cursor = from;
    rlq_entry entries[MAX_BATCH];
    size_t capacity = 1 + roll(MAX_BATCH);
    size_t count;
    require_ok(rlq_group_claim_idle(handle(), consumers[consumer], &options, &cursor, entries,
                                    capacity, &count));
    require_le(count, capacity);
    for (size_t i = 0; i < count; i++) {
        size_t index = next_claimable(from, &options);
        require(index < model.count);
        expect_claim(&entries[i], index, consumer, &options);
        from = ID(entries[i].id.ms, entries[i].id.sequence + 1);
    }

    size_t next = next_claimable(from, &options);
    if (next < model.count)
        require(count == capacity && id_precedes(NO_ID, cursor));
    if (id_precedes(NO_ID, cursor))
        require(!id_precedes(cursor, from) && next_claimable(cursor, &options) == next);
}

static void remove_a_consumer(void)
{
    size_t consumer = roll(COUNT_OF(consumers));
    uint64_t released = 0;
    require_eq(rlq_group_remove_consumer(handle(), consumers[consumer], &released),
               group.has_consumer[consumer] ? 0 : -ENOENT);
    group.has_consumer[consumer] = false;
    for (size_t i = 0; i < model.count; i++) {
        if (expected_verdict(&group.pending[i], consumer) == 0) {
            expect_setback(&group.pending[i], RLQ_READY);
            released--;
        }
    }
    require_eq(released, 0);
}

static void move_the_position(void)
{
    bool is_to_end = roll(4) == 0;
    rlq_entry_id id = model_some_id();
    require_ok(rlq_group_seek(handle(), id, is_to_end ? RLQ_SEEK_END : 0, RLQ_UNLIMITED));
    group.position = is_to_end ? model.history.last_id : id;
}

static void open_handles(void)
{
    for (size_t i = 0; i < COUNT_OF(handles); i++) {
        handles[i] =
            WORKERS(model.store, .ttr_ns = just_under(TTR_HOURS), .max_attempts = MAX_ATTEMPTS,
                    .backoff = RLQ_BACKOFF_FIXED, .backoff_ns = just_under(BACKOFF_HOURS));
    }
}

static void start_afresh(void)
{
    require_ok(rlq_group_drop(model.store, "events", "workers"));
    for (size_t i = 0; i < COUNT_OF(handles); i++)
        rlq_group_close(handles[i]);
    memset(&group, 0, sizeof group);
    open_handles();
}

static void seldom_start_afresh(void)
{
    if (roll(4) == 0)
        start_afresh();
}

const struct model_step group_steps[] = {
    {take_some, 36},        {ack_some, 18},           {fail_or_release, 26},
    {claim_one, 14},        {claim_idle_ones, 6},     {remove_a_consumer, 3},
    {move_the_position, 3}, {seldom_start_afresh, 1}, {NULL, 0},
};

void group_model_attach(void)
{
    if (model.count == 0)
        memset(&group, 0, sizeof group);
    group.totals = (rlq_group_stats){.total_acked = 0};
    open_handles();
}

static uint64_t count_in(uint32_t state)
{
    uint64_t count = 0;
    for (size_t i = 0; i < model.count; i++)
        count += group.pending[i].state == state;
    return count;
}

void group_model_age(void)
{
    for (struct delivery *each = group.pending; each < group.pending + model.count; each++) {
        if (each->state == RLQ_DELAYED && each->due_hour <= model.hour)
            each->state = RLQ_READY;
        if (each->state == RLQ_TAKEN && each->due_hour <= model.hour) {
            expect_setback(each, RLQ_READY);
            group.totals.total_timed_out++;
        }
    }
    await(group_stats_of(handles[0]).taken <= count_in(RLQ_TAKEN));
    await(group_stats_of(handles[0]).delayed <= count_in(RLQ_DELAYED));
}

/* Up to `end`, nothing is listed. That is right for a retry whose entry has gone. */
static void pass_unlisted(size_t *index, size_t end)
{
    for (; *index < end; ++*index) {
        struct delivery *delivery = &group.pending[*index];
        if (delivery->state == 0)
            continue;
        require(!is_live(*index) && (delivery->state & (RLQ_READY | RLQ_DELAYED)));
        delivery->state = 0;
        group.totals.total_dropped++;
    }
}

static int compare_pending(const rlq_pending *found, void *context)
{
    size_t *next = context;
    size_t index = model_index_of(found->id);
    require_between(index, (int64_t)*next, (int64_t)model.count - 1);
    pass_unlisted(next, index);
    const struct delivery *expected = &group.pending[(*next)++];
    require_eq(found->state, expected->state);
    require_eq(found->attempts, expected->attempts);
    require_text(found->consumer, consumers[expected->consumer]);
    require_text(found->reason, expected->reason);
    require_eq((found->idle_ns + HOUR / 2) / HOUR, idle_hours(expected));
    return 0;
}

/* Returns how many there are. */
static size_t compare_consumers(void)
{
    struct path expected = {""};
    size_t count = 0;
    for (size_t consumer = 0; consumer < COUNT_OF(consumers); consumer++) {
        uint64_t taken = 0;
        for (size_t i = 0; i < model.count; i++)
            taken += expected_verdict(&group.pending[i], consumer) == 0;
        if (group.has_consumer[consumer])
            expected = path_format("%s%s:%lu ", expected.text, consumers[consumer], taken);
        count += group.has_consumer[consumer];
    }
    require_consumers(handle(), expected.text);
    return count;
}

/* The position may have gone on, but only past entries that are gone. */
static void compare_position(const rlq_group_stats *found)
{
    size_t next = model_next_live(model_index_after(group.position));
    require(!id_precedes(found->position, group.position));
    require_eq(model_next_live(model_index_after(found->position)), next);
    size_t last_read = model_index_of(found->position);
    if (is_live(last_read)) { /* Numbers that were skipped or deleted may count as read. */
        const struct model_entry *entry = &model.entries[last_read];
        uint64_t most =
            next < model.count ? model.entries[next].number - 1 : model.history.entries_added;
        require_between(found->entries_read, (int64_t)entry->number, (int64_t)most);
    }

    uint64_t lag = 0;
    for (; next < model.count; next = model_next_live(next + 1))
        lag++;
    require_eq(found->lag, lag);
}

void group_model_compare(void)
{
    size_t next = 0;
    require_ok(rlq_list_pending(handle(), NULL, compare_pending, &next));
    pass_unlisted(&next, model.count);
    require_group_states(handle(), count_in(RLQ_READY), count_in(RLQ_TAKEN), count_in(RLQ_DELAYED),
                         count_in(RLQ_BURIED));

    rlq_group_stats found = group_stats_of(handle());
    compare_position(&found);
    require_eq(found.consumers, compare_consumers());
    require_eq(found.total_acked, group.totals.total_acked);
    require_eq(found.total_claimed, group.totals.total_claimed);
    require_eq(found.total_failed, group.totals.total_failed);
    require_eq(found.total_timed_out, group.totals.total_timed_out);
    require_eq(found.total_given_up, group.totals.total_given_up);
    require_eq(found.total_dropped, group.totals.total_dropped);
}
