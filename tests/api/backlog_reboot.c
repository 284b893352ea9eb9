/* A backlog comes back from the log, into whatever memory there is. */
#include "support/backlog.h"
#include "support/portrait.h"

#include <stdlib.h>
#include <sys/mount.h>

/* Deep in each state that a message can have, and a deep stream with a group. */
static void add_backlogs(rlq_store *store)
{
    const size_t sizes[] = {SMALL, MEDIUM, 2 * KIB, LARGE, 40 * KIB};
    const uint64_t count = 1200;
    rlq_queue *queue = durable_open_with(store, "jobs", QUEUE_OPTIONS(.max_memory_bytes = MIB));
    for (uint64_t tag = 0; tag < count; tag++) {
        PUT_ASYNC(queue, tag, sizes[tag % COUNT_OF(sizes)], .priority = (uint32_t)(tag % 2),
                  .delay_ns = tag % 3 == 0 ? DAY + (int64_t)tag * MINUTE : 0,
                  .dedup_key = tag % 7 == 0 ? FORMAT("%lu", tag) : NULL, LABELLED);
    }
    for (uint64_t i = 0; i < count / 3; i++) {
        rlq_message message = take(queue);
        require_ok(i % 4 == 0 ? rlq_ack(queue, &message) : rlq_bury(queue, &message, "set aside"));
    }
    require_mostly_on_disk(store, "jobs");

    stream_open_with(store, "events", STREAM_OPTIONS(.max_memory_bytes = MIB));
    rlq_stream *stream = deep_events(store, count, 5 * KIB);
    require_ok(rlq_stream_delete(stream, NTH(count - 5)));
    trim_to(stream, count - 10);
    rlq_group *group = WORKERS(store);
    take_range(group, "ann", 10, count / 2);
    ack_range(group, "ann", 10, count / 4);
    require_ok(rlq_store_sync(store));
}

/* Returns their portrait. */
static char *open_with_backlogs(uint64_t budget_bytes)
{
    rlq_store *store = store_open_at(
        fixture.store.text, STORE_OPTIONS(.flags = RLQ_STORE_ASYNC, .budget_bytes = budget_bytes));
    add_backlogs(store);
    return portrait_of(store);
}

static void require_room_for_a_memory_queue(rlq_store *store)
{
    rlq_queue *queue = queue_open(store, "memory");
    put_many(queue, 500, SMALL);
    consume_all(queue, 500, SMALL);
    rlq_queue_close(queue);
    require_ok(rlq_drop(store, "memory"));
}

static void require_backlogs(rlq_store *store, const char *portrait, enum likeness likeness)
{
    require_sound(store);
    require_mostly_on_disk(store, "jobs");
    require_events_mostly_on_disk(store);
    require_portrait(store, portrait, likeness);
}

TEST(backlog_reboot, everything_survives_a_reboot_a_compaction_and_an_import)
{
    char *portrait = open_with_backlogs(SMALL_STORE_BYTES);
    for (enum restart how = 0; how < RESTARTS; how++) {
        rlq_store *store = restart(store_open(0), how);
        require_eq(info_of(store).budget_bytes, SMALL_STORE_BYTES);
        require_backlogs(store, portrait, how == BY_IMPORT ? NEW_IDS : SAME_IDS);
        require_room_for_a_memory_queue(store);
    }
    free(portrait);
}

static rlq_store *open_lowering(uint64_t budget_bytes)
{
    return store_open_at(fixture.store.text, STORE_OPTIONS(.flags = RLQ_STORE_LOWER_BUDGET,
                                                           .budget_bytes = budget_bytes));
}

TEST(backlog_reboot, a_lower_budget_takes_effect_at_the_next_rebuild_and_for_good)
{
    char *portrait = open_with_backlogs(4 * MIB);
    require_eq(info_of(open_lowering(3 * MIB)).budget_bytes, 4 * MIB);
    require_eq(info_of(power_cycle()).budget_bytes, 3 * MIB);

    power_off();
    require_eq(info_of(open_lowering(MIB)).budget_bytes, MIB);
    rlq_store *store = power_cycle();
    require_eq(info_of(store).budget_bytes, MIB);
    require_backlogs(store, portrait, SAME_IDS);
    free(portrait);
}

