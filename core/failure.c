#include "core/failure.h"

#define TEXT_OFFSET offsetof(struct failure_note, origin_then_reason)

static_assert(sizeof(struct failure_note) <= MAX_NOTE_BYTES, "a failure must fit in a record");

struct failure failure_read(const struct parcel *parcel)
{
    const struct failure none = {.origin = "", .reason = ""};
    if (parcel->extra.note_bytes <= TEXT_OFFSET)
        return none;
    const char *start = parcel->note;
    const char *end = start + parcel->extra.note_bytes;
    const char *origin = start + TEXT_OFFSET;
    if (end[-1] != '\0' || origin + strlen(origin) + 1 == end)
        return none;

    struct failure failure = {.origin = origin, .reason = origin + strlen(origin) + 1};
    memcpy(&failure.origin_id, start, sizeof failure.origin_id);
    memcpy(&failure.origin_attempts, start + offsetof(struct failure_note, origin_attempts),
           sizeof failure.origin_attempts);
    return failure;
}

/* Cuts it, if it must, before a UTF-8 character and not inside one. Returns the end. */
static char *copy_text(char *to, const char *text, size_t max_bytes)
{
    size_t bytes = strnlen(text, max_bytes);
    for (int i = 0; i < 3 && bytes == max_bytes - (size_t)i && (text[bytes] & 0xc0) == 0x80; i++)
        bytes--;
    to = mempcpy(to, text, bytes);
    *to = '\0';
    return to + 1;
}

void failure_write(struct failure failure, struct failure_note *note, struct parcel *parcel)
{
    note->origin_id = failure.origin_id;
    note->origin_attempts = failure.origin_attempts;
    char *end = copy_text(note->origin_then_reason, failure.origin, RLQ_MAX_NAME_BYTES);
    end = copy_text(end, failure.reason, RLQ_MAX_REASON_BYTES);

    bool is_empty = failure.origin[0] == '\0' && failure.reason[0] == '\0';
    parcel->note = note;
    parcel->extra.note_bytes = is_empty ? 0 : (uint16_t)(end - (char *)note);
}
