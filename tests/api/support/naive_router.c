/* The slowest and plainest way to route. It shares no code with the library. */
#include "naive_router.h"

static const char *const names[NAIVE_HEADER_NAMES] = {"a", "ab", "x", "x-a"};

/* Values are equal if they mean the same. Void means nothing. */
static const struct {
    const char *meaning;
    rlq_header header;
} values[NAIVE_HEADER_VALUES] = {
    {"", {.type = RLQ_HEADER_VOID}},
    {"the text 1", {.type = RLQ_HEADER_STRING, .data = "1"}},
    {"the text 1", {.type = RLQ_HEADER_BYTES, .data = "1", .size = 1}},
    {"the number 1", {.type = RLQ_HEADER_INTEGER, .integer = 1}},
    {"the number 1", {.type = RLQ_HEADER_REAL, .real = 1}},
    {"the number 2", {.type = RLQ_HEADER_INTEGER, .integer = 2}},
    {"true", {.type = RLQ_HEADER_BOOLEAN, .integer = 1}},
};

rlq_header naive_header_for_library(struct naive_header header)
{
    rlq_header result = values[header.value].header;
    result.name = names[header.name];
    return result;
}

static size_t index_of(const struct naive_router *router, const struct naive_binding *binding)
{
    size_t i = 0;
    while (i < router->binding_count && memcmp(&router->bindings[i], binding, sizeof *binding) != 0)
        i++;
    return i;
}

static void remove_at(struct naive_router *router, size_t i)
{
    router->bindings[i] = router->bindings[--router->binding_count];
}

bool naive_bind(struct naive_router *router, const struct naive_binding *binding)
{
    if (index_of(router, binding) < router->binding_count)
        return false;
    require(router->binding_count < NAIVE_BINDINGS);
    router->bindings[router->binding_count++] = *binding;
    return true;
}

bool naive_unbind(struct naive_router *router, const struct naive_binding *binding)
{
    size_t i = index_of(router, binding);
    if (i == router->binding_count)
        return false;
    remove_at(router, i);
    return true;
}

void naive_drop_queue(struct naive_router *router, uint32_t queue)
{
    for (size_t i = router->binding_count; i-- > 0;) {
        const struct naive_binding *binding = &router->bindings[i];
        if (!(binding->flags & RLQ_BIND_EXCHANGE) && binding->destination == queue)
            remove_at(router, i);
    }
}

void naive_drop_exchange(struct naive_router *router, uint32_t exchange)
{
    router->exchanges[exchange].type = 0;
    for (size_t i = router->binding_count; i-- > 0;) {
        const struct naive_binding *binding = &router->bindings[i];
        if (binding->source == exchange ||
            (binding->flags & RLQ_BIND_EXCHANGE && binding->destination == exchange))
            remove_at(router, i);
    }
}

/* The words of a key, and then NULL. */
struct words {
    char text[64];
    const char *each[64];
};

static void split(const char *key, struct words *words)
{
    require((size_t)snprintf(words->text, sizeof words->text, "%s", key) < sizeof words->text - 1);
    char *rest = *key != '\0' ? words->text : NULL;
    for (size_t i = 0; (words->each[i] = strsep(&rest, ".")) != NULL; i++)
        continue;
}

/* NOLINTNEXTLINE(misc-no-recursion): the rule is recursive, and these keys are short. */
static bool words_match(const char *const *pattern, const char *const *key)
{
    if (*pattern == NULL)
        return *key == NULL;
    if (strcmp(*pattern, "#") == 0)
        return words_match(pattern + 1, key) || (*key != NULL && words_match(pattern, key + 1));
    return *key != NULL && (strcmp(*pattern, "*") == 0 || strcmp(*pattern, *key) == 0) &&
           words_match(pattern + 1, key + 1);
}

static bool topic_matches(const char *pattern, const char *key)
{
    struct words pattern_words, key_words;
    split(pattern, &pattern_words);
    split(key, &key_words);
    return words_match(pattern_words.each, key_words.each);
}

static bool has_header(const struct naive_headers *message, struct naive_header wanted)
{
    const char *meaning = values[wanted.value].meaning;
    for (uint32_t i = 0; i < message->count; i++) {
        if (message->each[i].name == wanted.name)
            return *meaning == '\0' || strcmp(meaning, values[message->each[i].value].meaning) == 0;
    }
    return false;
}

static bool headers_match(const struct naive_binding *binding, const struct naive_headers *message)
{
    uint32_t tried = 0, found = 0;
    for (uint32_t i = 0; i < binding->headers.count; i++) {
        struct naive_header wanted = binding->headers.each[i];
        if (binding->flags & RLQ_BIND_MATCH_X || strncmp(names[wanted.name], "x-", 2) != 0) {
            tried++;
            found += has_header(message, wanted);
        }
    }
    return binding->flags & RLQ_BIND_MATCH_ANY ? found > 0 : found == tried;
}

static bool matches(uint32_t type, const struct naive_binding *binding, const char *key,
                    const struct naive_headers *headers)
{
    switch (type) {
    case RLQ_EXCHANGE_DIRECT:
        return strcmp(binding->key, key) == 0;
    case RLQ_EXCHANGE_TOPIC:
        return topic_matches(binding->key, key);
    case RLQ_EXCHANGE_HEADERS:
        return headers_match(binding, headers);
    default:
        return true;
    }
}

uint32_t naive_route(const struct naive_router *router, uint32_t exchange, const char *key,
                     const struct naive_headers *headers)
{
    uint32_t queues = 0, reached = 1U << exchange, visited = 0;
    while (reached != visited) {
        uint32_t at = log2_floor(reached & ~visited);
        visited |= 1U << at;
        bool has_matched = false;
        for (size_t i = 0; i < router->binding_count; i++) {
            const struct naive_binding *binding = &router->bindings[i];
            if (binding->source != at ||
                !matches(router->exchanges[at].type, binding, key, headers))
                continue;
            has_matched = true;
            *(binding->flags & RLQ_BIND_EXCHANGE ? &reached : &queues) |= 1U
                                                                          << binding->destination;
        }
        uint32_t alternate = router->exchanges[at].alternate;
        if (!has_matched && alternate != NO_ALTERNATE && router->exchanges[alternate].type != 0)
            reached |= 1U << alternate;
    }
    return queues;
}
