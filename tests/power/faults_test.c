/* A disk that fails, fills or is slow, and flushers that stall. Each case ends in a power cut. */
#include "tests/crash/require.h"
#include "tests/power/audit.h"
#include "tests/power/consumer.h"
#include "tests/power/groups.h"
#include "tests/power/rival.h"
#include "tests/power/script.h"
#include "tests/power/seam.h"
#include "tests/power/streams.h"
#include "tests/power/turns.h"

#include <ringlane/admin.h>

#include <pthread.h>
#include <signal.h>
#include <sys/statvfs.h>

#define CAPACITY_BYTES MIB
#define MAX_STALL_NS (250 * MILLISECOND)
#define MAX_RESCUE_NS (5 * SECOND)
#define SLOW_WRITE_NS (300 * MILLISECOND)
#define SLOW_PRODUCERS 3
#define SLOW_PUTS 2

static int put(struct client *client, uint32_t size)
{
    return client_put(client, &(struct put){.queue = QUEUE_PLAIN, .size = size});
}

static void put_many(struct client *client, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        REQUIRE_OK(put(client, 100));
}

static int log_error(struct client *client)
{
    rlq_store_info info = {.struct_size = sizeof info};
    REQUIRE_OK(rlq_info(client->store, &info));
    return info.log_error;
}

static void fail_calls(uint32_t calls)
{
    disk_faults->failure_one_in = 1;
    disk_faults->failing_calls = calls;
}

/* Failures ---------------------------------------------------------------- */

/* The seam itself requires that the file of a failed write is not written again. */
static void recover_from_failure(struct client *client)
{
    fail_calls(0);
    sleep_ns(MAX_STALL_NS);
    put_many(client, 3);
    REQUIRE(log_error(client) == 0, "an error is still reported");
    audit_check(client);
}

static void fail_writes(struct client *client, uint32_t round)
{
    put_many(client, round);
    rlq_queue *queue = client_queue(client, QUEUE_PLAIN);
    fail_calls(CALL_WRITE);
    REQUIRE(put(client, 100) == -EIO, "a failed write was not reported");
    uint64_t ticket = client->ticket;

    REQUIRE(put(client, 100) == -EROFS, "a put was not refused");
    REQUIRE(client_sync_everything(client) == -EIO, "a second try was said to succeed");
    REQUIRE(rlq_confirmed(queue) < ticket, "a failed put was confirmed");
    REQUIRE(log_error(client) == EIO, "rlq_info() does not report the failure");

    recover_from_failure(client);
    REQUIRE(rlq_confirmed(queue) >= ticket, "the failed put was not written again");
    REQUIRE_OK(client_sync_everything(client));
}

Test(faults, a_failed_write_is_reported_and_puts_resume_in_a_new_file)
{
    PLAY(.acts = {fail_writes}, .rounds = 20, .real_rounds = 4);
}

static void fail_new_files(struct client *client, uint32_t round)
{
    fail_calls(round % 2 ? CALL_SYNC : CALL_CREATE | CALL_RENAME);
    int rc = 0;
    for (int i = 0; rc == 0 && i < 1000; i++)
        rc = put(client, 100);
    REQUIRE(rc == -EIO || rc == -EROFS, "puts go on with no new file");
    if (round % 4 < 2)
        recover_from_failure(client);
}

Test(faults, a_file_that_cannot_be_made_or_synced_confirms_nothing)
{
    PLAY(.acts = {fail_new_files}, .rounds = 16, .real_rounds = 4);
}

/* The entry's record is still unwritten when its body is freed, and is confirmed afterwards. */
static void trim_unwritten_entry(struct client *client, uint32_t round)
{
    streams_create(client, STREAM_SHARED);
    fail_calls(CALL_WRITE);
    streams_append_as(client, STREAM_SHARED, &(struct put){.size = 3000, .is_async = true});
    REQUIRE(client_sync_everything(client) == -EIO, "a failed write was not reported");
    if (round % 2)
        streams_trim_all(client, STREAM_SHARED);
    else
        streams_delete(client, STREAM_SHARED);
    client_close_stream(client, STREAM_SHARED); /* It keeps a few freed blocks for itself. */
    fail_calls(0);
    sleep_ns(MAX_STALL_NS);
    REQUIRE_OK(client_sync_ticket(client));
}

/* In some rounds a checkpoint's copy of it is, and the cut comes before the next checkpoint. */
static void trim_uncopied_entry(struct client *client, uint32_t round)
{
    streams_create(client, STREAM_SHARED);
    REQUIRE_OK(streams_append_as(client, STREAM_SHARED, &(struct put){.size = 3000}));
    disk_faults->failure_one_in = 2;
    disk_faults->failing_calls = CALL_WRITE;
    client_compact(client);
    streams_trim_all(client, STREAM_SHARED);
    client_close_stream(client, STREAM_SHARED);
    seam_stall(STALL_FOR_CUT, CALL_WRITE, 4 + round % 2 * 3);
    recover_from_failure(client);
}

