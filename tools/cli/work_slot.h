/*
 * A slot runs one job at a time: it holds the lease, and its keeper runs the handler.
 * Each has its own queue handle, so that losing one job makes no suspect of another.
 *
 * Nothing here blocks on a keeper. A status other than STATUS_OK has been reported.
 */
#ifndef CLI_WORK_SLOT_H
#define CLI_WORK_SLOT_H

#include "command.h"
#include "work_environment.h"
#include "work_keeper.h"

#include <sys/types.h>

struct slot {
    const struct handler *handler;
    pid_t keeper;
    int socket_fd;
    rlq_queue *queue;
    uint64_t acked, failed;

    /* The rest describes the job, while there is one. */
    bool is_busy;
    bool has_lost_lease;
    bool awaits_room; /* Its handler has failed, but the store is too full to record that. */
    int64_t touch_at_ns;
    int64_t fail_again_at_ns;
    char reason[RLQ_MAX_REASON_BYTES + 1];
    rlq_message message;
    struct request request;
    char *variables;
    struct iovec unsent[3];
};

/* Start the keeper of slots[index], after those before it and before opening the store. */
enum status slot_open(struct slot *slots, size_t index, const struct handler *handler);

/* Tell the keepers to end, and wait until they have killed any handlers. The leases stay held. */
void slots_stop(struct slot *slots, size_t count);

/* After that, wait for the keepers that were idle. */
void slots_close(struct slot *slots, size_t count);

/* Take a job and start it. Returns 0, or a library error that has not been reported. */
int slot_take(struct slot *slot, const struct job_source *source);

/* What a busy slot waits for before slot_step(). */
struct pollfd slot_awaits(const struct slot *slot);

/* Send more of the job, or settle it by its outcome. */
enum status slot_step(struct slot *slot);

/* When a busy slot next needs slot_tend(). */
int64_t slot_deadline_ns(const struct slot *slot);

/* Do what is due: renew the lease, or try again to record a failure. */
enum status slot_tend(struct slot *slot);

#endif
