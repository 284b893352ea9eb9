#include "tests/power/drive.h"

#include "tests/crash/process.h"
#include "tests/crash/random.h"
#include "tests/crash/require.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SECTOR_BYTES 512U
#define MAX_FILES 8192
#define MAX_NAMES 8
#define NAME_BYTES 48
#define MAX_BLOCKS 4096

/* A second link, named by its inode, keeps a file until its removal is durable. */
struct file {
    ino_t inode;
    uint64_t bytes;
    bool is_unfinished;
    bool has_failed;
    uint32_t renames;
    char names[MAX_NAMES][NAME_BYTES]; /* From the durable one to the present; "" for none. */
};

struct unsynced_block {
    ino_t inode;
    uint64_t offset;
    bool is_abandoned;
    char old[DISK_BLOCK_BYTES];
};

static struct {
    uint32_t file_count;
    uint32_t block_count;
    struct file files[MAX_FILES];
    struct unsynced_block blocks[MAX_BLOCKS];
} * drive;

struct path {
    char text[256];
};

static struct path link_path(ino_t inode)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "%s/inode-%ju", sandbox_directory(), (uintmax_t)inode);
    return path;
}

static struct path log_path(const char *name)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "%s/log/%s", sandbox_store(), name);
    return path;
}

static int open_inode(ino_t inode)
{
    int fd = open(link_path(inode).text, O_RDWR | O_CLOEXEC);
    REQUIRE(fd >= 0, "cannot open a file of the drive: %m");
    return fd;
}

static void write_whole(int fd, const void *data, size_t bytes, uint64_t offset)
{
    REQUIRE(pwrite(fd, data, bytes, (off_t)offset) == (ssize_t)bytes, "cannot write: %m");
}

/* Files and their names --------------------------------------------------- */

static const char *present_name(const struct file *file)
{
    return file->names[file->renames];
}

static struct file *file_with_inode(ino_t inode)
{
    for (uint32_t i = drive->file_count; i-- > 0;) {
        if (drive->files[i].inode == inode)
            return &drive->files[i];
    }
    return NULL;
}

/* One that is met for the first time is taken to be durable, as a new log's first segment is. */
static struct file *file_named(int dir_fd, const char *name)
{
    struct stat status;
    if (fstatat(dir_fd, name, &status, 0) < 0)
        return NULL;
    struct file *file = file_with_inode(status.st_ino);
    if (file != NULL)
        return file;

    REQUIRE(drive->file_count < MAX_FILES, "the log has %d files", MAX_FILES);
    REQUIRE(linkat(dir_fd, name, AT_FDCWD, link_path(status.st_ino).text, 0) == 0,
            "cannot link %s: %m", name);
    file = &drive->files[drive->file_count++];
    *file = (struct file){.inode = status.st_ino, .bytes = (uint64_t)status.st_size};
    snprintf(file->names[0], NAME_BYTES, "%s", name);
    return file;
}

static void add_name(struct file *file, const char *name)
{
    REQUIRE(file->renames + 1 < MAX_NAMES && strlen(name) < NAME_BYTES, "no room for %s", name);
    snprintf(file->names[++file->renames], NAME_BYTES, "%s", name);
    file->has_failed = false;
}

static void sync_names(void)
{
    for (uint32_t i = drive->file_count; i-- > 0;) {
        struct file *file = &drive->files[i];
        memmove(file->names[0], present_name(file), NAME_BYTES);
        file->renames = 0;
        if (file->names[0][0] == '\0') {
            drive_mark((struct extent){file->inode, 0, UINT32_MAX}, SYNCED);
            unlink(link_path(file->inode).text);
            *file = drive->files[--drive->file_count];
        }
    }
}

void drive_format(void)
{
    if (drive == NULL)
        drive = process_share(sizeof *drive);
    for (uint32_t i = 0; i < drive->file_count; i++)
        unlink(link_path(drive->files[i].inode).text);
    drive->file_count = drive->block_count = 0;
}

uint64_t drive_used_bytes(void)
{
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < drive->file_count; i++)
        bytes += *present_name(&drive->files[i]) != '\0' ? drive->files[i].bytes : 0;
    return bytes;
}

int drive_create(int dir_fd, const char *name, uint64_t bytes, const struct ownership *ownership)
{
    int fd = openat(dir_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, ownership->mode);
    if (fd < 0)
        return -errno;
    REQUIRE(ftruncate(fd, (off_t)bytes) == 0, "cannot create %s: %m", name);
    close(fd);

    struct file *file = file_named(dir_fd, name);
    REQUIRE(file != NULL, "%s has vanished", name);
    file->is_unfinished = true;
    file->names[0][0] = '\0';
    add_name(file, name);
    return 0;
}

void drive_finish_creating(int dir_fd, const char *name)
{
    struct file *file = file_named(dir_fd, name);
    if (file != NULL)
        file->is_unfinished = false;
}

int drive_rename(int dir_fd, const char *from, const char *to)
{
    struct file *file = file_named(dir_fd, from);
    if (file == NULL || renameat2(dir_fd, from, dir_fd, to, RENAME_NOREPLACE) < 0)
        return -errno;
    add_name(file, to);
    return 0;
}

int drive_remove(int dir_fd, const char *name)
{
    struct file *file = file_named(dir_fd, name);
    if (file == NULL || unlinkat(dir_fd, name, 0) < 0)
        return -errno;
    add_name(file, "");
    return 0;
}

/* Their contents ---------------------------------------------------------- */

