/* What clients share about the log, in the store's header. flush.h has the protocol. */
#ifndef CORE_WAL_STATE_H
#define CORE_WAL_STATE_H

#include "core/samples.h"
#include "core/wal/sleepers.h"

struct log_state {
    /* Read for each durable message. */
    alignas(CACHE_LINE) _Atomic int32_t error; /* Of the latest flush; 0 if it worked. */
    _Atomic uint32_t is_full;                  /* The disk is: the log has no reserve left. */
    _Atomic uint32_t is_being_rescued;         /* So changes are journalled, but not flushed. */
    _Atomic int64_t date_offset_ns;            /* The date less the monotonic clock. */

    alignas(CACHE_LINE) _Atomic uint64_t turn;
    _Atomic uint64_t tail;
    _Atomic uint64_t durable; /* The journal's entries before this position are on disk. */
    _Atomic int64_t beat_ns;  /* When the turn last changed. */
    _Atomic int64_t patience_ns;
    _Atomic uint32_t flusher; /* The client that took the turn last, or nearly. */
    struct sleepers sleepers;
    _Atomic uint32_t failures;
    _Atomic uint32_t last_tainted; /* A late write may yet land in segments up to this one. */

    /* For upkeep. */
    alignas(CACHE_LINE) _Atomic uint64_t started_bytes; /* Of all segments so far. */
    _Atomic uint64_t obsolete_bytes;                    /* Of those that checkpoints have ended. */
    _Atomic uint64_t skips;                             /* Changes that could not be logged. */
    _Atomic uint64_t skips_mended;                      /* By a checkpoint. */
    _Atomic int64_t checkpoint_beat_ns;
    _Atomic int64_t probed_ns;           /* When a put last tried a log that had failed. */
    _Atomic uint64_t claimed_when_swept; /* A position in the journal. */
    _Atomic int64_t trend_ns;            /* These three tell whether a backlog is being drained. */
    _Atomic uint64_t trend_level;
    _Atomic uint64_t next_look_at; /* A count of written_bytes: see upkeep_look_soon(). */
    _Atomic uint32_t is_draining;
    _Atomic uint32_t segment_bytes; /* Of the latest. */
    _Atomic uint32_t flush_bytes;   /* A moving average. */
    _Atomic uint32_t has_rolled;
    _Atomic uint32_t has_durable_queue;
    _Atomic uint32_t used_rescue_bytes; /* Of the file that an unfinished rescue took. */
    _Atomic uint32_t surveyed_segment;  /* The tail's, when a rescue was last looked for. */

    /* For statistics alone. */
    alignas(CACHE_LINE) _Atomic uint64_t written_bytes;
    _Atomic uint64_t checkpoints;
    struct samples flushes_us;
};

#endif
