/* The loop of the commands that print messages or entries as they come. */
#ifndef CLI_FEED_H
#define CLI_FEED_H

#include "arguments.h"
#include "attach.h"
#include "output.h"

/* Starts zeroed. A command keeps it first in its own state, where the callbacks can find that. */
struct feed {
    struct attachment attachment;
    struct output output;
    uint64_t limit;
    int64_t wait_ns;       /* For each. */
    int64_t first_wait_ns; /* What waiting for the subject left of wait_ns. */
    bool wants_all;        /* So getting none is a success. */
    uint64_t printed;
};

struct feed_source {
    /* Get a batch. Returns as rlq_take_batch() does, or 0 with *count 0 if no more will come. */
    int (*fetch)(struct feed *feed, int64_t wait_ns, size_t capacity, size_t *count);
    /* Write that batch out as output_messages() does, and settle what was written. */
    enum status (*print)(struct feed *feed, size_t count, size_t *written);
    /* Whether a fetch would find nothing just now. */
    bool (*is_drained)(struct feed *feed);
};

/* As parse_arguments(), with --raw beside `flags`. It sets the format, and no limit by default. */
void parse_feed_arguments(struct call *call, struct feed *feed, const struct flag *flags);

/* The same, with -n (default: 1), --all and --wait too. */
void parse_taking_arguments(struct call *call, struct feed *feed, const struct flag *flags);

/* The flag --show-id. */
struct flag show_id_flag(struct feed *feed);

/* attach(), within the feed's wait. */
enum status feed_attach(const struct call *call, enum subject subject, struct feed *feed);

/* Print until the limit, a wait that ends with nothing, a failure or a signal. */
enum status feed_run(struct feed *feed, const struct feed_source *source);

/* Detach. Returns `status`, or STATUS_TIMED_OUT if that hides that nothing came. */
enum status feed_finish(struct feed *feed, enum status status);

/* The same, once what was settled is on disk. */
enum status feed_finish_taking(struct feed *feed, enum status status);

#endif
