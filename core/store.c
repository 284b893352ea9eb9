/* Attaching to a store and leaving it. */
#include "core/store.h"

#include "core/backlog/advice.h"
#include "core/catalog.h"
#include "core/handle.h"
#include "core/memory.h"
#include "core/settings.h"
#include "core/summary.h"
#include "core/sweep.h"
#include "core/wal/confirm.h"
#include "core/wal/files.h"
#include "core/wal/recovery.h"

#include <ringlane/admin.h>
#include <ringlane/poll.h>

#include <inttypes.h>
#include <stdlib.h>

#define KNOWN_FLAGS                                                                                \
    (RLQ_STORE_EXISTING | RLQ_STORE_PREFAULT | RLQ_STORE_LOCK | RLQ_STORE_HUGE_PAGES |             \
     RLQ_STORE_ASYNC | RLQ_STORE_LOWER_BUDGET)

#define MAX_PAUSE_NS (20 * MILLISECOND)
#define FEW_CLIENTS 64
#define OPEN_PATIENCE_NS (5 * SECOND)

/* Positive, and beside enum memory_absence. */
enum {
    NO_STORE_YET = MEMORY_OUTDATED + 1,
    START_AGAIN
};

const char *rlq_version(void)
{
    return RLQ_VERSION;
}

const char *rlq_last_error(void)
{
    return error_sentence();
}

int fail_struct(const char *type, uint32_t struct_size, size_t expected, uint32_t unknown_flags)
{
    if (struct_size != expected)
        return fail(EINVAL, "struct_size is %u, and must be sizeof(%s), which is %zu", struct_size,
                    type, expected);
    return fail(EINVAL, "%s has flags that this version does not know: %#x", type, unknown_flags);
}

int store_check_handle(const rlq_store *store)
{
    if (store == NULL)
        return fail(EINVAL, "the store handle is NULL");
    if (store_is_inherited(store))
        return fail(ECHILD, "this handle belongs to the parent process; call rlq_open() again "
                            "after fork()");
    return 0;
}

/* Joins the live memory, keeping LOCK_ATTACHED only if that works. */
static int join(rlq_store *store)
{
    int rc = lock_try(store->dir.locks.fd, LOCK_ATTACHED, F_RDLCK);
    if (rc < 0)
        return rc == -EAGAIN ? START_AGAIN : rc;

    if (store_dir_is_gone(&store->dir))
        rc = START_AGAIN;
    else if ((rc = identity_read(store->dir.fd, &store->identity)) == -ENOENT)
        rc = NO_STORE_YET;
    else if (rc == 0 && (rc = store_dir_ownership(&store->dir, &store->ownership)) == 0)
        rc = memory_join(store);

    if (rc != 0)
        (void)lock_try(store->dir.locks.fd, LOCK_ATTACHED, F_UNLCK);
    return rc;
}

static int build(rlq_store *store, const struct wanted_settings *wanted, int absence)
{
    int lock_fd = store->dir.locks.fd;
    if (lock_is_held(lock_fd, 0, MAX_CLIENTS))
        return fail(ESTALE,
                    "the store at %s is in use, but its memory was deleted or cannot be seen from "
                    "here; share its memory directory with this container, or restart its clients",
                    store->dir.path);
    if (absence == MEMORY_OUT_OF_SIGHT)
        return fail(ESTALE,
                    "the store's memory, %s, cannot be seen from here; share that directory with "
                    "this container, or delete %s/" POINTER_FILE " to start with empty memory",
                    store->memory_file, store->dir.path);

    /* Others may be in the middle of finding out, as we did, that there is no memory. */
    int rc = lock_try(lock_fd, LOCK_ATTACHED, F_WRLCK);
    if (rc < 0)
        return rc == -EAGAIN ? START_AGAIN : rc;

    if (absence == NO_STORE_YET)
        rc = settings_create(store, wanted);
    else
        settings_anticipate(store, wanted);
    if (rc == 0)
        rc = recovery_build_memory(store, wanted->salvage);
    return rc < 0 ? rc : lock_try(lock_fd, LOCK_ATTACHED, F_RDLCK);
}

