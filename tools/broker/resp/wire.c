#include "wire.h"

#define MAX_DIGITS 20

void wire_id(struct buffer *out, rlq_entry_id id)
{
    /* Ids that follow each other mostly have the same milliseconds. */
    static struct {
        uint64_t ms;
        char text[MAX_DIGITS];
        size_t size;
    } last = {0, "0", 1};
    if (id.ms != last.ms) {
        last.ms = id.ms;
        last.size = (size_t)(text_write_number(last.text, id.ms) - last.text);
    }
    size_t size = last.size + 2;
    for (uint64_t rest = id.sequence; rest >= 10; rest /= 10)
        size++;

    char *start = buffer_reserve(out, MAX_LINE_BYTES + 2 * MAX_DIGITS + 3);
    char *dash =
        (char *)memcpy(wire_format_line(start, '$', size), last.text, MAX_DIGITS) + last.size;
    *dash = '-';
    char *end = mempcpy(wire_format_number(dash + 1, id.sequence), "\r\n", 2);
    buffer_commit(out, (size_t)(end - start));
}
