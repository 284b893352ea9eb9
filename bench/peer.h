/*
 * What the harness needs of something to be measured, Ringlane included.
 *
 * To add a peer, write an adapter in peers/ (loop.h has the per-message half of the contract),
 * and name it in peer.c and CMakeLists.txt.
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
};

struct peer {
    const char *name;
    /* Sends a signal and no body: a floor to measure against, and not a rival. */
    bool bare;
    unsigned features; /* enum feature */
    const struct setting *settings;
    size_t setting_count;

    /* Why the peer cannot do this workload, or NULL if it can. Optional. */
    const char *(*refuse)(const struct workload *workload);
    /* Make the channels before the workers are forked. Returns 0, or run_fail(). Optional. */
    int (*create)(struct run *run);
    /* Undo as much as create() did, even if it failed. The workers have been killed. Optional. */
    void (*destroy)(struct run *run);
    /* loop_work(), as compiled into this adapter. */
    void (*work)(struct worker *worker);
};

extern const struct peer peer_ringlane, peer_ck_ring, peer_boost, peer_iceoryx, peer_zeromq,
    peer_unix, peer_line, peer_futex;

/* The peers in this build, ending with NULL. */
extern const struct peer *const peers[];

/* Ringlane with features in use. They run, beside peer_ringlane, only in workloads of jobs. */
extern const struct peer job_peers[];
extern const size_t job_peer_count;

static inline bool peer_is_ringlane(const struct peer *peer)
{
    return peer == &peer_ringlane || peer->features != 0;
}

/* Returns NULL if this build has no such peer. */
const struct peer *peer_find(const char *name);

#endif
