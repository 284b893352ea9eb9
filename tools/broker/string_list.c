#include "string_list.h"

#include "must.h"

#include <fnmatch.h>
#include <string.h>

void string_list_add(struct string_list *list, const char *text)
{
    list->texts = must(reallocarray(list->texts, list->count + 1, sizeof *list->texts));
    list->texts[list->count++] = must(strdup(text));
}

bool string_list_is_same(const struct string_list *a, const struct string_list *b)
{
    bool is_same = a->count == b->count;
    for (size_t i = 0; is_same && i < a->count; i++)
        is_same = strcmp(a->texts[i], b->texts[i]) == 0;
    return is_same;
}

bool string_list_matches(const struct string_list *patterns, const char *name)
{
    for (size_t i = 0; i < patterns->count; i++) {
        if (fnmatch(patterns->texts[i], name, 0) == 0)
            return true;
    }
    return false;
}

void string_list_free(struct string_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->texts[i]);
    free(list->texts);
    *list = (struct string_list){0};
}
