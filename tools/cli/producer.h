/* What put, publish and append share: sending a body or standard input, and confirming it. */
#ifndef CLI_PRODUCER_H
#define CLI_PRODUCER_H

#include "arguments.h"
#include "attach.h"
#include "headers.h"
#include "input.h"

enum {
    BATCH_BODIES = 1024
};

struct producer;

struct destination {
    enum subject subject;
    const char *done_word; /* As in "3 were put". */
    const char *doubt;     /* What to say if the disk does not confirm them. */
    /*
     * Send `count` bodies, or a prefix of them, with `flags` and `timeout_ns` as a put's options.
     * They start at `index` in their batch. Returns as rlq_put_batch() does.
     */
    int (*send)(struct producer *producer, const struct iovec *bodies, size_t index, size_t count,
                uint32_t flags, int64_t timeout_ns, size_t *sent);
    /* Print the id at that index of the latest batch. NULL if there are no ids. */
    void (*print_id)(const struct producer *producer, size_t index);
    /* Add to the result for --json, which has the count. */
    void (*describe)(const struct producer *producer, json_t *result);
};

/* A command sets `destination`, and keeps this first in its state for the callbacks to find. */
struct producer {
    const struct destination *destination;
    struct attachment attachment;
    enum input_format format;
    struct typed_headers headers;
    int64_t timeout_ns;
    bool print_ids;
    bool explained_wait;
    uint64_t count;
    bool is_in_doubt; /* Some of those could not be confirmed. */
};

/* As parse_arguments(), with the flags that every producer has beside `flags`. */
void parse_producer_arguments(struct call *call, struct producer *producer,
                              const struct flag *flags);

/* Attach, send, confirm, detach, print the result and free the headers. */
enum status produce(const struct call *call, struct producer *producer);

#endif
