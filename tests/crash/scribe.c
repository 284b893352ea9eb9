#include "tests/crash/scribe.h"

#include "tests/crash/body.h"

#include <ringlane/admin.h>

#define SMALL_ENTRY 24
#define BRIEF_STREAM BRIEF_PREFIX " stream"

void scribe_open(struct scribe *scribe, rlq_store *store)
{
    rlq_stream_options options = {.struct_size = sizeof options, .flags = RLQ_STREAM_EXISTING};
    *scribe = (struct scribe){.store = store};
    REQUIRE_OK(rlq_stream_open(store, STREAM, &options, &scribe->stream));
}

/* The last moment at which the bytes must still be there. */
static void let_go(struct scribe *scribe)
{
    while (scribe->held_count > 0)
        annal_of_entry(&scribe->held[--scribe->held_count], 0);
}

void scribe_close(struct scribe *scribe)
{
    let_go(scribe);
    rlq_stream_close(scribe->stream);
}

rlq_stream_stats scribe_stat(rlq_store *store)
{
    rlq_stream_stats stats = {.struct_size = sizeof stats};
    REQUIRE_OK(rlq_stream_stat(store, STREAM, &stats));
    return stats;
}

/* Appending ------------------------------------------------------------------ */

static rlq_append_options append_options(const struct scribe *scribe, uint32_t flags)
{
    return (rlq_append_options){.struct_size = sizeof(rlq_append_options),
                                .flags = flags | (scribe->timeout_ns == 0 ? RLQ_PUT_NO_WAIT : 0),
                                .timeout_ns = scribe->timeout_ns};
}

/* Returns the id that the entry must be past. */
static packed_id append_begins(struct annal *annal, void *data, size_t size)
{
    body_write(data, size, annal_name(annal));
    annal->size = (uint32_t)size;
    annal->put_state = PUTTING;
    return the_chronicle->confirmed_id;
}

/* `id` is NULL if it failed. */
static void append_returned(struct annal *annal, const rlq_entry_id *id, packed_id *after)
{
    annal->put_state = id != NULL ? COMMITTED : UNPUBLISHED;
    if (id == NULL) {
        REQUIRE(annal->id == 0, "entry %u was seen, though its append failed", annal_name(annal));
        return;
    }
    annal_agree_on_id(annal, *id);
    REQUIRE(annal->id > *after, "the id of entry %u is not past an earlier one", annal_name(annal));
    *after = annal->id;
    raise_to64(&the_chronicle->confirmed_id, annal->id);
    the_chronicle->last_confirmed = annal_name(annal);
}

uint32_t scribe_append(struct scribe *scribe, size_t size, uint32_t count, uint32_t flags)
{
    static char buffer[4 * LARGEST_BODY];
    struct iovec bodies[SCRIBE_BATCH] = {0};
    struct annal *first = chronicle_add(count);
    packed_id after = 0;
    for (size_t i = 0, used = 0; i < count; used += bodies[i++].iov_len) {
        bodies[i] = (struct iovec){buffer + used, i % 2 == 0 ? size : SMALL_ENTRY};
        REQUIRE(used + bodies[i].iov_len <= sizeof buffer, "the batch is too large");
        after = append_begins(first + i, bodies[i].iov_base, bodies[i].iov_len);
    }

    rlq_entry_id ids[SCRIBE_BATCH];
    rlq_append_options options = append_options(scribe, flags);
    options.ids = ids;
    options.id = (rlq_entry_id){id_unpack(after).ms + 1, flags & RLQ_APPEND_GIVEN_ID ? 5 : 0};
    size_t done = 0;
    int rc = count == 1 ? rlq_append(scribe->stream, buffer, size, &options)
                        : rlq_append_batch(scribe->stream, bodies, count, &options, &done);
    if (rc == -ERANGE)
        REQUIRE(id_pack(scribe_stat(scribe->store).history.last_id) >= id_pack(options.id),
                "an id was refused, though it was past the last");
    else if (require_result(rc, -EAGAIN, "an append") == 0)
        done = count;

    REQUIRE(done == 0 || !(flags & RLQ_APPEND_GIVEN_ID) || id_pack(ids[0]) == id_pack(options.id),
            "an entry did not get the id that it was given");
    for (size_t i = 0; i < count; i++)
        append_returned(first + i, i < done ? &ids[i] : NULL, &after);
    return (uint32_t)done;
}

