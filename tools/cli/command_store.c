/* The commands that manage a store: init, info and destroy. */
#include "arguments.h"
#include "attach.h"
#include "report.h"
#include "result.h"
#include "units.h"

#include <ringlane/admin.h>
#include <stdio.h>
#include <string.h>

static const char *const numa_policies[] = {
    [RLQ_NUMA_DEFAULT] = "default",
    [RLQ_NUMA_BIND] = "bind",
    [RLQ_NUMA_INTERLEAVE] = "interleave",
};

enum {
    NUMA_POLICIES = sizeof numa_policies / sizeof *numa_policies
};

static const char *parse_numa_policy(const char *text, void *target)
{
    for (uint32_t policy = 0; policy < NUMA_POLICIES; policy++) {
        if (strcmp(text, numa_policies[policy]) == 0) {
            *(uint32_t *)target = policy;
            return NULL;
        }
    }
    return "bind, interleave or default";
}

static void describe_numa(json_t *store, const rlq_store_info *info)
{
    json_t *nodes = json_array();
    json_t *placement = json_object();
    for (int node = 0; node < RLQ_MAX_NUMA_NODES; node++) {
        if (info->numa_node_mask >> node & 1)
            append_value(nodes, json_integer(node));
        if (info->numa_node_bytes[node] > 0) {
            char key[16];
            snprintf(key, sizeof key, "%d", node);
            set_number(placement, key, info->numa_node_bytes[node]);
        }
    }
    set_text(store, "numa_policy",
             info->numa_policy < NUMA_POLICIES ? numa_policies[info->numa_policy] : "unknown");
    set_value(store, "numa_nodes", nodes);
    set_value(store, "numa_node_bytes", placement);
}

static void describe_log(json_t *store, const rlq_store_info *info)
{
    set_text(store, "log_dir", info->log_dir);
    set_number(store, "log_bytes", info->log_bytes);
    set_number(store, "log_version", info->log_version);
    set_value(store, "log_io_uring", json_boolean(info->log_io & RLQ_LOG_IO_URING));
    set_value(store, "log_direct", json_boolean(info->log_io & RLQ_LOG_DIRECT));
    set_optional_text(store, "log_error", info->log_error ? strerror(info->log_error) : "");
}

static int print_store(const struct call *call, rlq_store *store)
{
    rlq_store_info info = {.struct_size = sizeof info};
    int rc = rlq_info(store, &info);
    if (rc < 0)
        return rc;

    json_t *result = json_object();
    set_text(result, "path", info.path);
    set_text(result, "memory_file", info.memory_file);
    set_number(result, "layout_version", info.layout_version);
    set_number(result, "budget_bytes", info.budget_bytes);
    set_number(result, "backed_bytes", info.backed_bytes);
    set_number(result, "used_bytes", info.used_bytes);
    set_number(result, "max_body_bytes", info.max_body_bytes);
    set_number(result, "clients", info.clients);
    set_number(result, "queues", info.queues);
    set_number(result, "streams", info.streams);
    set_number(result, "exchanges", info.exchanges);
    set_number(result, "owner", info.owner);
    set_value(result, "group", info.group == -1 ? json_null() : json_integer((uint32_t)info.group));
    describe_log(result, &info);
    describe_numa(result, &info);
    print_result(call, result);
    return 0;
}

enum status command_init(struct call *call)
{
    rlq_store_options options = {.struct_size = sizeof options};
    bool prefault = false;
    bool huge_pages = false;
    const struct flag flags[] = {
        {"budget", 0, "SIZE", parse_size, &options.budget_bytes,
         "The most memory that it may take, such as 1GiB"},
        {"group", 0, "GROUP", parse_text, &options.group, "A Unix group that may use it"},
        {"memory-dir", 0, "DIR", parse_text, &options.memory_dir,
         "Where its memory file goes (default: /dev/shm)"},
        {"numa", 0, "POLICY", parse_numa_policy, &options.numa_policy,
         "Place its memory: bind or interleave"},
        {"numa-nodes", 0, "NODES", parse_text, &options.numa_nodes,
         "The nodes for --numa, such as 0-1,3 (default: all)"},
        {"prefault", 0, NULL, NULL, &prefault, "Take the whole budget from the system now"},
        {"huge-pages", 0, NULL, NULL, &huge_pages, "With --prefault, ask for huge pages"},
        {0},
    };
    parse_arguments(call, flags);
    if (options.numa_nodes && options.numa_policy == RLQ_NUMA_DEFAULT)
        usage_error(call, "--numa-nodes needs --numa bind or --numa interleave");
    /* The request lasts only as long as this attachment. */
    if (huge_pages && !prefault)
        usage_error(call, "--huge-pages needs --prefault");
    options.flags = (prefault ? RLQ_STORE_PREFAULT : 0) | (huge_pages ? RLQ_STORE_HUGE_PAGES : 0);

    rlq_store *store = NULL;
    int rc = rlq_open(call->store_path, &options, &store);
    /* Opening leaves a larger budget as it is, in silence. This refuses. */
    if (rc == 0 && options.budget_bytes)
        rc = rlq_set_budget(store, options.budget_bytes);
    if (rc == 0 && call->json)
        rc = print_store(call, store);
    return report_and_close(rc, store);
}

enum status command_info(struct call *call)
{
    parse_arguments(call, NULL);
    rlq_store *store = NULL;
    int rc = attach_store(call, &store);
    if (rc == 0)
        rc = print_store(call, store);
    return report_and_close(rc, store);
}

enum status command_destroy(struct call *call)
{
    bool yes = false;
    const struct flag flags[] = {
        {"yes", 0, NULL, NULL, &yes, "Confirm that every message may be lost (required)"},
        {0},
    };
    parse_arguments(call, flags);
    if (!yes)
        usage_error(call,
                    "destroy removes every queue and message in the store; confirm with --yes");

    int rc = rlq_destroy(call->store_path);
    if (rc == 0)
        print_if_json(call, json_pack("{sb}", "destroyed", true));
    return report(rc);
}
