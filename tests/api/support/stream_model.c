/* The model's stream: appends, removals, retention and readers. */
#include "stream_model.h"

#define MAX_BODY_BYTES 12000
#define MAX_BATCH 24

struct model model;

static rlq_stream *writer;
static uint64_t total_trimmed;
static uint64_t total_deleted;
static rlq_trim_options retention;

static struct reader {
    rlq_stream *handle;
    enum {
        UNUSED,
        FORWARD,
        BACKWARD
    } direction;
    rlq_entry_id split;     /* It reads the ids after this; or backward, those up to it. */
    size_t index;           /* Forward, no entry before this can be read or missed. */
    uint64_t passed_number; /* Forward, no number up to this can be missed. */
} readers[3];

size_t model_next_live(size_t index)
{
    while (index < model.count && model.entries[index].fate != LIVE)
        index++;
    return index;
}

size_t model_index_after(rlq_entry_id id)
{
    size_t index = model.count;
    while (index > 0 && id_precedes(id, model.entries[index - 1].id))
        index--;
    return index;
}

size_t model_index_of(rlq_entry_id id)
{
    size_t after = model_index_after(id);
    return after > 0 && !id_precedes(model.entries[after - 1].id, id) ? after - 1 : model.count;
}

static rlq_entry_id id_after(rlq_entry_id id)
{
    return ID(id.ms + (id.sequence == UINT64_MAX), id.sequence + 1);
}

/* 0-0 stays as it is. */
static rlq_entry_id id_before(rlq_entry_id id)
{
    return id_precedes(NO_ID, id) ? ID(id.ms - (id.sequence == 0), id.sequence - 1) : id;
}

rlq_entry_id model_some_id(void)
{
    if (model.count == 0)
        return NO_ID;
    size_t reach = MIN(model.count, (size_t)4 << roll(8));
    rlq_entry_id id = model.entries[model.count - 1 - roll(reach)].id;
    rlq_entry_id last = model.history.last_id;
    const rlq_entry_id others[] = {
        NO_ID, id_before(id), id_after(id), ID(id.ms, 0), ID(last.ms, last.sequence + 5), last};
    return roll(4) == 0 ? others[roll(COUNT_OF(others))] : id;
}

void model_require_entry(const rlq_entry *found, size_t index)
{
    require(index < model.count);
    const struct model_entry *entry = &model.entries[index];
    require_id(found->id, entry->id);
    require_eq(found->number, entry->number);
    require_entry_body(found, entry->number, entry->size);
    if (entry->is_labelled)
        require_label(found->headers);
    else
        require_eq(found->headers.size, 0);
}

static rlq_stream_stats expected_size(void)
{
    rlq_stream_stats stats = {.entries = 0};
    for (size_t i = model_next_live(0); i < model.count; i = model_next_live(i + 1)) {
        if (stats.entries++ == 0)
            stats.first_id = model.entries[i].id;
        stats.body_bytes += model.entries[i].size;
    }
    return stats;
}

static uint64_t expect_trim(const rlq_trim_options *limits)
{
    rlq_stream_stats left = expected_size();
    uint64_t count = 0;
    for (size_t i = model_next_live(0); i < model.count; i = model_next_live(i + 1)) {
        struct model_entry *entry = &model.entries[i];
        uint32_t exceeded =
            (left.entries - count > limits->max_entries ? RLQ_TRIM_ENTRIES : 0) |
            (left.body_bytes > limits->max_bytes ? RLQ_TRIM_BYTES : 0) |
            ((model.hour - entry->hour) * HOUR > limits->max_age_ns ? RLQ_TRIM_AGE : 0) |
            (id_precedes(entry->id, limits->min_id) ? RLQ_TRIM_ID : 0);
        if (!(exceeded & limits->flags) || (limits->limit != 0 && count == limits->limit))
            break;
        entry->fate = TRIMMED;
        left.body_bytes -= entry->size;
        count++;
    }
    total_trimmed += count;
    return count;
}

/* Appending --------------------------------------------------------------- */

