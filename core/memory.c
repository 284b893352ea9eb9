#include "core/memory.h"

#include "core/backlog/file.h"
#include "ipc/doorbell.h"
#include "ipc/numa.h"

#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

/* The least address space for pages, so that any budget can be raised a long way. */
#define MIN_RANGE_BYTES (64 * GIB)

/* The kernel's fixed inode number for the IPC namespace that it boots with. */
#define HOST_IPC_NAMESPACE 0xefffffffU

static int read_boot_id(char boot_id[40])
{
    memset(boot_id, 0, 40);
    ssize_t length = file_read(AT_FDCWD, "/proc/sys/kernel/random/boot_id", boot_id, 36);
    return length < 0 ? fail(ENOSYS, "cannot read the boot id; Ringlane needs /proc") : 0;
}

static void memory_path(const struct identity *identity, const struct memory_pointer *pointer,
                        char path[PATH_MAX])
{
    (void)snprintf(path, PATH_MAX, "%s/%s", identity->memory_dir, pointer->name);
}

/* Device numbers can change at a reboot, so they count only within one boot. */
static bool pointer_is_ours(int dir_fd, const struct memory_pointer *pointer, bool same_boot)
{
    struct stat status;
    return fstat(dir_fd, &status) == 0 && status.st_ino == pointer->directory_inode &&
           (!same_boot || status.st_dev == pointer->directory_device);
}

static bool is_the_memory(const struct memory_pointer *pointer, const struct stat *status,
                          bool same_boot)
{
    return S_ISREG(status->st_mode) && status->st_ino == pointer->inode &&
           status->st_uid == pointer->owner && (!same_boot || status->st_dev == pointer->device);
}

/* Some containers invent a boot id. But no tmpfs outlives a boot, and the name is random. */
static bool is_on_tmpfs_still(const struct identity *identity, const struct memory_pointer *pointer)
{
    char path[PATH_MAX];
    struct stat status;
    struct statfs file_system;
    memory_path(identity, pointer, path);
    return lstat(path, &status) == 0 && is_the_memory(pointer, &status, true) &&
           statfs(identity->memory_dir, &file_system) == 0 && file_system.f_type == TMPFS_MAGIC;
}

/* Returns 0, MEMORY_GONE if the directory has no pointer of its own, or an error. */
static int read_own_pointer(int dir_fd, const struct identity *identity,
                            struct memory_pointer *pointer, bool *same_boot)
{
    char boot_id[40];
    int rc = read_boot_id(boot_id);
    if (rc == 0)
        rc = pointer_read(dir_fd, pointer);
    if (rc < 0)
        return rc == -ENOENT ? MEMORY_GONE : rc;
    *same_boot = memcmp(boot_id, pointer->boot_id, sizeof boot_id) == 0 ||
                 is_on_tmpfs_still(identity, pointer);
    return pointer_is_ours(dir_fd, pointer, *same_boot) ? 0 : MEMORY_GONE;
}

