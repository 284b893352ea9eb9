/*
 * Serve several queues from an epoll loop, beside another descriptor: here a
 * signalfd, which ends the loop on SIGINT or SIGTERM.
 *
 *     cc event_loop.c -o event_loop $(pkg-config --cflags --libs ringlane)
 *     ./event_loop orders alerts &
 *     ringlane put alerts "disk full"
 */
#include <errno.h>
#include <ringlane/poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum {
    MAX_EVENTS = 16
};

/* Exiting without closing is safe: whatever we hold is delivered again. */
static void check_ringlane(int rc)
{
    if (rc < 0) {
        fprintf(stderr, "event_loop: %s\n", rlq_last_error());
        exit(1);
    }
}

static int check_system(int result, const char *call)
{
    if (result < 0) {
        perror(call);
        exit(1);
    }
    return result;
}

static void handle_message(rlq_queue *queue, const char *name)
{
    rlq_message message;
    int rc = rlq_take(queue, 0, &message);
    if (rc == -EAGAIN) /* Another consumer was quicker. */
        return;
    check_ringlane(rc);
    printf("%s: %.*s\n", name, (int)message.size, (const char *)message.data);
    check_system(fflush(stdout), "fflush");
    check_ringlane(rlq_ack(queue, &message));
}

/* One turn only. The descriptor stays readable while there is more, so nothing starves. */
static void handle_queues(rlq_poller *poller)
{
    rlq_poll_event events[MAX_EVENTS];
    size_t count;
    int rc = rlq_poller_wait(poller, 0, events, MAX_EVENTS, &count);
    if (rc == -EAGAIN) /* It woke us to do its housekeeping. */
        return;
    check_ringlane(rc);
    for (size_t i = 0; i < count; i++)
        handle_message(events[i].queue, events[i].context);
}

static int open_stop_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    return check_system(signalfd(-1, &signals, SFD_CLOEXEC), "signalfd");
}

static void watch(int epoll_fd, int fd)
{
    struct epoll_event event = {.events = EPOLLIN, .data.fd = fd};
    check_system(epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &event), "epoll_ctl");
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        fprintf(stderr, "Usage: event_loop QUEUE...\n");
        return 2;
    }
    int signal_fd = open_stop_signals();

    rlq_store *store;
    rlq_poller *poller;
    check_ringlane(rlq_open(NULL, NULL, &store));
    check_ringlane(rlq_poller_open(store, &poller));
    const rlq_queue_options options = {.struct_size = sizeof options, .flags = RLQ_QUEUE_MEMORY};
    for (int i = 1; i < argc; i++) {
        rlq_queue *queue;
        check_ringlane(rlq_queue_open(store, argv[i], &options, &queue));
        check_ringlane(rlq_poller_add(poller, queue, RLQ_POLL_MESSAGE, argv[i]));
    }

    int epoll_fd = check_system(epoll_create1(EPOLL_CLOEXEC), "epoll_create1");
    watch(epoll_fd, signal_fd);
    watch(epoll_fd, rlq_poller_fd(poller));
    for (;;) {
        struct epoll_event event;
        int ready = epoll_wait(epoll_fd, &event, 1, -1);
        if (ready < 0 && errno == EINTR)
            continue;
        check_system(ready, "epoll_wait");
        if (event.data.fd == signal_fd)
            break;
        handle_queues(poller);
    }

    close(epoll_fd);
    close(signal_fd);
    rlq_close(store); /* Closes the poller and the queues too. */
    return 0;
}