bool scribe_draft(struct scribe *scribe, size_t size)
{
    rlq_append_options options = append_options(scribe, 0);
    rlq_draft draft;
    if (REQUIRE_OK_OR(-EAGAIN, rlq_stream_reserve(scribe->stream, size, &options, &draft)) != 0)
        return false;

    struct annal *annal = chronicle_add(1);
    packed_id after = append_begins(annal, draft.data, size);
    rlq_entry_id id;
    bool is_done = REQUIRE_OK_OR(-EAGAIN, rlq_stream_commit(scribe->stream, &draft, &id)) == 0;
    append_returned(annal, is_done ? &id : NULL, &after);
    if (!is_done)
        REQUIRE_OK(rlq_abort(rlq_stream_handle(scribe->stream), &draft));
    return is_done;
}

/* Reading -------------------------------------------------------------------- */

void scribe_seek(struct scribe *scribe, const struct annal *annal, uint32_t flags)
{
    let_go(scribe);
    scribe->is_backward = flags & RLQ_SEEK_BACKWARD;
    scribe->sought = annal;
    scribe->after = flags & RLQ_SEEK_END ? the_chronicle->confirmed_id : 0;
    scribe->last = NULL;
    scribe->missed = 0;
    REQUIRE_OK(rlq_stream_seek(scribe->stream, id_unpack(annal != NULL ? annal->id : 0), flags));
}

static bool may_be_gone(const struct annal *annal)
{
    return annal->may_be_deleted || chronicle_may_be_cut();
}

static void judge_first(const struct scribe *scribe, const struct annal *annal)
{
    const struct annal *sought = scribe->sought;
    REQUIRE(scribe->is_backward || annal->id > scribe->after, "entry %u was read past the end",
            annal_name(annal));
    REQUIRE(sought == NULL || annal == sought ||
                (may_be_gone(sought) && (annal->id < sought->id) == scribe->is_backward),
            "a seek for entry %u led to entry %u", annal_name(sought), annal_name(annal));
}

/* Whether the entries between were deleted, the audit can tell once it knows them all. */
static void judge_step(const struct annal *older, struct annal *newer, uint64_t missed)
{
    bool has_gaps = the_chronicle->deletions.most > 0 || the_chronicle->may_advance;
    uint64_t expected = older->number + 1 + missed;
    REQUIRE(older->id < newer->id &&
                (has_gaps ? newer->number >= expected : newer->number == expected),
            "number %" PRIu64 " was read next to %" PRIu64 ", with %" PRIu64 " missed",
            newer->number, older->number, missed);
    if (missed == 0)
        raise_to64(&newer->widest_step, newer->id - older->id);
}

static void judge_entry(struct scribe *scribe, struct annal *annal)
{
    if (scribe->last == NULL)
        judge_first(scribe, annal);
    else if (scribe->is_backward)
        judge_step(annal, scribe->last, 0);
    else
        judge_step(scribe->last, annal, scribe->missed);
    scribe->last = annal;
    scribe->missed = 0;
}

/* An oldest entry that is deleted unread has been missed, as one that is trimmed has. */
static void judge_overtaking(struct scribe *scribe, size_t count)
{
    bool is_lossless = the_chronicle->options.flags & RLQ_STREAM_LOSSLESS;
    REQUIRE(count > 0 && chronicle_may_be_cut() &&
                (!is_lossless || the_chronicle->trimmed.most + the_chronicle->deletions.most > 0),
            "a reader missed %zu entries that should have been kept", count);
    scribe->missed += count;
}

