#include "core/wal/format.h"

#include "core/record.h"
#include "ipc/error.h"

#include <ringlane/jobs.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define CHECKED_FROM offsetof(struct frame, version)

uint64_t named_identity(uint64_t queue_id, enum kind kind, const char *name)
{
    return XXH64(name, strlen(name), queue_id + kind) | UINT64_C(1) << 63;
}

static bool is_named(const struct record_entry *entry)
{
    return entry->place == AT_PARKING + KIND_DEDUP_KEY ||
           entry->place == AT_PARKING + KIND_SCHEDULE;
}

uint64_t entry_identity(const struct record_entry *entry)
{
    return is_named(entry)
               ? named_identity(entry->queue, entry->place - AT_PARKING, entry_note(entry))
               : entry->id;
}

static uint64_t checksum_of(const struct frame *frame)
{
    return XXH3_64bits_withSeed((const char *)frame + CHECKED_FROM, frame->bytes - CHECKED_FROM,
                                frame->salt);
}

uint32_t frame_seal(struct frame *frame, uint32_t bytes)
{
    memcpy(frame->magic, LOG_MAGIC, sizeof frame->magic);
    frame->version = LOG_VERSION;
    frame->bytes = bytes;
    frame->checksum = checksum_of(frame);
    memset((char *)frame + bytes, 0, frame_span(frame) - bytes);
    return frame_span(frame);
}

bool frame_is_whole(const struct frame *frame, uint64_t available, struct log_place place)
{
    return available >= sizeof *frame &&
           memcmp(frame->magic, LOG_MAGIC, sizeof frame->magic) == 0 &&
           frame->place.segment == place.segment && frame->place.offset == place.offset &&
           frame->bytes >= sizeof *frame &&
           frame->bytes <= MIN(available, (uint64_t)MAX_FRAME_BYTES) &&
           frame->checksum == checksum_of(frame);
}

static bool is_time(int64_t time_ns, int64_t max_ns)
{
    return time_ns >= 0 && time_ns <= max_ns;
}

static bool is_name(const char *text, size_t available)
{
    return memchr(text, '\0', MIN(available, (size_t)RLQ_MAX_NAME_BYTES + 1)) != NULL;
}

static bool queue_is_sound(const struct queue_entry *queue)
{
    const struct policy *policy = &queue->policy;
    return queue->head.bytes == sizeof *queue && queue->id != 0 && queue->name[0] != '\0' &&
           is_name(queue->name, sizeof queue->name) &&
           is_name(policy->dead_letter, sizeof policy->dead_letter) && powerof2(queue->alignment) &&
           queue->alignment <= MAX_ALIGNMENT && policy->weight_count <= RLQ_MAX_WEIGHTS &&
           is_time(policy->ttr_ns, RLQ_MAX_TTR_NS) && is_time(policy->ttl_ns, RLQ_MAX_DELAY_NS) &&
           is_time(policy->backoff_ns, RLQ_MAX_DELAY_NS) &&
           is_time(policy->max_backoff_ns, RLQ_MAX_DELAY_NS) &&
           is_time(policy->dedup_window_ns, RLQ_MAX_DELAY_NS);
}

static bool record_is_sound(const struct record_entry *record)
{
    if (record->head.bytes < sizeof *record)
        return false;
    uint64_t payload_bytes = entry_payload_bytes(record);
    bool has_parts = record->flags & ENTRY_HAS_PARTS;
    return record->head.bytes ==
               sizeof *record + record->note_bytes + (has_parts ? 0 : payload_bytes) &&
           payload_bytes <= (has_parts ? RLQ_MAX_BODY_BYTES : MAX_INLINE_BYTES) &&
           (payload_bytes > 0 || !has_parts) && record->note_bytes <= MAX_NOTE_BYTES &&
           record->place < AT_PARKING + KINDS && record->cause <= RLQ_CAUSE_EXPIRED &&
           (is_named(record) ? is_name(entry_note(record), record->note_bytes) : record->id != 0) &&
           is_time(record->put_at_ns, MAX_DATE_NS) && is_time(record->due_at_ns, MAX_DATE_NS) &&
           is_time(record->expires_at_ns, MAX_DATE_NS);
}

static bool entry_is_sound(const struct log_entry *entry)
{
    switch (entry->type) {
    case ENTRY_QUEUE:
        return queue_is_sound((const struct queue_entry *)entry);
    case ENTRY_RECORD:
        return record_is_sound((const struct record_entry *)entry);
    case ENTRY_PART:
        return entry->bytes > sizeof(struct part_entry);
    case ENTRY_REMOVE:
        return entry->bytes % sizeof(uint64_t) == 0;
    case ENTRY_TAKE:
        return entry->bytes % sizeof(struct take) == sizeof *entry;
    case ENTRY_CHECKPOINT:
        return entry->bytes == sizeof(struct checkpoint_entry);
    default:
        return false;
    }
}

int frame_check_entries(const struct frame *frame)
{
    if (frame->version != LOG_VERSION)
        return fail(EPROTO,
                    "the log has format version %u and this library reads version %u; "
                    "upgrade Ringlane",
                    frame->version, LOG_VERSION);
    if (frame->bytes % 8 != 0)
        return -EUCLEAN;
    FOR_EACH_ENTRY (entry, frame) {
        if (entry->bytes < sizeof *entry ||
            entry->bytes > (size_t)((const char *)frame + frame->bytes - (char *)entry) ||
            !entry_is_sound(entry))
            return -EUCLEAN;
    }
    return 0;
}
