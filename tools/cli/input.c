/* Reads standard input in large blocks, and splits it in place. */
#include "input.h"

#include "report.h"
#include "stop.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Few system calls, and yet still in the cache when it is split and put. */
#define READ_BYTES ((size_t)256 * 1024)

#define UTF8_BOM "\xef\xbb\xbf"

/* A line may be longer than its body by a byte-order mark and a CR. */
#define MAX_PENDING_BYTES (RLQ_MAX_BODY_BYTES + sizeof UTF8_BOM)

static void make_room(struct input *input)
{
    if (input->start > 0) {
        memmove(input->buffer, input->buffer + input->start, input->end - input->start);
        input->searched -= input->start;
        input->end -= input->start;
        input->start = 0;
    }
    if (input->capacity - input->end < READ_BYTES) {
        input->capacity = input->end + input->end / 2 + 2 * READ_BYTES;
        input->buffer = must(realloc(input->buffer, input->capacity));
    }
}

static enum status read_more(struct input *input)
{
    make_room(input);
    if (input->end > MAX_PENDING_BYTES) {
        say("%s is over 1 GiB, the most that a message can hold",
            input->format == INPUT_WHOLE ? "standard input" : "a line");
        return STATUS_FAILED;
    }
    while (!stop_requested()) {
        ssize_t size = read(STDIN_FILENO, input->buffer + input->end, READ_BYTES);
        if (size >= 0) {
            input->end += (size_t)size;
            input->at_eof = size == 0;
            /* Ctrl-C ends the writer too, and the line it left unfinished is not a message. */
            return stop_requested() ? STATUS_FAILED : STATUS_OK;
        }
        if (errno == EAGAIN) { /* We inherited a non-blocking descriptor. */
            poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, -1);
        } else if (errno != EINTR) {
            say("cannot read standard input: %s", strerror(errno));
            break;
        }
    }
    return STATUS_FAILED;
}

static bool starts_with(const struct input *input, const char *prefix, size_t size)
{
    return input->end >= size && memcmp(input->buffer, prefix, size) == 0;
}

/* The name of the input's encoding if it is one whose LF is not a single byte, else NULL. */
static const char *wide_encoding(const struct input *input)
{
    if (starts_with(input, "\xff\xfe\0\0", 4) || starts_with(input, "\0\0\xfe\xff", 4))
        return "UTF-32";
    if (starts_with(input, "\xff\xfe", 2) || starts_with(input, "\xfe\xff", 2))
        return "UTF-16";

    /* With no mark, Latin text shows itself by a NUL in every other byte. */
    const char *b = input->buffer;
    if (input->end >= 4 && b[0] && !b[1] && b[2] && !b[3])
        return "UTF-16LE";
    if (input->end >= 4 && !b[0] && b[1] && !b[2] && b[3])
        return "UTF-16BE";
    return NULL;
}

/* Left until the first line is whole, since a pipe may deliver a mark byte by byte. */
static enum status begin_text(struct input *input)
{
    const char *encoding = wide_encoding(input);
    if (encoding) {
        say("standard input looks like %s, which cannot be split into lines as it is; pipe it "
            "through 'iconv -f %s -t UTF-8', or add --raw if it is binary",
            encoding, encoding);
        return STATUS_FAILED;
    }
    if (starts_with(input, UTF8_BOM, strlen(UTF8_BOM))) {
        input->start = strlen(UTF8_BOM);
        if (input->searched < input->start)
            input->searched = input->start;
    }
    return STATUS_OK;
}

/* Moves `searched` to the next LF, or to the end. Returns whether it met one. */
static bool find_newline(struct input *input)
{
    if (input->searched == input->end)
        return false;
    char *newline = memchr(input->buffer + input->searched, '\n', input->end - input->searched);
    input->searched = newline ? (size_t)(newline - input->buffer) : input->end;
    return newline != NULL;
}

static size_t split_lines(struct input *input, struct iovec *bodies, size_t capacity)
{
    size_t count = 0;
    while (count < capacity && input->start < input->end) {
        bool has_newline = find_newline(input);
        if (!has_newline && !input->at_eof)
            break;
        char *line = input->buffer + input->start;
        size_t size = input->searched - input->start;
        if (input->format == INPUT_TEXT_LINES && size > 0 && line[size - 1] == '\r')
            size--;
        bodies[count++] = (struct iovec){line, size};
        input->searched += has_newline;
        input->start = input->searched;
    }
    return count;
}

enum status input_next(struct input *input, struct iovec *bodies, size_t capacity, size_t *count)
{
    *count = 0;
    enum status status = STATUS_OK;
    while (status == STATUS_OK && !input->at_eof &&
           (input->format == INPUT_WHOLE || !find_newline(input)))
        status = read_more(input);
    if (status == STATUS_OK && input->format == INPUT_TEXT_LINES && !input->begun)
        status = begin_text(input);
    if (status != STATUS_OK)
        return status;

    if (input->format != INPUT_WHOLE)
        *count = split_lines(input, bodies, capacity);
    else if (!input->begun)
        bodies[(*count)++] = (struct iovec){input->buffer, input->end};
    input->begun = true;
    return STATUS_OK;
}

void input_close(struct input *input)
{
    free(input->buffer);
}
