/* Traced requests as lines of JSON on standard error. docs/monitoring.md lists the fields. */
#ifndef COMMON_REQUEST_LOG_H
#define COMMON_REQUEST_LOG_H

#include <ringlane/trace.h>

/* `fields` is NULL, or names and texts in turn up to a NULL name. A NULL text is left out. */
void request_log(const rlq_request *request, const char *const *fields);

#endif
