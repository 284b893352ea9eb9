#include "core/wal/recovery.h"

#include "core/memory.h"
#include "core/wal/files.h"
#include "core/wal/flush.h"
#include "core/wal/load.h"
#include "core/wal/sift.h"
#include "core/wal/upkeep.h"

#include <ringlane/admin.h>

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* If only the memory was lost, the last write may not have reached the disk, yet we go by it. */
static int make_durable(const struct survey *survey, struct log_state *log)
{
    const rlq_store *store = survey->store;
    for (size_t i = 0; i < survey->count; i++) {
        struct file_name name = segment_name(survey->ends[i].segment);
        int fd = openat(store->log.dir_fd, name.text, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
        struct stat status;
        if (fd < 0)
            continue; /* A repair has reported it. */
        int rc = i == 0 ? disk_sync(fd) : 0;
        if (fstat(fd, &status) == 0) {
            atomic_fetch_add(&log->started_bytes, (uint64_t)status.st_size);
            if (i == 0) /* The next need be no larger than what was used of this one. */
                atomic_store(&log->segment_bytes, survey->ends[0].offset / 2);
        }
        close(fd);
        if (rc < 0 || (i == 0 && (rc = disk_sync(store->log.dir_fd)) < 0)) {
            error_format(-rc, "cannot sync %s/%s", store->log.path, name.text);
            return rc;
        }
    }
    return 0;
}

struct filling {
    struct loader loader;
    const struct salvage *salvage;
    uint64_t left_out;
};

static int load_entry(struct log_entry *entry, void *context)
{
    struct filling *filling = context;
    int rc = loader_add(entry, &filling->loader);
    if (rc != -EUCLEAN)
        return rc;
    if (filling->salvage == NULL)
        return fail(EUCLEAN,
                    "the log in %s has an entry that makes no sense; restore it, or save the rest "
                    "with 'ringlane check --repair'",
                    filling->loader.store->log.path);
    filling->left_out++;
    return 0;
}

static int fill(rlq_store *store, struct survey *survey)
{
    int rc = store_become_client(store);
    if (rc < 0 || (rc = journal_create(store)) < 0 ||
        (rc = make_durable(survey, &store->header->log)) < 0)
        return rc;
    flush_resume(&store->header->log, survey_end(survey), survey->highest);

    struct salvage *salvage = survey->salvage;
    struct filling filling = {.salvage = salvage};
    loader_begin(&filling.loader, store);
    rc = sift_log(survey, load_entry, &filling);
    if (rc == 0)
        rc = loader_flush(&filling.loader);
    loader_end(&filling.loader, false);
    if (salvage == NULL)
        return rc;

    salvage->was_rebuilt = true;
    salvage->messages = filling.loader.messages;
    if (rc == 0 && filling.left_out > 0 && salvage->report != NULL) {
        error_format(0, "%" PRIu64 " of the log's entries made no sense, and are lost",
                     filling.left_out);
        salvage->report(error_sentence(), salvage->context);
    }
    return rc;
}

/* A rescue that was cut short has used up its file, without which a full disk stays full. */
static void regain_rescue_file(const struct survey *survey)
{
    rlq_store *store = survey->store;
    struct log_state *log = &store->header->log;
    if (!atomic_load(&log->has_durable_queue) || files_rescue_bytes(store) != 0 ||
        files_keep_reserve(store) != -ENOSPC)
        return;
    uint64_t bytes = log_dir_bytes(store);
    if (survey_remove_unused(survey) != 0)
        return;
    uint64_t freed_bytes = less(bytes, log_dir_bytes(store));
    atomic_store(&log->used_rescue_bytes,
                 (uint32_t)MIN(freed_bytes, (uint64_t)MAX_LOG_SEGMENT_BYTES));
    (void)files_keep_reserve(store);
}

/* A copy of a store may have an older file of epochs than log, and no id may be given twice. */
static int pass_logged_ids(const struct survey *survey)
{
    int dir_fd = survey->store->dir.fd;
    int64_t used = epochs_used(dir_fd);
    int64_t logged = survey->highest_id != 0 ? (int64_t)(survey->highest_id >> EPOCH_BITS) + 1 : 0;
    return used < 0 ? (int)used : used < logged ? epochs_record(dir_fd, (uint64_t)logged) : 0;
}

int recovery_build_memory(rlq_store *store, struct salvage *salvage)
{
    int rc = salvage != NULL ? log_dir_create(store) : 0;
    if (rc < 0 || (rc = log_dir_open(store)) < 0)
        return rc;

    struct survey survey;
    store->log.is_loading = true;
    rc = survey_make(store, NULL, salvage, &survey);
    if (rc == 0)
        rc = pass_logged_ids(&survey);
    if (rc == 0)
        rc = memory_build(store);
    if (rc == 0)
        rc = fill(store, &survey);
    if (rc == 0)
        files_reap(store, true);
    if (rc == 0 && salvage == NULL)
        regain_rescue_file(&survey);
    store->log.is_loading = false;
    survey_free(&survey);
    if (rc != 0)
        return rc;
    CRASH_POINT("recovery.loaded");
    return memory_publish(store);
}

int recovery_with_live_log(rlq_store *store, int (*use)(struct survey *survey, void *context),
                           void *context)
{
    /* Through a description of its own, so that this client's compaction sees the lock too. */
    struct lock_file reader;
    int rc = lock_file_open(&reader, store->dir.fd, LOCK_FILE, 0);
    if (rc == 0)
        rc = lock_try(reader.fd, LOCK_LOG_READERS, F_RDLCK);

    struct survey survey = {0};
    struct log_place end = flush_tail(&store->header->log);
    if (rc == 0)
        rc = survey_make(store, &end, NULL, &survey);
    if (rc == 0 && use != NULL)
        rc = use(&survey, context);
    survey_free(&survey);
    lock_file_close(&reader);
    return rc;
}

/* Rewriting and repairing ------------------------------------------------- */

static int rewrite(rlq_store *store, int (*before_removing)(void *context), void *context)
{
    rlq_queue *journal;
    int rc = journal_attach(store, &journal);
    if (rc == 0) {
        rc = upkeep_rewrite(journal, before_removing, context);
        handle_detach(journal);
    }
    return rc;
}

int rlq_compact(rlq_store *store)
{
    int rc = store_check_handle(store);
    return rc < 0 ? rc : rewrite(store, NULL, NULL);
}

struct repair {
    rlq_store *store;
    struct salvage salvage;
};

static int set_damaged_aside(void *context)
{
    const struct repair *repair = context;
    for (size_t i = 0; i < repair->salvage.damaged_count; i++) {
        int rc = files_set_aside(repair->store, repair->salvage.damaged[i]);
        if (rc < 0) {
            error_format(-rc, "cannot set a damaged file aside in %s", repair->store->log.path);
            return rc;
        }
    }
    return 0;
}

int rlq_repair(const char *path, void (*report)(const char *sentence, void *context), void *context)
{
    static const rlq_store_options existing = {.struct_size = sizeof existing,
                                               .flags = RLQ_STORE_EXISTING};
    struct repair repair = {.salvage = {.report = report, .context = context}};
    const struct salvage *salvage = &repair.salvage;
    int rc = store_attach(path, &existing, &repair.salvage, &repair.store);
    if (rc == 0)
        rc = rewrite(repair.store, set_damaged_aside, &repair);

    if (rc == 0 && salvage->was_rebuilt)
        error_format(0, "%" PRIu64 " messages were saved, and the log was rewritten%s",
                     salvage->messages,
                     salvage->damaged_count > 0 ? "; its damaged files are kept as damaged.*" : "");
    else if (rc == 0)
        error_set("the log was rewritten from the store's memory, so no message was lost");
    if (rc == 0 && report != NULL)
        report(error_sentence(), context);
    rlq_close(repair.store);
    free(salvage->damaged);
    return rc;
}