static void remember_block(int fd, ino_t inode, uint64_t offset)
{
    for (uint32_t i = 0; i < drive->block_count; i++) {
        if (drive->blocks[i].inode == inode && drive->blocks[i].offset == offset)
            return;
    }
    REQUIRE(drive->block_count < MAX_BLOCKS, "%d blocks are unsynced", MAX_BLOCKS);
    struct unsynced_block *block = &drive->blocks[drive->block_count++];
    *block = (struct unsynced_block){.inode = inode, .offset = offset};
    REQUIRE(pread(fd, block->old, sizeof block->old, (off_t)offset) >= 0, "cannot read: %m");
}

void drive_write(struct extent extent, const void *data)
{
    const struct file *file = file_with_inode(extent.inode);
    if (file == NULL)
        return;
    REQUIRE(extent.offset + extent.bytes <= file->bytes, "a write passes the end of %s",
            present_name(file));
    int fd = open_inode(extent.inode);
    for (uint32_t done = 0; done < extent.bytes; done += DISK_BLOCK_BYTES)
        remember_block(fd, extent.inode, extent.offset + done);
    write_whole(fd, data, extent.bytes, extent.offset);
    close(fd);
}

void drive_mark(struct extent extent, enum durability durability)
{
    for (uint32_t i = drive->block_count; i-- > 0;) {
        struct unsynced_block *block = &drive->blocks[i];
        if (block->inode != extent.inode || block->offset - extent.offset >= extent.bytes)
            continue;
        if (durability == SYNCED)
            *block = drive->blocks[--drive->block_count];
        else
            block->is_abandoned = durability == ABANDONED;
    }
    struct file *file = file_with_inode(extent.inode);
    if (file != NULL && durability == ABANDONED)
        file->has_failed = true;
}

void drive_sync(int fd)
{
    struct stat status;
    struct stat log;
    REQUIRE(fstat(fd, &status) == 0, "cannot sync: %m");
    if (stat(log_path("").text, &log) == 0 && log.st_ino == status.st_ino)
        sync_names();

    struct file *file = file_with_inode(status.st_ino);
    if (file != NULL)
        file->is_unfinished = false;
    for (uint32_t i = drive->block_count; i-- > 0;) {
        if (drive->blocks[i].inode == status.st_ino && !drive->blocks[i].is_abandoned)
            drive->blocks[i] = drive->blocks[--drive->block_count];
    }
}

bool drive_has_failed(ino_t inode)
{
    const struct file *file = file_with_inode(inode);
    return file != NULL && file->has_failed;
}

/* Losing power ------------------------------------------------------------ */

static void tear_blocks(uint64_t *random)
{
    /* Out of 64. The extremes matter: a write that is whole, or short of a single sector. */
    static const uint32_t loss_rates[] = {0, 0, 1, 4, 32, 60, 64};
    uint32_t loss_rate = loss_rates[random_below(random, sizeof loss_rates / sizeof *loss_rates)];
    bool leaves_garbage = random_one_in(random, 2);

    for (uint32_t i = 0; i < drive->block_count; i++) {
        const struct unsynced_block *block = &drive->blocks[i];
        int fd = open_inode(block->inode);
        for (uint32_t at = 0; at < DISK_BLOCK_BYTES; at += SECTOR_BYTES) {
            if (random_below(random, 64) >= loss_rate)
                continue;
            uint64_t sector[SECTOR_BYTES / sizeof(uint64_t)];
            memcpy(sector, block->old + at, sizeof sector);
            if (leaves_garbage && random_one_in(random, 2)) {
                for (size_t word = 0; word < sizeof sector / sizeof *sector; word++)
                    sector[word] = random_next(random);
            }
            write_whole(fd, sector, sizeof sector, block->offset + at);
        }
        close(fd);
    }
    drive->block_count = 0;
}

static void cut_short(struct file *file, uint64_t *random)
{
    uint64_t blocks = file->bytes / DISK_BLOCK_BYTES;
    file->bytes =
        random_one_in(random, 3) ? 0 : random_below(random, blocks + 1) * DISK_BLOCK_BYTES;
    file->is_unfinished = false;
    REQUIRE(truncate(link_path(file->inode).text, (off_t)file->bytes) == 0, "cannot truncate: %m");
}

/* A name that another file has taken cannot still be this one's, so it goes on to its next. */
static void link_some_name(struct file *file, uint64_t *random)
{
    uint32_t chosen = random_below(random, file->renames + 1);
    while (file->names[chosen][0] != '\0' &&
           link(link_path(file->inode).text, log_path(file->names[chosen]).text) < 0) {
        REQUIRE(errno == EEXIST, "cannot link %s: %m", file->names[chosen]);
        if (chosen++ == file->renames) {
            /* Its last name is still an older file's, so it never got that. */
            file->names[--chosen][0] = '\0';
        }
    }
    file->renames = chosen;
}

void drive_lose_power(uint64_t *random)
{
    tear_blocks(random);
    for (uint32_t i = 0; i < drive->file_count; i++) {
        struct file *file = &drive->files[i];
        if (file->is_unfinished)
            cut_short(file, random);
        if (file->renames > 0 && *present_name(file) != '\0')
            unlink(log_path(present_name(file)).text);
        file->has_failed = false;
    }
    for (uint32_t i = 0; i < drive->file_count; i++) {
        if (drive->files[i].renames > 0)
            link_some_name(&drive->files[i], random);
    }
    sync_names();
}
