/* Export and import. */
#include "support/log_files.h"
#include "support/relay.h"
#include "support/sample.h"
#include "support/suite.h"

#include "core/layout.h"

#include <fcntl.h>
#include <stdlib.h>

#define EXPORT_FILE IN_FIXTURE("export")

static uint64_t export_to_file(rlq_store *store)
{
    uint64_t messages = UINT64_MAX;
    int fd = require_system(open(EXPORT_FILE, O_WRONLY | O_CREAT | O_TRUNC, 0600));
    require_ok(rlq_export(store, fd, &messages));
    require_system(close(fd));
    return messages;
}

static int try_import(rlq_store *store, uint64_t *messages)
{
    int fd = require_system(open(EXPORT_FILE, O_RDONLY));
    int rc = rlq_import(store, fd, messages);
    require_system(close(fd));
    return rc;
}

static rlq_store *open_other(uint64_t budget_bytes)
{
    return store_open_at(IN_FIXTURE("other"), STORE_OPTIONS(.budget_bytes = budget_bytes));
}

/* Also after a reboot, which closes the store. */
static void require_other_has_no_queue(rlq_store *other)
{
    require_eq(info_of(other).queues, 0);
    require_sound(other);
    power_off();
    require_eq(info_of(open_other(0)).queues, 0);
}

static int add_messages(const rlq_queue_stats *stats, void *total)
{
    *(uint64_t *)total += stats->ready + stats->taken + stats->delayed + stats->buried;
    return 0;
}

TEST(backup, an_import_has_all_that_was_exported_and_it_is_on_disk)
{
    rlq_store *store = store_open(SAMPLE_BUDGET_BYTES);
    sample_add(store, "before");
    require_ok(rlq_compact(store));
    sample_add(store, "after");
    char *portrait = portrait_of(store);
    uint64_t messages = 0;
    require_ok(rlq_list(store, add_messages, &messages));
    require_eq(export_to_file(store), messages);
    require_portrait(store, portrait, SAME_IDS);
    power_off();

    pid_t child = child_fork();
    if (child == 0) {
        uint64_t imported = 0;
        store = open_other(SAMPLE_BUDGET_BYTES);
        require_ok(try_import(store, &imported));
        require_eq(imported, messages);
        require_portrait(store, portrait, NEW_IDS);
        crash();
    }
    child_await_crash(child);
    power_off();
    store = open_other(0);
    require_portrait(store, portrait, NEW_IDS);
    require_sample_keys(store, "before");
    require_sound(store);
    free(portrait);
}

TEST(backup, an_empty_store_makes_an_export_that_imports)
{
    require_eq(export_to_file(store_open(0)), 0);
    rlq_store *other = open_other(0);
    require_ok(try_import(other, NULL));
    require_other_has_no_queue(other);
}

/* Each handle on the journal makes the others' work longer, so one for each would be quadratic. */
TEST(backup, an_import_of_many_queues_logs_through_one_handle)
{
    enum {
        QUEUES = 300
    };
    rlq_store *store = store_open_at(fixture.store.text, STORE_OPTIONS(.flags = RLQ_STORE_ASYNC));
    for (int i = 0; i < QUEUES; i++)
        put(durable_open(store, FORMAT("q%d", i)), 0, SMALL);
    require_ok(rlq_store_sync(store));
    require_eq(export_to_file(store), QUEUES);

    rlq_store *other = open_other(0);
    require_ok(try_import(other, NULL));
    uint32_t holders;
    int fd = require_system(open(info_of(other).memory_file, O_RDONLY));
    require_eq(pread(fd, &holders, sizeof holders, offsetof(struct store_header, holders_used)),
               sizeof holders);
    require_system(close(fd));
    require_le(holders, QUEUES + 50);
    power_off();
    consume(durable_open(open_other(0), "q299"), 0, SMALL);
}

TEST(backup, it_holds_what_a_power_loss_would_leave)
{
    rlq_store *store = store_open(0);
    rlq_queue *queue = durable_open(store, "jobs");
    put_many(queue, 3, SMALL);
    consume(queue, 0, SMALL);
    take(queue);
    sync_everything(queue);
    put(queue_open(store, "memory"), 0, SMALL);
    queue_open_with(store, "owned", QUEUE_OPTIONS(.flags = RLQ_QUEUE_OWNED));
    require_eq(export_to_file(store), 2);

    rlq_store *other = open_other(0);
    require_ok(try_import(other, NULL));
    require_eq(info_of(other).queues, 2);
    require_states(other, "memory", .ready = 0);
    queue = durable_open(other, "jobs");
    finish(queue, 1, 2);
    finish(queue, 2, 1);
}

TEST(backup, imported_messages_get_ids_that_the_store_has_not_used)
{
    rlq_store *store = store_open(0);
    uint64_t old_id = put(durable_open(store, "jobs"), 0, SMALL);
    export_to_file(store);
    require_ok(rlq_drop(store, "jobs"));
    require_ok(try_import(store, NULL));
    require(take(durable_open(power_cycle(), "jobs")).id != old_id);
}

