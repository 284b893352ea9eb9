#ifndef CORE_POLLER_H
#define CORE_POLLER_H

#include "core/handle.h"

/* Has the handle's poller report room, if it watches for that. The caller must then try again. */
void poller_await_room(rlq_queue *queue);

#endif