Test(faults, a_stream_that_is_emptied_while_writes_fail_keeps_its_last_id)
{
    PLAY(.acts = {trim_unwritten_entry}, .rounds = 2);
    PLAY(.acts = {trim_uncopied_entry}, .rounds = 30);
}

/* A full disk ------------------------------------------------------------- */

static uint64_t ready_count(struct client *client)
{
    rlq_queue_stats stats = {.struct_size = sizeof stats};
    REQUIRE_OK(rlq_stat(client->store, queue_names[QUEUE_PLAIN], &stats));
    return stats.ready;
}

static void fill_disk(struct client *client, uint32_t round)
{
    static const uint32_t sizes[] = {8, 100, 3000, 20000, 100000};
    struct put order = {.queue = QUEUE_PLAIN, .size = sizes[round % 5], .is_async = round % 2};
    order.extra_count = order.size <= 100 ? MAX_BATCH - 1 : 0;
    disk_faults->capacity_bytes = CAPACITY_BYTES;

    int rc;
    while ((rc = client_put(client, &order)) == 0)
        continue;
    if (rc == -EIO && order.is_async) /* It had got further ahead than the disk had room for. */
        rc = client_put(client, &order);
    REQUIRE(rc == -ENOSPC && log_error(client) == ENOSPC, "a full disk gave %d", rc);
    REQUIRE(ready_count(client) > 0, "nothing fitted");
}

/* In these rounds no put follows, so the acks must reach the disk by themselves. */
static bool ends_with_acks(uint32_t round)
{
    return round % 15 >= 10;
}

/* A sync may report the full disk while another thread is in the middle of freeing it. */
static void await_rescue(struct client *client)
{
    int64_t deadline_ns = now_ns() + MAX_RESCUE_NS;
    for (; client_sync_everything(client) != 0; sleep_ns(10 * MILLISECOND))
        REQUIRE(now_ns() < deadline_ns, "the removals never reach the disk: %s", rlq_last_error());
}

static void drain_full_disk(struct client *client, uint32_t round)
{
    consumer_drain(client, QUEUE_PLAIN);
    REQUIRE(ready_count(client) == 0, "the queue could not be drained");
    await_rescue(client);
    if (ends_with_acks(round))
        return;
    sleep_ns(MAX_STALL_NS);
    put_many(client, 3);
}

static void fill_and_drain(struct client *client, uint32_t round)
{
    for (int repeats = ends_with_acks(round) ? 1 : 2; repeats > 0; repeats--) {
        fill_disk(client, round);
        drain_full_disk(client, round);
    }
}

Test(faults, a_full_disk_can_be_drained_and_then_takes_puts_again)
{
    PLAY(.acts = {fill_and_drain}, .rounds = 15, .real_rounds = 5);
}

Test(faults, a_full_disk_can_be_drained_after_a_reboot)
{
    PLAY(.acts = {fill_disk, drain_full_disk}, .rounds = 10);
}

/* The checkpoint that frees the disk comes as early as it can, and so is at its largest. */
static void cut_rescue(struct client *client, uint32_t round)
{
    seam_stall(STALL_FOR_CUT, CALL_WRITE, 1 + round % 50);
    while (consumer_ack_next(client, QUEUE_PLAIN))
        client_sync_everything(client);
}

static void fill_disk_quickly(struct client *client, uint32_t round)
{
    fill_disk(client, 3 + round % 2 * 5);
}

Test(faults, a_full_disk_can_be_drained_after_a_cut_in_its_rescue)
{
    PLAY(.acts = {fill_disk_quickly, cut_rescue, drain_full_disk}, .rounds = 100);
}

/* The library's thread is somewhere in its own rescue when a sync begins another. */
static void race_rescues(struct client *client, uint32_t round)
{
    fill_disk(client, 1); /* With more in the journal than will ever fit. */
    consumer_drain(client, QUEUE_PLAIN);
    sleep_ns(2 * SECOND);
    for (uint32_t turns = 0; turns < round; turns++)
        turns_give();
    client_sync_everything(client);
    for (uint32_t turns = 0; turns < 50; turns++)
        turns_give();
    client_sync_everything(client);
}

Test(faults, two_rescues_of_a_full_disk_lose_nothing)
{
    PLAY(.acts = {race_rescues}, .rounds = 12);
}

static void enlarge_full_disk(struct client *client, uint32_t round)
{
    fill_disk(client, round);
    disk_faults->capacity_bytes = 64 * CAPACITY_BYTES;
    sleep_ns(MAX_STALL_NS);
    put_many(client, 3);
    REQUIRE(log_error(client) == 0, "an error is still reported");
}

