/*
 * Counting a stream's deleted entries, without a look at what has not changed since the last count.
 *
 * A segment's stretch is those after the one that it jumps to (finger.h), up to itself. If that is
 * more than itself, the rest are the stretches of its previous segment and of the one that that
 * jumps to. So stretches form trees, and a few of them make up any range of segments. Each preface
 * keeps two sums of deleted entries: its own, and that of the rest of its stretch. A sum is twice
 * the exact number, or else is odd and unknown. They are kept as digests are (ipc/digest.h):
 *
 *   A counter  marks an unknown sum with its holder; adds up what is below it, deciding the moves
 *              that it meets; and stores the result only if its mark still stands.
 *   A deleter  locks the entry; makes each sum that covers it unknown, from its segment upwards and
 *              again until the tail has stayed the same; and only then decides its move.
 *
 * A stretch is first added up once its segment has been the tail. So that is either seen by the
 * deleter, or comes after all that it has done to the parts. Whoever dies or stops on the way
 * leaves only unknown sums.
 *
 * A deleter marks its segment's own sum too. If that stands until the end, no counter has come by,
 * and it notes there that all above are unknown. That is enough for the next, until one does.
 *
 * A sum may take in trimmed entries, but is then never wanted: a count starts at an entry that is
 * left.
 */
#ifndef CORE_STREAM_GAPS_H
#define CORE_STREAM_GAPS_H

#include "core/stream/finger.h"

#define SUM_UNKNOWN UINT64_C(1)

/*
 * Once an entry of `segment` is locked for deletion, and before that is decided. A call before the
 * lock as well nearly always leaves nothing for that one to do.
 */
void gaps_note(rlq_queue *stream, const struct pin *segment);

/* Before a segment is linked after `tail`. Adds up its stretch, if the parts are known. */
void gaps_inherit(struct pins *pins, const struct pin *tail);

/* Counts the removed entries from one that was not, to a later place. Returns 0 or an error. */
int gaps_count(rlq_queue *stream, const struct finger *from, const struct bookmark *to,
               uint64_t *out);

#endif
