/* Opening, dropping and inspecting exchanges, and subscribing to them. */
#include "core/drop.h"
#include "core/exchange/binding.h"
#include "core/names.h"
#include "core/open.h"
#include "core/stats.h"

#include <ringlane/admin.h>

#include <inttypes.h>
#include <stdio.h>

static const struct {
    uint32_t exchange, queue;
} common_flags[] = {
    {RLQ_EXCHANGE_EXISTING, RLQ_QUEUE_EXISTING},
    {RLQ_EXCHANGE_TRANSIENT, RLQ_QUEUE_TRANSIENT},
    {RLQ_EXCHANGE_AUTO_DELETE, RLQ_QUEUE_AUTO_DELETE},
    {RLQ_EXCHANGE_INTERNAL, TRAIT_INTERNAL},
};

static struct catalog_name exchange_named(const char *name)
{
    return (struct catalog_name){ROLE_EXCHANGE, name, 0};
}

int rlq_exchange_open(rlq_store *store, const char *name, const rlq_exchange_options *options,
                      rlq_exchange **out)
{
    static const rlq_exchange_options defaults = {.struct_size = sizeof defaults};
    if (options == NULL)
        options = &defaults;
    int rc = CHECK_OPTIONS(rlq_exchange_options, options,
                           RLQ_EXCHANGE_EXISTING | RLQ_EXCHANGE_TRANSIENT |
                               RLQ_EXCHANGE_AUTO_DELETE | RLQ_EXCHANGE_INTERNAL);
    if (rc != 0)
        return rc;
    if (options->type > RLQ_EXCHANGE_HEADERS)
        return fail(EINVAL, "the type is %u, which is not an rlq_exchange_type", options->type);

    struct wishes wishes = {.queue.label = options->label, .exchange = options};
    for (size_t i = 0; i < LENGTH(common_flags); i++)
        wishes.queue.flags |= options->flags & common_flags[i].exchange ? common_flags[i].queue : 0;
    return open_by_name(store, exchange_named(name), &wishes, (rlq_queue **)out);
}

void rlq_exchange_close(rlq_exchange *exchange)
{
    rlq_queue_close((rlq_queue *)exchange);
}

rlq_queue *rlq_exchange_handle(rlq_exchange *exchange)
{
    return (rlq_queue *)exchange;
}

int rlq_exchange_drop(rlq_store *store, const char *name)
{
    return drop_by_name(store, exchange_named(name));
}

int rlq_exchange_drop_if_unused(rlq_store *store, const char *name)
{
    return drop_by_name_if(store, exchange_named(name), RLQ_IF_UNUSED, NULL);
}

/* With an id in it, no queue has had the name before, unless a user has guessed it. */
static int open_subscriber(rlq_store *store, const rlq_queue_options *given, rlq_queue **out)
{
    rlq_queue_options options = {.struct_size = sizeof options};
    if (given != NULL && given->struct_size != sizeof options)
        return fail_struct("rlq_queue_options", given->struct_size, sizeof options, 0);
    options = given != NULL ? *given : options;
    options.flags |= RLQ_QUEUE_OWNED;

    int rc;
    do {
        uint64_t id;
        char name[sizeof "subscriber-18446744073709551615"];
        if ((rc = store_new_id(store, &id)) != 0)
            return rc;
        (void)snprintf(name, sizeof name, "subscriber-%" PRIu64, id);
        rc = rlq_queue_open(store, name, &options, out);
    } while (rc == -EEXIST);
    return rc;
}

int rlq_subscribe(rlq_store *store, const char *exchange_name, const char *pattern,
                  const rlq_queue_options *options, rlq_queue **out)
{
    rlq_exchange *exchange;
    int rc = out != NULL ? key_check("a pattern", pattern != NULL ? pattern : "")
                         : fail(EINVAL, "rlq_subscribe() needs somewhere to put the handle");
    if (rc != 0 || (rc = rlq_exchange_open(store, exchange_name, NULL, &exchange)) != 0)
        return rc;

    rlq_queue *queue = NULL;
    if ((rc = open_subscriber(store, options, &queue)) == 0)
        rc = rlq_bind(exchange, &(rlq_binding){.struct_size = sizeof(rlq_binding),
                                               .destination = rlq_queue_name(queue),
                                               .key = pattern});

    struct saved_error error;
    error_save(&error);
    rlq_exchange_close(exchange);
    if (rc == 0)
        *out = queue;
    else
        rlq_queue_close(queue);
    error_restore(&error);
    return rc;
}

static void read_stats(rlq_queue *exchange, rlq_exchange_stats *out)
{
    bindings_sweep(exchange);
    struct totals totals = queue_totals(exchange->store, exchange->ref.index);
    *out = (rlq_exchange_stats){.struct_size = sizeof *out,
                                .type = exchange->shared->settings.exchange_type,
                                .bindings = totals_parked(&totals, KIND_MEMBER),
                                .total_published = totals.of[COUNT_PUBLISHED],
                                .total_unroutable = totals.of[COUNT_UNROUTABLE]};
    memcpy(out->name, exchange->shared->settings.name, sizeof out->name);
    memcpy(out->label, exchange->shared->settings.label, RLQ_MAX_LABEL_BYTES);
    for (size_t i = 0; i < LENGTH(common_flags); i++)
        out->flags |= exchange->shared->settings.traits & common_flags[i].queue
                          ? common_flags[i].exchange
                          : 0;
    stpcpy(out->alternate, exchange->policy.dead_letter);
}

int rlq_exchange_stat(rlq_store *store, const char *name, rlq_exchange_stats *out)
{
    rlq_queue *exchange;
    int rc = stats_begin(store, (uint32_t *)out, "rlq_exchange_stats", sizeof *out);
    if (rc != 0 || (rc = handle_attach_by_name(store, exchange_named(name), &exchange)) != 0)
        return rc;
    read_stats(exchange, out);
    handle_detach(exchange);
    return 0;
}

struct listing {
    int (*visit)(const rlq_exchange_stats *stats, void *context);
    void *context;
};

static int list_one(rlq_queue *exchange, void *context)
{
    const struct listing *listing = context;
    rlq_exchange_stats stats;
    read_stats(exchange, &stats);
    return listing->visit(&stats, listing->context);
}

int rlq_list_exchanges(rlq_store *store,
                       int (*visit)(const rlq_exchange_stats *stats, void *context), void *context)
{
    if (visit == NULL)
        return fail(EINVAL, "rlq_list_exchanges() needs a function to call");
    return stats_each(store, ROLE_EXCHANGE, SCOPE_OF_EXCHANGES, list_one,
                      &(struct listing){visit, context});
}
