/* Reporting failed assertions. */
#include "require.h"

#include <ringlane/ringlane.h>

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void (*reporter)(const char *sentence);
static pid_t reporting_thread;

void report_failures_to(void (*report)(const char *sentence))
{
    reporter = report;
    reporting_thread = gettid();
}

void fail_at(const char *file, int line, const char *format, ...)
{
    char sentence[2048];
    size_t length = (size_t)snprintf(sentence, sizeof sentence, "%s:%d: ", file, line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sentence + length, sizeof sentence - length, format, arguments);
    va_end(arguments);

    if (gettid() == reporting_thread)
        reporter(sentence);
    fprintf(stderr, "%s\n", sentence);
    _exit(1);
}

void note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
}

void fail_call(const char *file, int line, const char *call, int rc)
{
    if (rc >= 0)
        fail_at(file, line, "%s returned %d", call, rc);
    fail_at(file, line, "%s returned -%s: %s", call, strerrorname_np(-rc), rlq_last_error());
}

void check_error(const char *file, int line, const char *call, int rc, int error, const char *words)
{
    if (rc != -error)
        fail_call(file, line, call, rc);
    if (strstr(rlq_last_error(), words) == NULL)
        fail_at(file, line, "%s does not mention '%s': %s", call, words, rlq_last_error());
}
