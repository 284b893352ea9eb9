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
    int64_t touch_at_ns;
    rlq_message message;
    struct request request;
    char *variables;
    struct iovec unsent[3];
};

/* Start the keeper of slots[index], after those before it and before opening the store. */
enum status slot_open(struct slot *slots, size_t index, const struct handler *handler);

/* End the keepers, and wait until they have killed any handlers. The leases stay held. */
void slots_close(struct slot *slots, size_t count);

/* Take a job and start it. Returns 0, or a library error that has not been reported. */
int slot_take(struct slot *slot, const struct job_source *source);

/* What a busy slot waits for before slot_step(). */
struct pollfd slot_awaits(const struct slot *slot);

/* Send more of the job, or settle it by its outcome. */
enum status slot_step(struct slot *slot);

/* Renew the lease of a busy slot, if touch_at_ns has come. */
void slot_keep_lease(struct slot *slot);

#endif
