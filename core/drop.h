/* Dropping a queue that others may be using. */
#ifndef CORE_DROP_H
#define CORE_DROP_H

#include "core/handle.h"

void drop_with_handle(rlq_queue *queue);

/* Does nothing if there is no room for a handle; a later sweep will try again. */
void drop_queue(rlq_store *store, struct queue_ref ref);

/* Waits for the disk. */
int drop_by_name(rlq_store *store, struct catalog_name name);

#endif
