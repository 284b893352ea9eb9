/* Sending on a message that has been given up, or whose ttl has passed. */
#ifndef CORE_DEAD_LETTER_H
#define CORE_DEAD_LETTER_H

#include "core/source.h"

/*
 * `dead` is the message as it would be buried. Returns 0, SOURCE_GONE, or an error if it has
 * nowhere to go and is still where it was.
 */
int dead_letter(struct source *source, struct parcel *dead, event_set counted);

#endif
