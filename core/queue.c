/* Opening, closing and changing queues by name. */
#include "core/catalog.h"
#include "core/drop.h"
#include "core/holder.h"
#include "core/policy.h"
#include "core/sweep.h"
#include "core/tidy.h"
#include "core/wait.h"
#include "core/wal/confirm.h"

#include <ringlane/admin.h>
#include <ringlane/poll.h>

#define SETTING_FLAGS (RLQ_QUEUE_MEMORY | RLQ_QUEUE_DROP_OLDEST | RLQ_QUEUE_WAIT_WHEN_FULL)
#define HANDLE_FLAGS (RLQ_QUEUE_EXISTING | RLQ_QUEUE_NO_SPIN | RLQ_QUEUE_OWNED | RLQ_QUEUE_AUTO_ACK)

/* Sets *policy to what a new queue would have. */
static int check_options(rlq_store *store, const char *name, const rlq_queue_options *options,
                         struct policy *policy)
{
    int rc = CHECK_OPTIONS(rlq_queue_options, options, SETTING_FLAGS | HANDLE_FLAGS);
    if (rc != 0 || (rc = store_check_handle(store)) != 0 || (rc = catalog_check_name(name)) != 0 ||
        (rc = check_timeout(options->spin_ns)) != 0 || (rc = check_timeout(options->wait_ns)) != 0)
        return rc;
    if (options->alignment > MAX_ALIGNMENT || !powerof2(options->alignment))
        return fail(EINVAL, "an alignment must be a power of two up to %d, not %u", MAX_ALIGNMENT,
                    options->alignment);
    if (options->flags & RLQ_QUEUE_OWNED && options->flags & RLQ_QUEUE_EXISTING)
        return fail(EINVAL, "an owned queue is always new, so it cannot be RLQ_QUEUE_EXISTING");
    policy_set_defaults(policy);
    return policy_apply(policy, name, options);
}

static int fail_alignment(int code, const rlq_queue *queue, uint32_t wanted)
{
    const struct queue_settings *has = &queue->shared->settings;
    error_format(0, "the queue '%s' exists with alignment %u%s, not %u, and that cannot be changed",
                 has->name, has->alignment, has->alignment == 0 ? " (the default)" : "", wanted);
    return -code;
}

static bool has_alignment(const rlq_queue *queue, const rlq_queue_options *options)
{
    return options->alignment == 0 || options->alignment == queue->shared->settings.alignment;
}

static int compare_settings(const rlq_queue *queue, const rlq_queue_options *options)
{
    const char *name = queue->shared->settings.name;
    if (options->flags & RLQ_QUEUE_MEMORY && queue->shared->settings.is_durable)
        return fail(EEXIST, "the queue '%s' exists as a durable queue, not a memory one", name);

    struct policy wanted = queue->policy;
    int rc = policy_apply(&wanted, name, options);
    if (rc == 0)
        rc = policy_compare(name, &queue->policy, &wanted);
    return rc < 0 || has_alignment(queue, options)
               ? rc
               : fail_alignment(EEXIST, queue, options->alignment);
}

static struct queue_settings settings_named(const char *name)
{
    struct queue_settings settings = {0};
    memcpy(settings.name, name, strlen(name));
    return settings;
}

/* It comes first, so that no message can be given up before it is there. */
static int create_dead_letter_queue(rlq_store *store, const char *name, bool is_durable)
{
    if (name == NULL || name[0] == '\0')
        return 0;
    struct queue_settings settings = settings_named(name);
    settings.is_durable = is_durable;
    struct policy policy;
    policy_set_defaults(&policy);

    struct queue_ref ref;
    int rc = catalog_create(store, settings, &policy, &ref);
    if (rc == 0)
        holder_keep_spare(store, ref);
    return rc == -EEXIST ? 0 : rc;
}

/* Returns 0 if it made the queue, or -EEXIST with no sentence if it found one. */
static int find_or_create(rlq_store *store, const char *name, const rlq_queue_options *options,
                          const struct policy *policy, struct queue_ref *ref)
{
    bool existing = options->flags & RLQ_QUEUE_EXISTING;
    int rc = catalog_find(store, name, existing ? options->wait_ns : 0, ref);
    if (rc != -ENOENT || existing)
        return rc == 0 ? -EEXIST : rc;

    struct queue_settings settings = settings_named(name);
    settings.is_durable = !(options->flags & (RLQ_QUEUE_MEMORY | RLQ_QUEUE_OWNED));
    settings.alignment = options->alignment;
    settings.owner = options->flags & RLQ_QUEUE_OWNED ? store->client : NO_CLIENT;
    rc = confirm_prepare(store, &settings);
    if (rc == 0)
        rc = create_dead_letter_queue(store, options->dead_letter, settings.is_durable);
    if (rc == 0)
        rc = catalog_create(store, settings, policy, ref);
    return rc == 0 && settings.owner == NO_CLIENT ? confirm_catalog(store) : rc;
}

