/* Writing messages to standard output, knowing exactly how many of them got out. */
#ifndef CLI_OUTPUT_H
#define CLI_OUTPUT_H

#include "command.h"

#include <ringlane/ringlane.h>

enum output_format {
    OUTPUT_LINES, /* Each body and a newline. */
    OUTPUT_RAW,   /* The bodies alone. */
    OUTPUT_JSON,  /* An object on a line for each. */
};

enum {
    OUTPUT_MAX_MESSAGES = 2048
};

/*
 * Write up to OUTPUT_MAX_MESSAGES messages. *written is how many of them, from
 * the first on, were written to their last byte. A failure is reported, unless
 * a signal caused it.
 */
enum status output_messages(enum output_format format, const rlq_message *messages, size_t count,
                            size_t *written);

#endif
