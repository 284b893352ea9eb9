/* Arbitrary bytes as text. Both results are the caller's to free. */
#ifndef CLI_TEXT_H
#define CLI_TEXT_H

#include <stddef.h>

/* One line that is safe on a terminal: each byte that is not printable UTF-8 becomes \xNN. */
char *text_escape(const char *text);

/* Padded base64 (RFC 4648), without line breaks. */
char *text_base64(const void *data, size_t size);

#endif
