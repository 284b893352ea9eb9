/*
 * A schedule is a parked record: the message to put, with a plan as its note. Firing is
 * one transfer, which replaces the record by its successor and puts the message. Only
 * one firer can remove the old record, so there is one message.
 */
#ifndef CORE_SCHEDULE_H
#define CORE_SCHEDULE_H

#include "core/source.h"

/* Returns as transfer_run() does. */
int schedule_fire(struct source *schedule, int64_t now);

#endif
