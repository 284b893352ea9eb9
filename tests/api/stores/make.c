/*
 * Makes what old_stores.c reads, for this version of the log:
 *
 *   store.tar.gz   a store as a power loss left it, and its export
 *   portrait.txt   what both hold, as seen in the memory of the live store
 *
 * Usage: make-old-store tests/api/stores/vN
 *
 * Run it once for each new LOG_VERSION. What a release has shipped is never made again.
 */
#include "../support/log_files.h"
#include "../support/sample.h"

#include <fcntl.h>
#include <stdlib.h>

static void save_portrait(rlq_store *store, const char *path)
{
    char *portrait = portrait_of(store);
    unlink(path);
    file_write_at(path, 0, portrait, strlen(portrait));
    require_system(chmod(path, 0644));
    free(portrait);
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        note("usage: %s DIRECTORY", argv[0]);
        return 2;
    }
    run_begin();
    fixture_begin();

    /* With the default memory directory, which every machine has. */
    rlq_store *store = store_open_at(
        fixture.store.text, OPTIONS(rlq_store_options, .budget_bytes = SAMPLE_BUDGET_BYTES));
    sample_add(store, "before");
    sample_add_pubsub(store, "before");
    require_ok(rlq_compact(store));
    sample_add(store, "after");
    sample_add_pubsub(store, "after");
    save_portrait(store, FORMAT("%s/portrait.txt", argv[1]));

    /* Not in the portrait, since a reboot changes a message that is taken. */
    rlq_queue *held = durable_open(store, "held");
    put_taken(held, 0, SMALL);
    sync_everything(held);
    for (enum entry_type type = ENTRY_QUEUE; type <= ENTRY_CHECKPOINT; type++)
        require(log_has_entry(type));

    int fd = require_system(open(IN_FIXTURE("export"), O_WRONLY | O_CREAT, 0600));
    require_ok(rlq_export(store, fd, NULL));
    require_system(close(fd));
    RUN_PROGRAM("tar", "-czf", FORMAT("%s/store.tar.gz", argv[1]), "--owner=0", "--group=0",
                "--numeric-owner", "--sort=name", "-C", fixture.dir.text, "store", "export");

    store_close(store);
    require_ok(rlq_destroy(fixture.store.text));
    run_end();
    return 0;
}
