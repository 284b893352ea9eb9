#include "tests/crash/steady_log.h"

#include "core/wal/disk.h"

#include <pthread.h>

static bool writes_fail;

struct disk_writer *__real_disk_writer_new(bool wants_io_uring);
int __real_disk_write_end(struct disk_writer *writer);

void steady_log_fail_writes(bool fails)
{
    writes_fail = fails;
}

int __wrap_pthread_create(const pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*run)(void *argument), void *argument)
{
    (void)thread, (void)attributes, (void)run, (void)argument;
    return EAGAIN;
}

struct disk_writer *__wrap_disk_writer_new(bool wants_io_uring)
{
    (void)wants_io_uring;
    return __real_disk_writer_new(false);
}

int __wrap_disk_write_end(struct disk_writer *writer)
{
    int rc = __real_disk_write_end(writer);
    return writes_fail ? -EIO : rc;
}
