/* Bodies that name their entry in the ledger, and of which every byte can be verified. */
#ifndef TESTS_CRASH_BODY_H
#define TESTS_CRASH_BODY_H

#include "ipc/base.h"

#define SMALLEST_BODY sizeof(uint32_t)
#define LARGEST_BODY MIB

/* Once, before any fork. */
void bodies_create(void);

/* A prefix of a body is a body too, so a draft can shrink. */
void body_write(void *data, size_t size, uint32_t number);

uint32_t body_number(const void *data);
bool body_is_intact(const void *data, size_t size, uint32_t number);

#endif
