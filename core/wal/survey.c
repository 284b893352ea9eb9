#include "core/wal/survey.h"

#include "core/wal/files.h"

#include <stdlib.h>

/* For the newest segment, whose end nothing records. */
#define UNKNOWN_END UINT32_MAX

/* It takes two million reboots to get there, and leaves room for as many more. */
#define MAX_LIKELY_ID (UINT64_C(1) << 61)

static struct frames frames_for(const struct survey *survey, enum reading reading)
{
    return (struct frames){
        .store = survey->store, .reading = reading, .is_salvaging = survey->salvage != NULL};
}

/* Returns 0 in a repair. */
static int found_damage(const struct survey *survey, const struct frames *file, uint32_t offset,
                        uint32_t end)
{
    struct salvage *salvage = survey->salvage;
    const char *path = survey->store->log.path;
    struct file_name name = segment_name(file->number);
    const char *how = file->is_missing        ? "is missing"
                      : offset >= file->bytes ? "is cut short"
                                              : "is damaged";
    if (salvage == NULL)
        return fail(EUCLEAN,
                    "the log's file %s/%s %s at offset %u; restore it, or save what is left with "
                    "'ringlane check --repair'",
                    path, name.text, how, offset);

    error_format(0, "%s/%s %s: whatever was in its bytes %u to %u is lost", path, name.text, how,
                 offset, end);
    if (salvage->report != NULL)
        salvage->report(error_sentence(), salvage->context);
    uint32_t *damaged = reallocarray(salvage->damaged, salvage->damaged_count + 1, sizeof *damaged);
    if (damaged == NULL)
        return fail(ENOMEM, "out of memory for repairing the log");
    salvage->damaged = damaged;
    damaged[salvage->damaged_count++] = file->number;
    return 0;
}

/* Surveying --------------------------------------------------------------- */

/* What one segment holds. */
struct findings {
    uint32_t committed_bytes; /* To the end of its last whole flush. */
    struct checkpoint_entry latest;
    struct checkpoint_entry latest_committed;
    bool has_first_frame;
    struct log_place previous;
};

/* By when they began, not ended: a rescue discards the copies that others made before it began. */
static bool is_later(const struct checkpoint_entry *checkpoint, struct log_place start, uint64_t id)
{
    return place_is_before(start, checkpoint->start) ||
           (!place_is_before(checkpoint->start, start) && checkpoint->id > id);
}

/* The one that the store gave it, or 0. A checkpoint's is above those that it made obsolete. */
static uint64_t given_id(const struct log_entry *entry)
{
    const struct record_entry *record = (const struct record_entry *)entry;
    uint64_t id = 0;
    if (entry->type == ENTRY_QUEUE)
        id = ((const struct queue_entry *)entry)->id;
    else if (entry->type == ENTRY_CHECKPOINT)
        id = ((const struct checkpoint_entry *)entry)->id;
    else if (entry->type == ENTRY_RECORD && !(record->flags & ENTRY_IN_GROUP) &&
             (entry_is_message(record) || record->place == AT_BODY))
        id = record->id;
    return id <= MAX_LIKELY_ID ? id : 0;
}

static void note_entries(struct survey *survey, struct frame *frame, struct findings *findings)
{
    FOR_EACH_ENTRY (entry, frame) {
        const struct checkpoint_entry *checkpoint = (const struct checkpoint_entry *)entry;
        survey->highest_id = MAX(given_id(entry), survey->highest_id);
        if (entry->type == ENTRY_REMOVE || entry->type == ENTRY_TAKE)
            survey->ids += entry_id_count(entry);
        else if (entry->type == ENTRY_QUEUE || entry->type == ENTRY_RECORD)
            survey->ids += 1U + (survey->salvage != NULL);
        else if (entry->type == ENTRY_CHECKPOINT &&
                 is_later(checkpoint, findings->latest.start, findings->latest.id))
            findings->latest = *checkpoint;
    }
    if (frame->flags & FRAME_COMMITS) {
        findings->committed_bytes = frame->place.offset + frame_span(frame);
        findings->latest_committed = findings->latest;
    }
}

static int examine_frames(struct survey *survey, struct frames *file, uint32_t end,
                          struct findings *out)
{
    for (uint32_t offset = 0; offset < end;) {
        struct frame *frame;
        int rc = frames_find(file, offset, &frame);
        if (frame == NULL)
            return rc != 0 || end == UNKNOWN_END ? rc : found_damage(survey, file, offset, end);

        rc = frame->place.offset != offset ? found_damage(survey, file, offset, frame->place.offset)
                                           : 0;
        offset = frame->place.offset + frame_span(frame);
        if (rc == 0 && (rc = frame_check_entries(frame)) == 0)
            note_entries(survey, frame, out);
        else if (rc == -EUCLEAN && frame_check_entries(frame) == -EUCLEAN)
            rc = found_damage(survey, file, frame->place.offset, offset);
        if (rc != 0)
            return rc;

        if (frame->place.offset == 0) {
            out->has_first_frame = true;
            out->previous = frame->previous;
        }
    }
    return 0;
}

