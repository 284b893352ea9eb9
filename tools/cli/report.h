/* Telling the user what went wrong: a line on standard error, and an exit code. */
#ifndef CLI_REPORT_H
#define CLI_REPORT_H

#include "command.h"
#include "must.h"
#include "say.h"

#include <ringlane/ringlane.h>

/* The exit code for a library call's result. A failure is explained with rlq_last_error(). */
enum status report(int rc);

/* `first`, unless that is a success. */
enum status first_failure(enum status first, enum status second);

/* report(), then close `store`, which may be NULL. Closing first could lose the sentence. */
enum status report_and_close(int rc, rlq_store *store);

/* Whether a call by id that failed so may yet succeed for another id. */
bool concerns_one_id(int rc);

/*
 * Make `count` attempts, and add those that succeed to *done. As rm(1) does, go on after a
 * fault that concerns one id alone. The first fault sets the status.
 */
enum status report_each(size_t count, int (*attempt)(size_t index, void *context), void *context,
                        uint64_t *done);

/* Flush standard output. Returns `status`, unless that hides a failed write. */
enum status flush_stdout(enum status status);

#endif
