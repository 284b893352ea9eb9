#include "ipc/files.h"

#include "ipc/crash_point.h"
#include "ipc/error.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int fd_above_stdio(int fd)
{
    if (fd < 0 || fd > STDERR_FILENO)
        return fd;
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(fd);
    return moved;
}

int file_set_ownership(int fd, const char *name, const struct ownership *ownership)
{
    /* Only root can give a file away. For anyone else, the group lets the owner in. */
    uid_t owner = geteuid() == 0 ? ownership->owner : (uid_t)-1;
    gid_t group = ownership_has_group(ownership) ? ownership->group : (gid_t)-1;
    if (fchown(fd, owner, group) < 0)
        return fail_errno("cannot give %s to the store's owner and group, of which you must be a "
                          "member",
                          name);
    if (fchmod(fd, ownership->mode) < 0)
        return fail_errno("cannot set the mode of %s", name);
    return 0;
}

ssize_t file_read(int dir_fd, const char *name, void *contents, size_t size)
{
    int fd = openat(dir_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return fail_errno("cannot open the file '%s'", name);

    ssize_t length = read(fd, contents, size);
    if (length < 0)
        length = fail_errno("cannot read the file '%s'", name);
    close(fd);
    return length;
}

int file_replace(int dir_fd, const char *name, const void *contents, size_t size,
                 const struct ownership *ownership)
{
    char temporary[NAME_MAX + 1];
    (void)snprintf(temporary, sizeof temporary, "%s.new", name);
    unlinkat(dir_fd, temporary, 0); /* Left by a writer that died. */

    int fd =
        fd_above_stdio(openat(dir_fd, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (fd < 0)
        return fail_errno("cannot create the store's file '%s'", name);

    int rc = file_set_ownership(fd, name, ownership);
    CRASH_POINT("file.created");
    errno = ENOSPC; /* What a short write means. */
    if (rc == 0 && (write(fd, contents, size) != (ssize_t)size || fsync(fd) < 0 ||
                    renameat(dir_fd, temporary, dir_fd, name) < 0 || fsync(dir_fd) < 0))
        rc = fail_errno("cannot write the store's file '%s'", name);

    close(fd);
    if (rc < 0)
        unlinkat(dir_fd, temporary, 0);
    return rc;
}

int directory_make(const char *path, mode_t parent_mode)
{
    char prefix[PATH_MAX];
    size_t length = strlen(path);
    if (length >= sizeof prefix)
        return fail(ENAMETOOLONG, "the store's path is longer than %d bytes", PATH_MAX - 1);

    for (size_t end = 1; end <= length; end++) {
        if (path[end] != '/' && path[end] != '\0')
            continue;
        memcpy(prefix, path, end);
        prefix[end] = '\0';

        /* The chmod undoes the umask. */
        mode_t mode = end + strspn(path + end, "/") == length ? 0700 : parent_mode;
        if (mkdir(prefix, mode) == 0 ? chmod(prefix, mode) < 0 : errno != EEXIST)
            return fail_errno("cannot create the directory %s", prefix);
    }
    return 0;
}

int directory_scan(int dir_fd, const char *prefix,
                   int (*visit)(int dir_fd, const char *name, void *context), void *context)
{
    int fd = openat(dir_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    if (directory == NULL) {
        int rc = fail_errno("cannot list a directory");
        if (fd >= 0)
            close(fd);
        return rc;
    }

    int rc = 0;
    for (struct dirent *entry; rc == 0 && (entry = readdir(directory)) != NULL;) {
        if (strncmp(entry->d_name, prefix, strlen(prefix)) == 0)
            rc = visit(dir_fd, entry->d_name, context);
    }
    closedir(directory);
    return rc;
}
