/*
 * What the harness needs of something to be measured, Ringlane included.
 *
 * To add a peer, write an adapter in peers/ (loop.h or durable_loop.h has the per-message half of
 * the contract), and name it in peer.c and CMakeLists.txt.
 */
#ifndef BENCH_PEER_H
#define BENCH_PEER_H

#include "setting.h"

struct run;
struct worker;

/* What a Ringlane queue uses beyond plain messages. */
enum feature {
    FEATURE_TTR = 1 << 0,
    FEATURE_LANES = 1 << 1,
    FEATURE_HEADERS = 1 << 2,
    FEATURE_PLAIN_PUTS = 1 << 3, /* Each put waits for the disk, whatever the window. */
};

struct peer {
    const char *name;
    /* Sends a signal and no body: a floor to measure against, and not a rival. */
    bool bare;
    bool ringlane; /* In any of its forms. */
    /* Syncs its puts. It runs in durable workloads and no others, and is not pinned. */
    bool durable;
    unsigned features; /* enum feature */
    const struct setting *settings;
    size_t setting_count;

    /* Why the peer cannot do this workload, or NULL if it can. Optional. */
    const char *(*refuse)(const struct workload *workload);
    /* Make the channels before the workers are forked. Returns 0, or run_fail(). Optional. */
    int (*create)(struct run *run);
    /* Undo as much as create() did, even if it failed. The workers have been killed. Optional. */
    void (*destroy)(struct run *run);
    /* End what create() keeps from run to run. Called once, after all the rounds. Optional. */
    void (*shut_down)(void);
    /* loop_work(), as compiled into this adapter. */
    void (*work)(struct worker *worker);
};

extern const struct peer peer_ringlane, peer_ck_ring, peer_boost, peer_iceoryx, peer_zeromq,
    peer_unix, peer_line, peer_futex, peer_disk, peer_rabbitmq, peer_redis, peer_beanstalkd;

/* The peers in this build, ending with NULL. */
extern const struct peer *const peers[];

/* Ringlane with features in use. They run, beside peer_ringlane, only in workloads of jobs. */
extern const struct peer job_peers[];
extern const size_t job_peer_count;

/* The forms of Ringlane that a user chooses between, and their list, which ends with NULL. */
extern const struct peer peer_memory, peer_plain_puts, peer_async_puts;
extern const struct peer *const choice_peers[];

/* Stands for peer_ringlane in durable workloads. */
extern const struct peer peer_ringlane_durable;

/* The form in which one of peers[] belongs in a workload, or NULL. It may still refuse. */
const struct peer *peer_form(const struct peer *peer, const struct workload *workload);

/* Why a rival that belongs in the workload is left out of it, or NULL. */
const char *peer_absence(const struct peer *peer, const struct workload *workload);

/* Returns NULL if this build has no such peer. */
const struct peer *peer_find(const char *name);

#endif
