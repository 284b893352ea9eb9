/* What the rest of the library needs from the consuming side. */
#ifndef CORE_TAKE_H
#define CORE_TAKE_H

#include "core/handle.h"

/* Whether rlq_take() would return at once; for a group, whether an entry is ready again. */
bool take_would_not_wait(rlq_queue *queue);

#endif