static int attach(rlq_store *store, const char *name, const rlq_queue_options *options,
                  const struct policy *policy, rlq_queue **out)
{
    bool owns = options->flags & RLQ_QUEUE_OWNED;
    struct queue_ref ref;
    int rc = find_or_create(store, name, options, policy, &ref);
    if (rc == -EEXIST && ref.live_word & QUEUE_HAS_OWNER && owns) {
        sweep(store); /* Its owner may be our own dead predecessor. */
        rc = find_or_create(store, name, options, policy, &ref);
    }
    if (rc == -EEXIST && owns)
        return fail(EEXIST, "the queue '%s' exists already, so it cannot be owned", name);
    if (rc != 0 && rc != -EEXIST)
        return rc;

    rc = handle_attach(store, ref, out);
    if (rc != 0 && owns && catalog_drop(store, ref))
        catalog_try_to_free(store, ref.index);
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

    struct policy policy;
    int rc = check_options(store, name, options, &policy);
    if (rc != 0)
        return rc;
    rlq_queue *queue;
    for (bool has_swept = false; (rc = attach(store, name, options, &policy, &queue)) != 0;
         has_swept |= rc == -ENOSPC) {
        if (rc == -ENOSPC && !has_swept)
            tidy(store, TIDY_ALL_QUEUES); /* Idle rings may be keeping the room. */
        else if (rc != -EIDRM)
            break;
    }
    if (rc != 0)
        return rc;

    queue->owns_queue = options->flags & RLQ_QUEUE_OWNED;
    rc = queue->owns_queue ? 0 : compare_settings(queue, options);
    if (rc < 0) {
        handle_detach(queue);
        return rc;
    }
    if (options->max_leases != 0)
        queue->lease_limit = queue->max_leases = options->max_leases;
    queue->auto_acks = options->flags & RLQ_QUEUE_AUTO_ACK;
    if (queue->is_logged)
        atomic_store(&store->log.uses_durable_queues, true);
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
    if (queue->owns_queue && !store_is_inherited(queue->store))
        drop_with_handle(queue);

    store_lock_lists(queue->store);
    LIST_REMOVE(queue, link);
    store_unlock_lists(queue->store);
    confirm_before_close(queue);
    handle_detach(queue);
}

static int change_policy(rlq_queue *queue, const rlq_queue_options *options)
{
    int rc = confirm_prepare(queue->store, &queue->shared->settings);
    if (rc < 0 || (rc = catalog_lock(queue->store)) < 0)
        return rc;
    struct policy policy;
    policy_read(queue->shared, &policy);
    rc = policy_apply(&policy, queue->shared->settings.name, options);
    if (rc == 0)
        rc = confirm_log_queue(queue->store, &queue->shared->settings, &policy);
    if (rc == 0 && !catalog_is_live(queue->store, queue->ref)) /* A drop takes no lock. */
        confirm_log_drop(queue->store, &queue->shared->settings);
    if (rc == 0)
        policy_write(queue->shared, &policy);
    catalog_unlock(queue->store);

    for (enum side side = 0; side < SIDES; side++)
        wake_waiters(queue, side, UINT32_MAX);
    return rc;
}

int rlq_configure(rlq_store *store, const char *name, const rlq_queue_options *options)
{
    if (options == NULL)
        return fail(EINVAL, "rlq_configure() needs options");
    int rc = check_options(store, name, options, &(struct policy){0});
    if (rc != 0)
        return rc;
    if (options->flags & HANDLE_FLAGS || options->max_leases != 0 || options->spin_ns != 0 ||
        options->wait_ns != 0)
        return fail(EINVAL, "rlq_configure() changes a queue's settings, not a handle's flags, "
                            "max_leases, spin_ns or wait_ns");

    rlq_queue *queue;
    rc = handle_attach_by_name(store, name, &queue);
    if (rc != 0)
        return rc;
    if (options->flags & RLQ_QUEUE_MEMORY && queue->shared->settings.is_durable)
        rc = fail(EINVAL, "the queue '%s' is durable, and cannot be made a memory queue", name);
    else
        rc = has_alignment(queue, options)
                 ? create_dead_letter_queue(store, options->dead_letter,
                                            queue->shared->settings.is_durable)
                 : fail_alignment(EINVAL, queue, options->alignment);
    if (rc == 0)
        rc = change_policy(queue, options);
    if (rc == 0)
        rc = confirm_catalog(store);
    handle_detach(queue);
    return rc;
}
