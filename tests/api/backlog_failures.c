/* The backlog's file when the disk fills, fails or loses it. */
#include "support/backlog.h"

#include <fcntl.h>
#include <sys/syscall.h>

#define BACKLOG_FILE IN_STORE("backlog")

TEST(backlog_failures, when_others_fill_the_disk_puts_fail_then_wait_and_nothing_is_lost)
{
    skip_unless_privileged();
    mount_private_tmpfs(fixture.dir.text, 128 * MIB);
    const uint64_t count = DEEP_BYTES / LARGE;
    rlq_store *store = store_open(SMALL_STORE_BYTES);
    rlq_queue *queue = deep_jobs(store, count, LARGE);
    rlq_queue *in_memory = queue_open(store, "memory"); /* Its creation needs the log. */
    fill_with_ballast();

    uint64_t end = count;
    int rc;
    while ((rc = try_put(queue, end, LARGE, NO_WAIT)) == 0)
        end++;
    require_error(rc, rc == -EAGAIN ? EAGAIN : ENOSPC, "disk");
    require_working(in_memory);
    consume_range(queue, 0, count / 2, LARGE);

    require_system(unlink(IN_FIXTURE("ballast")));
    await(try_put(queue, end, LARGE, NO_WAIT) == 0);
    consume_range(durable_open(power_cycle(), "jobs"), count / 2, end + 1, LARGE);
}

TEST(backlog_failures, the_default_budget_follows_what_others_take)
{
    skip_unless_privileged();
    mount_private_tmpfs(fixture.dir.text, 64 * MIB);
    rlq_store *store = store_open(SMALL_STORE_BYTES);
    rlq_queue *queue = durable_open(store, "jobs");
    fill_with_ballast();
    require_system(truncate(IN_FIXTURE("ballast"), 52 * MIB)); /* The reserves have 8 more. */
    require_le(info_of(store).disk_budget_bytes, 12 * MIB);

    uint64_t count;
    require_error(put_until_refused(queue, LARGE, &count), EAGAIN, "disk");
    require_ge(count * LARGE, SMALL_STORE_BYTES / 4);
    require_system(unlink(IN_FIXTURE("ballast")));
    require_ok(try_put(queue, count, LARGE, PATIENTLY));
    put_async(queue, count + 1, 4 * count, LARGE);
    consume_all(queue, 5 * count + 1, LARGE);
}

/* How many messages take_until_refused() has acked, in any process. */
static uint64_t *acked;

static int take_until_refused(rlq_store *store, size_t size)
{
    rlq_queue *queue = durable_open(store, "jobs");
    rlq_message message;
    int rc;
    while ((rc = rlq_take(queue, 0, &message)) == 0) {
        require_body(&message, (*acked)++, size);
        require_ok(rlq_ack(queue, &message));
    }
    return rc;
}

/* Those acks were not confirmed. */
static void consume_the_rest(rlq_store *store, uint64_t count, size_t size)
{
    uint64_t ready = stats_of(store, "jobs").ready;
    require_ge(ready, count - *acked);
    consume_range(durable_open(store, "jobs"), count - ready, count, size);
}

static int read_until_refused(rlq_stream *stream, uint64_t first, size_t size)
{
    rlq_entry entry;
    int rc;
    for (uint64_t n = first; (rc = rlq_stream_read(stream, 0, &entry, 1, &(size_t){0})) == 0; n++)
        require_entry_body(&entry, n, size);
    return rc;
}

static int verify_body(const rlq_details *message, void *unused)
{
    (void)unused;
    tag_in(message);
    return 0;
}

