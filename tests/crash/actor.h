/* An actor is a process that the ledger knows by number, and knows to be alive or not. */
#ifndef TESTS_CRASH_ACTOR_H
#define TESTS_CRASH_ACTOR_H

#include "ipc/base.h"

#include <sys/types.h>

struct actor {
    pid_t pid;
    uint32_t number;
};

/* As process_fork(): the pid is 0 in the child. */
struct actor actor_fork(void);

uint32_t actor_self(void);

/* Must come before the kill, since others may be given its messages at once. */
void actor_doom(uint32_t number);

void actor_kill(struct actor actor);

/* Waits until it stops or is killed, and returns the signal; or 0, once it has succeeded. */
int actor_next_signal(struct actor actor);

/* The same, but requires that result. */
void actor_await(struct actor actor, int signal_number);

/* Resumes a stopped actor, and requires that it goes on to succeed. */
void actor_finish(struct actor actor);

#endif
