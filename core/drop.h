/* Dropping a queue that others may be using. */
#ifndef CORE_DROP_H
#define CORE_DROP_H

#include "core/handle.h"

void drop_with_handle(rlq_queue *queue);

/* Does nothing if there is no room for a handle; a later sweep will try again. */
void drop_queue(rlq_store *store, struct queue_ref ref);

/* Waits for the disk. */
int drop_by_name(rlq_store *store, struct catalog_name name);

/* As rlq_drop_if(), for a queue or an exchange. */
int drop_by_name_if(rlq_store *store, struct catalog_name name, uint32_t conditions,
                    uint64_t *ready);

/* drop_with_handle(), and then any wait for the log. */
int drop_and_confirm(rlq_queue *queue);

#endif
