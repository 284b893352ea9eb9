#include "core/wal/upkeep.h"

#include "core/catalog.h"
#include "core/each.h"
#include "core/policy.h"
#include "core/stats.h"
#include "core/wal/changes.h"
#include "core/wal/files.h"
#include "core/wal/flush.h"
#include "core/wal/service.h"

/* A checkpoint that shows no life for this long, or has failed, lets another begin. */
#define CHECKPOINT_PATIENCE_NS SECOND

#define PROBE_PERIOD_NS (20 * MILLISECOND)

/* Prewriting doubles what is written, which pays only while syncs are small. */
#define SMALL_FLUSH_BYTES (128 * KIB)

/* About what a checkpoint would write, and never less than 60% of it. */
static uint64_t live_bytes(rlq_store *store)
{
    uint64_t bytes = 0;
    FOR_EACH_QUEUE(ref, store)
    {
        struct queue_settings settings;
        if (!catalog_read_settings(store, ref, &settings))
            continue;
        bytes += sizeof(struct queue_entry);
        if (!settings.is_durable)
            continue;

        /* Headers and notes are in the memory's count alone, but that rounds blocks up. */
        struct totals totals = queue_totals(store, ref.index);
        bytes += MAX(totals_held(&totals, GAUGE_BYTES) +
                         totals_held(&totals, GAUGE_MESSAGES) * sizeof(struct record_entry),
                     totals_held(&totals, GAUGE_MEMORY) * 2 / 3);
    }
    return bytes;
}

/* Checkpoints --------------------------------------------------------------- */

struct checkpoint {
    rlq_queue *journal;
    uint64_t id;
    bool began_full;
};

static int copy_record(struct source *record, void *context)
{
    const struct checkpoint *checkpoint = context;
    rlq_queue *journal = checkpoint->journal;
    int rc = changes_log_copy(journal, record, checkpoint->id);
    if (rc == 0)
        rc = flush_keep_pace(journal);
    if (rc != 0 || journal->unpaced_bytes != 0)
        return rc;

    /* Copies that cannot be written would block the journal for good. */
    atomic_store(&log_of(journal)->checkpoint_beat_ns, now_ns());
    return checkpoint->began_full ? 0 : log_check_writable(journal->store);
}

static int copy_queue(struct checkpoint *checkpoint, struct queue_ref ref)
{
    rlq_store *store = checkpoint->journal->store;
    struct queue_settings settings;
    struct policy policy;
    policy_read(store_queue(store, ref.index), &policy);
    if (!catalog_read_settings(store, ref, &settings) || settings.owner != NO_CLIENT)
        return 0;
    int rc = changes_log_queue(checkpoint->journal, &settings, &policy, checkpoint->id);
    if (rc != 0 || !settings.is_durable)
        return rc;

    rlq_queue *queue;
    if ((rc = handle_attach(store, ref, &queue)) != 0)
        return rc == -EIDRM ? 0 : rc;
    rc = each_message(queue, ALL_STATES | NAMED_RECORDS | IN_ANY_ORDER, UINT64_MAX, copy_record,
                      checkpoint);
    handle_detach(queue);
    return rc;
}

static int copy_all(struct checkpoint *checkpoint)
{
    /* A creation or a change of policy is logged before it is published, under this lock. */
    rlq_store *store = checkpoint->journal->store;
    int rc = catalog_lock(store);
    if (rc < 0)
        return rc;
    catalog_unlock(store);

    FOR_EACH_QUEUE(ref, store)
    {
        if ((rc = copy_queue(checkpoint, ref)) != 0)
            return rc;
    }

    /* First, since a copy whose body is freed meanwhile is made good only by a later entry. */
    return flush_all(checkpoint->journal);
}

/* Sets *start to where the log now begins. */
static int make_checkpoint(rlq_queue *journal, struct log_place *start)
{
    struct log_state *log = log_of(journal);
    atomic_store(&log->is_cramped, false); /* This is what the room was kept for. */
    uint64_t skips = atomic_load(&log->skips);
    uint64_t obsolete_bytes =
        less(atomic_load(&log->started_bytes), atomic_load(&log->segment_bytes));
    *start = flush_tail(log, NULL);

    struct checkpoint checkpoint = {journal, 0, atomic_load(&log->is_full)};
    int rc = store_new_id(journal->store, &checkpoint.id);
    CRASH_POINT("upkeep.checkpoint_begun");
    if (rc != 0 || (rc = copy_all(&checkpoint)) != 0)
        return rc;
    if (atomic_load(&log->skips) != skips)
        return fail(ENOSPC,
                    "the log could not keep up with the queues while it was being compacted; "
                    "make room on its disk or in the store");
    CRASH_POINT("upkeep.records_copied");
    if ((rc = changes_log_checkpoint(journal, checkpoint.id, *start)) != 0 ||
        (rc = flush_all(journal)) != 0)
        return rc;
    CRASH_POINT("upkeep.checkpoint_logged");
    raise_to64(&log->skips_mended, skips);
    raise_to64(&log->obsolete_bytes, obsolete_bytes);
    return 0;
}

/* A reader that comes after this look starts from the newest checkpoint. */
static bool log_is_being_read(const rlq_store *store)
{
    return lock_is_held(store->dir.locks.fd, LOCK_LOG_READERS, 1);
}

static int remove_obsolete(rlq_store *store, struct log_place start, bool wipe)
{
    if (log_is_being_read(store))
        return fail(EBUSY, "an export or a check is reading the log; try again when it has ended");
    int rc = files_retire_before(store, start.segment, wipe);
    if (rc < 0)
        error_format(-rc, "cannot remove old files from %s", store->log.path);
    return rc;
}

