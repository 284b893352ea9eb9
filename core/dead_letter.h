/*
 * Sending on a message that has been given up or rejected, or has expired or overflowed.
 *
 * For one target, one move removes it and writes the new message, with its history (deaths.h) and
 * its new route. For several it is buried first, and removed with the last copy.
 *
 * Only a rejection, which takes a consumer, lets it go to a queue where it has died before. So any
 * other cycle ends, and the count of hops ends it even if the history did not fit. A fanout
 * counts for more hops, or n queues that all feed each other would make n! copies of a message.
 */
#ifndef CORE_DEAD_LETTER_H
#define CORE_DEAD_LETTER_H

#include "core/source.h"

/*
 * `dead` is the message as it would be buried. Returns 0 or SOURCE_GONE; or leaves it where it was
 * and returns -ENXIO, with no sentence, if it has nowhere to go, or another error.
 */
int dead_letter(struct source *source, struct parcel *dead, event_set counted);

/* The same for a message that never got into the queue, and so cannot be buried. */
int dead_letter_refused(rlq_queue *queue, struct parcel *dead);

#endif
