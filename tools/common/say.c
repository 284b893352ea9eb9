#include "say.h"

#include "text.h"

#include <stdio.h>
#include <stdlib.h>

void vsay(const char *format, va_list arguments)
{
    char message[8192];
    vsnprintf(message, sizeof message, format, arguments);
    char *escaped = text_escape(message);
    fprintf(stderr, "%s: %s\n", program_name, escaped);
    free(escaped);
}

void say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsay(format, arguments);
    va_end(arguments);
}