/* On a full disk, a checkpoint has what is left of the last segment. */
static bool checkpoint_fits(rlq_store *store, uint64_t live)
{
    const struct log_state *log = &store->header->log;
    bool is_sealed;
    uint32_t used = flush_tail(log, &is_sealed).offset;
    uint64_t room =
        files_spare_bytes(store) + (is_sealed ? 0 : less(atomic_load(&log->segment_bytes), used));
    return !atomic_load(&log->is_full) || 2 * live + 4 * (uint64_t)DISK_BLOCK_BYTES <= room;
}

static bool checkpoint_is_due(rlq_store *store)
{
    const struct log_state *log = &store->header->log;
    uint64_t bytes = less(atomic_load(&log->started_bytes), atomic_load(&log->obsolete_bytes));
    uint64_t segment_bytes = atomic_load(&log->segment_bytes);
    bool is_needed = atomic_load(&log->skips) != atomic_load(&log->skips_mended) ||
                     (atomic_load(&log->is_full) && bytes > segment_bytes);
    if (atomic_load(&log->error) != 0 || (!is_needed && bytes <= 2 * segment_bytes))
        return false;

    uint64_t live = live_bytes(store);
    return (is_needed || bytes > 2 * live + 2 * segment_bytes) && checkpoint_fits(store, live) &&
           !log_is_being_read(store);
}

static void compact_if_due(rlq_queue *journal)
{
    struct log_state *log = log_of(journal);
    int64_t beat_ns = atomic_load(&log->checkpoint_beat_ns);
    if ((beat_ns != 0 && now_ns() - beat_ns < CHECKPOINT_PATIENCE_NS) ||
        !checkpoint_is_due(journal->store) ||
        !atomic_compare_exchange_strong(&log->checkpoint_beat_ns, &beat_ns, now_ns()))
        return;

    struct log_place start;
    if (make_checkpoint(journal, &start) == 0) {
        (void)remove_obsolete(journal->store, start, atomic_load(&log->is_full));
        atomic_store(&log->checkpoint_beat_ns, 0);
    }
}

/* The rest ---------------------------------------------------------------- */

static void flush_meanwhile(void *journal)
{
    if (service_is_wanted(((rlq_queue *)journal)->store))
        flush_if_free(journal);
}

void upkeep_run(rlq_queue *journal, bool for_more)
{
    rlq_store *store = journal->store;
    struct log_state *log = log_of(journal);
    bool needs_reserve = atomic_load(&log->has_durable_queue);
    bool has_rolled = for_more && atomic_exchange(&log->has_rolled, false);
    if (has_rolled || atomic_load(&log->is_full))
        files_reap(store, false);
    if (atomic_load(&log->error) != 0)
        (void)flush_all(journal);
    if (atomic_load(&log->is_full) || (has_rolled && needs_reserve))
        (void)files_keep_reserve(store);

    compact_if_due(journal);
    if (atomic_load(&log->is_full))
        (void)files_keep_reserve(store);
    else if (has_rolled && load_relaxed(&log->flush_bytes) < SMALL_FLUSH_BYTES &&
             files_spare_bytes(store) == 0)
        (void)files_add_spare(store, flush_meanwhile, journal);
}

void upkeep_mend(rlq_queue *journal)
{
    atomic_store(&log_of(journal)->checkpoint_beat_ns, 0);
    upkeep_run(journal, false);
}

int upkeep_rewrite(rlq_queue *journal, int (*before_removing)(void *context), void *context)
{
    rlq_store *store = journal->store;
    int rc = upkeep_admit(store);
    if (rc != 0)
        return rc;

    /* What the journal holds now belongs in the old files. */
    struct log_place start;
    if ((rc = flush_all(journal)) != 0)
        return rc;
    flush_seal(log_of(journal));
    if ((rc = changes_log_nothing(journal)) != 0 || (rc = flush_all(journal)) != 0 ||
        (rc = make_checkpoint(journal, &start)) != 0 ||
        (before_removing != NULL && (rc = before_removing(context)) != 0))
        return rc;
    return remove_obsolete(store, start, true);
}

int upkeep_admit(rlq_store *store)
{
    struct log_state *log = &store->header->log;
    if (likely(load_relaxed(&log->error) == 0 && !load_relaxed(&log->is_full)))
        return 0;

    rlq_queue *journal;
    int64_t probed_ns = atomic_load(&log->probed_ns);
    if (now_ns() - probed_ns >= PROBE_PERIOD_NS &&
        atomic_compare_exchange_strong(&log->probed_ns, &probed_ns, now_ns()) &&
        journal_attach(store, &journal) == 0) {
        upkeep_run(journal, false);
        handle_detach(journal);
    }
    return log_check_writable(store);
}

void upkeep_flush_leftovers(rlq_store *store)
{
    struct roster roster = store_roster(store, JOURNAL_INDEX);
    uint64_t claimed = 0;
    FOR_EACH_BOARD (id, &roster)
        claimed = MAX(atomic_load(&store_holder(store, id)->last_claim), claimed);

    /* A living client flushes its own within a few milliseconds. */
    struct log_state *log = &store->header->log;
    rlq_queue *journal;
    if (atomic_exchange(&log->claimed_when_swept, claimed) > atomic_load(&log->durable) &&
        journal_attach(store, &journal) == 0) {
        flush_if_free(journal);
        handle_detach(journal);
    }
}
