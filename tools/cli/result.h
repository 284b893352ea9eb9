/*
 * A command's result is built once, as a JSON object, and printed as JSON or as
 * text. The print functions free the object.
 */
#ifndef CLI_RESULT_H
#define CLI_RESULT_H

#include "command.h"

#include <jansson.h>
#include <stdint.h>

/* These two take over the reference to `value`. */
void set_value(json_t *object, const char *key, json_t *value);
void append_value(json_t *array, json_t *value);

void set_number(json_t *object, const char *key, uint64_t number);

/* As a string, since many JSON readers round numbers above 2^53. */
void set_id(json_t *object, const char *key, uint64_t id);

/* Sets `key` if the bytes are UTF-8, and otherwise `key`_base64. Returns whether they were. */
bool set_bytes(json_t *object, const char *key, const void *data, size_t size);

/* As set_bytes(), but `key` is always set: if need be, to an escaped form. */
void set_text(json_t *object, const char *key, const char *text);

/* One line of JSON. */
void print_json(json_t *result);

/* JSON under --json, else a line for each key. */
void print_result(const struct call *call, json_t *result);

/* JSON under --json, else nothing: for commands that succeed in silence. */
void print_if_json(const struct call *call, json_t *result);

void print_escaped_line(const char *text);

#endif
