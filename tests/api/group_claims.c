/* A group's pending list: looking through it, and claiming from it. */
#include "support/stream_suite.h"

static int describe_pending(const rlq_pending *pending, void *context)
{
    struct path *all = context;
    *all = path_format("%s%lu ", all->text, pending->id.sequence);
    return 0;
}

static struct path pending_list(rlq_group *group, const rlq_pending_filter *filter)
{
    struct path all = {""};
    require_ok(rlq_list_pending(group, filter, describe_pending, &all));
    return all;
}

#define require_listed(group, expected, ...)                                                       \
    require_text(pending_list(group, PENDING_FILTER(__VA_ARGS__)).text, expected)

/* Entries 1 to 4 are ready, taken, delayed and buried, by "ann". Entry 5 is not pending. */
static rlq_group *with_one_in_each_state(rlq_store *store, rlq_stream *stream, size_t size)
{
    rlq_group *group = WORKERS(store, .max_attempts = 2, .backoff_ns = 100 * DAY);
    append_range(stream, 1, 5, size);
    take_range(group, "ann", 1, 4);
    require_ok(rlq_group_fail(group, "ann", NTH(3), "later"));
    CLAIM(group, "ann", 4);
    require_ok(rlq_group_fail(group, "ann", NTH(4), "never"));
    require_ok(rlq_group_remove_consumer(group, "ann", NULL));
    CLAIM(group, "ann", 2, .flags = RLQ_CLAIM_UNCOUNTED);
    require_group_states(group, 1, 1, 1, 1);
    return group;
}

static int ack_and_end_at_two(const rlq_pending *pending, void *other_handle)
{
    require_ok(try_ack(other_handle, NULL, pending->id));
    return pending->id.sequence == 2 ? 42 : 0;
}

STREAM_TEST(group_claims, the_pending_list_is_filtered_by_each_field)
{
    rlq_group *group = with_one_in_each_state(store, stream, size);
    time_pass(HOUR);
    CLAIM(group, "bob", 5, .flags = RLQ_CLAIM_FORCE);
    require_text(pending_list(group, NULL).text, "1 2 3 4 5 ");
    require_listed(group, "2 5 ", .states = RLQ_TAKEN);
    require_listed(group, "1 4 ", .states = RLQ_READY | RLQ_BURIED);
    require_listed(group, "2 3 4 ", .min_id = NTH(2), .max_id = NTH(4));
    require_listed(group, "", .min_id = NTH(4), .max_id = NTH(2));
    require_listed(group, "5 ", .consumer = "bob");
    require_listed(group, "", .consumer = "stranger");
    require_listed(group, "1 2 3 4 ", .min_idle_ns = HOUR / 2);
    require_listed(group, "3 4 ", .min_id = NTH(3), .limit = 2);

    require_eq(rlq_list_pending(group, NULL, ack_and_end_at_two, WORKERS(store)), 42);
    require_listed(group, "3 4 5 ");
    ack_range(group, NULL, 3, 5);
    require_group_states(group, 0);
}

SIZED_STREAM_TEST(group_claims, a_claim_takes_an_entry_in_any_state)
{
    rlq_group *group = with_one_in_each_state(store, stream, size);
    for (uint64_t n = 1; n <= 4; n++)
        require_eq(CLAIM(group, "bob", n), n == 4 ? 3 : 2);
    require_group_states(group, .taken = 4);
    require_text(pending_of(group, NTH(4)).reason, "never");
    require_error(try_ack(group, "ann", NTH(2)), ETIMEDOUT, "");
    require_error(rlq_group_claim(group, "bob", NTH(5), NULL, &(rlq_entry){0}), ENOENT, "pending");

    time_pass(200 * DAY); /* The back-off that it cut short is forgotten. */
    take_nth(group, "bob", 5, 1);
    require_no_work(group);
    ack_range(group, "bob", 1, 5);
}

#define TRY_CLAIM(n, ...)                                                                          \
    rlq_group_claim(group, "bob", NTH(n), CLAIM_OPTIONS(__VA_ARGS__), &(rlq_entry){0})

STREAM_TEST(group_claims, idle_time_runs_from_the_latest_delivery_whatever_the_date)
{
    rlq_group *group = WORKERS(store);
    append_range(stream, 1, 1, size);
    time_pass(DAY);
    take_nth(group, "ann", 1, 1);
    time_pass(HOUR);
    date_shift(DAY);
    require_near(pending_of(group, NTH(1)).idle_ns, HOUR);
    require_error(TRY_CLAIM(1, .min_idle_ns = HOUR + MINUTE), EBUSY, "idle");
    require_pending(group, 1, RLQ_TAKEN, "ann", 1);

    require_ok(TRY_CLAIM(1, .min_idle_ns = HOUR - MINUTE));
    require_error(TRY_CLAIM(1, .min_idle_ns = MINUTE), EBUSY, "idle");
    require_ok(TRY_CLAIM(1, .idle_ns = 3000 * DAY)); /* Since before the machine started. */
    require_near(pending_of(group, NTH(1)).idle_ns, 3000 * DAY);
    require_ok(TRY_CLAIM(1, .min_idle_ns = 2999 * DAY));
    require_eq(group_stats_of(group).total_claimed, 3);
}

