#include "core/wal/flush.h"

#include "core/wait.h"
#include "core/wal/files.h"
#include "core/wal/writer.h"

#include <ringlane/admin.h>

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

struct log_place flush_tail(const struct log_state *log)
{
    return tail_place(atomic_load(&log->tail));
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
    int64_t began_ns;
    bool has_succeeded;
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

static void set_patience(struct log_state *log, int64_t patience_ns)
{
    store_relaxed(&log->patience_ns, MAX(MIN(patience_ns, MAX_PATIENCE_NS), MIN_PATIENCE_NS));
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

    atomic_fetch_add(&log->written_bytes, writing->bytes);
    samples_add(&log->flushes_us, (uint64_t)((now_ns() - flush->began_ns) / MICROSECOND));
    set_patience(log, 2 * writing->slowest_write_ns);
    uint64_t average =
        (7 * (uint64_t)load_relaxed(&log->flush_bytes) + MIN(writing->bytes, GIB)) / 8;
    store_relaxed(&log->flush_bytes, (uint32_t)average);
}

/*
 * With the turn, we can also remove what earlier flushers left after the tail: we may need the
 * room.
 */
static void undo(struct flush *flush, struct log_place tail, int cause)
{
    uint32_t first = flush->writing.first_added;
    if (keep_turn(&flush->writing, NULL)) {
        flush_seal(flush->log);
        if (cause != -EAGAIN) {
            atomic_store(&flush->log->error, -cause);
            atomic_fetch_add(&flush->log->failures, 1);
        }
        CRASH_POINT("flush.failure_noted");
        first = tail.segment + 1;
    }
    if (first != 0)
        (void)files_abandon(flush->writing.journal->store, first, last_number(flush->turn));
}

static void write_journal(struct flush *flush)
{
    struct log_state *log = flush->log;
    struct writing *writing = &flush->writing;
    uint64_t tail = atomic_load(&log->tail);
    uint64_t durable = atomic_load(&log->durable);
    if (atomic_load(&log->turn) != flush->turn || (writing->is_rescue && durable > writing->from))
        return;
    writing->from = MAX(durable, writing->from);
    writing->to = MAX(journal_tail(writing->journal), writing->from);
    writing->place = tail_place(tail);
    writing->needs_segment = tail & TAIL_SEALED || writing->is_rescue;
    CRASH_POINT("flush.tail_read");

    flush->began_ns = now_ns();
    int rc = writer_run(writing);
    if (rc == 0 && writing->bytes != 0 &&
        !cas64(&log->tail, tail, tail_word(writing->place) | (tail & UINT16_MAX & ~TAIL_SEALED)))
        rc = -EAGAIN;
    CRASH_POINT("flush.tail_moved");
    flush->has_succeeded = rc == 0;
    if (rc == 0)
        note_success(flush);
    else
        undo(flush, tail_place(tail), rc);
}

/* A description cannot see its own locks, but then we are that client. */
static bool flusher_has_died(rlq_store *store)
{
    struct client_table *clients = &store->header->clients;
    uint32_t flusher = atomic_load(&store->header->log.flusher);
    return flusher != store->client &&
           (!client_is_alive(clients, flusher) ||
            client_find_dead(clients, store->dir.locks.fd, flusher % MAX_CLIENTS) != NO_CLIENT);
}

static struct flush flush_for(rlq_queue *journal)
{
    return (struct flush){.writing = {.journal = journal, .keep_turn = keep_turn},
                          .log = log_of(journal)};
}

/* Returns how long to leave the turn with someone else, or 0 after a try of our own. */
static int64_t try_flush(struct flush *flush)
{
    rlq_queue *journal = flush->writing.journal;
    struct log_state *log = flush->log;
    flush->turn = atomic_load(&log->turn);
    bool takes_over = flush->turn & TURN_TAKEN;
    int64_t patience_ns = load_relaxed(&log->patience_ns);
    if (takes_over) {
        int64_t still_ns = now_ns() - atomic_load(&log->beat_ns);
        if (still_ns < MIN_PATIENCE_NS)
            return MIN_PATIENCE_NS - still_ns;
        if (flusher_has_died(journal->store))
            patience_ns = 0;
        if (still_ns < patience_ns)
            return patience_ns - still_ns;
    }
    if (!keep_turn(&flush->writing, NULL))
        return 0;
    atomic_store(&log->flusher, journal->store->client);
    CRASH_POINT("flush.turn_taken");
    if (takes_over) {
        set_patience(log, 2 * patience_ns);
        flush_seal(log);
    }

    sleepers_let_rise(&log->sleepers);
    write_journal(flush);
    cas64(&log->turn, flush->turn, next_turn(flush->turn, false));
    CRASH_POINT("flush.turn_given_up");
    sleepers_wake(&log->sleepers);
    announce_messages(journal, UINT32_MAX); /* To pollers. */
    journal_trim(journal, atomic_load(&log->durable));
    return 0;
}

/* Waiting ----------------------------------------------------------------- */

void flush_if_free(rlq_queue *journal)
{
    struct flush flush = flush_for(journal);
    if (journal_tail(journal) > atomic_load(&flush.log->durable))
        (void)try_flush(&flush);
}

uint32_t flush_rescue(rlq_queue *journal, uint64_t from)
{
    struct flush flush = flush_for(journal);
    flush.writing.from = from;
    flush.writing.is_rescue = true;
    for (int64_t left_ns; (left_ns = try_flush(&flush)) > 0;)
        sleep_ns(MIN(left_ns, MILLISECOND));
    return flush.has_succeeded ? flush.writing.first_added : 0;
}

int flush_fail_unknown(const rlq_queue *journal)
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
        uint32_t flushes = atomic_load(&log->sleepers.flushes);
        if (atomic_load(&log->durable) >= position)
            return 0;
        if (atomic_load(&log->failures) != failures ||
            (timeout_ns == 0 && atomic_load(&log->error) != 0))
            return flush_fail_unknown(journal);
        if (timeout_ns != 0 && cancelled != NULL && atomic_exchange(cancelled, false))
            return fail(ECANCELED, "the wait was cancelled");

