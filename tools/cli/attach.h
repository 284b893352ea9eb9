/* Opening the store and the queue that a call names, and leaving them with all on disk. */
#ifndef CLI_ATTACH_H
#define CLI_ATTACH_H

#include "command.h"

#include <ringlane/ringlane.h>

/* Opens a store that exists. Returns as rlq_open() does. */
int attach_store(const struct call *call, rlq_store **out);

/* True unless the queue is known to be a memory queue. */
bool is_durable(rlq_store *store, const char *name);

/* A queue handle whose waits SIGINT and SIGTERM cancel. */
struct attachment {
    rlq_store *store;
    rlq_queue *queue;
    bool is_durable; /* This queue, or the second one. */
};

/*
 * Open the call's queue, waiting up to *wait_ns for it and its store to appear,
 * and lower *wait_ns by the time that took. A failure is reported, and leaves
 * nothing open.
 */
enum status attach_queue(const struct call *call, int64_t *wait_ns, struct attachment *out);

/* The same, with no wait. */
enum status attach_queue_now(const struct call *call, struct attachment *out);

/* The same, but create the store and a durable queue if they are missing. */
enum status attach_or_create_queue(const struct call *call, struct attachment *out);

/* Also open the queue that the call names second. A failure is reported, and closes nothing. */
enum status attach_second_queue(const struct call *call, struct attachment *attachment,
                                rlq_queue **out);

/* Returns as rlq_queue_open() does. */
int open_existing_queue(rlq_store *store, const char *name, rlq_queue **out);

/*
 * Wait until all that was done to the attachment's queues is on disk. A failure is
 * reported, followed by `consequence`.
 */
enum status confirm_changes(const struct attachment *attachment, const char *consequence);

/* Close the store, which releases every message still held. */
void detach_queue(struct attachment *attachment);

/* report(), then detach_queue(). Detaching first could lose the sentence. */
enum status report_and_detach(int rc, struct attachment *attachment);

#endif