uint64_t namespace_id(const char *kind)
{
    char path[32];
    struct stat status;
    (void)snprintf(path, sizeof path, "/proc/self/ns/%s", kind);
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

/* For gc, after the store has been moved. A container's path for it would mean nothing outside. */
static void update_store_path(const rlq_store *store)
{
    struct preamble *preamble = &store->header->preamble;
    if (strncmp(preamble->store_path, store->dir.path, PATH_MAX) != 0 &&
        preamble->mount_namespace == namespace_id("mnt"))
        memcpy(preamble->store_path, store->dir.path, PATH_MAX);
}

static struct table table_at(const rlq_store *store, uint64_t words_offset, uint64_t records_offset,
                             size_t record_bytes, uint32_t capacity, _Atomic uint32_t *used)
{
    char *base = store->region.base;
    return (struct table){(_Atomic uint64_t *)(base + words_offset),
                          base + records_offset,
                          (uint32_t)record_bytes,
                          capacity,
                          used,
                          NULL,
                          0};
}

static int map(rlq_store *store, uint32_t page_capacity)
{
    /* Tells gc that the file is in use, even if its directory has moved. */
    int rc = lock_try(store->region.fd, 0, F_RDLCK);
    if (rc == -EAGAIN)
        return fail(EBUSY, "'ringlane gc' is examining the store's memory; try again");
    if (rc == 0)
        rc = region_map(&store->region, pages_offset(PAGE_WORDS_OFFSET, page_capacity) +
                                            page_capacity * PAGE_BYTES);
    if (rc < 0)
        return rc;

    struct store_header *header = store->header = (struct store_header *)store->region.base;
    store->queues = table_at(store, QUEUE_WORDS_OFFSET, QUEUES_OFFSET, sizeof(struct queue),
                             MAX_QUEUES, &header->queues_used);
    store->queues.labels = store->region.base + SUMMARIES_OFFSET;
    store->queues.label_bytes = sizeof(struct stored_summary);
    store->holders = table_at(store, HOLDER_WORDS_OFFSET, HOLDERS_OFFSET, sizeof(struct holder),
                              MAX_HOLDERS, &header->holders_used);
    store->heap.state = &header->heap;
    store->heap.disk = &store->backlog.heap;
    store->heap.pages = (struct pages){
        .region = &store->region,
        .budget = &header->heap.budget,
        .table.used = &header->pages_used,
        .fixed_bytes = HEADER_BYTES,
        .other_tables = {&store->queues, &store->holders},
    };
    layout_pages(&store->heap.pages, PAGE_WORDS_OFFSET, page_capacity);
    return 0;
}

static int fail_damaged(const rlq_store *store, const char *how)
{
    return fail(EUCLEAN,
                "the memory file %s %s; stop the store's clients and delete that file, which "
                "discards the messages of its memory queues",
                store->memory_file, how);
}

/* Whether memory that cannot be used may be rebuilt from the log, with nobody asked. */
static bool may_be_replaced(const rlq_store *store, const struct preamble *preamble)
{
    return !preamble->has_had_memory_queue && !lock_is_held(store->dir.locks.fd, 0, MAX_CLIENTS);
}

static int join_backlog(rlq_store *store)
{
    int rc = backlog_join(store);
    if ((rc == -ENOENT || (rc == 0 && backlog_check_writes(store) != 0)) &&
        may_be_replaced(store, &store->header->preamble))
        return MEMORY_OUTDATED;
    return rc == -ENOENT
               ? fail_damaged(store, "has lost the file '" BACKLOG_FILE "' that goes with it")
               : rc;
}

static int read_preamble(const rlq_store *store, uint64_t file_bytes, uint32_t *page_capacity)
{
    struct preamble preamble;
    if (pread(store->region.fd, &preamble, sizeof preamble, 0) != (ssize_t)sizeof preamble ||
        memcmp(preamble.magic, LAYOUT_MAGIC, sizeof preamble.magic) != 0)
        return fail_damaged(store, "has a damaged header");
    if (preamble.layout_version != LAYOUT_VERSION) {
        int rc =
            fail(EPROTO,
                 "the store's memory has layout version %u and this library uses version %u; "
                 "upgrade all of its clients together: stop them, and delete %s, which discards "
                 "the messages of its memory queues",
                 preamble.layout_version, LAYOUT_VERSION, store->memory_file);
        return may_be_replaced(store, &preamble) ? MEMORY_OUTDATED : rc;
    }

    *page_capacity = preamble.page_capacity;
    if (*page_capacity > MAX_PAGES || *page_capacity < MIN_RANGE_BYTES / PAGE_BYTES)
        return fail_damaged(store, "has a damaged header");
    return file_bytes > pages_offset(PAGE_WORDS_OFFSET, *page_capacity)
               ? 0
               : fail_damaged(store, "is truncated");
}

/* Enough that nothing we go on to touch lies outside the file. */
static int verify_extents(const rlq_store *store)
{
    const struct pages *pages = &store->heap.pages;
    uint32_t end = table_used(&pages->table);
    uint64_t budget_bytes = store_budget_bytes(store);
    if (table_used(&store->queues) > MAX_QUEUES || table_used(&store->holders) > MAX_HOLDERS ||
        end > pages->table.capacity || pages->budget->reserve_pages == 0 ||
        pages->budget->reserve_pages > end || budget_bytes < MIN_BUDGET_BYTES ||
        budget_bytes > MAX_BUDGET_BYTES || atomic_load(&store->header->clients.used) > MAX_CLIENTS)
        return fail_damaged(store, "has a damaged header");

    while (end > 0 && !(atomic_load(&pages->table.words[end - 1]) & PAGE_BACKED))
        end--;
    struct stat status;
    if (fstat(store->region.fd, &status) < 0 ||
        status.st_size < page_address(pages, end) - store->region.base)
        return fail_damaged(store, "is truncated");
    return 0;
}

static int explain_absence(const rlq_store *store, const struct memory_pointer *pointer)
{
    struct stat status;
    bool same_file_system =
        stat(store->identity.memory_dir, &status) == 0 && status.st_dev == pointer->device;
    return pointer->made_on_host && !same_file_system ? MEMORY_OUT_OF_SIGHT : MEMORY_GONE;
}

int memory_join(rlq_store *store)
{
    struct memory_pointer pointer;
    bool same_boot;
    int rc = read_own_pointer(store->dir.fd, &store->identity, &pointer, &same_boot);
    if (rc != 0 || !same_boot)
        return rc != 0 ? rc : MEMORY_GONE;

    /* Anyone can plant a file in /dev/shm. Look before opening, and again after. */
    struct stat status;
    memory_path(&store->identity, &pointer, store->memory_file);
    bool exists = lstat(store->memory_file, &status) == 0;
    if (!exists && errno != ENOENT)
        return fail_errno("cannot reach the memory file %s", store->memory_file);
    if (!exists || !is_the_memory(&pointer, &status, true))
        return explain_absence(store, &pointer);

    store->region.fd =
        fd_above_stdio(open(store->memory_file, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (store->region.fd < 0 || fstat(store->region.fd, &status) < 0)
        return fail_errno("cannot open the memory file %s", store->memory_file);
    if (!is_the_memory(&pointer, &status, true))
        return fail(ESTALE, "the memory file %s was replaced as we opened it", store->memory_file);

    uint32_t page_capacity;
    rc = read_preamble(store, (uint64_t)status.st_size, &page_capacity);
    if (rc == 0)
        rc = map(store, page_capacity);
    if (rc == 0)
        rc = verify_extents(store);
    if (rc == 0)
        rc = join_backlog(store);
    if (rc == 0)
        update_store_path(store);
    if (rc == MEMORY_OUTDATED) {
        region_unmap(&store->backlog.region);
        region_unmap(&store->region);
    }
    return rc;
}

static int format(rlq_store *store)
{
    const struct identity *identity = &store->identity;
    uint64_t range_bytes = MAX(MIN_RANGE_BYTES, round_up(4 * identity->budget_bytes, GIB));
    uint32_t page_capacity = (uint32_t)MIN(range_bytes / PAGE_BYTES, MAX_PAGES);
    int rc = map(store, page_capacity);
    if (rc < 0)
        return rc;
    if (identity->numa_policy != RLQ_NUMA_DEFAULT)
        placement_set(store->region.base, store->region.bytes,
                      identity->numa_policy == RLQ_NUMA_INTERLEAVE, identity->numa_node_mask);

    int64_t epoch = epochs_used(store->dir.fd);
    rc = epoch < 0 ? (int)epoch : epochs_record(store->dir.fd, (uint64_t)epoch + 1);
    if (rc == 0)
        rc = region_back(&store->region, store->header, HEADER_BYTES);
    if (rc < 0)
        return rc;

    struct store_header *header = store->header;
    header->preamble = (struct preamble){
        LAYOUT_MAGIC, LAYOUT_VERSION, page_capacity, namespace_id("mnt"), "", false};
    memcpy(header->preamble.store_path, store->dir.path, PATH_MAX);
    atomic_store(&header->next_position, (uint64_t)epoch << EPOCH_BITS);
    atomic_store(&header->epochs_recorded, (uint64_t)epoch + 1);

    rc = table_grow(&store->region, &store->holders, 1);
    return rc < 0 ? rc : pages_format(&store->heap.pages, identity->budget_bytes);
}

static int describe(const rlq_store *store, struct memory_pointer *pointer)
{
    uint64_t random[2];
    struct stat file;
    struct stat directory;
    if (getrandom(random, sizeof random, 0) < 0 || fstat(store->region.fd, &file) < 0 ||
        fstat(store->dir.fd, &directory) < 0)
        return fail_errno("cannot name the store's memory");

    *pointer = (struct memory_pointer){
        .device = file.st_dev,
        .inode = file.st_ino,
        .owner = file.st_uid,
        .made_on_host = namespace_id("ipc") == HOST_IPC_NAMESPACE,
        .directory_device = directory.st_dev,
        .directory_inode = directory.st_ino,
    };
    (void)snprintf(pointer->name, sizeof pointer->name, MEMORY_PREFIX "%016" PRIx64 "%04" PRIx64,
                   random[0], random[1] & 0xffff);
    return read_boot_id(pointer->boot_id);
}

int memory_build(rlq_store *store)
{
    /* A memory directory on disk keeps its file through a reboot, torn. */
    (void)memory_remove(store->dir.fd, &store->identity);
    doorbells_reap(store->dir.fd, NULL); /* Client ids are about to start again. */

    store->region.fd =
        fd_above_stdio(open(store->identity.memory_dir, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600));
    if (store->region.fd < 0)
        return fail_errno("cannot create the store's memory in %s", store->identity.memory_dir);

    int rc = file_set_ownership(store->region.fd, "the memory file", &store->ownership);
    if (rc == 0)
        rc = format(store);
    if (rc == 0)
        rc = backlog_create(store);
    CRASH_POINT("memory.formatted");
    return rc;
}

int memory_publish(rlq_store *store)
{
    struct memory_pointer pointer;
    int rc = describe(store, &pointer);
    unlinkat(store->dir.fd, POINTER_FILE,
             0); /* On a full disk, its block is the one that we need. */
    if (rc == 0)
        rc = pointer_write(store->dir.fd, &pointer, &store->ownership);
    if (rc < 0)
        return rc;
    CRASH_POINT("memory.recorded");

    char unnamed[32];
    (void)snprintf(unnamed, sizeof unnamed, "/proc/self/fd/%d", store->region.fd);
    memory_path(&store->identity, &pointer, store->memory_file);
    if (linkat(AT_FDCWD, unnamed, AT_FDCWD, store->memory_file, AT_SYMLINK_FOLLOW) < 0)
        return fail_errno("cannot create the memory file %s", store->memory_file);
    CRASH_POINT("memory.linked");
    return 0;
}

int memory_remove(int dir_fd, const struct identity *identity)
{
    struct memory_pointer pointer;
    bool same_boot;
    if (read_own_pointer(dir_fd, identity, &pointer, &same_boot) != 0)
        return 0;

    char path[PATH_MAX];
    struct stat status;
    memory_path(identity, &pointer, path);
    if (lstat(path, &status) == 0 && is_the_memory(&pointer, &status, same_boot) &&
        unlink(path) < 0)
        return fail_errno("cannot remove the memory file %s, which belongs to user %u", path,
                          pointer.owner);
    return 0;
}

bool memory_is_recorded(int dir_fd, const char *name)
{
    struct memory_pointer pointer;
    int rc = pointer_read(dir_fd, &pointer);
    return rc == 0 ? strcmp(pointer.name, name) == 0 && pointer_is_ours(dir_fd, &pointer, false)
                   : rc != -ENOENT;
}
