#include "ipc/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char formatted[1024];
static _Thread_local const char *current = "";

void error_format(int cause, const char *format, ...)
{
    int saved_errno = errno;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(formatted, sizeof formatted, format, arguments);
    va_end(arguments);

    if (cause != 0) {
        char text[128];
        size_t length = strlen(formatted);
        (void)snprintf(formatted + length, sizeof formatted - length, ": %s",
                       strerror_r(cause, text, sizeof text));
    }
    current = formatted;
    errno = saved_errno;
}

void error_set(const char *sentence)
{
    current = sentence;
}

const char *error_sentence(void)
{
    return current;
}

void error_save(struct saved_error *out)
{
    (void)snprintf(out->sentence, sizeof out->sentence, "%s", current);
}

void error_restore(const struct saved_error *saved)
{
    error_format(0, "%s", saved->sentence);
}
