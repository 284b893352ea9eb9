/*
 * A dead letter's history: one header of DEATH_TYPE for each queue and way of dying, the latest
 * first, ahead of its route. So it is copied, shared and logged as any payload is, and one move
 * publishes the message with its history. The header's name is the queue's, and its value is:
 *
 *   count (8 bytes), date (8), cause (1), is_first (1), exchange, NUL, routing key
 */
#ifndef CORE_DEATHS_H
#define CORE_DEATHS_H

#include <ringlane/jobs.h>

#include <stdbool.h>

/* Takes the history off the front of a message's stored headers. */
rlq_deaths deaths_read(rlq_headers *headers);

/*
 * Writes `before` with one more death, as far as that fits in `room`, and returns what it wrote. It
 * sets the death's count and is_first itself.
 */
rlq_deaths deaths_add(rlq_deaths before, rlq_death death, char *to, size_t room);

/* Whether the message has died in this queue since it was last rejected. */
bool deaths_rule_out(rlq_deaths deaths, const char *queue);

#endif