        int64_t left_ns = timeout_ns > 0 ? deadline_ns - now_ns() : deadline_ns;
        if (left_ns <= 0) {
            error_set("the ticket is not confirmed yet");
            return -EAGAIN;
        }
        struct flush flush = flush_for(journal);
        int64_t sleep_ns = MIN(try_flush(&flush), left_ns);
        if (flush.has_succeeded && flush.writing.to < position)
            return ring_fail_damaged();
        if (sleep_ns > 0)
            sleepers_join(&log->sleepers, flushes,
                          MIN(sleep_ns, cancelled != NULL ? CANCEL_CHECK_NS : MAX_SLEEP_NS));
    }
}

/* It waits for the window before the last, so the disk is never left idle. */
int flush_keep_pace(rlq_queue *journal)
{
    if (likely(journal->unpaced_bytes < MIN(store_budget_bytes(journal->store) / 64, MIB)) ||
        journal->is_unpaced)
        return 0;
    uint64_t position = journal->paced_position;
    journal->paced_position = journal_tail(journal);
    journal->unpaced_bytes = 0;
    return flush_wait(journal, position, RLQ_FOREVER, NULL);
}

uint32_t flush_describe_io(rlq_store *store)
{
    struct disk_writer *writer = disk_writer_new(true);
    uint32_t io = writer != NULL && disk_writer_has_io_uring(writer) ? RLQ_LOG_IO_URING : 0;
    disk_writer_free(writer);

    uint32_t number = flush_tail(&store->header->log).segment;
    int fd = disk_open(store->log.dir_fd, segment_name(number).text);
    if (fd >= 0) {
        io |= fcntl(fd, F_GETFL) & O_DIRECT ? RLQ_LOG_DIRECT : 0U;
        close(fd);
    }
    return io;
}
