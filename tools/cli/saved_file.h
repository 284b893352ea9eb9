/*
 * A file that is saved whole or not at all: it is written under a temporary name, for
 * its owner alone, and takes its own name only once it is on disk. A pipe or a device
 * cannot be replaced, so it is written in place. Failures are reported.
 */
#ifndef CLI_SAVED_FILE_H
#define CLI_SAVED_FILE_H

#include "command.h"

struct saved_file {
    int fd;
    char *path;
    char *temporary_path; /* NULL if it is written in place. */
};

/* A NULL path is standard output. After a failure there is nothing to close. */
enum status saved_file_open(const char *path, struct saved_file *out);

/* Save it if `status` is a success, and discard it otherwise. Returns the first failure. */
enum status saved_file_close(struct saved_file *file, enum status status);

#endif
