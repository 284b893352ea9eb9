/* The settings of queues, streams and groups: the flags that create and configure share. */
#ifndef CLI_SETTINGS_H
#define CLI_SETTINGS_H

#include "arguments.h"
#include "setting_values.h"

/* Not to be copied: options.weights points into it. */
struct settings {
    rlq_queue_options options;
    rlq_lane_weight weights[RLQ_MAX_WEIGHTS];
    rlq_stream_options stream;
    bool is_stream;
    const char *queue_flag;  /* One that was given and is only for queues, or NULL. */
    const char *stream_flag; /* The same for streams. */
};

/* As parse_arguments(). `is_new` adds the settings that can never be changed. */
void parse_settings(struct call *call, bool is_new, struct settings *out);

/* As parse_arguments(), with `more` flags. Returns whether any setting was given. */
bool parse_group_settings(struct call *call, const struct flag *more, rlq_group_options *out);

struct flag label_flag(const char **label);

#endif
