#include "tests/power/seam.h"

#include "core/wal/format.h"
#include "tests/crash/process.h"
#include "tests/crash/random.h"
#include "tests/crash/require.h"
#include "tests/power/turns.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct disk_writer {
    struct extent extent;
    const void *data; /* NULL unless a write is in flight. */
    bool has_landed;
};

static struct {
    struct disk_faults faults;
    pthread_mutex_t lock;
    uint64_t random;
    bool is_cut;
    struct extent late_extent;
    char late_data[MAX_FRAME_BYTES];
} * shared;

struct disk_faults *disk_faults;

/* Taken first and kept through a stop, so that no stopped thread can hold the shared lock. */
static pthread_mutex_t process_lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
    int signal_number;
    uint32_t calls;
    uint32_t steps;
} stall;

static void lock_process(void)
{
    pthread_mutex_lock(&process_lock);
}

static void unlock_process(void)
{
    pthread_mutex_unlock(&process_lock);
}

void seam_reset(uint64_t seed)
{
    if (shared == NULL) {
        shared = process_share(sizeof *shared);
        pthread_atfork(lock_process, unlock_process, unlock_process);
    }
    disk_faults = &shared->faults;
    memset(disk_faults, 0, sizeof *disk_faults);
    shared->random = seed;
    shared->is_cut = false;
    shared->late_extent.bytes = 0;

    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(&shared->lock, &attributes);
}

static void lock_shared(void)
{
    pthread_mutex_lock(&shared->lock);
    if (shared->is_cut) {
        pthread_mutex_unlock(&shared->lock);
        _exit(EXIT_CUT);
    }
}

static void lock(void)
{
    lock_process();
    lock_shared();
}

static void unlock(void)
{
    pthread_mutex_unlock(&shared->lock);
    unlock_process();
}

/* Faults ------------------------------------------------------------------ */

bool seam_is_unsound(void)
{
    return disk_faults->failing_calls != 0 || disk_faults->capacity_bytes != 0;
}

__attribute__((noreturn)) static void cut_locked(void)
{
    shared->is_cut = true;
    pthread_mutex_unlock(&shared->lock);
    _exit(EXIT_CUT);
}

void seam_cut(void)
{
    lock();
    cut_locked();
}

void seam_stall(int signal_number, uint32_t calls, uint32_t steps)
{
    lock();
    stall.signal_number = signal_number;
    stall.calls = calls;
    stall.steps = steps;
    unlock();
}

/* `unlanded` is the write that the kernel has been given and has not yet carried out, if any. */
static void step(enum disk_call call, const struct disk_writer *unlanded)
{
    if (disk_faults->steps_to_cut != 0 && --disk_faults->steps_to_cut == 0)
        cut_locked();
    if (!(stall.calls & call) || stall.steps == 0 || --stall.steps != 0)
        return;

    if (stall.signal_number == STALL_FOR_CUT)
        cut_locked();
    if (unlanded != NULL && stall.signal_number == SIGKILL) {
        shared->late_extent = unlanded->extent;
        memcpy(shared->late_data, unlanded->data, unlanded->extent.bytes);
    }
    pthread_mutex_unlock(&shared->lock);
    raise(stall.signal_number);
    lock_shared();
}

void seam_land_late_write(void)
{
    lock();
    drive_write(shared->late_extent, shared->late_data);
    shared->late_extent.bytes = 0;
    unlock();
}

static bool fails(enum disk_call call)
{
    bool does = (disk_faults->failing_calls & call) &&
                random_one_in(&shared->random, disk_faults->failure_one_in);
    disk_faults->failures += does;
    return does;
}

/* Returns 0, or -EIO if the call is to fail. */
static int enter(enum disk_call call)
{
    lock();
    step(call, NULL);
    return fails(call) ? -EIO : 0;
}

static int leave(enum disk_call call, int rc)
{
    step(call, NULL);
    unlock();
    return rc;
}

/* The calls of disk.h ----------------------------------------------------- */

struct disk_writer *disk_writer_new(bool wants_io_uring)
{
    (void)wants_io_uring;
    return calloc(1, sizeof(struct disk_writer));
}

void disk_writer_free(struct disk_writer *writer)
{
    free(writer);
}

bool disk_writer_has_io_uring(struct disk_writer *writer)
{
    (void)writer;
    return false;
}

int disk_create(int dir_fd, const char *name, uint64_t bytes, const struct ownership *ownership)
{
    int rc = enter(CALL_CREATE);
    uint64_t capacity_bytes = disk_faults->capacity_bytes;
    if (rc == 0 && capacity_bytes != 0 && drive_used_bytes() + bytes > capacity_bytes) {
        disk_faults->refusals++;
        rc = -ENOSPC;
    }
    if (rc == 0 && (rc = drive_create(dir_fd, name, bytes, ownership)) == 0) {
        step(CALL_CREATE, NULL);
        drive_finish_creating(dir_fd, name);
    }
    return leave(CALL_CREATE, rc);
}

int disk_open(int dir_fd, const char *name)
{
    int fd = openat(dir_fd, name, O_RDWR | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

static void land(struct disk_writer *writer)
{
    drive_write(writer->extent, writer->data);
    drive_mark(writer->extent, UNSYNCED);
    writer->has_landed = true;
}

/* The kernel may read the caller's buffer at any time until the end, so both extremes are tried. */
void disk_write_begin(struct disk_writer *writer, int fd, const void *data, uint32_t bytes,
                      uint64_t offset)
{
    struct stat status;
    REQUIRE(writer->data == NULL, "a writer has two writes in flight");
    REQUIRE(((uintptr_t)data | bytes | offset) % DISK_BLOCK_BYTES == 0, "a write is not aligned");
    REQUIRE(fstat(fd, &status) == 0 && bytes <= MAX_FRAME_BYTES, "a write makes no sense");
    *writer = (struct disk_writer){.extent = {status.st_ino, offset, bytes}, .data = data};

    lock();
    REQUIRE(!drive_has_failed(status.st_ino), "a file is written again after a failed write");
    disk_faults->writes++;
    step(CALL_WRITE, writer);
    if (random_one_in(&shared->random, 2))
        land(writer);
    unlock();
}

int disk_write_end(struct disk_writer *writer)
{
    REQUIRE(writer->data != NULL, "a write ends that has not begun");
    turns_yield();
    if (disk_faults->write_ns != 0)
        sleep_ns(disk_faults->write_ns);

    lock();
    if (!writer->has_landed)
        land(writer);
    int rc = fails(CALL_WRITE) ? -EIO : 0;
    step(CALL_WRITE, NULL);
    drive_mark(writer->extent, rc == 0 ? SYNCED : ABANDONED);
    writer->data = NULL;
    return leave(CALL_WRITE, rc);
}

int disk_sync(int fd)
{
    int rc = enter(CALL_SYNC);
    if (rc == 0)
        drive_sync(fd);
    return leave(CALL_SYNC, rc);
}

int disk_rename(int dir_fd, const char *from, const char *to)
{
    int rc = enter(CALL_RENAME);
    return leave(CALL_RENAME, rc < 0 ? rc : drive_rename(dir_fd, from, to));
}

int disk_remove(int dir_fd, const char *name)
{
    int rc = enter(CALL_REMOVE);
    return leave(CALL_REMOVE, rc < 0 ? rc : drive_remove(dir_fd, name));
}