static size_t some_size(void)
{
    return roll(16) == 0 ? roll(8) : random_size(&model.random, MAX_BODY_BYTES);
}

static uint64_t date_ms(void)
{
    return (uint64_t)(wall_now_ns() / MILLISECOND);
}

/* A generated id follows the last, or has a date from during the call, give or take a tick. */
static void require_generated(rlq_entry_id id, uint64_t start_ms)
{
    require_ge(id.ms, start_ms - 20);
    if (rlq_entry_id_compare(id, id_after(model.history.last_id)) != 0)
        require(id.sequence == 0 && id.ms <= date_ms());
}

static void expect_append(rlq_entry_id id, size_t size, const rlq_append_options *options)
{
    require(id_precedes(model.history.last_id, id) && model.count < MODEL_MAX_ENTRIES);
    model.history.last_id = id;
    model.entries[model.count++] = (struct model_entry){
        id, ++model.history.entries_added, size, model.hour, options->header_count > 0, LIVE};
}

static rlq_append_options some_append_options(void)
{
    static const rlq_header label = {"label", RLQ_HEADER_STRING, .data = "blue"};
    return *APPEND_OPTIONS(.flags = RLQ_PUT_NO_WAIT | (roll(32) == 0 ? 0 : RLQ_PUT_ASYNC),
                           .headers = &label, .header_count = roll(3) == 0);
}

/* Chooses how the first id is given. Returns the id that must come of it; 0-0 if generated. */
static rlq_entry_id choose_id(rlq_append_options *options)
{
    rlq_entry_id last = model.history.last_id;
    uint64_t ms = last.ms + roll(3);
    switch (roll(4)) {
    case 0:
        options->flags |= RLQ_APPEND_GIVEN_ID;
        options->id = ID(ms, (ms == last.ms ? last.sequence + 1 : 0) + roll(3));
        return options->id;
    case 1:
        options->flags |= RLQ_APPEND_GIVEN_MS;
        options->id = ID(ms, roll(9));
        return ms == last.ms ? id_after(last) : ID(ms, 0);
    default:
        return NO_ID;
    }
}

static void append_some(void)
{
    static char data[MAX_BATCH][MAX_BODY_BYTES];
    struct iovec bodies[MAX_BATCH];
    rlq_entry_id ids[MAX_BATCH];
    size_t count = roll(3) == 0 ? 1 + roll(MAX_BATCH) : 1;
    size_t common_size = roll(2) == 0 ? some_size() : 0;
    for (size_t i = 0; i < count; i++) {
        bodies[i] = (struct iovec){data[i], common_size != 0 ? common_size : some_size()};
        body_write(data[i], model.history.entries_added + 1 + i, bodies[i].iov_len);
    }

    rlq_append_options options = some_append_options();
    options.ids = ids;
    rlq_entry_id given = choose_id(&options);
    uint64_t start_ms = date_ms();
    require_ok(count == 1 ? rlq_append(writer, data[0], bodies[0].iov_len, &options)
                          : rlq_append_batch(writer, bodies, count, &options, NULL));
    for (size_t i = 0; i < count; i++) {
        if (id_precedes(NO_ID, given))
            require_id(ids[i], ID(given.ms, given.sequence + i));
        else
            require_generated(ids[i], start_ms);
        expect_append(ids[i], bodies[i].iov_len, &options);
    }
    expect_trim(&retention);
}

static void append_a_draft(void)
{
    rlq_append_options options = some_append_options();
    rlq_draft draft;
    require_ok(rlq_stream_reserve(writer, some_size(), &options, &draft));
    size_t size = draft.size = roll(2) == 0 ? draft.size : roll(draft.size + 1);
    body_write(draft.data, model.history.entries_added + 1, size);
    if (roll(5) == 0) {
        require_ok(rlq_abort(rlq_stream_handle(writer), &draft));
        return;
    }
    rlq_entry_id id;
    uint64_t start_ms = date_ms();
    require_ok(rlq_stream_commit(writer, &draft, &id));
    require_generated(id, start_ms);
    expect_append(id, size, &options);
    expect_trim(&retention);
}

