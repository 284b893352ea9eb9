#include "tests/power/streams.h"

#include "tests/crash/require.h"
#include "tests/power/version.h"

#include <inttypes.h>

#define READ_BATCH 16

struct stream_audit {
    enum stream_number stream;
    rlq_stream_stats stats;
    const struct entry *last;
    uint64_t latest_began; /* Of the appends so far. */
    uint64_t count;
    bool is_seen[MAX_ENTRIES];
};

static void check_settings(const rlq_stream_stats *stats, enum stream_number stream,
                           uint32_t version)
{
    rlq_stream_options given = streams_settings(stream, version);
    REQUIRE(stats->flags == (given.flags & ~(uint32_t)RLQ_STREAM_LOSSY) &&
                stats->max_entries == given.max_entries && stats->max_age_ns == given.max_age_ns,
            "'%s' has other settings", stats->name);
}

static void check_history(const struct stream_audit *audit)
{
    const struct stream_state *state = &entries->streams[audit->stream];
    const rlq_stream_history *history = &audit->stats.history;
    const char *name = audit->stats.name;
    REQUIRE(id_pack(history->last_id) >= state->least_last_id, "the last id of '%s' has fallen",
            name);
    REQUIRE(history->entries_added >= state->least_added &&
                history->entries_added <= state->most_added,
            "'%s' has had %" PRIu64 " entries, and not %" PRIu64 " to %" PRIu64, name,
            history->entries_added, state->least_added, state->most_added);
    REQUIRE(id_pack(history->max_deleted_id) >= state->max_deleted.now &&
                id_pack(history->max_deleted_id) <= id_pack(history->last_id),
            "the highest deleted id of '%s' is wrong", name);
}

static void see_entry(struct stream_audit *audit, const rlq_entry *found)
{
    const struct entry *entry = entry_recognise(audit->stream, found);
    const struct entry *last = audit->last;
    uint32_t index = entry_index(entry);
    REQUIRE((entry->fate.now & PRESENT) && entry->id >= entries->streams[audit->stream].trimmed.now,
            "entry %u of '%s' is back", index, audit->stats.name);
    REQUIRE(last == NULL ||
                (entry->id > last->id && entry->stay.id > last->stay.id &&
                 (entry->stay.put_ended == 0 || entry->stay.put_ended > audit->latest_began) &&
                 (entry->stay.put_began != last->stay.put_began || entry > last)),
            "entry %u of '%s' is out of order", index, audit->stats.name);
    REQUIRE(entry->id <= id_pack(audit->stats.history.last_id) &&
                entry->stay.id <= audit->stats.history.entries_added,
            "entry %u is past the history of '%s'", index, audit->stats.name);

    audit->is_seen[index] = true;
    audit->last = entry;
    audit->latest_began = MAX(audit->latest_began, entry->stay.put_began);
    audit->count++;
}

static void check_entries(struct client *client, struct stream_audit *audit)
{
    rlq_entry found[READ_BATCH];
    size_t count;
    rlq_stream *handle = client_stream(client, audit->stream);
    while (REQUIRE_OK_OR(-EAGAIN, rlq_stream_read(handle, 0, found, READ_BATCH, &count)) == 0) {
        for (size_t i = 0; i < count; i++)
            see_entry(audit, &found[i]);
    }
    for (struct entry *entry = NULL; entries_step(audit->stream, &entry);) {
        REQUIRE(audit->is_seen[entry_index(entry)] || (entry->fate.now & GONE),
                "entry %u is missing from '%s'", entry_index(entry), audit->stats.name);
    }
    REQUIRE(audit->count == audit->stats.entries,
            "'%s' has %" PRIu64 " entries, and counts %" PRIu64, audit->stats.name, audit->count,
            audit->stats.entries);
}

static void record(const struct stream_audit *audit)
{
    struct stream_state *state = &entries->streams[audit->stream];
    state->least_last_id = id_pack(audit->stats.history.last_id);
    state->least_added = audit->stats.history.entries_added;
    state->most_added = state->least_added;
    watermark_settle(&state->max_deleted, id_pack(audit->stats.history.max_deleted_id));
    for (struct entry *entry = NULL; entries_step(audit->stream, &entry);) {
        bool is_seen = audit->is_seen[entry_index(entry)];
        oracle_settle(&entry->fate, is_seen ? PRESENT : GONE);
        entry->stay.is_confirmed |= is_seen;

        /* The log never had it, and its id may be given again. */
        if (entry->id == 0 || entry->id > state->least_last_id)
            entry->is_entered = false;
    }
    state->trimmable = 0;
    watermark_settle(&state->trimmed, 0);
}

void streams_audit(struct client *client, enum stream_number stream)
{
    rlq_stream_stats stats = {.struct_size = sizeof stats};
    const char *name = stream_names[stream];
    bool exists = REQUIRE_OK_OR(-ENOENT, rlq_stream_stat(client->store, name, &stats)) == 0;
    uint32_t version = exists ? (uint32_t)(stats.max_bytes - BASE_STREAM_BYTES) : 0;
    version_audit(&entries->streams[stream].version, version, name);
    if (!exists) {
        entries_forget_stream(stream);
        return;
    }

    struct stream_audit audit = {.stream = stream, .stats = stats};
    check_settings(&stats, stream, version);
    check_history(&audit);
    check_entries(client, &audit);
    record(&audit);
}
