/* Opening a store or queue that must exist already. Nothing here creates one. */
#ifndef CLI_ATTACH_H
#define CLI_ATTACH_H

#include "command.h"

#include <ringlane/ringlane.h>

/* Returns as rlq_open() does. */
int attach_store(const struct call *call, rlq_store **out);

/* A queue handle whose waits SIGINT and SIGTERM cancel. */
struct attachment {
    rlq_store *store;
    rlq_queue *queue;
};

/*
 * Open the call's queue, waiting up to *wait_ns for it and its store to appear,
 * and lower *wait_ns by the time that took. A failure is reported, and leaves
 * nothing open.
 */
enum status attach_queue(const struct call *call, int64_t *wait_ns, struct attachment *out);

/* The same, with no wait. */
enum status attach_queue_now(const struct call *call, struct attachment *out);

/* Also open the queue that the call names second. A failure is reported, and closes nothing. */
enum status attach_second_queue(const struct call *call, const struct attachment *attachment,
                                rlq_queue **out);

/* Returns as rlq_queue_open() does. */
int open_existing_queue(rlq_store *store, const char *name, rlq_queue **out);

/* Close the store, which releases every message still held. */
void detach_queue(struct attachment *attachment);

/* report(), then detach_queue(). Detaching first could lose the sentence. */
enum status report_and_detach(int rc, struct attachment *attachment);

/* The call's queue name if a shell would read it as it is, else "NAME": for advice. */
const char *name_for_shell(const struct call *call);

#endif
