/* Choosing a server's port, starting it, waiting for it and ending it. */
#include "server.h"

#include "run.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define START_TIMEOUT_NS (60 * SECOND_NS)
#define QUOTED_BYTES 300

const char *server_absence(const char *program)
{
    return access(program, X_OK) == 0 ? NULL : "its server is not installed";
}

int run_write_file(struct run *run, const char *dir, const char *name, const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;

    snprintf(path, sizeof path, "%s/%s", dir, name);
    FILE *file = fopen(path, "we");
    va_start(arguments, format);
    if (file)
        vfprintf(file, format, arguments);
    va_end(arguments);
    return file && fclose(file) == 0 ? 0 : run_fail(run, "%s: %s", path, strerror(errno));
}

static struct sockaddr_in loopback_address(uint16_t port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

int server_reserve(struct server *server, struct run *run)
{
    struct sockaddr_in address = loopback_address(0);
    socklen_t length = sizeof address;

    *server = (struct server){.port_fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    if (server->port_fd < 0 || bind(server->port_fd, (struct sockaddr *)&address, length) < 0 ||
        getsockname(server->port_fd, (struct sockaddr *)&address, &length) < 0)
        return run_fail(run, "cannot find a free port: %s", strerror(errno));
    server->port = ntohs(address.sin_port);
    snprintf(server->port_text, sizeof server->port_text, "%u", server->port);
    return 0;
}

static void release_port(struct server *server)
{
    if (server->port_fd > 0)
        close(server->port_fd);
    server->port_fd = 0;
}

int server_connect(const struct server *server)
{
    const struct sockaddr_in address = loopback_address(server->port);
    const int on = 1;

    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    if (setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0 &&
        connect(fd, (const struct sockaddr *)&address, sizeof address) == 0)
        return fd;
    int error = errno;
    close(fd);
    errno = error;
    return -1;
}

static int fail_with_output(struct run *run, const char *program, int output_fd)
{
    char text[QUOTED_BYTES + 1] = "";
    off_t end = lseek(output_fd, 0, SEEK_END);
    ssize_t length =
        pread(output_fd, text, QUOTED_BYTES, end > QUOTED_BYTES ? end - QUOTED_BYTES : 0);

    /* One line of ASCII suits both the table and JSON. */
    for (ssize_t i = 0; i < length; i++)
        if (text[i] < ' ' || text[i] > '~')
            text[i] = ' ';
    return run_fail(run, "%s did not start: %s", program, text);
}

static int await_port(const struct server *server)
{
    const int64_t start_ns = now_ns();
    const int64_t deadline_ns = start_ns + START_TIMEOUT_NS;

    while (!child_has_ended(server->pid) && !interruption() && now_ns() < deadline_ns) {
        int fd = server_connect(server);
        if (fd >= 0)
            return close(fd);
        /* In proportion, so that a quick start can be timed and a slow one is not disturbed. */
        sleep_ns((now_ns() - start_ns) / 50);
    }
    return -1;
}

int server_start(struct server *server, struct run *run, const char *dir, const char *const *argv,
                 const char *const *environment)
{
    int output_fd = memfd_create("server output", MFD_CLOEXEC);
    if (output_fd < 0)
        return run_fail(run, "memfd_create: %s", strerror(errno));

    release_port(server);
    server->pid = fork_bound();
    if (server->pid == 0) {
        /* Away from the terminal, so that Ctrl-C reaches the harness alone. */
        setsid();
        dup2(output_fd, STDOUT_FILENO);
        dup2(output_fd, STDERR_FILENO);
        if (chdir(dir) == 0)
            execve(argv[0], (char *const *)argv, (char *const *)environment);
        perror(argv[0]);
        _exit(1);
    }

    int rc = 0;
    if (server->pid < 0)
        rc = run_fail(run, "fork: %s", strerror(errno));
    else if (await_port(server) < 0)
        rc = fail_with_output(run, argv[0], output_fd);
    close(output_fd);
    return rc;
}

void server_stop(struct server *server)
{
    release_port(server);
    if (server->pid > 0)
        child_kill_and_reap(server->pid);
    server->pid = 0;
}

struct server run_server;

int run_server_start(struct run *run, const char *const *argv)
{
    if (run_server.port_fd <= 0 && server_reserve(&run_server, run) < 0)
        return -1;
    run->server = &run_server;
    return server_start(&run_server, run, run->dir, argv, (const char *[]){NULL});
}

void run_server_stop(struct run *run)
{
    (void)run;
    server_stop(&run_server);
}
