/* A stream's first entry, which is where the ring's take cursor comes to. */
#ifndef CORE_STREAM_FRONT_H
#define CORE_STREAM_FRONT_H

#include "core/stream/stream.h"

/*
 * Moves stream->front to the first entry. Returns 0, with a use of the take cursor's pin unless the
 * stream has no segment; or -EUCLEAN. seen->label is 0 if there is no entry.
 */
int front_hold(rlq_stream *stream, struct sighting *seen);

void front_let_go(rlq_stream *stream);

/* Moves the ring's head past entries that have been deleted. */
void front_free_passed(rlq_stream *stream);

/* Sets *first to the first entry's stamp. If there is none, that is 0-0 with the next number. */
int front_describe(rlq_stream *stream, struct stamp *first);

/* For a reader of a lossless stream that has just posted an earlier place. */
int front_stop_trimmers(rlq_stream *stream);

#endif
