#include "ipc/doorbell.h"

#include "ipc/error.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* Opened for reading too, so that neither open nor write minds a missing reader. */
#define OPEN_FLAGS (O_RDWR | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC)

struct name {
    char text[sizeof DOORBELL_PREFIX + 16];
};

static struct name name_of(uint64_t id)
{
    struct name name;
    (void)snprintf(name.text, sizeof name.text, DOORBELL_PREFIX "%016" PRIx64, id);
    return name;
}

int doorbell_create(int dir_fd, uint64_t id, const struct ownership *ownership)
{
    struct name name = name_of(id);
    int fd = -1;
    /* The chmod undoes the umask. */
    if (mkfifoat(dir_fd, name.text, 0600) == 0 &&
        fchmodat(dir_fd, name.text, 0600, AT_SYMLINK_NOFOLLOW) == 0)
        fd = openat(dir_fd, name.text, OPEN_FLAGS);

    int rc = fd < 0 ? fail_errno("cannot create a FIFO in the store's directory")
                    : file_set_ownership(fd, name.text, ownership);
    if (rc == 0)
        return fd;
    if (fd >= 0)
        close(fd);
    doorbell_remove(dir_fd, id);
    return rc;
}

void doorbell_remove(int dir_fd, uint64_t id)
{
    struct name name = name_of(id);
    unlinkat(dir_fd, name.text, 0);
}

void doorbell_remove_client(int dir_fd, uint32_t client)
{
    char prefix[sizeof(struct name)];
    (void)snprintf(prefix, sizeof prefix, DOORBELL_PREFIX "%08" PRIx32, client);
    directory_remove_matching(dir_fd, prefix);
}

void doorbell_ring(int dir_fd, uint64_t id)
{
    struct name name = name_of(id);
    int fd = openat(dir_fd, name.text, OPEN_FLAGS);
    if (fd < 0)
        return;

    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode))
        doorbell_ring_fd(fd);
    close(fd);
}

void doorbell_ring_fd(int fd)
{
    int saved_errno = errno;
    if (write(fd, "", 1) < 0) /* A full FIFO is ringing already. */
        errno = saved_errno;
}

void doorbell_silence(int fd)
{
    char bytes[256];
    while (read(fd, bytes, sizeof bytes) == (ssize_t)sizeof bytes)
        continue;
}
