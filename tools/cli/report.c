/* Error messages, and the mapping from the library's errors to exit codes. */
#include "report.h"

#include "stop.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char program_name[] = "ringlane";

enum status report(int rc)
{
    if (rc >= 0)
        return STATUS_OK;
    if (rc != -ECANCELED) /* The user asked for that one, with a signal. */
        say("%s", rlq_last_error());

    switch (rc) {
    case -ENOENT:
    case -EIDRM:
    case -ENXIO:
        return STATUS_MISSING;
    case -EAGAIN:
        return STATUS_TIMED_OUT;
    case -EUCLEAN:
        return STATUS_DAMAGED;
    default:
        return STATUS_FAILED;
    }
}

enum status first_failure(enum status first, enum status second)
{
    return first != STATUS_OK ? first : second;
}

bool concerns_one_id(int rc)
{
    return rc == -ENOENT || rc == -EBUSY || rc == -EALREADY || rc == -EMSGSIZE || rc == -ETIMEDOUT;
}

enum status report_and_close(int rc, rlq_store *store)
{
    enum status status = report(rc);
    rlq_close(store);
    return status;
}

enum status report_each(size_t count, int (*attempt)(size_t index, void *context), void *context,
                        uint64_t *done)
{
    enum status first = STATUS_OK;
    for (size_t i = 0; i < count && !stop_requested(); i++) {
        int rc = attempt(i, context);
        *done += rc == 0;
        first = first_failure(first, report(rc));
        if (rc < 0 && !concerns_one_id(rc))
            break;
    }
    return first;
}

enum status flush_stdout(enum status status)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    if (errno != EPIPE) /* As in "ringlane ls | head", where nothing is lost. */
        say("cannot write to standard output: %s", strerror(errno));
    return status == STATUS_OK ? STATUS_FAILED : status;
}
