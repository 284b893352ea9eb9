#include "tests/power/groups.h"

#include "tests/crash/require.h"
#include "tests/power/version.h"

#include <inttypes.h>
#include <string.h>

struct group_audit {
    enum stream_number stream;
    enum group_number group;
    struct group_state *state;
    packed_id position;
    const bool *has_letter; /* By an entry's index. NULL if the group has no dead letters. */
    bool is_pending[MAX_ENTRIES];
};

/* Dead letters ------------------------------------------------------------ */

static int see_letter(const rlq_details *letter, void *context)
{
    bool *has_letter = context;
    const struct entry *entry =
        entry_recognise_content(letter->data, letter->size, letter->headers);
    uint32_t index = entry_index(entry);
    REQUIRE(entry->is_entered && !has_letter[index] &&
                (entry->in_groups[GROUP_LASTING].now & DEAD_LETTERED),
            "entry %u has a dead letter too many", index);
    REQUIRE(strcmp(letter->origin, stream_names[entry->stream]) == 0 &&
                letter->origin_id == entry->stay.id,
            "the dead letter of entry %u has another origin", index);
    has_letter[index] = true;
    return 0;
}

static void find_letters(struct client *client, bool *has_letter)
{
    rlq_queue *letters;
    rlq_queue_options options = {.struct_size = sizeof options, .flags = RLQ_QUEUE_EXISTING};
    if (REQUIRE_OK_OR(-ENOENT, rlq_queue_open(client->store, LETTERS_NAME, &options, &letters)) < 0)
        return;
    REQUIRE_OK(rlq_browse(letters, PENDING, see_letter, has_letter));
    rlq_queue_close(letters);
}

/* One group --------------------------------------------------------------- */

static struct entry *entry_with_id(enum stream_number stream, packed_id id)
{
    for (struct entry *entry = NULL; entries_step(stream, &entry);) {
        if (entry->id == id)
            return entry;
    }
    require_fail("a group of '%s' has a pending entry that the stream never had",
                 stream_names[stream]);
}

static bool has_letter(const struct group_audit *audit, const struct entry *entry)
{
    return audit->has_letter != NULL && audit->has_letter[entry_index(entry)];
}

static int see_pending(const rlq_pending *pending, void *context)
{
    struct group_audit *audit = context;
    struct entry *entry = entry_with_id(audit->stream, id_pack(pending->id));
    struct fate *fate = &entry->in_groups[audit->group];
    uint32_t index = entry_index(entry);
    outcomes found = groups_outcome_of(pending);
    REQUIRE(!audit->is_pending[index] && !has_letter(audit, entry),
            "entry %u is pending twice, or has a dead letter too", index);
    REQUIRE((fate->now & found) == found,
            "entry %u is pending in '%s' as %#" PRIx64 ", but its outcomes are %#" PRIx64, index,
            group_names[audit->group], found, fate->now);
    REQUIRE(strcmp(pending->reason, content_text(index).chars) == 0 ||
                (pending->state != RLQ_DELAYED && pending->reason[0] == '\0'),
            "entry %u has the reason '%s'", index, pending->reason);
    audit->is_pending[index] = true;
    oracle_settle(fate, found);
    return 0;
}

/* The outcomes of which an entry that is not pending must have had one. */
static outcomes excuses(const struct group_audit *audit, const struct entry *entry)
{
    if (has_letter(audit, entry))
        return DEAD_LETTERED;
    if (!entry_is_present(entry))
        return ACKED | UNREAD | RLQ_READY | RLQ_DELAYED; /* The last two are dropped when due. */
    bool was_passed = entry->id > audit->state->start && entry->id <= audit->position;
    return was_passed ? ACKED : ACKED | UNREAD;
}

static void check_others(const struct group_audit *audit)
{
    for (struct entry *entry = NULL; entries_step(audit->stream, &entry);) {
        struct fate *fate = &entry->in_groups[audit->group];
        if (audit->is_pending[entry_index(entry)])
            continue;
        outcomes found = excuses(audit, entry);
        REQUIRE(fate->now & found,
                "'%s' of '%s' has skipped or lost entry %u, whose outcomes are %#" PRIx64,
                group_names[audit->group], stream_names[audit->stream], entry_index(entry),
                fate->now);
        oracle_settle(fate, found & UNREAD ? UNREAD : found);
    }
}

