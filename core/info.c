/* Figures for the store as a whole. */
#include "core/backlog/budget.h"
#include "core/backlog/file.h"
#include "core/catalog.h"
#include "core/stats.h"
#include "core/wal/files.h"
#include "core/wal/flush.h"
#include "ipc/numa.h"

#include <ringlane/admin.h>

#define NUMA_SAMPLES 256

static_assert(MAX_NODES == RLQ_MAX_NUMA_NODES, "rlq_store_info has a figure for each node");

/* Each question costs a page fault, so it is asked only once if it has only one answer. */
static void sample_placement(const struct pages *pages, uint64_t node_bytes[MAX_NODES])
{
    uint32_t used = table_used(&pages->table);
    int node = -1;
    uint32_t stride = MAX(used / NUMA_SAMPLES, 1);
    for (uint32_t page = 0; page < used; page += stride) {
        if (!(atomic_load(&pages->table.words[page]) & PAGE_BACKED))
            continue;
        if (node < 0 || placement_has_choice())
            node = placement_of(page_address(pages, page));
        if (node >= 0)
            node_bytes[node] += MIN(stride, used - page) * PAGE_BYTES;
    }
}

int rlq_info_brief(rlq_store *store, rlq_store_info *out)
{
    int rc = stats_begin(store, (uint32_t *)out, "rlq_store_info", sizeof *out);
    if (rc != 0)
        return rc;

    *out = (rlq_store_info){
        .struct_size = sizeof *out,
        .layout_version = LAYOUT_VERSION,
        .path = store->dir.path,
        .memory_file = store->memory_file,
        .budget_bytes = store_budget_bytes(store),
        .clients = client_count(&store->header->clients),
        .queues = catalog_count(store, ROLE_QUEUE, 0),
        .streams = catalog_count(store, ROLE_STREAM, 0),
        .exchanges = catalog_count(store, ROLE_EXCHANGE, 0),
        .owner = store->ownership.owner,
        .group = ownership_has_group(&store->ownership) ? (int32_t)store->ownership.group : -1,
        .numa_policy = store->identity.numa_policy,
        .numa_node_mask = store->identity.numa_node_mask,
        .log_dir = store->log.path,
        .log_version = LOG_VERSION,
        .log_error = atomic_load(&store->header->log.error),
        .log_syncs = samples_summarize(&store->header->log.flushes_us, MICROSECOND),
        .log_written_bytes = atomic_load(&store->header->log.written_bytes),
        .log_failures = atomic_load(&store->header->log.failures),
        .log_compactions = atomic_load(&store->header->log.checkpoints),
    };
    if (out->log_error == 0 && atomic_load(&store->header->log.is_full))
        out->log_error = ENOSPC;
    return 0;
}

int rlq_info(rlq_store *store, rlq_store_info *out)
{
    int rc = rlq_info_brief(store, out);
    if (rc != 0)
        return rc;

    out->backed_bytes = pages_backed_bytes(&store->heap.pages);
    out->used_bytes = heap_used_bytes(&store->heap);
    out->max_body_bytes = store_max_body_bytes(store);
    out->disk_budget_bytes = backlog_budget_bytes(store);
    out->disk_charged_bytes = backlog_charged_bytes(store);
    out->backlog_bytes = backlog_file_bytes(store);
    out->log_bytes = log_dir_bytes(store);
    out->log_io = flush_describe_io(store);
    sample_placement(&store->heap.pages, out->numa_node_bytes);
    return 0;
}