static int examine(struct survey *survey, struct log_place end, struct findings *out)
{
    *out = (struct findings){0};
    struct frames file = frames_for(survey, READING_FIRST);
    int rc = frames_open(&file, end);
    if (rc == 0)
        rc = examine_frames(survey, &file, end.offset, out);
    frames_close(&file);
    return rc;
}

/* Leads to the highest segment below a number, whose end is unknown. */
static int look_below(const struct survey *survey, uint32_t number, struct log_place *out)
{
    out->offset = UNKNOWN_END;
    return files_highest_below(survey->store, number, &out->segment);
}

/* Frames after the last whole flush are left out, though they may fill several segments. */
static int add_findings(struct survey *survey, struct log_place end,
                        const struct findings *findings)
{
    bool is_last = survey->count == 0 || end.offset == UNKNOWN_END;
    if (is_last && findings->committed_bytes == 0)
        return 0;

    struct log_place *ends = reallocarray(survey->ends, survey->count + 1, sizeof *ends);
    if (ends == NULL)
        return fail(ENOMEM, "out of memory for reading the log");
    survey->ends = ends;
    ends[survey->count++] =
        (struct log_place){end.segment, is_last ? findings->committed_bytes : end.offset};

    const struct checkpoint_entry *checkpoint =
        is_last ? &findings->latest_committed : &findings->latest;
    if (checkpoint->id != 0 && is_later(checkpoint, survey->start, survey->checkpoint)) {
        survey->checkpoint = checkpoint->id;
        survey->start = checkpoint->start;
    }
    return 0;
}

int survey_make(rlq_store *store, const struct log_place *end, struct salvage *salvage,
                struct survey *out)
{
    *out = (struct survey){.store = store, .salvage = salvage};
    struct log_place next;
    int rc = look_below(out, UINT32_MAX, &next);
    out->highest = next.segment;
    if (end != NULL)
        next = *end;

    uint32_t vouched = UINT32_MAX; /* Above it are only segments that a later flusher passed by. */
    while (rc == 0 && next.segment != 0 && next.segment >= out->start.segment) {
        struct findings findings;
        if ((rc = examine(out, next, &findings)) != 0 ||
            (rc = add_findings(out, next, &findings)) != 0)
            break;

        /* A segment with no whole flush may yet be removed, so it cannot say where the log ends. */
        bool is_linked = findings.has_first_frame && findings.previous.segment < next.segment;
        if (is_linked && out->count > 0) {
            next = findings.previous;
            continue;
        }

        /* A flush that never ended still shows that what it follows was whole. */
        if (is_linked && findings.previous.segment != 0 && next.segment <= vouched &&
            salvage == NULL) {
            vouched = findings.previous.segment;
            rc = examine(out, findings.previous, &(struct findings){0});
        }
        if (rc == 0)
            rc = look_below(out, next.segment, &next);
    }
    struct frames highest = {.number = MAX(out->highest, 1U),
                             .bytes = DISK_BLOCK_BYTES,
                             .is_missing = out->highest == 0};
    if (rc == 0 && out->count == 0) /* Even a new log has a flush. */
        rc = found_damage(out, &highest, 0, 0);
    out->highest = MAX(out->highest, 1U); /* Or a repair would set its own first segment aside. */
    return rc;
}

int survey_remove_unused(const struct survey *survey)
{
    int rc = files_abandon(survey->store, survey_end(survey).segment + 1, survey->highest);
    return rc != 0
               ? rc
               : files_retire_before(survey->store, survey->ends[survey->count - 1].segment, true);
}

void survey_free(struct survey *survey)
{
    free(survey->ends);
}

/* Reading ----------------------------------------------------------------- */

static int read_entries(struct survey *survey, struct frames *file, uint32_t offset, uint32_t end,
                        int (*visit)(struct log_entry *entry, void *context), void *context)
{
    bool skips_damage = survey->salvage != NULL;
    while (offset < end) {
        struct frame *frame;
        int rc = frames_find(file, offset, &frame);
        if (rc != 0)
            return rc;
        bool is_sound = frame != NULL && frame_check_entries(frame) == 0;
        if (!skips_damage && (!is_sound || frame->place.offset != offset))
            return found_damage(survey, file, offset, end);
        if (frame == NULL)
            break;

        offset = frame->place.offset + frame_span(frame);
        if (!is_sound)
            continue;
        FOR_EACH_ENTRY (entry, frame) {
            if ((rc = visit(entry, context)) != 0)
                return rc;
        }
    }
    return 0;
}

int survey_read(struct survey *survey, enum reading reading,
                int (*visit)(struct log_entry *entry, void *context), void *context)
{
    int rc = 0;
    for (size_t i = survey->count; rc == 0 && i-- > 0;) {
        struct log_place end = survey->ends[i];
        uint32_t start = end.segment == survey->start.segment ? survey->start.offset : 0;
        struct frames file = frames_for(survey, reading);
        if ((rc = frames_open(&file, end)) == 0)
            rc = read_entries(survey, &file, start, end.offset, visit, context);
        frames_close(&file);
    }
    return rc;
}
