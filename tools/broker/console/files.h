/* The files of the web console, which CMakeLists.txt in this folder builds into the broker. */
#ifndef BROKER_CONSOLE_FILES_H
#define BROKER_CONSOLE_FILES_H

#include <stddef.h>

struct console_file {
    const char *path; /* In a URL, as "/main.js". The page itself is "/". */
    const char *content_type;
    const unsigned char *data;
    size_t size_bytes;
};

/* Ends with an entry whose path is NULL. */
extern const struct console_file console_files[];

#endif
