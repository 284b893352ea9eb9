/*
 * Typed headers as they are stored, one after another:
 *
 *   type (1 byte), name length (1), value length (2), name, NUL, value, NUL
 *
 * A number is 8 bytes. Lengths and numbers are in the machine's byte order.
 */
#ifndef CORE_HEADERS_H
#define CORE_HEADERS_H

#include <ringlane/jobs.h>

/* `to` has RLQ_MAX_HEADER_BYTES. Returns how many it used, or a negative errno. */
int headers_encode(const rlq_header *headers, uint32_t count, char *to);

#endif