static int join_or_build(rlq_store *store, const struct wanted_settings *wanted, bool create)
{
    int rc = join(store);
    if (rc <= 0 || rc == START_AGAIN)
        return rc;

    rc = store_dir_lock_builder(&store->dir);
    if (rc < 0)
        return rc;
    rc = join(store);
    if (rc == NO_STORE_YET && !create)
        rc = fail_no_store(store->dir.path);
    else if (rc > 0 && rc != START_AGAIN)
        rc = build(store, wanted, rc);
    (void)lock_try(store->dir.locks.fd, LOCK_BUILDER, F_UNLCK);
    return rc;
}

static int find_memory(rlq_store *store, const char *path, const struct wanted_settings *wanted,
                       bool create)
{
    mode_t parent_mode = wanted->has_group ? 0711 : 0700;
    int64_t progress = 0;
    int64_t deadline_ns = now_ns() + OPEN_PATIENCE_NS;
    for (int64_t pause_ns = 100 * MICROSECOND;; pause_ns = MIN(2 * pause_ns, MAX_PAUSE_NS)) {
        int rc = store_dir_open(&store->dir, path, create ? parent_mode : 0);
        if (rc == 0)
            rc = join_or_build(store, wanted, create);
        else if (rc == -ENOENT && create && pause_ns < MAX_PAUSE_NS)
            rc = START_AGAIN; /* It may have been destroyed as we made it. */
        if (rc != START_AGAIN)
            return rc;
        if (store->dir.locks.fd >= 0 && store_dir_progress(&store->dir) != progress) {
            progress = store_dir_progress(&store->dir);
            deadline_ns = now_ns() + OPEN_PATIENCE_NS;
        }
        if (now_ns() > deadline_ns)
            return fail(EBUSY,
                        "another process has been creating or destroying the store at %s for too "
                        "long; it may be stopped, so resume it or end it",
                        store->dir.path);
        store_dir_close(&store->dir);
        sleep_ns(pause_ns);
    }
}

int store_become_client(rlq_store *store)
{
    int rc = client_attach(&store->header->clients, store->dir.locks.fd, &store->client);
    if (rc == -EUSERS) {
        sweep_dead_clients(store);
        rc = client_attach(&store->header->clients, store->dir.locks.fd, &store->client);
    }
    store->heap.pages.client = store->backlog.heap.pages.client = store->client;
    return rc;
}

static int attach(rlq_store *store, const struct wanted_settings *wanted, uint32_t flags)
{
    int rc = settings_compare(store, wanted);
    if (rc < 0)
        return rc;

    if (store->client == NO_CLIENT)
        rc = store_become_client(store);
    if (rc < 0)
        return rc;

    if (wanted->salvage != NULL && (rc = log_dir_create(store)) < 0)
        return rc;
    if ((rc = log_dir_open(store)) < 0)
        return rc;
    barrier_register();

    /* So that a command run right after a kill sees its effects, where that is cheap. */
    if (atomic_load(&store->header->clients.used) <= FEW_CLIENTS)
        sweep_briefly(store);
    else
        sweep_if_due(store, coarse_now_ns());

    rc = settings_update(store, wanted);

    /* Only as far as the budget reaches, since a huge page backs its neighbours too. */
    const struct pages *pages = &store->heap.pages;
    if (flags & RLQ_STORE_HUGE_PAGES)
        region_ask_for_huge_pages(&store->region, pages->memory,
                                  pages_largest_run_bytes(pages) / HUGE_PAGE_BYTES *
                                      HUGE_PAGE_BYTES);
    if (rc == 0 && flags & (RLQ_STORE_PREFAULT | RLQ_STORE_LOCK))
        rc = pages_prefault(pages, flags & RLQ_STORE_LOCK);
    return rc;
}

int rlq_open(const char *path, const rlq_store_options *options, rlq_store **out)
{
    return store_attach(path, options, NULL, out);
}