/* The kernel reports a write that failed in the background to whoever next waits for one. */
BACKLOG_TEST(backlog_failures, after_a_failed_write_it_is_not_used_and_is_rebuilt_from_the_log)
{
    acked = shared_memory(sizeof *acked);
    rlq_queue *queue = deep_jobs(store, count, size);
    rlq_stream *stream = deep_events(store, count, size);
    pid_t child = child_fork();
    if (child == 0) {
        fail_system_call(SYS_sync_file_range, EIO);
        require_error(take_until_refused(store_open(0), size), EIO, "could not be written");
        _exit(0);
    }
    child_join(child);

    require_error(read_until_refused(stream, 1, size), EIO, "could not be written");
    require_error(try_put(queue, 0, LARGE, NO_WAIT), EIO, "could not be written");
    require_error(rlq_compact(store), EIO, "could not be written");
    stores_close_all();
    store = store_open(0);
    require_events(store, 1, count);
    consume_the_rest(store, count, size);
}

/*
 * Returns as fork() does. In the child, *store is the only client: any other could be the one to
 * touch what is unreadable.
 */
static pid_t fork_only_client(rlq_store **store)
{
    stores_close_all();
    pid_t child = child_fork();
    if (child == 0)
        *store = store_open(0);
    return child;
}

/* A page that has been cut off the file fails as an unreadable one does. */
static void make_half_unreadable(void)
{
    int fd = require_system(open(BACKLOG_FILE, O_RDWR));
    off_t end = 0; /* Of what has been written: the file is longer. */
    for (off_t start; (start = lseek(fd, end, SEEK_DATA)) >= 0;)
        end = lseek(fd, start, SEEK_HOLE);
    require_system(ftruncate(fd, end - (off_t)DEEP_BYTES / 2));
    close(fd);
}

BACKLOG_TEST(backlog_failures, what_cannot_be_read_fails_a_take_or_a_browse_and_is_in_the_log)
{
    acked = shared_memory(sizeof *acked);
    deep_jobs(store, count, size);
    pid_t child = fork_only_client(&store);
    if (child == 0) {
        rlq_queue *queue = durable_open(store, "jobs");
        make_half_unreadable();
        require_error(rlq_browse(queue, RLQ_READY, verify_body, NULL), EIO, "cannot read");
        require_error(take_until_refused(store, size), EIO, "cannot read");
        crash();
    }
    child_await_crash(child);
    consume_the_rest(power_cycle(), count, size);
}

BACKLOG_TEST(backlog_failures, what_cannot_be_read_fails_a_read_and_is_in_the_log)
{
    deep_events(store, count, size);
    pid_t child = fork_only_client(&store);
    if (child == 0) {
        rlq_stream *stream = events_handle(store);
        require_reads(stream, 1, 1); /* The first read seeks, which touches pages all over. */
        make_half_unreadable();
        require_error(read_until_refused(stream, 2, size), EIO, "cannot read");
        crash();
    }
    child_await_crash(child);
    require_events(power_cycle(), 1, count);
}

BACKLOG_TEST(backlog_failures, once_it_is_deleted_clients_go_on_and_the_last_to_leave_mends_it)
{
    rlq_queue *queue = deep_jobs(store, count, size);
    require_system(unlink(BACKLOG_FILE));
    require_error(store_try(fixture.store.text, NULL), EUCLEAN, "backlog");
    consume_range(queue, 0, count / 2, size);
    put_async(queue, count, count / 2, size);

    stores_close_all();
    consume_range(durable_jobs_open(), count / 2, count + count / 2, size);
}

TEST(backlog_failures, a_store_that_had_a_memory_queue_is_not_rebuilt_without_consent)
{
    const uint64_t count = DEEP_BYTES / LARGE;
    rlq_store *store = store_open(SMALL_STORE_BYTES);
    put(queue_open(store, "memory"), 0, SMALL);
    deep_jobs(store, count, LARGE);
    struct path memory_file = memory_file_of(store);
    stores_close_all();

    require_system(unlink(BACKLOG_FILE));
    require_error(store_try(fixture.store.text, NULL), EUCLEAN, memory_file.text);
    require_system(unlink(memory_file.text));
    consume_all(durable_jobs_open(), count, LARGE);
}
