#include "tests/crash/require.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

static char context[256];

/* NOLINTBEGIN(clang-analyzer-valist.Uninitialized): it misses va_start() after its first file. */

void require_context(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
}

void require_fail(const char *format, ...)
{
    char sentence[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);

    dprintf(STDERR_FILENO, "FAILED (%s): %s\n", context, sentence);
    _exit(1);
}

/* NOLINTEND(clang-analyzer-valist.Uninitialized) */

int require_result(int rc, int allowed_error, const char *call)
{
    REQUIRE(rc == 0 || rc == allowed_error, "%s returned %d: %s", call, rc, rlq_last_error());
    return rc;
}
