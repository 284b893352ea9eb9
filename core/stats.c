#include "core/stats.h"

#include "core/catalog.h"
#include "core/holder.h"
#include "core/limits.h"
#include "core/sweep.h"
#include "ipc/numa.h"

#include <ringlane/admin.h>

#define NUMA_SAMPLES 256

static_assert(MAX_NODES == RLQ_MAX_NUMA_NODES, "rlq_store_info has a figure for each node");

struct totals queue_totals(const rlq_store *store, uint32_t index)
{
    struct totals totals = {0};
    struct roster roster = store_roster(store, index);
    FOR_EACH_BOARD (id, &roster) {
        struct holder *holder = store_holder(store, id);
        for (int i = 0; i < COUNTS; i++) {
            totals.in.of[i] += atomic_load(&holder->in.done[i]);
            totals.out.of[i] += atomic_load(&holder->out.done[i]);
        }
        totals.leases += atomic_load(&holder->leases);
        totals.draft_bytes += atomic_load(&holder->draft_bytes);
        totals.handles += holder_state(holder_word(store, id)) == HOLDER_ACTIVE;
        for (enum side side = 0; side < SIDES; side++)
            totals.waiting[side] += atomic_load(&holder->marks[side]) != MARK_NONE;
    }
    return totals;
}

static bool read_stats(const rlq_store *store, struct queue_ref ref, rlq_queue_stats *out)
{
    struct totals totals = queue_totals(store, ref.index);
    struct queue_settings settings;
    if (!catalog_read_settings(store, ref, &settings))
        return false;

    uint64_t dropped = totals.out.of[COUNT_DROPPED];
    *out = (rlq_queue_stats){
        .struct_size = sizeof *out,
        .flags = settings.flags,
        .ready = totals_ready(&totals),
        .taken = totals.leases,
        .body_bytes = totals_held(&totals, COUNT_BYTES),
        .memory_bytes = totals_held(&totals, COUNT_MEMORY) + totals.draft_bytes,
        .handles = totals.handles,
        .waiting_consumers = totals.waiting[SIDE_TAKE],
        .waiting_producers = totals.waiting[SIDE_PUT],
        .alignment = settings.alignment,
        .max_messages = queue_limit(store, &settings, COUNT_MESSAGES),
        .max_bytes = queue_limit(store, &settings, COUNT_BYTES),
        .max_memory_bytes = queue_limit(store, &settings, COUNT_MEMORY),
        .total_put = totals.in.of[COUNT_MESSAGES],
        .total_acked = totals.out.of[COUNT_MESSAGES] - MIN(dropped, totals.out.of[COUNT_MESSAGES]),
        .total_redelivered = totals.in.of[COUNT_RETURNED],
        .total_dropped = dropped,
    };
    memcpy(out->name, settings.name, sizeof out->name);
    return true;
}

/* Checks the arguments, and brings the figures up to date with any deaths. */
static int begin(rlq_store *store, const uint32_t *struct_size, const char *type, size_t expected)
{
    int rc = store_check_handle(store);
    if (rc < 0)
        return rc;
    if (struct_size == NULL)
        return fail(EINVAL, "the %s to fill is NULL", type);
    if (*struct_size != expected)
        return fail_struct(type, *struct_size, expected, 0);
    sweep_if_due(store, coarse_now_ns());
    return 0;
}

int rlq_stat(rlq_store *store, const char *name, rlq_queue_stats *out)
{
    int rc = begin(store, (uint32_t *)out, "rlq_queue_stats", sizeof *out);
    if (rc == 0)
        rc = catalog_check_name(name);

    struct queue_ref ref;
    while (rc == 0 && (rc = catalog_find(store, name, 0, &ref)) == 0 &&
           !read_stats(store, ref, out))
        continue;
    return rc;
}

int rlq_list(rlq_store *store, int (*visit)(const rlq_queue_stats *stats, void *context),
             void *context)
{
    if (visit == NULL)
        return fail(EINVAL, "rlq_list() needs a function to call");

    rlq_queue_stats stats = {.struct_size = sizeof stats};
    int rc = begin(store, &stats.struct_size, "rlq_queue_stats", sizeof stats);
    for (uint32_t index = 0; rc == 0 && index < table_used(&store->queues); index++) {
        struct queue_ref ref;
        if (catalog_read(store, index, &ref) && read_stats(store, ref, &stats))
            rc = visit(&stats, context);
    }
    return rc;
}

struct usage {
    const struct heap *heap;
    uint64_t bytes;
};

static void add_block(block_ref ref, uint64_t word, void *context)
{
    (void)word;
    struct usage *usage = context;
    usage->bytes += heap_locate(usage->heap, ref).bytes;
}

static void sample_placement(const struct pages *pages, uint64_t node_bytes[MAX_NODES])
{
    uint32_t used = table_used(&pages->table);
    uint32_t stride = MAX(used / NUMA_SAMPLES, 1);
    for (uint32_t page = 0; page < used; page += stride) {
        if (!(atomic_load(&pages->table.words[page]) & PAGE_BACKED))
            continue;
        int node = placement_of(page_address(pages, page));
        if (node >= 0)
            node_bytes[node] += MIN(stride, used - page) * PAGE_BYTES;
    }
}

int rlq_info(rlq_store *store, rlq_store_info *out)
{
    int rc = begin(store, (uint32_t *)out, "rlq_store_info", sizeof *out);
    if (rc != 0)
        return rc;

    struct usage usage = {&store->heap, 0};
    heap_scan(&store->heap, add_block, &usage);
    *out = (rlq_store_info){
        .struct_size = sizeof *out,
        .layout_version = LAYOUT_VERSION,
        .path = store->dir.path,
        .memory_file = store->memory_file,
        .budget_bytes = store_budget_bytes(store),
        .backed_bytes = pages_backed_bytes(&store->heap.pages),
        .used_bytes = usage.bytes,
        .max_body_bytes = store_max_body_bytes(store),
        .clients = client_count(&store->header->clients),
        .owner = store->ownership.owner,
        .group = ownership_has_group(&store->ownership) ? (int32_t)store->ownership.group : -1,
        .numa_policy = store->identity.numa_policy,
        .numa_node_mask = store->identity.numa_node_mask,
    };
    for (uint32_t index = 0; index < table_used(&store->queues); index++)
        out->queues += catalog_read(store, index, &(struct queue_ref){0});
    sample_placement(&store->heap.pages, out->numa_node_bytes);
    return 0;
}
