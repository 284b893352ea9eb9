/* Stopping cleanly on SIGINT and SIGTERM. */
#ifndef CLI_STOP_H
#define CLI_STOP_H

#include <ringlane/ringlane.h>
#include <stdbool.h>

/* From now on these signals interrupt system calls and set stop_requested(). */
void stop_catch_signals(void);

/* Make them cancel the waits of `queue` too. Pass NULL before closing it. */
void stop_watch_queue(rlq_queue *queue);

bool stop_requested(void);

/* A second has passed since the request, or it was repeated: finish nothing more. */
bool stop_overdue(void);

/* Die of the signal that was caught, if any, so that a calling shell stops as well. */
void stop_die_if_requested(void);

#endif
