/* Lines on standard error. */
#ifndef COMMON_SAY_H
#define COMMON_SAY_H

#include <stdarg.h>

/* Each program defines this. */
extern const char program_name[];

/* Print the program's name, then the message with its control characters escaped. */
__attribute__((format(printf, 1, 2))) void say(const char *format, ...);
__attribute__((format(printf, 1, 0))) void vsay(const char *format, va_list arguments);

#endif
