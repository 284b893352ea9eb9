/* Passing a handler's standard error on to ours, and remembering how it ended. */
#ifndef CLI_WORK_STDERR_H
#define CLI_WORK_STDERR_H

#include <poll.h>
#include <ringlane/jobs.h>
#include <stdbool.h>

enum {
    /* Leaves room in a reason for how the handler ended. */
    STDERR_TAIL_BYTES = RLQ_MAX_REASON_BYTES - 100
};

struct relay {
    int fd; /* The pipe's end, which does not block; -1 once it is closed. */
    size_t held_bytes, passed_bytes;
    char held[65536];
    size_t tail_bytes;
    char tail[STDERR_TAIL_BYTES];
};

/* Starts afresh. Returns the descriptor for the handler to write to, or a negative errno. */
int relay_open(struct relay *relay);

void relay_close(struct relay *relay);

/* What to wait for before relay_step(). */
struct pollfd relay_awaits(const struct relay *relay);

/* Read or write once. It blocks only briefly, even if nobody reads our standard error. */
void relay_step(struct relay *relay);

/* Whether all that has been written so far is passed on. */
bool relay_is_drained(const struct relay *relay);

/* The last bytes as a string, without a partial first character or trailing white space. */
void relay_tail(const struct relay *relay, char out[STDERR_TAIL_BYTES + 1]);

#endif