/* One that has taken entries is listed, even if a failing log has kept only its removal. */
static int see_consumer(const rlq_consumer_stats *stats, void *context)
{
    ((outcomes *)context)[groups_consumer_number(stats->name)] =
        stats->taken != 0 ? PRESENT | GONE : PRESENT;
    return 0;
}

static void check_consumers(rlq_group *handle, const struct group_audit *audit)
{
    outcomes listed[CONSUMERS] = {0};
    REQUIRE_OK(rlq_list_consumers(handle, see_consumer, listed));
    for (uint32_t consumer = 0; consumer < CONSUMERS; consumer++) {
        struct fate *fate = &audit->state->consumers[consumer];
        outcomes found = listed[consumer] != 0 ? listed[consumer] : GONE;
        REQUIRE(fate->now & found, "the consumer '%s' of '%s' is %s", consumer_names[consumer],
                stream_names[audit->stream], found == GONE ? "missing" : "back");
        oracle_settle(fate, fate->now & found);
    }
}

/* One that is past the stream's last id would skip the entries to come. */
static void check_position(const struct group_audit *audit)
{
    packed_id highest =
        audit->stream == STREAM_MEMORY ? 0 : entries->streams[audit->stream].least_last_id;
    REQUIRE(audit->position >= audit->state->position.now && audit->position <= highest,
            "'%s' of '%s' is at %#" PRIx64 ", and not from %#" PRIx64 " to %#" PRIx64,
            group_names[audit->group], stream_names[audit->stream], audit->position,
            audit->state->position.now, highest);
}

static void audit_group(struct client *client, enum stream_number stream, enum group_number group,
                        const rlq_group_stats *stats, const bool *letters)
{
    struct group_state *state = &entries->streams[stream].groups[group];
    uint32_t version = stats->name[0] != '\0' ? (uint32_t)(stats->max_backoff_ns - BACKOFF_NS) : 0;
    version_audit(&state->version, version, group_names[group]);
    if (version == 0) {
        entries_forget_group(stream, group);
        return;
    }
    rlq_group_options given = groups_settings(stream, group, version);
    REQUIRE(stats->ttr_ns == given.ttr_ns && stats->max_attempts == given.max_attempts &&
                stats->backoff == given.backoff && stats->backoff_ns == given.backoff_ns &&
                strcmp(stats->dead_letter, given.dead_letter) == 0,
            "'%s' of '%s' has other settings", stats->name, stream_names[stream]);

    struct group_audit audit = {.stream = stream,
                                .group = group,
                                .state = state,
                                .position = id_pack(stats->position),
                                .has_letter = given.dead_letter[0] != '\0' ? letters : NULL};
    rlq_group *handle = client_group(client, stream, group);
    check_position(&audit);
    check_consumers(handle, &audit);
    REQUIRE_OK(rlq_list_pending(handle, NULL, see_pending, &audit));
    check_others(&audit);
    watermark_settle(&state->position, audit.position);
    state->start = MIN(state->start, audit.position);
}

/* All groups -------------------------------------------------------------- */

static int see_group(const rlq_group_stats *stats, void *context)
{
    rlq_group_stats *found = context;
    for (enum group_number group = 0; group < GROUPS; group++) {
        if (strcmp(stats->name, group_names[group]) == 0 && found[group].name[0] == '\0') {
            found[group] = *stats;
            return 0;
        }
    }
    require_fail("there is a stray group '%s'", stats->name);
}

void groups_audit(struct client *client)
{
    bool letters[MAX_ENTRIES] = {false};
    find_letters(client, letters);
    for (enum stream_number stream = 0; stream < STREAMS; stream++) {
        rlq_group_stats found[GROUPS] = {{0}};
        REQUIRE_OK_OR(-ENOENT,
                      rlq_list_groups(client->store, stream_names[stream], see_group, found));
        for (enum group_number group = 0; group < GROUPS; group++)
            audit_group(client, stream, group, &found[group], letters);
    }
}
