/* The commands that keep a store in order: check, compact and gc. */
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

static void collect_sentence(const char *sentence, void *sentences)
{
    char *escaped = text_escape(sentence);
    append_value(sentences, json_string(escaped));
    free(escaped);
}

static void print_sentences(const json_t *sentences)
{
    for (size_t i = 0; i < json_array_size(sentences); i++)
        puts(json_string_value(json_array_get(sentences, i)));
}

/* `repairs` is NULL unless they were asked for. */
static void print_findings(const struct call *call, json_t *faults, json_t *repairs)
{
    bool is_sound = json_array_size(faults) == 0;
    if (call->json) {
        print_json(json_pack("{sbsOsO*}", "ok", is_sound, "faults", faults, "repairs", repairs));
        return;
    }
    print_sentences(repairs);
    print_sentences(faults);
    if (is_sound)
        puts("ok");
}

/* Leaves *store open, if it can be opened, so that a failure can still be reported. */
static int find_faults(const struct call *call, rlq_store **store, json_t *faults)
{
    json_array_clear(faults);
    int rc = attach_store(call, store);
    if (rc == 0)
        rc = rlq_check(*store, collect_sentence, faults);

    /* Damage that prevents opening the store is a finding like any other. */
    if (rc == -EUCLEAN && json_array_size(faults) == 0)
        collect_sentence(rlq_last_error(), faults);
    return rc;
}

enum status command_check(struct call *call)
{
    bool repair = false;
    const struct flag flags[] = {
        {"repair", 0, NULL, NULL, &repair, "If the log is damaged, save what can be read"},
        {0},
    };
    parse_arguments(call, flags);

    json_t *faults = must(json_array());
    json_t *repairs = repair ? must(json_array()) : NULL;
    rlq_store *store = NULL;
    int rc = find_faults(call, &store, faults);
    if (rc == -EUCLEAN && repair) {
        rlq_close(store);
        store = NULL;
        rc = rlq_repair(call->store_path, collect_sentence, repairs);
        if (rc == 0)
            rc = find_faults(call, &store, faults);
    }
    enum status status = report_and_close(rc, store);

    /* What a repair gave up must be told, even if the store cannot be judged afterwards. */
    if (rc < 0 && json_array_size(faults) == 0 && json_array_size(repairs) > 0)
        collect_sentence("the store could not be checked after the repair", faults);
    if (rc == 0 || json_array_size(faults) > 0)
        print_findings(call, faults, repairs);
    json_decref(repairs);
    json_decref(faults);
    return status;
}

enum status command_compact(struct call *call)
{
    parse_arguments(call, NULL);
    rlq_store *store = NULL;
    int rc = attach_store(call, &store);
    if (rc == 0)
        rc = rlq_compact(store);
    if (rc == 0)
        print_if_json(call, json_pack("{sb}", "compacted", true));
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
