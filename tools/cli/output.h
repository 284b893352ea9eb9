/* Writing messages to standard output, knowing exactly how many of them got out. */
#ifndef CLI_OUTPUT_H
#define CLI_OUTPUT_H

#include "command.h"

#include <ringlane/stream.h>

enum output_format {
    OUTPUT_LINES, /* Each body and a newline. */
    OUTPUT_ESCAPED_LINES,
    OUTPUT_RAW,  /* The bodies alone. */
    OUTPUT_JSON, /* An object on a line for each. */
};

enum {
    OUTPUT_MAX_MESSAGES = 2048
};

struct output {
    enum output_format format;
    bool has_labels; /* A line starts with the routing key or the entry's id, and a tab. */
    /* What becomes of what could not be written. If NULL, a reader that left needs no word. */
    const char *consequence;
};

/* Escaped lines for a terminal, which a body could otherwise control; else plain ones. */
enum output_format output_line_format(void);

/* The errno that any write would fail with, if that can be told without one; else 0. */
int output_known_error(void);

/* Report a failed write. */
enum status output_failed(const struct output *output, int error);

/*
 * Write up to OUTPUT_MAX_MESSAGES messages that `queue` holds. *written is how many
 * of them, from the first on, were written to their last byte. A failure is
 * reported, unless a signal caused it.
 */
enum status output_messages(const struct output *output, rlq_queue *queue,
                            const rlq_message *messages, size_t count, size_t *written);

/* The same for a stream's entries. */
enum status output_entries(const struct output *output, const rlq_entry *entries, size_t count,
                           size_t *written);

#endif
