/*
 * Typed headers as they are stored, one after another:
 *
 *   type (1 byte), name length (1), value length (2), name, NUL, value, NUL
 *
 * A number is 8 bytes. Lengths and numbers are in the machine's byte order.
 *
 * A published message's first header is its route: type 0, with the exchange as its name and
 * the routing key as its value. Before that, a dead letter has its deaths (deaths.h). Users see
 * neither as headers.
 */
#ifndef CORE_HEADERS_H
#define CORE_HEADERS_H

#include <ringlane/jobs.h>

#include <string.h>

/* `to` has RLQ_MAX_HEADER_BYTES. Returns how many it used, or a negative errno. */
int headers_encode(const rlq_header *headers, uint32_t count, char *to);

#define MAX_ROUTE_BYTES (6 + 2 * RLQ_MAX_NAME_BYTES)

/* Writes a route as far as its key, and returns how far that is. */
size_t route_begin(char *route, const char *exchange);

/* Writes the rest, and returns the route's size. */
static inline size_t route_end(char *route, size_t key_offset, const char *key, size_t key_bytes)
{
    route[2] = (char)key_bytes;
    memcpy(route + key_offset, key, key_bytes + 1);
    return key_offset + key_bytes + 1;
}

#define ROUTE_TYPE 0
#define DEATH_TYPE 255

/* Writes one header if it fits in `room`. Returns its size, or 0. */
size_t header_write(char *to, size_t room, uint8_t type, const char *name, const void *value,
                    size_t value_bytes);

/* Takes the route off the front of `headers`. Both strings are "" if there is none. */
void route_read(rlq_headers *headers, const char **exchange, const char **key);

#endif