TEST(backlog_reboot, a_budget_that_is_too_low_for_the_queues_is_raised)
{
    const int count = 5000;
    store_close(store_open(64 * MIB));
    rlq_store *store = store_open_at(fixture.store.text, NO_WAITS);
    for (int i = 0; i < count; i++)
        rlq_queue_close(durable_open(store, FORMAT("queue-%d", i)));
    require_ok(rlq_store_sync(store));

    /* The first has a larger reserve. */
    const uint64_t budgets[] = {12 * MIB, MIB};
    for (size_t i = 0; i < COUNT_OF(budgets); i++) {
        power_off();
        require_eq(info_of(open_lowering(budgets[i])).queues, count);
    }
}

TEST(backlog_reboot, without_the_flag_no_budget_is_lowered)
{
    store_open(4 * MIB);
    power_off();
    require_eq(info_of(store_open(MIB)).budget_bytes, 4 * MIB);
    power_off();
    require_eq(info_of(open_lowering(0)).budget_bytes, 4 * MIB);
    require_error(store_try(fixture.store.text, STORE_OPTIONS(.flags = RLQ_STORE_LOWER_BUDGET,
                                                              .budget_bytes = MIB - 1)),
                  EINVAL, "budget");
    require_eq(info_of(power_cycle()).budget_bytes, 4 * MIB);
}

TEST(backlog_reboot, what_was_all_in_memory_fits_in_a_smaller_memory_file_system)
{
    skip_unless_privileged();
    const uint64_t count = DEEP_BYTES / KIB;
    mount_private_tmpfs(fixture.memory_dir.text, 64 * MIB);
    rlq_store *store = store_open(24 * MIB);
    put_async(durable_open(store, "jobs"), 0, count, KIB);
    require_eq(stats_of(store, "jobs").disk_bytes, 0);
    power_off();

    require_system(mount("tmpfs", fixture.memory_dir.text, NULL, MS_REMOUNT, "size=3M"));
    store = store_open(0);
    require_mostly_on_disk(store, "jobs");
    require_room_for_a_memory_queue(store);
    rlq_queue *queue = durable_open(store, "jobs");
    put_async(queue, count, count, KIB);
    consume_all(queue, 2 * count, KIB);
}

TEST(backlog_reboot, one_that_is_forbidden_later_comes_back_and_takes_nothing_more)
{
    const uint64_t count = DEEP_BYTES / LARGE;
    rlq_store *store = store_open(SMALL_STORE_BYTES);
    deep_jobs(store, count, LARGE);
    forbid_backlog(store);

    store = power_cycle();
    require_le(info_of(store).budget_bytes,
               SMALL_STORE_BYTES / 2 * 3); /* A rebuild may raise it. */
    require_mostly_on_disk(store, "jobs");
    rlq_queue *queue = durable_open(store, "jobs");
    require_error(try_put(queue, 0, LARGE, NO_WAIT), EAGAIN, "memory");
    consume_all(queue, count, LARGE);
    require_working(queue);
}

#define CRASH_COUNT (DEEP_BYTES / MEDIUM)

static void drain_half_and_hold_one(void)
{
    rlq_store *store = store_open(SMALL_STORE_BYTES);
    rlq_queue *queue = deep_jobs(store, CRASH_COUNT, MEDIUM);
    consume_range(queue, 0, CRASH_COUNT / 4, MEDIUM);
    require_ok(rlq_compact(store));
    consume_range(queue, CRASH_COUNT / 4, CRASH_COUNT / 2, MEDIUM);
    take(queue);
    sync_everything(queue);
}

TEST(backlog_reboot, acks_and_takes_of_messages_on_disk_survive_a_crash)
{
    rlq_queue *queue = durable_open(power_cycle_after(drain_half_and_hold_one), "jobs");
    finish(queue, CRASH_COUNT / 2, 2);
    consume_range(queue, CRASH_COUNT / 2 + 1, CRASH_COUNT, MEDIUM);
    require_empty(queue);
}
