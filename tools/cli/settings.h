/* A queue's settings: the flags that create and configure share, and their keys in a result. */
#ifndef CLI_SETTINGS_H
#define CLI_SETTINGS_H

#include "command.h"

#include <jansson.h>
#include <ringlane/admin.h>

/* Not to be copied: options.weights points into it. */
struct settings {
    rlq_queue_options options;
    rlq_lane_weight weights[RLQ_MAX_WEIGHTS];
};

/* As parse_arguments(). `is_new` adds the settings that can never be changed. */
void parse_settings(struct call *call, bool is_new, struct settings *out);

void describe_settings(json_t *queue, const rlq_queue_stats *stats);

#endif
