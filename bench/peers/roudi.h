/* A private instance of iceoryx's daemon, iox-roudi, for the length of one run. */
#ifndef BENCH_ROUDI_H
#define BENCH_ROUDI_H

#include "run.h"

/* iceoryx keeps its sockets and locks here, whatever TMPDIR says. */
#define ICEORYX_DIR "/tmp/"

/*
 * Start the daemon with one pool of chunks, and wait until it serves. Only one can run on a
 * machine: if another does, this fails and leaves that one alone.
 *
 * Returns 0, or run_fail(). Call roudi_stop() in either case.
 */
int roudi_start(struct run *run, size_t chunk_bytes, size_t chunk_count);

void roudi_stop(void);

#endif
