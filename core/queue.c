/* Opening, closing and dropping queues by name. */
#include "core/catalog.h"
#include "core/handle.h"
#include "core/holder.h"
#include "core/take.h"
#include "core/wait.h"

#include <ringlane/admin.h>
#include <ringlane/poll.h>

#include <inttypes.h>

#define SETTING_FLAGS (RLQ_QUEUE_MEMORY | RLQ_QUEUE_DROP_OLDEST)
#define KNOWN_FLAGS (SETTING_FLAGS | RLQ_QUEUE_EXISTING | RLQ_QUEUE_NO_SPIN)

#define MIN_SHARE_BYTES (128 * KIB)
#define MAX_ALIGNMENT 4096

static int check_options(const rlq_queue_options *options)
{
    int rc = CHECK_OPTIONS(rlq_queue_options, options, KNOWN_FLAGS);
    if (rc != 0)
        return rc;
    if (options->max_memory_bytes != 0 && options->max_memory_bytes < MIN_SHARE_BYTES)
        return fail(EINVAL, "a queue's share of memory must be at least 128 KiB, not %" PRIu64,
                    options->max_memory_bytes);
    if (options->alignment > MAX_ALIGNMENT || !powerof2(options->alignment))
        return fail(EINVAL, "an alignment must be a power of two up to %d, not %u", MAX_ALIGNMENT,
                    options->alignment);
    rc = check_timeout(options->spin_ns);
    return rc < 0 ? rc : check_timeout(options->wait_ns);
}

static struct queue_settings settings_of(const char *name, const rlq_queue_options *options)
{
    struct queue_settings settings = {
        .flags = options->flags & SETTING_FLAGS,
        .alignment = options->alignment,
        .limits = {options->max_messages, options->max_bytes, options->max_memory_bytes},
    };
    memcpy(settings.name, name, strlen(name) + 1);
    return settings;
}

static int compare_settings(const struct queue *queue, const struct queue_settings *wanted)
{
    const struct queue_settings *has = &queue->settings;
    const struct {
        const char *name;
        uint64_t has, wanted;
    } rows[] = {
        {"max_messages", has->limits[COUNT_MESSAGES], wanted->limits[COUNT_MESSAGES]},
        {"max_bytes", has->limits[COUNT_BYTES], wanted->limits[COUNT_BYTES]},
        {"max_memory_bytes", has->limits[COUNT_MEMORY], wanted->limits[COUNT_MEMORY]},
        {"alignment", has->alignment, wanted->alignment},
        {"drop_oldest", !!(has->flags & RLQ_QUEUE_DROP_OLDEST),
         !!(wanted->flags & RLQ_QUEUE_DROP_OLDEST)},
    };
    for (size_t i = 0; i < sizeof rows / sizeof rows[0]; i++) {
        if (rows[i].wanted == 0 || rows[i].wanted == rows[i].has)
            continue;
        return fail(EEXIST, "the queue '%s' exists with %s %" PRIu64 "%s, not %" PRIu64, has->name,
                    rows[i].name, rows[i].has, rows[i].has == 0 ? " (the default)" : "",
                    rows[i].wanted);
    }
    return 0;
}

static int find_or_create(rlq_store *store, const char *name, const rlq_queue_options *options,
                          struct queue_ref *ref)
{
    bool existing = options->flags & RLQ_QUEUE_EXISTING;
    int rc = catalog_find(store, name, existing ? options->wait_ns : 0, ref);
    if (rc != -ENOENT || existing)
        return rc;

    if (!(options->flags & RLQ_QUEUE_MEMORY))
        return fail(ENOTSUP,
                    "there is no queue named '%s', and a new one would be durable, which this "
                    "version cannot provide; create a memory queue with RLQ_QUEUE_MEMORY or "
                    "'ringlane create --memory'",
                    name);
    struct queue_settings settings = settings_of(name, options);
    return catalog_create(store, &settings, ref);
}

static int attach_by_name(rlq_store *store, const char *name, const rlq_queue_options *options,
                          rlq_queue **out)
{
    int rc = store_check_handle(store);
    if (rc == 0)
        rc = catalog_check_name(name);
    if (rc != 0)
        return rc;

    do {
        struct queue_ref ref;
        rc = find_or_create(store, name, options, &ref);
        if (rc == 0)
            rc = handle_attach(store, ref, out);
    } while (rc == -EIDRM);
    return rc;
}

int rlq_queue_open(rlq_store *store, const char *name, const rlq_queue_options *options,
                   rlq_queue **out)
{
    static const rlq_queue_options defaults = {.struct_size = sizeof defaults};
    if (options == NULL)
        options = &defaults;
    if (out == NULL)
        return fail(EINVAL, "rlq_queue_open() needs somewhere to put the handle");

    rlq_queue *queue;
    int rc = check_options(options);
    if (rc == 0)
        rc = attach_by_name(store, name, options, &queue);
    if (rc != 0)
        return rc;

    struct queue_settings wanted = settings_of(name, options);
    rc = compare_settings(queue->shared, &wanted);
    if (rc < 0) {
        handle_detach(queue);
        return rc;
    }
    if (options->max_leases != 0)
        queue->max_leases = options->max_leases;
    wait_configure(queue, options);
    holder_keep_spare(store, queue->ref);

    store_lock_lists(store);
    LIST_INSERT_HEAD(&store->handles, queue, link);
    store_unlock_lists(store);
    *out = queue;
    return 0;
}

void rlq_queue_close(rlq_queue *queue)
{
    if (queue == NULL)
        return;
    if (queue->polled.poller != NULL)
        rlq_poller_remove(queue->polled.poller, queue);
    if (!store_is_inherited(queue->store))
        announce_room(queue);

    store_lock_lists(queue->store);
    LIST_REMOVE(queue, link);
    store_unlock_lists(queue->store);
    handle_detach(queue);
}

int rlq_drop(rlq_store *store, const char *name)
{
    static const rlq_queue_options existing = {.flags = RLQ_QUEUE_EXISTING};
    rlq_queue *queue;
    int rc = attach_by_name(store, name, &existing, &queue);
    if (rc != 0)
        return rc;

    if (catalog_drop(store, queue->ref)) {
        for (enum side side = 0; side < SIDES; side++)
            wake_waiters(queue, side, UINT32_MAX);

        /* Other handles may stay open for a long time, and must not keep the backlog. */
        if (holders_in_use(store, queue->ref) > 1) {
            while (discard_oldest(queue))
                continue;
        }
    }
    handle_detach(queue);
    return 0;
}