int store_attach(const char *path, const rlq_store_options *options, struct salvage *salvage,
                 rlq_store **out)
{
    static const rlq_store_options defaults = {.struct_size = sizeof defaults};
    if (options == NULL)
        options = &defaults;
    if (out == NULL)
        return fail(EINVAL, "rlq_open() needs somewhere to put the handle");

    struct wanted_settings wanted;
    int rc = CHECK_OPTIONS(rlq_store_options, options, KNOWN_FLAGS);
    if (rc == 0)
        rc = settings_parse(options, &wanted);
    if (rc != 0)
        return rc;

    rlq_store *store = calloc(1, sizeof *store);
    if (store == NULL)
        return fail(ENOMEM, "out of memory for a store handle");
    wanted.salvage = salvage;
    store->region.fd = store->backlog.region.fd = store->log.dir_fd = -1;
    pthread_mutex_init(&store->mutex, NULL);

    rc = find_memory(store, path, &wanted, !(options->flags & RLQ_STORE_EXISTING));
    if (rc == 0)
        rc = attach(store, &wanted, options->flags);
    if (rc < 0) {
        rlq_close(store);
        return rc;
    }
    store->log.is_async = options->flags & RLQ_STORE_ASYNC;
    if (store->log.is_async)
        atomic_store(&store->log.uses_durable_queues, true);
    *out = store;
    return 0;
}

void rlq_close(rlq_store *store)
{
    if (store == NULL)
        return;

    while (!LIST_EMPTY(&store->pollers))
        rlq_poller_close(LIST_FIRST(&store->pollers));
    while (!LIST_EMPTY(&store->handles))
        rlq_queue_close(LIST_FIRST(&store->handles));
    log_close(store);
    if (store->client != NO_CLIENT && !store_is_inherited(store))
        client_detach(&store->header->clients, store->client);

    advice_close(store);
    region_unmap(&store->backlog.region);
    region_unmap(&store->region);
    store_dir_close(&store->dir);
    free(store);
}

void store_lock_lists(rlq_store *store)
{
    /* In a forked child, a thread that no longer exists may hold it. */
    if (!store_is_inherited(store))
        pthread_mutex_lock(&store->mutex);
}

void store_unlock_lists(rlq_store *store)
{
    if (!store_is_inherited(store))
        pthread_mutex_unlock(&store->mutex);
}

int store_grow_table(rlq_store *store, const struct table *table, uint32_t count, bool essential)
{
    const char *what = table == &store->queues ? "queue" : "queue handle";
    if (count > table->capacity)
        return fail(ENOSPC, "the store has its limit of %u %ss", table->capacity, what);

    int rc = pages_grow_table(&store->heap.pages, table, count, essential);
    if (rc < 0) {
        heap_dissolve_empty(&store->heap);
        rc = pages_grow_table(&store->heap.pages, table, count, essential);
    }
    if (rc == -EAGAIN)
        return fail(ENOSPC,
                    "the store's budget of %" PRIu64 " bytes has no room for another %s; drain a "
                    "queue, or raise it with 'ringlane init --budget'",
                    store_budget_bytes(store), what);
    return rc;
}

int store_take_positions(rlq_store *store, uint64_t count, uint64_t *first)
{
    *first = atomic_fetch_add(&store->header->next_position, count);
    CRASH_POINT("store.positions_taken");

    uint64_t epochs = ((*first + count) >> EPOCH_BITS) + 1;
    if (likely(epochs <= atomic_load(&store->header->epochs_recorded)))
        return 0;
    int rc = epochs_record(store->dir.fd, epochs);
    if (rc == 0)
        raise_to64(&store->header->epochs_recorded, epochs);
    return rc;
}

int store_new_id(rlq_store *store, uint64_t *id)
{
    int rc;
    do
        rc = store_take_positions(store, 1, id);
    while (rc == 0 && *id == 0);
    return rc;
}

void store_return_positions(rlq_store *store, uint64_t count, uint64_t first)
{
    cas64(&store->header->next_position, first + count, first);
}

uint64_t store_max_body_bytes(const rlq_store *store)
{
    uint64_t run_bytes = pages_largest_run_bytes(&store->heap.pages);
    uint64_t idle_ring_bytes = 0;
    for (uint32_t index = 0; index < table_used(&store->queues); index++) {
        struct queue_ref ref;
        struct summary summary;
        if (catalog_read(store, index, &ref) && summary_read(store, ref, &summary))
            idle_ring_bytes += summary.idle_ring_bytes;
    }
    uint64_t bytes = (run_bytes - MIN(idle_ring_bytes, run_bytes)) / PAGE_BYTES * PAGE_BYTES;
    return clamp(bytes, PAGE_BYTES, RLQ_MAX_BODY_BYTES);
}
