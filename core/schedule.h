/*
 * A schedule is a parked record: the message to put, with a plan as its note. Firing is
 * one transfer, which replaces the record by its successor and puts the message. Only
 * one firer can remove the old record, so there is one message.
 */
#ifndef CORE_SCHEDULE_H
#define CORE_SCHEDULE_H

#include "core/source.h"

/* Adds to the monotonic time in a schedule's note, if it has one. False if it is no such note. */
bool schedule_shift_note(void *note, size_t bytes, int64_t offset_ns);

/* Returns as transfer_run() does. */
int schedule_fire(struct source *schedule, int64_t now);

#endif
