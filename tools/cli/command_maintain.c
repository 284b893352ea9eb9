/* The commands that look for trouble: check and gc. */
#include "arguments.h"
#include "attach.h"
#include "report.h"
#include "result.h"
#include "text.h"
#include "units.h"

#include <errno.h>
#include <ringlane/admin.h>
#include <stdio.h>
#include <stdlib.h>

static void collect_fault(const char *fault, void *faults)
{
    char *escaped = text_escape(fault);
    append_value(faults, json_string(escaped));
    free(escaped);
}

static void print_faults(const struct call *call, json_t *faults)
{
    size_t count = json_array_size(faults);
    if (call->json)
        print_json(json_pack("{sbsO}", "ok", count == 0, "faults", faults));
    else if (count == 0)
        puts("ok");
    for (size_t i = 0; !call->json && i < count; i++)
        puts(json_string_value(json_array_get(faults, i)));
}

enum status command_check(struct call *call)
{
    parse_arguments(call, NULL);
    json_t *faults = must(json_array());
    rlq_store *store = NULL;
    int rc = attach_store(call, &store);
    if (rc == 0)
        rc = rlq_check(store, collect_fault, faults);

    /* Damage that prevents opening the store is a finding like any other. */
    if (rc == -EUCLEAN && json_array_size(faults) == 0)
        collect_fault(rlq_last_error(), faults);
    if (rc == 0 || rc == -EUCLEAN)
        print_faults(call, faults);
    json_decref(faults);
    return report_and_close(rc, store);
}

static void collect_orphan(const rlq_orphan *orphan, void *orphans)
{
    json_t *object = json_object();
    set_text(object, "memory_file", orphan->memory_file);
    set_text(object, "store_path", orphan->store_path);
    set_number(object, "backed_bytes", orphan->backed_bytes);
    append_value(orphans, object);
}

static void print_orphan(const rlq_orphan *orphan, void *dry_run)
{
    char *memory_file = text_escape(orphan->memory_file);
    printf("%s %s (%s), left by ", *(bool *)dry_run ? "would remove" : "removed", memory_file,
           format_size(orphan->backed_bytes).text);
    print_escaped_line(orphan->store_path);
    free(memory_file);
}

enum status command_gc(struct call *call)
{
    const char *memory_dir = NULL;
    bool dry_run = false;
    bool all_namespaces = false;
    const struct flag flags[] = {
        {"memory-dir", 0, "DIR", parse_text, &memory_dir, "Where to look (default: /dev/shm)"},
        {"dry-run", 0, NULL, NULL, &dry_run, "List the files, and remove nothing"},
        {"all-namespaces", 0, NULL, NULL, &all_namespaces, "Also judge files made in containers"},
        {0},
    };
    parse_arguments(call, flags);

    uint32_t gc_flags =
        (dry_run ? RLQ_GC_DRY_RUN : 0U) | (all_namespaces ? RLQ_GC_ALL_NAMESPACES : 0U);
    if (!call->json)
        return report(rlq_gc(memory_dir, gc_flags, print_orphan, &dry_run));

    /* Printed after a failure too: some files may be gone by then. */
    json_t *orphans = json_array();
    enum status status = report(rlq_gc(memory_dir, gc_flags, collect_orphan, orphans));
    print_json(json_pack("{sbso}", "dry_run", dry_run, "orphans", orphans));
    return status;
}
