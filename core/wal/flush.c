#include "core/wal/flush.h"

#include "core/wait.h"
#include "core/wal/files.h"
#include "core/wal/writer.h"
#include "ipc/futex.h"

#include <ringlane/admin.h>

#include <sys/random.h>

/* Doubled by each takeover until a flush completes, since a slow disk looks like a stop. */
#define MIN_PATIENCE_NS (100 * MILLISECOND)
#define MAX_PATIENCE_NS (60 * SECOND)

/* A cancelled wait notices within this, as it sleeps on a word that it shares. */
#define CANCEL_CHECK_NS (10 * MILLISECOND)

/* The turn: bit 0 is set while it is taken, 1-31 count changes, 32-63 the last segment number. */
#define TURN_TAKEN UINT64_C(1)

/* The tail: bit 0 is set if it is sealed, 1-15 count seals, 16-31 blocks, 32-63 the segment. */
#define TAIL_SEALED UINT64_C(1)

static uint64_t next_turn(uint64_t turn, bool taken)
{
    return (turn & ~(uint64_t)UINT32_MAX) | (uint32_t)((turn | TURN_TAKEN) + 1) | taken;
}

static uint32_t last_number(uint64_t turn)
{
    return bit_field(turn, 32, 32);
}

static uint64_t tail_word(struct log_place place)
{
    return (uint64_t)place.segment << 32 | place.offset / DISK_BLOCK_BYTES << 16;
}

static struct log_place tail_place(uint64_t tail)
{
    return (struct log_place){bit_field(tail, 32, 32), bit_field(tail, 16, 16) * DISK_BLOCK_BYTES};
}

struct log_place flush_tail(const struct log_state *log, bool *is_sealed)
{
    uint64_t tail = atomic_load(&log->tail);
    if (is_sealed != NULL)
        *is_sealed = tail & TAIL_SEALED;
    return tail_place(tail);
}

void flush_seal(struct log_state *log)
{
    raise_to32(&log->last_tainted, last_number(atomic_load(&log->turn)));
    CRASH_POINT("flush.tainted");
    uint64_t tail = atomic_load(&log->tail);
    while (!atomic_compare_exchange_weak(
        &log->tail, &tail, (tail & ~(uint64_t)UINT16_MAX) | (uint16_t)(tail + 2) | TAIL_SEALED))
        continue;
    CRASH_POINT("flush.sealed");
}

void flush_resume(struct log_state *log, struct log_place end, uint32_t highest)
{
    if (getrandom(&log->secret, sizeof log->secret, 0) < 0)
        log->secret = clock_noise();
    atomic_store(&log->turn, (uint64_t)highest << 32);
    atomic_store(&log->tail, tail_word(end));
    atomic_store(&log->patience_ns, MIN_PATIENCE_NS);
    flush_seal(log);
}

/* One flush ------------------------------------------------------------------ */

struct flush {
    struct writing writing;
    struct log_state *log;
    uint64_t turn;
};

/* The time goes first, so that nobody sees our turn with an old one. */
static bool change_turn(struct flush *flush, uint64_t turn)
{
    atomic_store(&flush->log->beat_ns, now_ns());
    if (!cas64(&flush->log->turn, flush->turn, turn))
        return false;
    flush->turn = turn;
    return true;
}

static bool keep_turn(struct writing *writing, uint32_t *number)
{
    struct flush *flush = (struct flush *)writing;
    if (!change_turn(flush, next_turn(flush->turn, true) + ((uint64_t)(number != NULL) << 32)))
        return false;
    if (number != NULL)
        *number = last_number(flush->turn);
    return true;
}

static void note_success(struct flush *flush)
{
    struct log_state *log = flush->log;
    const struct writing *writing = &flush->writing;
    raise_to64(&log->durable, writing->to);
    CRASH_POINT("flush.confirmed");
    if (atomic_load(&log->error) != 0)
        atomic_store(&log->error, 0);
    if (writing->bytes == 0)
        return;

    store_relaxed(&log->patience_ns, MAX(2 * writing->slowest_write_ns, MIN_PATIENCE_NS));
    uint64_t average =
        (7 * (uint64_t)load_relaxed(&log->flush_bytes) + MIN(writing->bytes, GIB)) / 8;
    store_relaxed(&log->flush_bytes, (uint32_t)average);
    if (atomic_load(&log->is_full) && writing->place.offset > atomic_load(&log->segment_bytes) / 2)
        atomic_store(&log->is_cramped, true);
}

/* Newest first, so that a power cut leaves no gap in the chain that they form. */
static void undo(struct flush *flush, int cause)
{
    const struct writing *writing = &flush->writing;
    if (keep_turn(&flush->writing, NULL)) {
        flush_seal(flush->log);
        if (cause != -EAGAIN) {
            atomic_store(&flush->log->error, -cause);
            atomic_fetch_add(&flush->log->failures, 1);
        }
        CRASH_POINT("flush.failure_noted");
    }
    for (uint32_t number = writing->last_added; number != 0 && number >= writing->first_added;
         number--) {
        if (files_retire(writing->journal->store, number, !writing->write_failed) < 0)
            break;
    }
}

