#include "core/record.h"

uint64_t parcel_write(const struct parcel *parcel, struct cell *record)
{
    char *next = (char *)(record + 1);
    if (!parcel->is_plain)
        next = append_bytes(next, &parcel->extra, sizeof parcel->extra);

    if (parcel->block != 0)
        *(struct record_block *)next =
            (struct record_block){parcel->block, parcel->block_bytes, parcel->size};
    else
        append_bytes(append_bytes(next, parcel->body, parcel->size), parcel->headers,
                     parcel->extra.header_bytes);
    append_bytes((char *)record + parcel_note_offset(parcel), parcel->note,
                 parcel->extra.note_bytes);

    uint32_t flags =
        (parcel->is_plain ? 0 : RECORD_HAS_EXTRA) | (parcel->block ? RECORD_IN_BLOCK : 0);
    return label_for(flags, parcel->block != 0 ? 0 : parcel->size, parcel->put_at_ms);
}
