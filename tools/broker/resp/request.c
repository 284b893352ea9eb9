#include "request.h"

#include "must.h"
#include "words.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A sign and 19 digits. */
#define MAX_LENGTH_BYTES 20

/* Lengths up to this are read in one pass. */
#define SHORT_LENGTH_BYTES 9

/* "$0\r\n\r\n" */
#define MIN_WORD_BYTES 6

static ptrdiff_t refuse(struct parser *parser, const char *fault)
{
    snprintf(parser->fault, sizeof parser->fault, "%s", fault);
    return REQUEST_MALFORMED;
}

static void reserve_words(struct parser *parser, size_t count)
{
    if (count > parser->capacity) {
        parser->request.words = must(realloc(parser->request.words, count * sizeof(struct word)));
        parser->capacity = count;
    }
}

/* Arrays ---------------------------------------------------------------------- */

/* Reads a line such as "$12". Returns as request_parse() does. */
static inline ptrdiff_t read_length(const char *line, size_t size, int64_t *length)
{
    size_t end = 1;
    for (*length = 0;
         end < size && end <= SHORT_LENGTH_BYTES && line[end] >= '0' && line[end] <= '9'; end++)
        *length = 10 * *length + (line[end] - '0');
    if (end > 1 && end + 1 < size && line[1] != '0' && memcmp(line + end, "\r\n", 2) == 0)
        return (ptrdiff_t)end + 2;

    while (end < size && end <= MAX_LENGTH_BYTES && line[end] != '\r')
        end++;
    if (end + 1 >= size)
        return REQUEST_UNFINISHED;
    return line[end] == '\r' && line[end + 1] == '\n' &&
                   word_to_integer((struct word){line + 1, end - 1}, length)
               ? (ptrdiff_t)end + 2
               : REQUEST_MALFORMED;
}

/* Goes on from `at`, and fills `words` if that is given. Returns as request_parse() does. */
static ptrdiff_t read_words(struct parser *parser, struct progress *at, const char *input,
                            size_t size, size_t max_bytes, struct word *words)
{
    for (; at->words_left > 0; at->words_left--) {
        const char *line = input + at->bytes;
        size_t left = size - at->bytes;
        if (left > 0 && *line != '$') {
            snprintf(parser->fault, sizeof parser->fault, "expected '$', got '%c'", *line);
            return REQUEST_MALFORMED;
        }
        int64_t length = 0;
        ptrdiff_t line_bytes = read_length(line, left, &length);
        if (line_bytes == REQUEST_UNFINISHED)
            return REQUEST_UNFINISHED;
        if (line_bytes < 0 || (uint64_t)length > max_bytes)
            return refuse(parser, "invalid bulk length");

        size_t bytes = (size_t)line_bytes + (size_t)length + 2;
        if (at->bytes + bytes > max_bytes)
            return refuse(parser, "too big request");
        if (bytes > left)
            return REQUEST_UNFINISHED;
        if (words != NULL)
            *words++ = (struct word){line + line_bytes, (size_t)length};
        at->bytes += bytes;
    }
    return (ptrdiff_t)at->bytes;
}

static ptrdiff_t parse_array(struct parser *parser, struct progress *progress, const char *input,
                             size_t size, size_t max_bytes)
{
    ptrdiff_t rc;
    if (progress->bytes != 0 &&
        (rc = read_words(parser, progress, input, size, max_bytes, NULL)) <= 0)
        return rc;

    int64_t length = 0;
    if ((rc = read_length(input, size, &length)) == REQUEST_UNFINISHED)
        return rc;
    if (rc < 0 || length > MAX_WORDS)
        return refuse(parser, "invalid multibulk length");

    /* Room is made only for words that have come. */
    size_t count = length > 0 ? (size_t)length : 0;
    bool may_be_whole = count <= size / MIN_WORD_BYTES;
    if (may_be_whole)
        reserve_words(parser, count);
    struct word *words = parser->request.words;
    *progress = (struct progress){(size_t)rc, count};
    parser->request.count = count;
    return read_words(parser, progress, input, size, max_bytes, may_be_whole ? words : NULL);
}

/* Inline commands, which are unquoted in place -------------------------------- */