static void write_journal(struct flush *flush)
{
    struct log_state *log = flush->log;
    struct writing *writing = &flush->writing;
    uint64_t tail = atomic_load(&log->tail);
    writing->from = atomic_load(&log->durable);
    if (atomic_load(&log->turn) != flush->turn)
        return;
    writing->to = MAX(journal_tail(writing->journal), writing->from);
    writing->place = tail_place(tail);
    writing->needs_segment = tail & TAIL_SEALED;
    CRASH_POINT("flush.tail_read");

    int rc = writer_run(writing);
    if (rc == 0 && writing->bytes != 0 &&
        !cas64(&log->tail, tail, tail_word(writing->place) | (tail & UINT16_MAX & ~TAIL_SEALED)))
        rc = -EAGAIN;
    CRASH_POINT("flush.tail_moved");
    if (rc == 0)
        note_success(flush);
    else
        undo(flush, rc);
}

static void wake_waiters_for_disk(rlq_queue *journal)
{
    struct log_state *log = log_of(journal);
    atomic_fetch_add(&log->flushes, 1);
    if (atomic_load(&log->has_sleepers) && atomic_exchange(&log->has_sleepers, false))
        futex_wake(&log->flushes);
    announce_messages(journal, UINT32_MAX); /* To pollers. */
}

/* Returns how long the turn may yet stay with someone else, or 0 after a try of our own. */
static int64_t try_flush(rlq_queue *journal)
{
    struct log_state *log = log_of(journal);
    struct flush flush = {
        {.journal = journal, .keep_turn = keep_turn}, log, atomic_load(&log->turn)};
    bool takes_over = flush.turn & TURN_TAKEN;
    int64_t patience_ns = load_relaxed(&log->patience_ns);
    int64_t left_ns = takes_over ? atomic_load(&log->beat_ns) + patience_ns - now_ns() : 0;
    if (left_ns > 0 || !keep_turn(&flush.writing, NULL))
        return MAX(left_ns, 0);
    CRASH_POINT("flush.turn_taken");
    if (takes_over) {
        store_relaxed(&log->patience_ns, MIN(2 * patience_ns, MAX_PATIENCE_NS));
        flush_seal(log);
    }

    write_journal(&flush);
    cas64(&log->turn, flush.turn, next_turn(flush.turn, false));
    CRASH_POINT("flush.turn_given_up");
    wake_waiters_for_disk(journal);
    journal_trim(journal, atomic_load(&log->durable));
    return 0;
}

/* Waiting ----------------------------------------------------------------- */

void flush_if_free(rlq_queue *journal)
{
    if (journal_tail(journal) > atomic_load(&log_of(journal)->durable))
        (void)try_flush(journal);
}

static int fail_unknown(const rlq_queue *journal)
{
    int cause = atomic_load(&log_of(journal)->error);
    error_format(cause != 0 ? cause : EIO,
                 "the change was made, but may not survive a power loss, because the log in %s "
                 "could not be written",
                 journal->store->log.path);
    return -EIO;
}

int flush_wait(rlq_queue *journal, uint64_t position, int64_t timeout_ns, _Atomic bool *cancelled)
{
    struct log_state *log = log_of(journal);
    uint32_t failures = atomic_load(&log->failures);
    for (int64_t deadline_ns = deadline_after(timeout_ns > 0 ? now_ns() : 0, timeout_ns);;) {
        uint32_t flushes = atomic_load(&log->flushes);
        if (atomic_load(&log->durable) >= position)
            return 0;
        if (atomic_load(&log->failures) != failures ||
            (timeout_ns == 0 && atomic_load(&log->error) != 0))
            return fail_unknown(journal);
        if (timeout_ns != 0 && cancelled != NULL && atomic_exchange(cancelled, false))
            return fail(ECANCELED, "the wait was cancelled");

        int64_t left_ns = timeout_ns > 0 ? deadline_ns - now_ns() : deadline_ns;
        if (left_ns <= 0) {
            error_set("the ticket is not confirmed yet");
            return -EAGAIN;
        }
        int64_t sleep_ns = MIN(try_flush(journal), left_ns);
        if (sleep_ns > 0) {
            atomic_store(&log->has_sleepers, true);
            futex_wait(&log->flushes, flushes,
                       MIN(sleep_ns, cancelled != NULL ? CANCEL_CHECK_NS : MAX_SLEEP_NS));
        }
    }
}

/* It waits for the window before the last, so the disk is never left idle. */
int flush_keep_pace(rlq_queue *journal)
{
    if (likely(journal->unpaced_bytes < MIN(store_budget_bytes(journal->store) / 64, MIB)))
        return 0;
    uint64_t position = journal->paced_position;
    journal->paced_position = journal_tail(journal);
    journal->unpaced_bytes = 0;
    return flush_wait(journal, position, RLQ_FOREVER, NULL);
}

uint32_t flush_describe_io(rlq_store *store)
{
    uint32_t io = 0;
    struct log_writer *writer = writer_take(store);
    if (writer != NULL && writer_has_io_uring(writer))
        io |= RLQ_LOG_IO_URING;
    writer_give_back(store, writer);

    /* A log with no segment has only the store's other files to go by. */
    uint32_t number = flush_tail(&store->header->log, NULL).segment;
    int fd = number != 0 ? disk_open(store->log.dir_fd, segment_name(number).text)
                         : disk_open(store->dir.fd, EPOCHS_FILE);
    if (fd >= 0) {
        io |= fcntl(fd, F_GETFL) & O_DIRECT ? RLQ_LOG_DIRECT : 0U;
        close(fd);
    }
    return io;
}

void flush_forget_writer(rlq_store *store)
{
    writer_give_back(store, NULL);
}