size_t scribe_read(struct scribe *scribe, size_t capacity)
{
    let_go(scribe);
    const struct annal *newest = &the_chronicle->annals[the_chronicle->last_confirmed];
    packed_id floor = the_chronicle->trimmed_before_id;
    uint32_t began_at = ++the_ledger->ticks;

    size_t count;
    int rc;
    while ((rc = rlq_stream_read(scribe->stream, scribe->timeout_ns, scribe->held, capacity,
                                 &count)) == -EOVERFLOW)
        judge_overtaking(scribe, count);
    if (require_result(rc, -EAGAIN, "a read") != 0) {
        REQUIRE(scribe->is_backward || scribe->last == NULL || scribe->last->id >= newest->id ||
                    newest->may_be_deleted || scribe->missed > 0,
                "a reader cannot get to entry %u", annal_name(newest));
        return 0;
    }

    for (; scribe->held_count < count; scribe->held_count++) {
        struct annal *annal = annal_of_entry(&scribe->held[scribe->held_count], began_at);
        REQUIRE(annal->id >= floor, "entry %u came back after a trim", annal_name(annal));
        judge_entry(scribe, annal);
    }
    return count;
}

size_t scribe_read_all(struct scribe *scribe)
{
    size_t total = 0;
    for (size_t count; (count = scribe_read(scribe, SCRIBE_BATCH)) > 0;)
        total += count;
    return total;
}

/* Removing ------------------------------------------------------------------- */

bool scribe_delete(struct scribe *scribe, struct annal *annal)
{
    annal->may_be_deleted = true;
    bounds_call_begins(&the_chronicle->deletions, 1);
    int rc = REQUIRE_OK_OR(-ENOENT, rlq_stream_delete(scribe->stream, id_unpack(annal->id)));
    bounds_call_returned(&the_chronicle->deletions, 1, rc == 0);
    annal->gone_at = ++the_ledger->ticks;
    return rc == 0;
}

uint64_t scribe_trim(struct scribe *scribe, rlq_trim_options options)
{
    uint64_t at_most = options.limit != 0 ? options.limit : MAX_ANNALS;
    uint64_t count;
    options.struct_size = sizeof options;
    chronicle_allow_cut(&options);
    bounds_call_begins(&the_chronicle->trimmed, at_most);
    REQUIRE_OK(rlq_stream_trim(scribe->stream, &options, &count));
    bounds_call_returned(&the_chronicle->trimmed, at_most, count);
    if (options.flags & RLQ_TRIM_ID && count < at_most)
        raise_to64(&the_chronicle->trimmed_before_id, id_pack(options.min_id));
    return count;
}

bool scribe_advance(struct scribe *scribe)
{
    rlq_stream_history history = scribe_stat(scribe->store).history;
    history.last_id = (rlq_entry_id){history.last_id.ms + 1, 3};
    history.entries_added += 3;
    the_chronicle->may_advance = true;
    if (REQUIRE_OK_OR(-ENOSPC, rlq_stream_advance(scribe->stream, &history)) != 0)
        return false;
    raise_to64(&the_chronicle->confirmed_id, id_pack(history.last_id));
    return true;
}

/* A rival may drop it at any time. */
static bool briefly(int rc)
{
    bool is_allowed = rc == -EAGAIN || rc == -ENOSPC || rc == -EBUSY || rc == -EIDRM;
    return require_result(rc, is_allowed ? rc : -ENOENT, "a call on the brief stream") == 0;
}

bool scribe_create_and_drop(rlq_store *store)
{
    static const char body[3000];
    rlq_stream_options options = {.struct_size = sizeof options,
                                  .flags = the_chronicle->options.flags & RLQ_STREAM_MEMORY};
    rlq_append_options no_wait = {.struct_size = sizeof no_wait, .flags = RLQ_PUT_NO_WAIT};
    rlq_stream *stream = NULL;
    rlq_group *group = NULL;
    the_ledger->creations_in_flight++;
    bool is_done = briefly(rlq_stream_open(store, BRIEF_STREAM, &options, &stream)) &&
                   briefly(rlq_group_open(store, BRIEF_STREAM, BRIEF_PREFIX, NULL, &group));
    the_ledger->creations_in_flight--;

    is_done = is_done && briefly(rlq_append(stream, body, sizeof body, &no_wait)) &&
              briefly(rlq_group_take(group, "anyone", 0, &(rlq_entry){0}, 1, &(size_t){0}));
    is_done &= briefly(rlq_drop(store, BRIEF_STREAM));
    rlq_group_close(group);
    rlq_stream_close(stream);
    return is_done;
}