TEST(backup, an_export_of_a_running_pipeline_has_each_message_once)
{
    rlq_store *store = store_open(0);
    struct relay relay = relay_start(store, 1000);
    for (int round = 0; round < 5; round++) {
        relay_await_progress(&relay);
        require_eq(export_to_file(store), relay.messages);
        rlq_store *other = open_other(0);
        require_ok(try_import(other, NULL));
        require_each_once(&relay, other);
        store_close(other);
        require_ok(rlq_destroy(IN_FIXTURE("other")));
    }
    relay_kill(&relay);
}

TEST(backup, a_slow_reader_of_a_pipe_holds_up_nothing_but_compaction)
{
    rlq_store *store = store_open(0);
    rlq_queue *queue = durable_open(store, "jobs");
    put_many(queue, 20, 300 * KIB);
    int fd;
    pid_t exporter = start_export_to_pipe(&fd);

    require_error(rlq_compact(store), EBUSY, "export");
    consume_all(queue, 20, 300 * KIB);
    require_working(queue);
    require_working(durable_open(store, "newer"));

    rlq_store *other = open_other(0);
    require_ok(rlq_import(other, fd, NULL));
    child_join(exporter);
    close(fd);
    consume_all(durable_open(other, "jobs"), 20, 300 * KIB);
    require_ok(rlq_compact(store));
}

TEST(backup, an_export_that_is_killed_holds_up_nothing)
{
    rlq_store *store = store_open(0);
    put_many(durable_open(store, "jobs"), 20, 300 * KIB);
    int fd;
    child_kill(start_export_to_pipe(&fd));
    require_ok(rlq_compact(store));

    rlq_store *other = open_other(0);
    require_error(rlq_import(other, fd, NULL), EUCLEAN, "");
    close(fd);
    require_other_has_no_queue(other);
}

TEST(backup, a_descriptor_that_fails_is_reported)
{
    rlq_store *store = store_open(0);
    put(durable_open(store, "jobs"), 0, SMALL);
    int fd = require_system(open("/dev/full", O_WRONLY));
    require_error(rlq_export(store, fd, NULL), ENOSPC, "export");
    require_error(rlq_import(store, fd, NULL), EBADF, "");
    close(fd);
    require_ok(rlq_compact(store));
}

/* An export of several frames. */
static struct contents export_two_queues(void)
{
    rlq_store *store = store_open(0);
    put_many(durable_open(store, "first"), 10, SMALL);
    put_many(durable_open(store, "second"), 10, 300 * KIB);
    export_to_file(store);
    return file_contents(EXPORT_FILE);
}

static void require_refused(const char *bytes, size_t size, int error)
{
    require_system(truncate(EXPORT_FILE, 0));
    file_write_at(EXPORT_FILE, 0, bytes, size);
    rlq_store *other = open_other(0);
    require_error(try_import(other, NULL), error, "");
    require_other_has_no_queue(other);
}

TEST(backup, an_export_that_was_cut_short_imports_nothing)
{
    struct contents export = export_two_queues();
    size_t first_frame_bytes = frame_span((struct frame *)export.bytes);
    const size_t sizes[] = {0,
                            7,
                            sizeof(struct frame),
                            first_frame_bytes,
                            export.size / 2,
                            export.size - DISK_BLOCK_BYTES};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        require_refused(export.bytes, sizes[i], EUCLEAN);
    free(export.bytes);
}

TEST(backup, a_damaged_export_imports_nothing)
{
    struct contents export = export_two_queues();
    const size_t offsets[] = {0,
                              offsetof(struct frame, version),
                              offsetof(struct frame, bytes) + 3,
                              100,
                              export.size / 2,
                              export.size - 2 * DISK_BLOCK_BYTES};
    for (size_t i = 0; i < COUNT_OF(offsets); i++) {
        export.bytes[offsets[i]] ^= 0x40;
        require_refused(export.bytes, export.size, EUCLEAN);
        export.bytes[offsets[i]] ^= 0x40;
    }

    /* Each frame that is left is whole. */
    char *second = export.bytes + frame_span((struct frame *)export.bytes);
    size_t cut_bytes = frame_span((struct frame *)second);
    memmove(second, second + cut_bytes, (size_t)(export.bytes + export.size - second) - cut_bytes);
    require_refused(export.bytes, export.size - cut_bytes, EUCLEAN);
    free(export.bytes);
}

TEST(backup, an_export_from_a_later_version_is_told_from_a_damaged_one)
{
    struct contents export = export_two_queues();
    struct frame *frame = (struct frame *)export.bytes;
    frame->version++;
    frame_set_checksum(frame);
    require_refused(export.bytes, export.size, EPROTO);
    free(export.bytes);
}

TEST(backup, a_name_that_is_taken_stops_the_import_and_its_queue_is_untouched)
{
    free(export_two_queues().bytes);
    static const char *const names[] = {"first", "second"};
    rlq_store *other = open_other(0);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        rlq_queue *queue = durable_open(other, names[i]);
        put(queue, 0, LARGE);
        require_error(try_import(other, NULL), EEXIST, names[i]);
        require_eq(info_of(other).queues, 1);
        consume_all(queue, 1, LARGE);
        require_ok(rlq_drop(other, names[i]));
    }
}

TEST(backup, an_export_that_does_not_fit_imports_nothing)
{
    free(export_two_queues().bytes);
    rlq_store *other = forbid_backlog(open_other(2 * MIB));
    require_error(try_import(other, NULL), ENOSPC, "budget");
    require_other_has_no_queue(other);
}
