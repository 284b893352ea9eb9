#include "ipc/lock_file.h"

#include "ipc/error.h"
#include "ipc/files.h"

#include <pthread.h>
#include <unistd.h>

/* Held across fork(), so that a child never has a descriptor that is not in the list. */
static pthread_mutex_t open_files_mutex = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, lock_file) open_files;

static void lock_list(void)
{
    pthread_mutex_lock(&open_files_mutex);
}

static void unlock_list(void)
{
    pthread_mutex_unlock(&open_files_mutex);
}

static void disown_in_child(void)
{
    struct lock_file *file;
    LIST_FOREACH (file, &open_files, link) {
        close(file->fd);
        file->fd = -1;
        file->inherited = true;
    }
    LIST_INIT(&open_files);
    unlock_list();
}

static void watch_forks(void)
{
    pthread_atfork(lock_list, unlock_list, disown_in_child);
}

int lock_file_open(struct lock_file *file, int dir_fd, const char *name, int flags)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);

    int rc = 0;
    lock_list();
    file->inherited = false;
    file->fd = fd_above_stdio(openat(dir_fd, name, flags | O_RDWR | O_NOFOLLOW | O_CLOEXEC, 0600));
    if (file->fd < 0)
        rc = fail_errno("cannot open the store's file '%s'", name);
    else
        LIST_INSERT_HEAD(&open_files, file, link);
    unlock_list();
    return rc;
}

void lock_file_close(struct lock_file *file)
{
    if (file->fd < 0)
        return;

    /* A child that is still inside fork() or posix_spawn() shares the description. */
    fcntl(file->fd, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});

    lock_list();
    LIST_REMOVE(file, link);
    close(file->fd);
    file->fd = -1;
    unlock_list();
}

int lock_try(int fd, uint32_t byte, short type)
{
    struct flock lock = {.l_type = type, .l_start = byte, .l_len = 1};
    if (fcntl(fd, F_OFD_SETLK, &lock) == 0)
        return 0;
    return errno == EAGAIN ? -EAGAIN : fail_errno("the store's file system refuses locks");
}

int lock_within(int fd, uint32_t byte, int64_t patience_ns)
{
    int64_t deadline_ns = now_ns() + patience_ns;
    int rc;
    while ((rc = lock_try(fd, byte, F_WRLCK)) == -EAGAIN && now_ns() <= deadline_ns)
        sleep_ns(MILLISECOND);
    return rc;
}

bool lock_is_held(int fd, uint32_t first_byte, uint32_t count)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = first_byte, .l_len = count};
    return fcntl(fd, F_OFD_GETLK, &lock) < 0 || lock.l_type != F_UNLCK;
}
