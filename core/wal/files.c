#include "core/wal/files.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* Segments start small, so that a store that is little used stays so: see is_outgrown(). */
#ifdef RLQ_TINY_LOG
#define MIN_BYTES (32 * KIB)
#define MAX_BYTES (64 * KIB)
#define RESERVE_BYTES (256 * KIB)
#define ZEROS_BYTES (16 * KIB)
#else
#define MIN_BYTES (256 * KIB)
#define MAX_BYTES ((uint64_t)MAX_LOG_SEGMENT_BYTES)
#define RESERVE_BYTES (4 * MIB)
#define ZEROS_BYTES (256 * KIB) /* In one write to a spare, for which a sync may have to wait. */
#endif

#define SPARES 3

/* Changing to the next segment takes as long as about ten small flushes. */
#define MIN_FLUSHES_PER_SEGMENT 512

#define SPARE_PREFIX "spare."
#define NEW_PREFIX "new."
#define RESERVE_FILE "reserve"
#define RESCUE_FILE "rescue"

struct file_name segment_name(uint32_t number)
{
    struct file_name name;
    (void)snprintf(name.text, sizeof name.text, "%010u.log", number);
    return name;
}

uint32_t segment_number(const char *name)
{
    uint32_t number = (uint32_t)strtoul(name, NULL, 10);
    return strcmp(name, segment_name(number).text) == 0 ? number : 0;
}

static struct file_name spare_name(int index)
{
    struct file_name name;
    (void)snprintf(name.text, sizeof name.text, SPARE_PREFIX "%d", index);
    return name;
}

