/*
 * Configuring, starting and stopping iox-roudi.
 *
 * It is killed and tidied up after, rather than asked to stop. Asked, it signals the pids of
 * its clients, which are gone by then, and aborts.
 */
#include "roudi.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define START_TIMEOUT_NS (20 * SECOND_NS)

static pid_t daemon_pid;
static bool daemon_serves;

static int write_config(const char *path, size_t chunk_bytes, size_t chunk_count)
{
    FILE *file = fopen(path, "we");
    if (!file)
        return -1;
    fprintf(file, "[general]\nversion = 1\n[[segment]]\n[[segment.mempool]]\n");
    fprintf(file, "size = %zu\ncount = %zu\n", chunk_bytes, chunk_count);
    return fclose(file);
}

static bool log_says_ready(int log_fd)
{
    char text[4096];
    ssize_t length = pread(log_fd, text, sizeof text - 1, 0);
    text[length > 0 ? length : 0] = '\0';
    return strstr(text, "RouDi is ready for clients") != NULL;
}

static int start_and_await(struct run *run, const char *config, int log_fd)
{
    daemon_pid = fork_bound();
    if (daemon_pid < 0)
        return run_fail(run, "fork: %s", strerror(errno));
    if (daemon_pid == 0) {
        /* Out of Ctrl-C's reach, which would ask it to stop. */
        setpgid(0, 0);
        dup2(log_fd, STDOUT_FILENO);
        dup2(log_fd, STDERR_FILENO);
        execlp("iox-roudi", "iox-roudi", "--config-file", config, "--monitoring-mode", "off",
               "--log-level", "error", (char *)NULL);
        _exit(1);
    }

    int64_t deadline_ns = now_ns() + START_TIMEOUT_NS;
    while (!log_says_ready(log_fd)) {
        if (child_has_ended(daemon_pid) || now_ns() > deadline_ns)
            return run_fail(run, "iox-roudi did not start: it must be on PATH, have room in "
                                 "/dev/shm, and be the only one running");
        usleep(2000);
    }
    daemon_serves = true;
    return 0;
}

int roudi_start(struct run *run, size_t chunk_bytes, size_t chunk_count)
{
    char config[PATH_MAX];
    char log[PATH_MAX];
    snprintf(config, sizeof config, "%s/roudi.toml", run->dir);
    snprintf(log, sizeof log, "%s/roudi.log", run->dir);

    if (write_config(config, chunk_bytes, chunk_count) != 0)
        return run_fail(run, "%s: %s", config, strerror(errno));
    int log_fd = open(log, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (log_fd < 0)
        return run_fail(run, "%s: %s", log, strerror(errno));

    int rc = start_and_await(run, config, log_fd);
    close(log_fd);
    return rc;
}

/* The daemon's lock goes last: until then, these names can belong to no other daemon. */
static void remove_daemon_files(void)
{
    const struct group *group = getgrgid(getegid());
    if (group)
        shm_unlink(group->gr_name); /* The pool of chunks. */
    shm_unlink("iceoryx_mgmt");
    unlink(ICEORYX_DIR "roudi");
    unlink(ICEORYX_DIR "roudi.lock");
    unlink(ICEORYX_DIR "iox-unique-roudi.lock");
}

void roudi_stop(void)
{
    if (daemon_serves)
        remove_daemon_files();
    if (daemon_pid > 0)
        child_kill_and_reap(daemon_pid);
    daemon_pid = 0;
    daemon_serves = false;
}
