/* A list of strings, which it owns. All zeros is an empty one. */
#ifndef BROKER_STRING_LIST_H
#define BROKER_STRING_LIST_H

#include <stdbool.h>
#include <stddef.h>

struct string_list {
    char **texts;
    size_t count;
};

void string_list_add(struct string_list *list, const char *text);
bool string_list_is_same(const struct string_list *a, const struct string_list *b);

/* Whether `name` matches any of the strings, as patterns of the shell. */
bool string_list_matches(const struct string_list *patterns, const char *name);

void string_list_free(struct string_list *list);

#endif
