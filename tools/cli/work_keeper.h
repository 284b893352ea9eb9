/*
 * A keeper is a process that runs the handlers of one slot, and kills them when the
 * worker goes, however it goes. It never opens the store, and has a session of its
 * own, so that signals from a terminal or to the worker's group pass it by.
 *
 * Over a stream socket, the worker sends a request, the variables and the body. The
 * keeper answers with an outcome once no process of that job is left.
 */
#ifndef CLI_WORK_KEEPER_H
#define CLI_WORK_KEEPER_H

#include "work_stderr.h"

#include <stdnoreturn.h>

struct handler {
    char **command;
    int64_t timeout_ns; /* Or RLQ_FOREVER. */
};

struct request {
    size_t variables_bytes;
    size_t body_bytes;
};

struct outcome {
    int start_error; /* An errno if the handler never ran, and then the rest means nothing. */
    int wait_status;
    bool timed_out;
    char stderr_tail[STDERR_TAIL_BYTES + 1];
};

/* Become a keeper, until the other end of `socket_fd` closes. */
noreturn void keeper_run(int socket_fd, const struct handler *handler);

#endif