Test(faults, a_full_disk_takes_puts_again_once_it_has_room)
{
    struct statvfs shm; /* It holds what the puts got ahead by, in the store and on the drive. */
    if (statvfs("/dev/shm", &shm) == 0 && shm.f_blocks != 0 &&
        shm.f_bavail * shm.f_frsize < 128 * MIB)
        cr_skip_test("needs 128 MiB free in /dev/shm");
    PLAY(.acts = {enlarge_full_disk}, .rounds = 10, .real_rounds = 2);
}

static void fill_disk_with_entries(struct client *client, uint32_t round)
{
    struct put order = {.size = round % 2 ? 3000 : 20000};
    streams_create(client, STREAM_SHARED);
    groups_create(client, STREAM_SHARED, GROUP_LASTING);
    disk_faults->capacity_bytes = CAPACITY_BYTES;
    int rc;
    while ((rc = streams_append_as(client, STREAM_SHARED, &order)) == 0)
        groups_take(client, STREAM_SHARED, GROUP_LASTING);
    REQUIRE(log_error(client) == ENOSPC, "the disk is not full, after %d", rc);
}

static void trim_full_disk(struct client *client, uint32_t round)
{
    streams_trim_all(client, STREAM_SHARED);
    await_rescue(client);
    if (round % 3 == 0)
        return;
    sleep_ns(MAX_STALL_NS);
    REQUIRE_OK(streams_append_as(client, STREAM_SHARED, &(struct put){.size = 100}));
}

static void fill_and_trim(struct client *client, uint32_t round)
{
    fill_disk_with_entries(client, round);
    trim_full_disk(client, round);
}

Test(faults, a_stream_that_has_filled_the_disk_can_be_trimmed)
{
    PLAY(.acts = {fill_and_trim}, .rounds = 6);
    PLAY(.acts = {fill_disk_with_entries, trim_full_disk}, .rounds = 4);
}

/* Stalled flushers -------------------------------------------------------- */

static struct rival stall_in_write(uint32_t round)
{
    struct rival rival = {.signal_number = round % 2 ? SIGSTOP : SIGKILL,
                          .calls = CALL_WRITE,
                          .steps = 1 + round / 2 % 12,
                          .seed = round};
    rival_start(&rival);
    REQUIRE(rival.pid != 0, "the rival did not stall");
    return rival;
}

static void time_takeover(struct client *client, uint32_t round)
{
    struct rival rival = stall_in_write(round);
    int64_t start_ns = now_ns();
    put_many(client, 1);
    int64_t delay_ns = now_ns() - start_ns;
    REQUIRE(delay_ns <= MAX_STALL_NS, "a put was delayed by %jd ms", delay_ns / MILLISECOND);
    rival_finish(&rival);
}

/* A rival that is forked while the log's thread is in ASan's allocator finds that locked. */
#ifdef __SANITIZE_ADDRESS__
#define REAL_TAKEOVERS 0
#else
#define REAL_TAKEOVERS 4
#endif

Test(faults, a_stalled_flusher_delays_a_put_by_at_most_250_ms)
{
    PLAY(.acts = {time_takeover}, .rounds = 24, .real_rounds = REAL_TAKEOVERS);
}

static void land_late(struct client *client, uint32_t round)
{
    struct rival rival = stall_in_write(round);
    for (uint32_t i = 0; i < 2 * round; i++) {
        REQUIRE_OK(put(client, 10000));
        if (i % 16 == 3)
            consumer_drain(client, QUEUE_PLAIN);
        if (i % 32 == 8)
            client_compact(client);
    }
    rival_finish(&rival);
    audit_check(client);
    put_many(client, round % 3);
}

Test(faults, a_late_write_harms_nothing)
{
    PLAY(.acts = {land_late}, .rounds = 72);
}

/* A slow disk ------------------------------------------------------------- */

static void *put_slowly(void *store)
{
    put_many(&(struct client){.store = store}, SLOW_PUTS);
    return NULL;
}

/* Each producer sees the others as stopped, and must not take over from them for ever. */
static void slow_down(struct client *client, uint32_t round)
{
    (void)round;
    disk_faults->writes = 0;
    disk_faults->write_ns = SLOW_WRITE_NS;
    pthread_t threads[SLOW_PRODUCERS];
    for (int i = 0; i < SLOW_PRODUCERS; i++)
        REQUIRE_OK(
            pthread_create(&threads[i], NULL, put_slowly, i ? client_open_store() : client->store));
    for (int i = 0; i < SLOW_PRODUCERS; i++)
        pthread_join(threads[i], NULL);
    REQUIRE(disk_faults->writes <= 3 * SLOW_PRODUCERS * SLOW_PUTS, "that took %u writes",
            disk_faults->writes);
}

Test(faults, a_slow_disk_makes_progress)
{
    PLAY(.acts = {slow_down}, .real_rounds = 1);
}
