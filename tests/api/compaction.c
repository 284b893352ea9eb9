/* Compaction keeps the log small, forgets what was removed, and changes nothing else. */
#include "support/log_files.h"
#include "support/relay.h"
#include "support/sample.h"
#include "support/suite.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>

TEST(compaction, it_changes_nothing_that_a_reboot_restores)
{
    rlq_store *store = store_open(SAMPLE_BUDGET_BYTES);
    sample_add(store, "before");
    require_ok(rlq_compact(store));
    sample_add(store, "after");
    char *portrait = portrait_of(store);
    for (int boot = 0; boot < 2; boot++) {
        store = power_cycle();
        require_portrait(store, portrait, SAME_IDS);
        require_ok(rlq_compact(store));
    }
    require_sample_keys(power_cycle(), "before");
    free(portrait);
}

static void compact_while_holding_three(void)
{
    rlq_store *store = store_open(0);
    rlq_queue *queue = durable_open(store, "jobs");
    put_many(queue, 5, SMALL);
    rlq_message held[] = {take(queue), take(queue), take(queue)};
    require_ok(rlq_compact(store));
    require_ok(rlq_ack(queue, &held[1]));
    take(queue);
    sync_everything(queue);
}

TEST(compaction, messages_taken_before_it_are_settled_or_ready_again_after_it)
{
    rlq_queue *queue = durable_open(power_cycle_after(compact_while_holding_three), "jobs");
    uint64_t redelivered = 0;
    for (int i = 0; i < 3; i++) {
        rlq_message message = take(queue);
        require_eq(message.attempt, 2);
        redelivered |= UINT64_C(1) << tag_of(&message);
    }
    require_eq(redelivered, 1 << 0 | 1 << 2 | 1 << 3);
    finish(queue, 4, 1);
    require_empty(queue);
}

TEST(compaction, with_traffic_going_on_it_neither_loses_nor_repeats)
{
    rlq_store *store = store_open(SAMPLE_BUDGET_BYTES);
    sample_add(store, "still");
    char *portrait = portrait_of(store);
    for (int boot = 0; boot < 5; boot++) {
        struct relay relay = relay_start(store, 2000);
        for (int i = 0; i < 3; i++) {
            relay_await_progress(&relay);
            require_ok(rlq_compact(store));
        }
        relay_kill(&relay);
        store = power_cycle();
        require_each_once(&relay, store);
        require_ok(rlq_drop(store, "jobs"));
        require_ok(rlq_drop(store, "done"));
        require_portrait(store, portrait, SAME_IDS);
    }
    free(portrait);
}

TEST(compaction, with_a_producer_going_on_it_keeps_the_order)
{
    _Atomic uint64_t *confirmed = shared_memory(sizeof *confirmed);
    rlq_store *store = store_open(48 * MIB);
    pid_t producer = child_fork();
    if (producer == 0) {
        for (rlq_queue *queue = durable_jobs_open();; ++*confirmed)
            put(queue, *confirmed, SMALL);
    }
    for (int i = 0; i < 5; i++) {
        uint64_t goal = *confirmed + 100;
        await(*confirmed >= goal);
        require_ok(rlq_compact(store));
    }
    child_kill(producer);

    store = power_cycle();
    uint64_t count = stats_of(store, "jobs").ready;
    require_between(count - *confirmed, 0, 1);
    consume_all(durable_open(store, "jobs"), count, SMALL);
}

TEST(compaction, afterwards_no_file_holds_a_body_that_was_removed)
{
    enum {
        ACKED = 1001,
        DELETED,
        DROPPED,
        KEPT
    };
    rlq_store *store = store_open(0);
    rlq_queue *queue = durable_open(store, "jobs");
    for (int round = 0; round < 40; round++) { /* Into several segments, and any spare ones. */
        put(queue, ACKED, 200 * KIB);
        consume(queue, ACKED, 200 * KIB);
    }
    require_ok(rlq_delete(queue, PUT(queue, DELETED, SMALL, .delay_ns = HOUR)));
    put(durable_open(store, "dropped"), DROPPED, SMALL);
    require_ok(rlq_drop(store, "dropped"));
    put(queue, KEPT, SMALL);
    stores_close_all(); /* So that no file comes or goes while they are read. */
    require(log_holds_body(ACKED));

    require_ok(rlq_compact(store_open(0)));
    stores_close_all();
    for (uint64_t tag = ACKED; tag <= KEPT; tag++)
        require_eq(log_holds_body(tag), tag == KEPT);
    require_eq(info_of(store_open(0)).log_bytes, log_file_bytes());
}

