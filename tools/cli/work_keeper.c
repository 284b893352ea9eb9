/* The keeper's side of the socket: one job at a time, from its request to its outcome. */
#include "work_keeper.h"

#include "clock.h"
#include "report.h"
#include "work_process.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* For what a handler leaves behind, such as a tee that has yet to flush. */
#define STRAGGLER_GRACE_NS SECOND_NS

struct keeper {
    int socket_fd;
    int child_signal_fd;
    int64_t timeout_ns;
    struct launcher launcher;
    struct relay relay;
    struct outcome outcome;
};

static noreturn void leave(void)
{
    kill_descendants();
    _exit(0);
}

static void receive(const struct keeper *keeper, void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = recv(keeper->socket_fd, (char *)data + done, size - done, 0);
        if (got <= 0)
            leave();
        done += (size_t)got;
    }
}

/*
 * Returns a file that holds the body, or a negative errno. Unlike a pipe, it cannot
 * block, and cannot end early because the worker died.
 */
static int receive_body(const struct keeper *keeper, size_t size)
{
    static char chunk[256 * 1024];
    int fd = memfd_create("ringlane-job", MFD_CLOEXEC);
    int error = fd < 0 ? errno : 0;
    for (size_t offset = 0; offset < size; offset += sizeof chunk) {
        size_t length = MIN(size - offset, sizeof chunk);
        receive(keeper, chunk, length);
        for (size_t done = 0; done < length && error == 0;) {
            ssize_t written = pwrite(fd, chunk + done, length - done, (off_t)(offset + done));
            error = written < 0 ? errno : 0;
            done += (size_t)written;
        }
    }
    if (error != 0 && fd >= 0)
        close(fd);
    return error != 0 ? -error : fd;
}

/* Waits for the next job. Returns its handler's pid, or a negative errno. */
static pid_t start_job(struct keeper *keeper)
{
    struct request request;
    receive(keeper, &request, sizeof request);
    char *variables = must(malloc(request.variables_bytes));
    receive(keeper, variables, request.variables_bytes);

    int body_fd = receive_body(keeper, request.body_bytes);
    int stderr_fd = body_fd < 0 ? body_fd : relay_open(&keeper->relay);
    pid_t pid = stderr_fd;
    if (stderr_fd >= 0) {
        pid = launcher_start(&keeper->launcher, body_fd, stderr_fd, variables,
                             request.variables_bytes);
        close(stderr_fd);
    }
    if (body_fd >= 0)
        close(body_fd);
    free(variables);
    return pid;
}

/* Relays standard error for one step. Returns whether a child has ended. */
static bool await_event(struct keeper *keeper, int64_t deadline_ns)
{
    struct pollfd watched[] = {
        {.fd = keeper->socket_fd, .events = POLLIN},
        {.fd = keeper->child_signal_fd, .events = POLLIN},
        relay_awaits(&keeper->relay),
    };
    poll_until(watched, 3, deadline_ns);
    if (watched[0].revents) /* The worker sends nothing during a job, so it has gone. */
        leave();
    if (watched[2].revents)
        relay_step(&keeper->relay);
    struct signalfd_siginfo info;
    return watched[1].revents && read(keeper->child_signal_fd, &info, sizeof info) > 0;
}

/* Returns when the handler and all its descendants have ended. */
static void supervise(struct keeper *keeper, pid_t handler)
{
    int64_t deadline_ns = deadline_after(keeper->timeout_ns);
    do {
        if (!await_event(keeper, deadline_ns))
            continue;
        int status;
        pid_t ended;
        while ((ended = waitpid(-1, &status, WNOHANG)) > 0) {
            if (ended == handler) {
                handler = 0;
                keeper->outcome.wait_status = status;
                deadline_ns = MIN(deadline_ns, deadline_after(STRAGGLER_GRACE_NS));
            }
        }
        if (ended < 0)
            return;
    } while (now_ns() < deadline_ns);

    keeper->outcome.timed_out = handler != 0;
    kill_descendants();
}

static void run_job(struct keeper *keeper)
{
    keeper->outcome = (struct outcome){0};
    pid_t handler = start_job(keeper);
    if (handler > 0) {
        supervise(keeper, handler);
        while (!relay_is_drained(&keeper->relay))
            await_event(keeper, NEVER_NS);
        relay_tail(&keeper->relay, keeper->outcome.stderr_tail);
    }
    keeper->outcome.start_error = handler < 0 ? -handler : *keeper->launcher.exec_error;
    relay_close(&keeper->relay);
}

void keeper_run(int socket_fd, const struct handler *handler)
{
    static struct keeper keeper = {.relay.fd = -1};
    keeper.socket_fd = socket_fd;
    keeper.timeout_ns = handler->timeout_ns;

    /* Neither a signal to the worker's group nor one to every "ringlane" may end us first. */
    setsid();
    prctl(PR_SET_NAME, "rlq-keeper");
    sigset_t signals;
    sigfillset(&signals);
    sigdelset(&signals, SIGALRM); /* The relay's. */
    sigprocmask(SIG_SETMASK, &signals, NULL);

    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    keeper.child_signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
    int rc =
        keeper.child_signal_fd < 0 ? -errno : launcher_init(&keeper.launcher, handler->command);
    if (rc < 0) {
        say_cannot_run(handler->command, -rc);
        _exit(STATUS_FAILED);
    }
    do
        run_job(&keeper);
    while (send(socket_fd, &keeper.outcome, sizeof keeper.outcome, 0) > 0);
    leave();
}
