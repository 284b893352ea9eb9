/* What waits on a single handle need from the poller that it is in. */
#ifndef CORE_POLLER_H
#define CORE_POLLER_H

#include "core/handle.h"

/* Has the handle's poller report room, if it watches for that. The caller must then try again. */
void poller_await_room(rlq_queue *queue);

/* After a wait of the handle's own has displaced the poller's mark, or when it needs a new one. */
void poller_rearm_soon(rlq_queue *queue);

/* After a call of the handle's own that may have given it something to read, with no waker. */
void poller_look_again(rlq_queue *queue);

#endif
