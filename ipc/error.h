/*
 * The calling thread's error sentence. Each function sets it and returns the
 * negative errno, so that a failure is one statement: return fail(EINVAL, ...).
 */
#ifndef IPC_ERROR_H
#define IPC_ERROR_H

#include "ipc/base.h"

void error_format(int cause, const char *format, ...) __attribute__((cold, format(printf, 2, 3)));

/* For outcomes too common to format, such as an empty queue. */
void error_set(const char *sentence);

const char *error_sentence(void);

/* For a failure whose clearing up may set another sentence. */
struct saved_error {
    char sentence[1024];
};

void error_save(struct saved_error *out);
void error_restore(const struct saved_error *saved);

/* Never 0, even to a static analyser. */
static inline int negative_errno(void)
{
    int rc = -errno;
    return rc < 0 ? rc : -EIO;
}

#define fail(code, ...) (error_format(0, __VA_ARGS__), -(code))

/* After a failed system call: appends the text of errno, and returns -errno. */
#define fail_errno(...) (error_format(errno, __VA_ARGS__), negative_errno())

#endif
