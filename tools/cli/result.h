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

/* Null if it is 0. */
void set_limit(json_t *object, const char *key, uint64_t limit);

/* RFC 3339. If it is 0, the key is left out. */
void set_time(json_t *object, const char *key, int64_t at_ns);

/* As a string, since many JSON readers round numbers above 2^53. */
json_t *describe_id(uint64_t id);
void set_id(json_t *object, const char *key, uint64_t id);

/* Sets `key`_base64. */
void set_base64(json_t *object, const char *key, const void *data, size_t size);

/* Sets `key` if the bytes are UTF-8, and otherwise `key`_base64. Returns whether they were. */
bool set_bytes(json_t *object, const char *key, const void *data, size_t size);

/* As set_bytes(), but `key` is always set: if need be, to an escaped form. */
void set_text(json_t *object, const char *key, const char *text);

/* As set_text(), but null if it is empty. */
void set_optional_text(json_t *object, const char *key, const char *text);

/* Sort an array of objects. The next three take them in the form that `compare` is given. */
void sort_rows(json_t *rows, int (*compare)(const void *left, const void *right));
const json_t *row_member(const void *row, const char *key);
int compare_texts(const void *left, const void *right, const char *key);
int compare_names(const void *left, const void *right);

/* One line of JSON. */
void print_json(json_t *result);

/* JSON under --json, else a line for each key, or for each object in an array. */
void print_result(const struct call *call, json_t *result);

/* JSON under --json, else nothing: for commands that succeed in silence. */
void print_if_json(const struct call *call, json_t *result);

/* As "purged 3", or {"purged":3}. */
void print_count(const struct call *call, const char *done_word, uint64_t count);

void print_escaped_line(const char *text);

/* Columns end with a zeroed one. Put names last, where their width cannot upset the others. */
struct column {
    const char *heading;
    const char *key;
    int width; /* As printf() takes it. */
};

/* An array of objects, sorted, as JSON or a table; or nothing if `rc`, from collecting it, is bad.
 */
void print_by_name(const struct call *call, int rc, const struct column *columns, json_t *rows);

/* For a table that is too long to collect first. The row stays the caller's. */
void print_headings(const struct column *columns);
void print_table_row(const struct column *columns, const json_t *row);

#endif
