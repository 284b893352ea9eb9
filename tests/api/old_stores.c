/* Every release must open the stores and exports that earlier ones made. See stores/make.c. */
#include "support/job_suite.h"
#include "support/sample.h"

#include <fcntl.h>
#include <stdlib.h>

static const char *const versions[] = {"v1"};

#define KEPT(version, name) FORMAT("%s/%s/%s", OLD_STORES_DIR, version, name)

/* Unpacks "store" and "export", and sets the date to a day after they were made. */
static void unpack(const char *version)
{
    RUN_PROGRAM("tar", "-xzf", KEPT(version, "store.tar.gz"), "--no-same-owner", "-C",
                fixture.dir.text);
    clocks_reset();
    date_shift(file_status(IN_FIXTURE("export")).st_mtime * SECOND + DAY - wall_now_ns());
}

static void require_contents(rlq_store *store, const char *version, enum likeness likeness)
{
    finish(durable_open(store, "held"), 0, 2);
    require_ok(rlq_drop(store, "held"));

    struct contents portrait = file_contents(KEPT(version, "portrait.txt"));
    require_portrait(store, portrait.bytes, likeness);
    require_ok(rlq_compact(store));
    require_portrait(store, portrait.bytes, likeness);
    free(portrait.bytes);
    require_sample_keys(store, "before");
    require_sample_keys(store, "after");
    require_working(durable_open(store, "before.defaults"));
    require_sound(store);
    store_close(store);
}

TEST(old_stores, each_opens_and_holds_exactly_what_it_did)
{
    for (size_t i = 0; i < COUNT_OF(versions); i++) {
        unpack(versions[i]);
        require_contents(store_open_at(fixture.store.text, NULL), versions[i], SAME_IDS);
        require_ok(rlq_destroy(fixture.store.text));
    }
}

TEST(old_stores, each_ones_export_imports)
{
    for (size_t i = 0; i < COUNT_OF(versions); i++) {
        unpack(versions[i]);
        require_system(directory_remove(fixture.store.text));
        rlq_store *store = store_open(SAMPLE_BUDGET_BYTES);
        int fd = require_system(open(IN_FIXTURE("export"), O_RDONLY));
        require_ok(rlq_import(store, fd, NULL));
        close(fd);
        require_contents(store, versions[i], NEW_IDS);
        require_ok(rlq_destroy(fixture.store.text));
    }
}
