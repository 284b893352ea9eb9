#include "ipc/doorbell.h"

#include "ipc/error.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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
        fd = fd_above_stdio(openat(dir_fd, name.text, OPEN_FLAGS));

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

static int remove_if_dead(int dir_fd, const char *name, void *clients)
{
    uint64_t id = strtoull(name + strlen(DOORBELL_PREFIX), NULL, 16);
    if (clients == NULL || !client_is_alive(clients, bit_field(id, 32, 32)))
        doorbell_remove(dir_fd, id);
    return 0;
}

void doorbells_reap(int dir_fd, struct client_table *clients)
{
    (void)directory_scan(dir_fd, DOORBELL_PREFIX, remove_if_dead, clients);
}

void doorbell_ring(int dir_fd, uint64_t id)
{
    struct name name = name_of(id);
    int fd = fd_above_stdio(openat(dir_fd, name.text, OPEN_FLAGS));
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
