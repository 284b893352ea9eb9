/* Writing messages to standard output, knowing exactly how many of them got out. */
#ifndef CLI_OUTPUT_H
#define CLI_OUTPUT_H

#include "command.h"

#include <ringlane/ringlane.h>

enum output_format {
    OUTPUT_LINES, /* Each body and a newline. */
    OUTPUT_ESCAPED_LINES,
    OUTPUT_RAW,  /* The bodies alone. */
    OUTPUT_JSON, /* An object on a line for each. */
};

enum {
    OUTPUT_MAX_MESSAGES = 2048
};

/* Escaped lines for a terminal, which a body could otherwise control; else plain ones. */
enum output_format output_line_format(void);

/* The errno that any write would fail with, if that can be told without one; else 0. */
int output_known_error(void);

/* Report a failed write. */
enum status output_failed(int error);

/*
 * Write up to OUTPUT_MAX_MESSAGES messages that `queue` holds. *written is how many
 * of them, from the first on, were written to their last byte. A failure is
 * reported, unless a signal caused it.
 */
enum status output_messages(enum output_format format, rlq_queue *queue,
                            const rlq_message *messages, size_t count, size_t *written);

#endif