static void append_too_low(void)
{
    rlq_entry_id id = model_some_id();
    if (!id_precedes(model.history.last_id, id))
        require_error(try_append(writer, 0, some_size(), APPEND_OPTIONS(WITH_ID(id))), ERANGE, "");
}

static void advance(void)
{
    rlq_stream_history *now = &model.history;
    rlq_stream_history given = {model_some_id(), less(now->entries_added + roll(6), 3),
                                model_some_id()};
    rlq_stream_history next = {
        id_precedes(now->last_id, given.last_id) ? given.last_id : now->last_id,
        MAX(now->entries_added, given.entries_added),
        id_precedes(now->max_deleted_id, given.max_deleted_id) ? given.max_deleted_id
                                                               : now->max_deleted_id};
    bool is_valid = !id_precedes(next.last_id, next.max_deleted_id);
    require_eq(rlq_stream_advance(writer, &given), is_valid ? 0 : -ERANGE);
    if (is_valid)
        *now = next;
}

/* Removing ---------------------------------------------------------------- */

static void delete_one(void)
{
    rlq_entry_id id = model_some_id();
    size_t index = model_index_of(id);
    bool is_live = index < model.count && model.entries[index].fate == LIVE;
    require_eq(rlq_stream_delete(writer, id), is_live ? 0 : -ENOENT);
    if (!is_live)
        return;
    model.entries[index].fate = DELETED;
    total_deleted++;
    if (id_precedes(model.history.max_deleted_id, id))
        model.history.max_deleted_id = id;
}

static void trim_somehow(void)
{
    rlq_stream_stats size = expected_size();
    rlq_trim_options limits = {.struct_size = sizeof limits};
    limits.flags = roll(4) == 0 ? 1 + (uint32_t)roll(15) : 1U << roll(4);
    limits.max_entries = less(size.entries + 2, roll(40));
    limits.max_bytes = less(size.body_bytes + 2, roll(30000));
    limits.max_age_ns = just_under(1 + (int64_t)roll(8));
    limits.min_id = model_some_id();
    limits.limit = roll(2) == 0 ? roll(20) : 0;
    require_eq(trim_with(writer, &limits), expect_trim(&limits));
}

static void change_retention(void)
{
    retention.flags = (uint32_t)roll(8);
    retention.max_entries = 1 + roll(300);
    retention.max_bytes = MAX_BODY_BYTES + roll(300000);
    retention.max_age_ns = just_under(1 + (int64_t)roll(8));
    uint32_t set = retention.flags;
    require_ok(rlq_stream_configure(
        model.store, "events",
        STREAM_OPTIONS(.max_entries =
                           set & RLQ_TRIM_ENTRIES ? retention.max_entries : RLQ_UNLIMITED,
                       .max_bytes = set & RLQ_TRIM_BYTES ? retention.max_bytes : RLQ_UNLIMITED,
                       .max_age_ns = set & RLQ_TRIM_AGE ? retention.max_age_ns : RLQ_FOREVER)));
    expect_trim(&retention);
}

/* Reading ----------------------------------------------------------------- */

static void aim_forward(struct reader *reader, rlq_entry_id after)
{
    reader->direction = FORWARD;
    reader->split = after;
    reader->index = MAX(model_index_after(after), model_next_live(0));
    reader->passed_number = reader->index > 0 ? model.entries[reader->index - 1].number : 0;
}

static void seek_somewhere(void)
{
    struct reader *reader = &readers[roll(COUNT_OF(readers))];
    rlq_entry_id id = model_some_id();
    uint32_t flags = (uint32_t)roll(4) | (roll(5) == 0 ? RLQ_SEEK_END : 0);
    require_ok(rlq_stream_seek(reader->handle, id, flags));

    /* Either way, it splits the entries into those up to an id and those after. */
    bool is_backward = flags & RLQ_SEEK_BACKWARD;
    bool is_exclusive = flags & RLQ_SEEK_EXCLUSIVE;
    rlq_entry_id split = is_backward == is_exclusive ? id_before(id) : id;
    if (flags & RLQ_SEEK_END)
        split = model.history.last_id;
    if (is_backward)
        *reader = (struct reader){reader->handle, BACKWARD, .split = split};
    else
        aim_forward(reader, split);
}