STREAM_TEST(group_claims, flags_decide_the_count_of_deliveries)
{
    rlq_group *group = WORKERS(store);
    append_range(stream, 1, 4, size);
    take_nth(group, "ann", 1, 1);
    require_eq(CLAIM(group, "bob", 1, .flags = RLQ_CLAIM_UNCOUNTED), 1);
    require_eq(CLAIM(group, "bob", 1, .flags = RLQ_CLAIM_SET_ATTEMPTS, .attempts = 1000), 1000);
    require_eq(CLAIM(group, "bob", 1, .flags = RLQ_CLAIM_FORCE), 1001);
    require_eq(CLAIM(group, "bob", 1, .flags = RLQ_CLAIM_SET_ATTEMPTS), 0);
    require_pending(group, 1, RLQ_TAKEN, "bob", 0);

    require_eq(CLAIM(group, "bob", 2, .flags = RLQ_CLAIM_FORCE), 2);
    require_eq(CLAIM(group, "bob", 3, .flags = RLQ_CLAIM_FORCE | RLQ_CLAIM_UNCOUNTED), 1);
    require_ok(rlq_stream_delete(stream, NTH(4)));
    require_error(TRY_CLAIM(4, .flags = RLQ_CLAIM_FORCE), ENOENT, "");
    require_error(TRY_CLAIM(5, .flags = RLQ_CLAIM_FORCE), ENOENT, "");

    /* The position did not move. */
    take_range(group, "ann", 2, 3);
    require_consumers(group, "ann:2 bob:1 ");
}

STREAM_TEST(group_claims, an_entry_that_has_gone_stays_pending_and_is_claimed_without_its_data)
{
    rlq_group *group = WORKERS(store);
    append_range(stream, 1, 3, size);
    take_range(group, "ann", 1, 3);
    require_eq(trim_to(stream, 2), 1);
    require_ok(rlq_stream_delete(stream, NTH(3)));
    require_listed(group, "1 2 3 ", .consumer = "ann");
    for (uint64_t n = 1; n <= 3; n++) {
        rlq_entry entry;
        const rlq_claim_options *options = CLAIM_OPTIONS(.min_idle_ns = n == 2 ? 0 : DAY);
        require_ok(rlq_group_claim(group, "bob", NTH(n), options, &entry));
        require_id(entry.id, NTH(n));
        require_eq(entry.data != NULL, n == 2);
        require_eq(entry.size, n == 2 ? size : 0);
    }
    ack_range(group, "bob", 1, 3);
    require_group_states(group, 0);
}

STREAM_TEST(group_claims, a_sweep_claims_each_idle_taken_entry_once_by_rising_id)
{
    rlq_group *group = with_one_in_each_state(store, stream, size);
    append_range(stream, 6, 300, size);
    for (uint64_t n = 300; n >= 5; n--)
        CLAIM(group, "ann", n, .flags = RLQ_CLAIM_FORCE, .idle_ns = n % 3 == 2 ? DAY : 0);
    time_pass(HOUR);
    CLAIM(group, "ann", 2, .idle_ns = DAY);

    rlq_entry_id cursor = NO_ID;
    uint64_t n = 2;
    do {
        rlq_entry entries[7];
        size_t count;
        require_ok(rlq_group_claim_idle(group, "bob", CLAIM_OPTIONS(.min_idle_ns = 2 * HOUR),
                                        &cursor, entries, COUNT_OF(entries), &count));
        for (size_t i = 0; i < count; i++, n += 3) {
            require_entry_body(&entries[i], n, size);
            require_eq(entries[i].attempt, 3);
        }
    } while (id_precedes(NO_ID, cursor));
    require_consumers(group, "ann:197 bob:100 ");
    require_group_states(group, .ready = 1, .taken = 297, .delayed = 1, .buried = 1);
}

STREAM_TEST(group_claims, all_that_a_sweep_claimed_outlasts_its_removal)
{
    enum {
        SPACING = 1000,
        CLAIMED = 20
    };
    rlq_group *group = WORKERS(store);
    append_range(stream, 1, SPACING * CLAIMED, size);
    for (uint64_t n = 1; n <= CLAIMED; n++)
        CLAIM(group, "ann", n * SPACING, .flags = RLQ_CLAIM_FORCE);
    rlq_entry entries[CLAIMED];
    size_t count;
    require_ok(rlq_group_claim_idle(group, "bob", NULL, &NO_ID, entries, CLAIMED, &count));
    require_ge(count, 1);

    trim_to(stream, 0);
    append_range(stream, SPACING * CLAIMED + 1, 2 * SPACING * CLAIMED, size);
    for (size_t i = 0; i < count; i++)
        require_entry_body(&entries[i], (i + 1) * SPACING, size);
}
