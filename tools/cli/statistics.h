/* A queue's figures, as a result. */
#ifndef CLI_STATISTICS_H
#define CLI_STATISTICS_H

#include <jansson.h>
#include <ringlane/admin.h>

/* Its counts and settings. */
json_t *describe_queue(const rlq_queue_stats *stats);

/* Add "lanes" and "holders", which take a handle and a walk. Returns as the library does. */
int describe_lanes_and_holders(json_t *result, rlq_queue *queue);

#endif