TEST(compaction, the_log_stays_small_with_a_long_delayed_message_in_every_segment)
{
    enum {
        ROUNDS = 256,
        BATCH = 32,
        BODY_BYTES = 64 * KIB,
        SPARE_SEGMENTS = 5
    };
    rlq_store *store = store_open(48 * MIB);
    rlq_queue *queue = durable_open(store, "jobs");
    uint64_t peak_bytes = 0;
    for (uint64_t round = 0; round < ROUNDS; round++) {
        PUT(queue, round, BODY_BYTES, .delay_ns = DAY + (int64_t)round * MINUTE);
        put_batch_with(queue, BATCH, BODY_BYTES, NULL);
        uint64_t live_bytes = stats_of(store, "jobs").body_bytes;
        consume_all(queue, BATCH, BODY_BYTES);
        peak_bytes = MAX(peak_bytes, log_file_bytes());
        require_le(peak_bytes, 3 * live_bytes + SPARE_SEGMENTS * MAX_LOG_SEGMENT_BYTES);
    }
    note("the log reached %lu MiB", peak_bytes / MIB);

    queue = durable_open(power_cycle(), "jobs");
    require_ok(rlq_kick_all(queue, RLQ_DELAYED, RLQ_UNLIMITED, NULL));
    consume_all(queue, ROUNDS, BODY_BYTES);
}

TEST(compaction, brief_clients_and_reboots_do_not_make_the_log_grow)
{
    for (uint64_t boot = 0; boot < 100; boot++) {
        rlq_queue *queue = durable_jobs_open();
        put(queue, boot, SMALL);
        if (boot % 2)
            power_off();
        else
            stores_close_all();
    }
    require_le(log_file_bytes(), 3 * MAX_LOG_SEGMENT_BYTES);
    consume_all(durable_jobs_open(), 100, SMALL);
}

/* Each client finishes what is due as it closes, so this does not depend on the thread's pace. */
TEST(compaction, a_queue_that_keeps_up_one_sync_at_a_time_keeps_small_segments)
{
    for (int client = 0; client < 100; client++) {
        rlq_queue *queue = durable_jobs_open();
        for (uint64_t tag = 0; tag < 100; tag++) {
            put(queue, tag, SMALL);
            consume(queue, tag, SMALL);
        }
        stores_close_all();
    }
    require_le(log_file_bytes(), MAX_LOG_SEGMENT_BYTES);
}

TEST(compaction, a_queue_that_grows_gets_larger_segments)
{
    rlq_queue *queue = durable_open(store_open(48 * MIB), "jobs");
    put_async(queue, 0, 500, 64 * KIB);
    stores_close_all();
    require_le(directory_count(LOG_DIR), 20);
}

static bool has_a_segment_open(void)
{
    glob_t links;
    require_eq(glob("/proc/self/fd/*", 0, NULL, &links), 0);
    bool found = false;
    for (size_t i = 0; i < links.gl_pathc; i++) {
        char target[PATH_MAX] = "";
        found |= readlink(links.gl_pathv[i], target, sizeof target - 1) > 0 &&
                 strstr(target, "/log/0") != NULL;
    }
    globfree(&links);
    return found;
}

/* An ack calls for the thread, so the sync after it leaves its segment open for a moment. */
static void ack_and_sync(rlq_queue *queue)
{
    put(queue, 0, SMALL);
    consume(queue, 0, SMALL);
    sync_everything(queue);
}

TEST(compaction, an_idle_client_keeps_no_old_segment_on_the_disk)
{
    rlq_queue *queue = durable_jobs_open();
    for (int burst = 0; burst < 20; burst++) {
        ack_and_sync(queue);
        await(!has_a_segment_open());
    }
}

/* The thread may be flushing as we fork, and then its descriptor is inherited. That is rare. */
TEST(compaction, a_forked_child_keeps_no_segment_that_was_open_between_flushes)
{
    _Atomic int *clean_children = shared_memory(sizeof *clean_children);
    rlq_queue *queue = durable_jobs_open();
    for (int i = 0; i < 40; i++) {
        ack_and_sync(queue);
        pid_t child = child_fork();
        if (child == 0) {
            *clean_children += !has_a_segment_open();
            _exit(0);
        }
        child_join(child);
    }
    require_between(*clean_children, 30, 40);
}
