/* Opening the store and what a call names in it, and leaving them with all on disk. */
#ifndef CLI_ATTACH_H
#define CLI_ATTACH_H

#include "command.h"

#include <ringlane/exchange.h>
#include <ringlane/group.h>

/* rlq_open(), with the calls on traced queues logged. */
int open_store(const struct call *call, const rlq_store_options *options, rlq_store **out);

/* Opens a store that exists. Returns as rlq_open() does. */
int attach_store(const struct call *call, rlq_store **out);

/* True unless the queue or stream is known to be in memory alone. */
bool is_durable(rlq_store *store, const char *name);

bool is_stream(rlq_store *store, const char *name);

/* The same for the call's name, leaving nothing open and reporting nothing. */
bool names_stream(const struct call *call);

/* What the call's name is to be opened as. */
enum subject {
    QUEUE,
    QUEUE_OR_NEW, /* Create the store and a durable queue if they are missing. */
    STREAM,
    STREAM_OR_NEW,
    GROUP, /* The stream, and its group that the call names second. */
    EXCHANGE,
};

struct attachment {
    rlq_store *store;
    rlq_queue *queue; /* The subject's handle, whose waits SIGINT and SIGTERM cancel. */
    rlq_stream *stream;
    rlq_group *group;
    rlq_exchange *exchange;
    rlq_entry_id last_id; /* The stream's, when it was opened. */
    bool is_durable;      /* The subject, or the second queue. */
    bool was_awaited;     /* It did not exist when the command began. */
};

/*
 * Open the call's subject, waiting up to *wait_ns for it and its store to appear,
 * and lower *wait_ns by the time that took. A failure is reported, and leaves
 * nothing open.
 */
enum status attach(const struct call *call, enum subject subject, int64_t *wait_ns,
                   struct attachment *out);

/* The same, with no wait. */
enum status attach_now(const struct call *call, enum subject subject, struct attachment *out);

/* Say that there is no such queue, stream or exchange, and how to make it. */
enum status report_missing(enum subject subject, const char *name);

/* Also open the queue that the call names second. A failure is reported, and closes nothing. */
enum status attach_second_queue(const struct call *call, struct attachment *attachment,
                                rlq_queue **out);

/* The handle is a getter. Returns as rlq_queue_open() does. */
int open_existing_queue(rlq_store *store, const char *name, rlq_queue **out);

/*
 * Wait until all that was done to the attachment's queues is on disk. A failure is
 * reported, followed by `consequence`.
 */
enum status confirm_changes(const struct attachment *attachment, const char *consequence);

/* Confirm `count` changes and print that count, even if `status` is a failure. */
enum status conclude_changes(const struct call *call, const struct attachment *attachment,
                             enum status status, const char *done_word, uint64_t count);

/* Close the store, which releases every message still held. */
void detach(struct attachment *attachment);

/* report(), then detach(). Detaching first could lose the sentence. */
enum status report_and_detach(int rc, struct attachment *attachment);

#endif