/* *from is just after a backslash between double quotes. */
static char unescape(const char **from)
{
    static const char letters[] = "nrtba";
    static const char meanings[] = "\n\r\t\b\a";
    const char *next = (*from)++;
    if (next[0] == 'x' && isxdigit((unsigned char)next[1]) && isxdigit((unsigned char)next[2])) {
        *from += 2;
        return (char)strtoul((char[]){next[1], next[2], '\0'}, NULL, 16);
    }
    const char *letter = strchr(letters, *next);
    return *(letter != NULL ? &meanings[letter - letters] : next);
}

/* Returns the word's new end, with *from after it; or NULL if its quotes do not balance. */
static char *unquote(const char **from, char *to)
{
    const char *next = *from;
    while (*next != '\0' && strchr(" \t\r\"'", *next) == NULL)
        *to++ = *next++;

    const char quote = *next;
    if (quote == '"' || quote == '\'') {
        for (next++; *next != quote; to++) {
            if (*next == '\0')
                return NULL;
            *to = *next++;
            if (*to == '\\' && (quote == '"' ? *next != '\0' : *next == quote))
                *to = unescape(&next);
        }
        if (*++next != '\0' && !isspace((unsigned char)*next))
            return NULL;
    }
    *from = next + (*next != '\0');
    return to;
}

static ptrdiff_t parse_inline(struct parser *parser, struct progress *progress, char *input,
                              size_t size, size_t max_bytes)
{
    size_t limit = max_bytes < MAX_INLINE_BYTES ? max_bytes : MAX_INLINE_BYTES;
    size_t seen = size < limit ? size : limit;
    char *end = seen > progress->bytes
                    ? memchr(input + progress->bytes, '\n', seen - progress->bytes)
                    : NULL;
    progress->bytes = seen;
    if (end == NULL)
        return size < limit ? REQUEST_UNFINISHED : refuse(parser, "too big inline request");
    reserve_words(parser, (size_t)(end - input) / 2 + 1);

    *end = '\0';
    struct request *request = &parser->request;
    request->count = 0;
    for (const char *next = input; *(next += strspn(next, " \t\r\v\f")) != '\0';) {
        char *word = input + (next - input);
        char *word_end = unquote(&next, word);
        if (word_end == NULL)
            return refuse(parser, "unbalanced quotes in request");
        request->words[request->count++] = (struct word){word, (size_t)(word_end - word)};
    }
    return end + 1 - input;
}

ptrdiff_t request_parse(struct parser *parser, struct progress *progress, char *input, size_t size,
                        size_t max_bytes)
{
    if (size == 0)
        return REQUEST_UNFINISHED;
    ptrdiff_t rc = *input == '*' ? parse_array(parser, progress, input, size, max_bytes)
                                 : parse_inline(parser, progress, input, size, max_bytes);
    if (rc != REQUEST_UNFINISHED)
        *progress = (struct progress){0};
    const struct word *words = parser->request.words;
    for (size_t i = 0; rc > 0 && i < parser->request.count; i++)
        input[words[i].data + words[i].size - input] = '\0';
    return rc;
}

bool request_view(struct parser *parser, const char *input, size_t size)
{
    return size > 0 && *input == '*' &&
           parse_array(parser, &(struct progress){0}, input, size, size) == (ptrdiff_t)size;
}

bool request_is_http(const struct request *request)
{
    const struct word *words = request->words;
    return word_is(words[0], "post") || word_is(words[0], "host:") ||
           (request->count == 3 && strncmp(words[2].data, "HTTP/", strlen("HTTP/")) == 0);
}

size_t request_bytes(const struct request *request)
{
    size_t bytes = sizeof *request;
    for (size_t i = 0; i < request->count; i++)
        bytes += sizeof(struct word) + request->words[i].size + 1;
    return bytes;
}

struct request request_copy(const struct request *request)
{
    struct word *words = must(malloc(request_bytes(request)));
    char *next = (char *)(words + request->count);
    for (size_t i = 0; i < request->count; i++) {
        words[i] = (struct word){next, request->words[i].size};
        next = mempcpy(next, request->words[i].data, words[i].size + 1);
    }
    return (struct request){words, request->count};
}