/* Deleted entries, and numbers that an advance skipped, may count as missed or not. */
static void require_missed_count(struct reader *reader, uint64_t missed)
{
    size_t oldest = model_next_live(0);
    uint64_t trimmed = 0;
    for (size_t i = MAX(reader->index, model_index_after(reader->split)); i < oldest; i++)
        trimmed += model.entries[i].fate == TRIMMED;
    uint64_t last_gone =
        oldest < model.count ? model.entries[oldest].number - 1 : model.history.entries_added;
    require_between(missed, (int64_t)trimmed, (int64_t)less(last_gone, reader->passed_number));
    reader->index = MAX(reader->index, oldest);
}

/* Moves the reader past its next entry, and returns that one's index or model.count. */
static size_t expect_read(struct reader *reader)
{
    if (reader->direction == BACKWARD) {
        for (size_t index = model_index_after(reader->split); index-- > 0;) {
            reader->split = id_before(model.entries[index].id);
            if (model.entries[index].fate == LIVE)
                return index;
        }
        return model.count;
    }
    size_t index = model_next_live(MAX(reader->index, model_index_after(reader->split)));
    if (index < model.count)
        aim_forward(reader, model.entries[index].id);
    return index;
}

static void read_some(void)
{
    struct reader *reader = &readers[roll(COUNT_OF(readers))];
    if (reader->direction == UNUSED)
        aim_forward(reader, NO_ID);
    rlq_entry entries[64];
    size_t capacity = 1 + roll(COUNT_OF(entries));
    size_t count = 0;
    int rc = rlq_stream_read(reader->handle, 0, entries, capacity, &count);
    if (reader->direction == FORWARD) {
        require_missed_count(reader, rc == -EOVERFLOW ? count : 0);
        if (rc == -EOVERFLOW)
            return;
    }
    if (rc == -EAGAIN) {
        require_eq(expect_read(reader), model.count);
        return;
    }
    require_ok(rc);
    require_between(count, 1, (int64_t)capacity);
    for (size_t i = 0; i < count; i++)
        model_require_entry(&entries[i], expect_read(reader));
}

static void read_everything(void)
{
    rlq_stream *handle = events_handle(model.store);
    for (size_t i = model_next_live(0); i < model.count; i = model_next_live(i + 1)) {
        rlq_entry entry = read_next(handle);
        model_require_entry(&entry, i);
    }
    require_no_entry(handle);
    rlq_stream_close(handle);
}

const struct model_step stream_steps[] = {
    {append_some, 50},
    {append_a_draft, 8},
    {append_too_low, 2},
    {advance, 2},
    {delete_one, 16},
    {trim_somehow, 6},
    {change_retention, 2},
    {seek_somewhere, 16},
    {read_some, 40},
    {read_everything, 2},
    {NULL, 0},
};

void stream_model_attach(void)
{
    total_trimmed = total_deleted = 0;
    writer = events_handle(model.store);
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        readers[i] = (struct reader){.handle = events_handle(model.store)};
    if (model.count == 0)
        retention.flags = 0;
    read_everything();
}

void stream_model_age(void)
{
    expect_trim(&retention);
    await(events_stats(model.store).entries <= expected_size().entries);
}

void stream_model_compare(void)
{
    rlq_stream_stats found = events_stats(model.store);
    rlq_stream_stats expected = expected_size();
    require_eq(found.entries, expected.entries);
    require_eq(found.body_bytes, expected.body_bytes);
    require_id(found.first_id, expected.first_id);
    require_id(found.history.last_id, model.history.last_id);
    require_eq(found.history.entries_added, model.history.entries_added);
    require_id(found.history.max_deleted_id, model.history.max_deleted_id);
    require_eq(found.total_trimmed, total_trimmed);
    require_eq(found.total_deleted, total_deleted);

    for (size_t i = 0; i < COUNT_OF(readers); i++)
        expected.readers += readers[i].direction == FORWARD;
    require_eq(found.readers, expected.readers);
}
