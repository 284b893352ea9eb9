/* A slow reader of our standard error slows the handler, but never its timeout or its kill. */
#include "work_stderr.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/time.h>
#include <unistd.h>

enum {
    LONGEST_WRITE_US = 20 * 1000
};

int relay_open(struct relay *relay)
{
    int ends[2];
    relay->fd = -1;
    relay->held_bytes = relay->passed_bytes = relay->tail_bytes = 0;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    relay->fd = ends[0];
    return ends[1];
}

void relay_close(struct relay *relay)
{
    if (relay->fd >= 0)
        close(relay->fd);
    relay->fd = -1;
}

static bool is_holding(const struct relay *relay)
{
    return relay->passed_bytes < relay->held_bytes;
}

struct pollfd relay_awaits(const struct relay *relay)
{
    return is_holding(relay) ? (struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}
                             : (struct pollfd){.fd = relay->fd, .events = POLLIN};
}

static void interrupt(int number)
{
    (void)number;
}

/* A timer, because O_NONBLOCK would affect everyone who shares our standard error. */
static ssize_t write_briefly(const char *data, size_t size)
{
    const struct timeval period = {.tv_usec = LONGEST_WRITE_US};
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = interrupt}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL);
    ssize_t written = write(STDERR_FILENO, data, size);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    return written;
}

static void pass_on(struct relay *relay)
{
    ssize_t written =
        write_briefly(relay->held + relay->passed_bytes, relay->held_bytes - relay->passed_bytes);
    if (written >= 0)
        relay->passed_bytes += (size_t)written;
    else if (errno != EINTR && errno != EAGAIN)
        relay->passed_bytes = relay->held_bytes; /* A lost log must not fail the job. */
}

static void extend_tail(struct relay *relay)
{
    size_t added = MIN(relay->held_bytes, sizeof relay->tail);
    size_t kept = MIN(relay->tail_bytes, sizeof relay->tail - added);
    memmove(relay->tail, relay->tail + relay->tail_bytes - kept, kept);
    memcpy(relay->tail + kept, relay->held + relay->held_bytes - added, added);
    relay->tail_bytes = kept + added;
}

void relay_step(struct relay *relay)
{
    if (is_holding(relay)) {
        pass_on(relay);
        return;
    }
    ssize_t size = read(relay->fd, relay->held, sizeof relay->held);
    if (size > 0) {
        relay->held_bytes = (size_t)size;
        relay->passed_bytes = 0;
        extend_tail(relay);
    } else if (size == 0 || errno != EAGAIN) {
        relay_close(relay);
    }
}

bool relay_is_drained(const struct relay *relay)
{
    int unread_bytes = 0;
    if (relay->fd >= 0)
        ioctl(relay->fd, FIONREAD, &unread_bytes);
    return !is_holding(relay) && unread_bytes == 0;
}

void relay_tail(const struct relay *relay, char out[STDERR_TAIL_BYTES + 1])
{
    size_t length = 0;
    for (size_t i = 0; i < relay->tail_bytes; i++) {
        bool continues_character = (relay->tail[i] & 0xc0) == 0x80;
        if (relay->tail[i] != '\0' && (length > 0 || !continues_character))
            out[length++] = relay->tail[i];
    }
    while (length > 0 && isspace((unsigned char)out[length - 1]))
        length--;
    out[length] = '\0';
}