static uint64_t file_bytes(int dir_fd, const char *name)
{
    struct stat status;
    return fstatat(dir_fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 ? (uint64_t)status.st_size : 0;
}

/* The directory ----------------------------------------------------------- */

static int open_dir(int store_fd)
{
    return fd_above_stdio(openat(store_fd, LOG_DIR, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

int log_dir_create(const rlq_store *store)
{
    if (mkdirat(store->dir.fd, LOG_DIR, 0700) == 0)
        fchmodat(store->dir.fd, LOG_DIR, 0700, 0); /* Whatever the umask. */
    else if (errno != EEXIST)
        return fail_errno("cannot create %s/" LOG_DIR, store->dir.path);
    int fd = open_dir(store->dir.fd);
    if (fd < 0)
        return fail_errno("cannot open %s/" LOG_DIR, store->dir.path);

    struct ownership ownership = store->ownership;
    ownership.mode |= ownership_has_group(&ownership) ? 0110 : 0100;
    int rc = file_set_ownership(fd, "the log's directory", &ownership);
    if (rc == 0 && (fsync(fd) < 0 || fsync(store->dir.fd) < 0))
        rc = fail_errno("cannot sync %s", store->dir.path);
    close(fd);
    return rc;
}

/* A log is never empty, so that the loss of all its files cannot pass unnoticed. */
int log_create(rlq_store *store)
{
    uint64_t *secret = &store->identity.log_secret;
    if (getrandom(secret, sizeof *secret, 0) < 0)
        return fail_errno("cannot choose the log's salt");
    int rc = log_dir_remove(&store->dir); /* A destroy may have died before it. */
    if (rc < 0 || (rc = log_dir_create(store)) < 0 || (rc = log_dir_open(store)) < 0)
        return rc;

    union {
        struct frame frame;
        char block[DISK_BLOCK_BYTES];
    } first = {.frame = {.flags = FRAME_COMMITS, .salt = *secret + 1, .place = {1, 0}}};
    frame_seal(&first.frame, sizeof first.frame);
    return file_replace(store->log.dir_fd, segment_name(1).text, &first, sizeof first,
                        &store->ownership);
}

int log_dir_open(rlq_store *store)
{
    (void)snprintf(store->log.path, sizeof store->log.path, "%s/" LOG_DIR, store->dir.path);
    if (store->log.dir_fd >= 0 || (store->log.dir_fd = open_dir(store->dir.fd)) >= 0)
        return 0;
    if (errno != ENOENT)
        return fail_errno("cannot open %s", store->log.path);
    return fail(EUCLEAN,
                "the store has lost its log, %s; restore it, or go on without what it held with "
                "'ringlane check --repair'",
                store->log.path);
}

static int remove_file(int dir_fd, const char *name, void *context)
{
    (void)context;
    return disk_remove(dir_fd, name) == 0 || errno == EISDIR || errno == ENOENT
               ? 0
               : fail_errno("cannot remove the log's file %s", name);
}

int log_dir_remove(const struct store_dir *dir)
{
    int fd = open_dir(dir->fd);
    if (fd < 0)
        return errno == ENOENT ? 0 : fail_errno("cannot open %s/" LOG_DIR, dir->path);
    int rc = directory_scan(fd, "", remove_file, NULL);
    close(fd);
    unlinkat(dir->fd, LOG_DIR, AT_REMOVEDIR);
    return rc;
}

static int add_size(int dir_fd, const char *name, void *context)
{
    *(uint64_t *)context += name[0] != '.' ? file_bytes(dir_fd, name) : 0;
    return 0;
}

uint64_t log_dir_bytes(const rlq_store *store)
{
    uint64_t bytes = 0;
    (void)directory_scan(store->log.dir_fd, "", add_size, &bytes);
    return bytes;
}

/* Making files ------------------------------------------------------------ */

uint64_t log_dir_room_bytes(const rlq_store *store)
{
    struct statvfs disk;
    bool is_limited = fstatvfs(store->log.dir_fd, &disk) == 0 && disk.f_blocks != 0;
    return is_limited ? disk.f_bavail * disk.f_frsize : UINT64_MAX;
}

/* A small or crowded disk gets smaller files, so that it is not filled by a few. */
static uint64_t fit_to_disk(const rlq_store *store, uint64_t bytes)
{
    bytes = MIN(bytes, log_dir_room_bytes(store) / 8);
    return UINT64_C(1) << log2_floor(MAX(bytes, MIN_BYTES));
}

static bool is_over_budget(const rlq_store *store, uint64_t segment_bytes)
{
    uint64_t budget_bytes = atomic_load(&store->header->backlog.budget_bytes);
    return identity_sets_disk_budget(budget_bytes) && segment_bytes > budget_bytes / 64;
}

static uint64_t largest_segment_bytes(const rlq_store *store)
{
    uint64_t bytes = MAX_BYTES;
    while (is_over_budget(store, bytes))
        bytes /= 2;
    return fit_to_disk(store, bytes);
}

/*
 * A larger segment needs new files, and syncs are slow until those have been written once. So the
 * size stays while compaction leaves so few segments that all of them come back as spares.
 */
static bool is_outgrown(const struct log_state *log, uint64_t segment_bytes)
{
    return segment_bytes < (uint64_t)load_relaxed(&log->flush_bytes) * MIN_FLUSHES_PER_SEGMENT ||
           log_bytes_in_use(log) > SPARES * segment_bytes;
}

static uint64_t next_segment_bytes(const rlq_store *store)
{
    const struct log_state *log = &store->header->log;
    uint64_t bytes = atomic_load(&log->segment_bytes);
    bytes = MAX(is_outgrown(log, bytes) ? 2 * bytes : bytes, MIN_BYTES);
    return MIN(UINT64_C(1) << log2_floor(bytes), largest_segment_bytes(store));
}

/* Under a name of our own, so that nobody meets it half made. */
static int begin_file(rlq_store *store, uint64_t bytes, struct file_name *name)
{
    (void)snprintf(name->text, sizeof name->text, NEW_PREFIX "%u.%u", store->client,
                   atomic_fetch_add(&store->log.files_made, 1));
    int rc = disk_create(store->log.dir_fd, name->text, bytes, &store->ownership);
    CRASH_POINT("files.created");
    return rc == -EDQUOT ? -ENOSPC : rc;
}

static int make_file(rlq_store *store, const char *name, uint64_t bytes)
{
    struct file_name unfinished;
    int rc = begin_file(store, bytes, &unfinished);
    if (rc == 0 && (rc = disk_rename(store->log.dir_fd, unfinished.text, name)) < 0)
        (void)disk_remove(store->log.dir_fd, unfinished.text);
    return rc;
}

static int keep_as_spare(const rlq_store *store, const char *name)
{
    int rc = is_over_budget(store, file_bytes(store->log.dir_fd, name)) ? -EFBIG : -EEXIST;
    for (int i = 0; rc == -EEXIST && i < SPARES; i++)
        rc = disk_rename(store->log.dir_fd, name, spare_name(i).text);
    return rc < 0 ? disk_remove(store->log.dir_fd, name) : 0;
}

int files_add_segment(rlq_store *store, uint32_t number, bool is_rescue)
{
    int dir_fd = store->log.dir_fd;
    struct file_name name = segment_name(number);
    uint32_t rescue_bytes = is_rescue ? (uint32_t)files_rescue_bytes(store) : 0;
    raise_to32(&store->header->log.used_rescue_bytes, rescue_bytes);
    int rc = is_rescue ? disk_rename(dir_fd, RESCUE_FILE, name.text) : -ENOENT;
    for (int i = 0; rc == -ENOENT && i < SPARES; i++)
        rc = disk_rename(dir_fd, spare_name(i).text, name.text);
    if (rc == -ENOENT)
        rc = make_file(store, name.text, next_segment_bytes(store));
    if (rc == -ENOSPC) {
        atomic_store(&store->header->log.is_full, true);
        rc = disk_rename(dir_fd, RESERVE_FILE, name.text) == 0 ? 0 : -ENOSPC;
    }
    CRASH_POINT("files.segment_named");
    return rc < 0 ? rc : disk_sync(dir_fd);
}

static int keep_file(rlq_store *store, const char *name, uint64_t wanted_bytes)
{
    uint64_t has_bytes = file_bytes(store->log.dir_fd, name);
    uint64_t bytes = has_bytes < wanted_bytes ? fit_to_disk(store, wanted_bytes) : 0;
    if (bytes <= has_bytes)
        return 0;
    if (has_bytes != 0)
        (void)disk_remove(store->log.dir_fd, name);
    int rc = make_file(store, name, bytes);
    return rc == -EEXIST ? 0 : rc;
}

/* Draining does not remove the queues' own entries, so a rescue needs room for those besides. */
static uint64_t wanted_rescue_bytes(const rlq_store *store)
{
    uint64_t queue_bytes = (uint64_t)table_used(&store->queues) * sizeof(struct queue_entry);
    uint64_t bytes = RESERVE_BYTES;
    while (bytes < 4 * queue_bytes && bytes < MAX_LOG_SEGMENT_BYTES)
        bytes *= 2;
    return bytes;
}

bool files_keep_to_budget(const rlq_store *store)
{
    const struct log_state *log = &store->header->log;
    for (int i = 0; is_over_budget(store, MAX_BYTES) && i < SPARES; i++) {
        if (is_over_budget(store, file_bytes(store->log.dir_fd, spare_name(i).text)))
            (void)disk_remove(store->log.dir_fd, spare_name(i).text);
    }

    /* On a full disk the segment may be the reserve, which must be used up. */
    return is_over_budget(store, atomic_load(&log->segment_bytes)) && !atomic_load(&log->is_full) &&
           atomic_load(&log->error) == 0;
}

uint64_t log_dir_slack_bytes(const rlq_store *store)
{
    return (SPARES + 3) * largest_segment_bytes(store) + RESERVE_BYTES + wanted_rescue_bytes(store);
}

int files_keep_reserve(rlq_store *store)
{
    /* After a rescue that failed, the only room may be its own, and the next needs all of that. */
    uint32_t used_bytes = atomic_load(&store->header->log.used_rescue_bytes);
    if (used_bytes != 0 && files_rescue_bytes(store) == 0)
        (void)make_file(store, RESCUE_FILE, used_bytes);

    int rc = keep_file(store, RESCUE_FILE, wanted_rescue_bytes(store));
    if (rc == 0)
        rc = keep_file(store, RESERVE_FILE, RESERVE_BYTES);
    if (rc == 0 || rc == -ENOSPC)
        atomic_store(&store->header->log.is_full, rc != 0);
    return rc;
}

uint64_t files_rescue_bytes(const rlq_store *store)
{
    return file_bytes(store->log.dir_fd, RESCUE_FILE);
}

bool files_has_spare(const rlq_store *store)
{
    bool found = false;
    for (int i = 0; !found && i < SPARES; i++)
        found = file_bytes(store->log.dir_fd, spare_name(i).text) != 0;
    return found;
}

static int write_zeros(int fd, uint64_t bytes, void (*pause)(void *context), void *context)
{
    uint32_t step = (uint32_t)MIN(bytes, ZEROS_BYTES);
    struct disk_writer *writer = disk_writer_new(true);
    void *zeros = aligned_alloc(DISK_BLOCK_BYTES, step);
    int rc = writer != NULL && zeros != NULL ? 0 : -ENOMEM;
    if (rc == 0)
        memset(zeros, 0, step);
    for (uint64_t offset = 0; rc == 0 && offset < bytes; offset += step) {
        disk_write_begin(writer, fd, zeros, step, offset);
        rc = disk_write_end(writer);
        pause(context);
    }
    free(zeros);
    disk_writer_free(writer);
    return rc;
}

int files_add_spare(rlq_store *store, void (*pause)(void *context), void *context)
{
    uint64_t bytes = next_segment_bytes(store);
    struct file_name name;
    int rc = begin_file(store, bytes, &name);
    if (rc < 0)
        return rc;

    int fd = rc = disk_open(store->log.dir_fd, name.text);
    if (fd >= 0) {
        rc = write_zeros(fd, bytes, pause, context);
        close(fd);
    }
    if (rc == 0)
        return keep_as_spare(store, name.text);
    (void)disk_remove(store->log.dir_fd, name.text);
    return rc;
}

/* Removing files ---------------------------------------------------------- */

struct search {
    uint32_t below;
    uint32_t found;
};

static int note_number(int dir_fd, const char *name, void *context)
{
    (void)dir_fd;
    struct search *search = context;
    uint32_t number = segment_number(name);
    if (number < search->below)
        search->found = MAX(number, search->found);
    return 0;
}

int files_highest_below(const rlq_store *store, uint32_t number, uint32_t *out)
{
    struct search search = {number, 0};
    int rc = directory_scan(store->log.dir_fd, "", note_number, &search);
    *out = search.found;
    return rc;
}

/* Newest first, so that a power cut leaves no gap in the chain that they form. */
int files_abandon(rlq_store *store, uint32_t first, uint32_t last)
{
    int rc;
    for (uint32_t number = last + 1;
         (rc = files_highest_below(store, number, &number)) == 0 && number >= first;) {
        rc = disk_remove(store->log.dir_fd, segment_name(number).text);
        CRASH_POINT("files.abandoned");
        if ((rc < 0 && rc != -ENOENT) || (rc = disk_sync(store->log.dir_fd)) < 0)
            break;
    }
    return rc;
}

struct retirement {
    rlq_store *store;
    uint32_t before;
    bool wipe;
};

/* These are all obsolete, so the order in which they go does not matter. */
static int retire_if_old(int dir_fd, const char *name, void *context)
{
    const struct retirement *retirement = context;
    const struct log_state *log = &retirement->store->header->log;
    uint32_t number = segment_number(name);
    bool is_spare = strncmp(name, SPARE_PREFIX, strlen(SPARE_PREFIX)) == 0;
    if (is_spare ? !retirement->wipe : number == 0 || number >= retirement->before)
        return 0;

    bool reusable = !retirement->wipe && number > atomic_load(&log->last_tainted) &&
                    file_bytes(dir_fd, name) >= atomic_load(&log->segment_bytes);
    int rc = reusable ? keep_as_spare(retirement->store, name) : disk_remove(dir_fd, name);
    CRASH_POINT("files.retired");
    return rc == -ENOENT ? 0 : rc;
}

int files_retire_before(rlq_store *store, uint32_t number, bool wipe)
{
    int rc = directory_scan(store->log.dir_fd, "", retire_if_old,
                            &(struct retirement){store, number, wipe});
    return rc < 0 ? rc : disk_sync(store->log.dir_fd);
}

static int remove_if_orphan(int dir_fd, const char *name, void *context)
{
    const struct client_table *clients = context;
    if (clients == NULL ||
        !client_is_alive(clients, (uint32_t)strtoul(name + strlen(NEW_PREFIX), NULL, 10)))
        (void)disk_remove(dir_fd, name);
    return 0;
}

void files_reap(rlq_store *store, bool all_are_dead)
{
    (void)directory_scan(store->log.dir_fd, NEW_PREFIX, remove_if_orphan,
                         all_are_dead ? NULL : &store->header->clients);
}

/* An earlier repair may have set aside a segment of this number, or this one the very segment. */
int files_set_aside(rlq_store *store, uint32_t number)
{
    int rc = -EEXIST;
    for (uint32_t copy = 1; rc == -EEXIST; copy++) {
        char name[2 * sizeof(struct file_name)];
        (void)snprintf(name, sizeof name, "damaged.%s.%u", segment_name(number).text, copy);
        rc = disk_rename(store->log.dir_fd, segment_name(number).text, name);
    }
    return rc == -ENOENT ? 0 : rc;
}
