/* A store, as a result. */
#ifndef COMMON_STORE_INFO_H
#define COMMON_STORE_INFO_H

#include <jansson.h>
#include <ringlane/admin.h>

json_t *describe_store(const rlq_store_info *info);

/* A value_parser. Target: uint32_t. */
const char *parse_numa_policy(const char *text, void *target);

#endif
