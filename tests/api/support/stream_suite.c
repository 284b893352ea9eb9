/* Runs a test about streams in each of its variants, with a store and clocks of its own. */
#include "stream_suite.h"

#include <fcntl.h>

struct variant variant;

static stream_test *current_body;
static rlq_stream_options current_options;

static void open_and_run(void)
{
    rlq_store *store = store_open(STREAM_BUDGET_BYTES);
    current_body(store, stream_open_with(store, "events", &current_options), variant.size);
    require_sound(store_open(0)); /* With handles open; the fixture checks it without. */
}

static void run_variant(const rlq_stream_options *options, struct variant next)
{
    variant = next;
    current_options = *options;
    current_options.flags |= variant.flags;
    clocks_reset();
    run_test(open_and_run);
    clocks_reset();
}

void run_stream_test(stream_test *body, const rlq_stream_options *options, enum variety variety)
{
    const size_t sizes[] = {BODY_SIZES};
    current_body = body;
    if (variety == EACH_RESTART) {
        for (enum restart how = 0; how < RESTARTS; how++)
            run_variant(options, (struct variant){.size = SMALL, .restart = how});
        return;
    }
    for (size_t i = 0; i < (variety == EACH_KIND ? 1 : COUNT_OF(sizes)); i++) {
        run_variant(options, (struct variant){.flags = RLQ_STREAM_MEMORY, .size = sizes[i]});
        run_variant(options, (struct variant){.size = sizes[i]});
    }
}

static void replace_with_export(rlq_store *store)
{
    uint64_t budget_bytes = info_of(store).budget_bytes;
    int fd = require_system(open(IN_FIXTURE("export"), O_RDWR | O_CREAT | O_TRUNC, 0600));
    require_ok(rlq_export(store, fd, NULL));
    stores_close_all();
    require_ok(rlq_destroy(fixture.store.text));

    require_system(lseek(fd, 0, SEEK_SET));
    store = store_open(budget_bytes);
    require_ok(rlq_import(store, fd, NULL));
    require_sound(store);
    close(fd);
}

rlq_store *restart(rlq_store *store, enum restart how)
{
    if (how == BY_COMPACTION)
        require_ok(rlq_compact(store));
    if (how == BY_IMPORT)
        replace_with_export(store);
    return power_cycle();
}

void children_race(pid_t *children, size_t count, void (*work)(rlq_store *store, size_t index))
{
    for (size_t i = 0; i < count; i++) {
        if ((children[i] = child_fork()) == 0) {
            rlq_store *store = store_open(0);
            child_stop();
            work(store, i);
            store_close(store);
            _exit(0);
        }
    }
    children_start(children, count);
}
