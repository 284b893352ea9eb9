/* The commands on a group's pending entries: XACK, XPENDING, XCLAIM and XAUTOCLAIM. */
#include "commands.h"
#include "entries.h"
#include "roll.h"

#include <errno.h>
#include <sys/param.h>

#define AUTOCLAIM_COUNT 100
#define AUTOCLAIM_LOOKS_PER_ENTRY 10
#define MAX_AUTOCLAIM_COUNT (INT64_MAX / 16)

void run_xack(struct session *session, struct request request)
{
    const struct key *key = find_group(session, request.words[1], request.words[2], RIGHT_READ);
    if (key == NULL)
        return;
    size_t count = key->group != NULL ? request.count - 3 : 0;
    const rlq_entry_id *ids = read_ids(session, request.words + 3, count);
    if (ids == NULL)
        return;
    size_t acked = 0;
    int rc = count > 0 ? rlq_group_ack(key->group, NULL, ids, count, &acked) : 0;
    reply_count_or_failure(session, acked, rc == -ENOENT ? 0 : rc);
}

/* XPENDING -------------------------------------------------------------------- */

static int summarise(struct session *session, rlq_group *group)
{
    struct roll roll;
    int rc = roll_call(group, &roll);
    rlq_consumer_stats all = {.min_id = HIGHEST_ID};
    uint64_t busy = 0;
    for (size_t i = 0; i < roll.count; i++) {
        const rlq_consumer_stats *stats = &roll.members[i].stats;
        if (stats->taken == 0)
            continue;
        all.taken += stats->taken;
        all.min_id = id_is_before(stats->min_id, all.min_id) ? stats->min_id : all.min_id;
        all.max_id = id_is_before(all.max_id, stats->max_id) ? stats->max_id : all.max_id;
        busy++;
    }

    reply_array(session, 4);
    reply_count(session, all.taken);
    if (busy == 0) {
        reply_null(session);
        reply_null(session);
        reply_null_array(session);
        return rc;
    }
    reply_id(session, all.min_id);
    reply_id(session, all.max_id);
    reply_array(session, busy);
    for (const struct member *member = roll.members; member < roll.members + roll.count; member++) {
        if (member->stats.taken == 0)
            continue;
        reply_array(session, 2);
        reply_name(session, member->name.text);
        reply_digits(session, member->stats.taken);
    }
    return rc;
}

static void write_row(struct session *session, const rlq_pending *pending)
{
    reply_array(session, 4);
    reply_id(session, pending->id);
    reply_name(session, pending->consumer);
    reply_integer(session, pending->idle_ns / MILLISECOND);
    reply_count(session, pending->attempts);
}

static bool read_filter(struct session *session, const struct request *request,
                        rlq_pending_filter *filter, struct name *consumer)
{
    size_t first = request->count >= 6 && word_is(request->words[3], "idle") ? 5 : 3;
    int64_t idle_ms = 0;
    int64_t count;
    if (request->count > 9)
        return reply_error(session, SYNTAX_ERROR);
    if (first == 5 && !read_integer(session, request->words[4], NULL, &idle_ms))
        return false;
    if (request->count < first + 3)
        return reply_error(session, SYNTAX_ERROR);
    if (!read_integer(session, request->words[first + 2], NULL, &count) ||
        !read_range_start(session, request->words[first], &filter->min_id) ||
        !read_range_end(session, request->words[first + 1], &filter->max_id))
        return false;

    filter->min_idle_ns = ms_to_ns(idle_ms);
    filter->limit = (uint64_t)MAX(count, 0);
    filter->consumer = first + 3 < request->count ? consumer->text : NULL;
    return filter->consumer == NULL || read_name(session, request->words[first + 3], consumer);
}

void run_xpending(struct session *session, struct request request)
{
    rlq_pending_filter filter = {0};
    struct name consumer;
    const struct key *key;
    if ((request.count > 3 && !read_filter(session, &request, &filter, &consumer)) ||
        (key = require_group(session, request.words[1], request.words[2])) == NULL)
        return;

    int rc = 0;
    if (request.count == 3)
        rc = summarise(session, key->group);
    else if (filter.limit == 0 ||
             id_is_same(filter.max_id, LOWEST_ID)) /* To the library, no limit. */
        reply_array(session, 0);
    else
        rc = reply_pending(session, key->group, filter, write_row);
    reply_if_failure(session, rc);
}

/* Claiming -------------------------------------------------------------------- */

struct claim {
    struct session *session;
    const struct key *key;
    struct name consumer;
    rlq_claim_options options;
    uint64_t count; /* Of the entries in the reply. */
};

static bool read_min_idle(struct claim *claim, struct word word, const char *error)
{
    int64_t idle_ms = 0;
    bool is_good = read_integer(claim->session, word, error, &idle_ms);
    claim->options = (rlq_claim_options){.struct_size = sizeof claim->options,
                                         .flags = RLQ_CLAIM_DROP_GONE,
                                         .min_idle_ns = ms_to_ns(idle_ms)};
    return is_good;
}

/* JUSTID is what makes a claim uncounted. */
static void write_claimed(struct claim *claim, const rlq_entry *entry)
{
    if (claim->options.flags & RLQ_CLAIM_UNCOUNTED)
        reply_id(claim->session, entry->id);
    else
        reply_entry(claim->session, claim->key, entry);
    claim->count++;
}

/* A time of delivery that is before 1970 or yet to come counts as now. */
static bool read_idle(struct claim *claim, struct word word, bool is_date)
{
    int64_t ms;
    if (!read_integer(claim->session, word,
                      is_date ? "Invalid TIME option argument for XCLAIM"
                              : "Invalid IDLE option argument for XCLAIM",
                      &ms))
        return false;
    int64_t now_ms = date_ms();
    claim->options.idle_ns = ms < 0 || ms > now_ms ? 0 : ms_to_ns(is_date ? now_ms - ms : ms);
    return true;
}

static bool read_attempts(struct claim *claim, struct word word)
{
    int64_t attempts;
    if (!read_integer(claim->session, word, "Invalid RETRYCOUNT option argument for XCLAIM",
                      &attempts))
        return false;
    claim->options.flags &= ~(uint32_t)RLQ_CLAIM_SET_ATTEMPTS;
    claim->options.flags |= attempts >= 0 ? RLQ_CLAIM_SET_ATTEMPTS : 0U;
    claim->options.attempts = (uint64_t)attempts;
    return true;
}

static bool read_claim_options(struct claim *claim, const struct word *word, const struct word *end,
                               rlq_entry_id *last_id)
{
    bool is_good = true;
    while (is_good && word < end) {
        struct word option = *word++;
        if (word_is(option, "force"))
            claim->options.flags |= RLQ_CLAIM_FORCE;
        else if (word_is(option, "justid"))
            claim->options.flags |= RLQ_CLAIM_UNCOUNTED;
        else if (word < end && (word_is(option, "idle") || word_is(option, "time")))
            is_good = read_idle(claim, *word++, word_is(option, "time"));
        else if (word < end && word_is(option, "retrycount"))
            is_good = read_attempts(claim, *word++);
        else if (word < end && word_is(option, "lastid"))
            is_good = read_id(claim->session, *word++, last_id);
        else
            is_good =
                reply_error(claim->session, "ERR Unrecognized XCLAIM option '%s'", option.data);
    }
    return is_good;
}

void run_xclaim(struct session *session, struct request request)
{
    struct claim claim = {session,
                          .key = require_group(session, request.words[1], request.words[2])};
    const struct word *words = request.words + 5;
    size_t count = 0;
    while (5 + count < request.count && word_to_id(words[count], &(rlq_entry_id){0}))
        count++;
    rlq_entry_id last_id = LOWEST_ID;
    if (claim.key == NULL || !read_name(session, request.words[3], &claim.consumer) ||
        !read_min_idle(&claim, request.words[4], "Invalid min-idle-time argument for XCLAIM") ||
        !read_claim_options(&claim, words + count, request.words + request.count, &last_id))
        return;

    const rlq_entry_id *ids = read_ids(session, words, count);
    int rc = id_is_same(last_id, LOWEST_ID) ? 0 : rlq_group_skip(claim.key->group, last_id);
    size_t budget_bytes = entries_budget_bytes(session); /* Even spans take memory. */
    for (size_t i = 0; i < count && rc == 0 && buffer_size(&session->spans) < budget_bytes; i++) {
        rlq_entry entry;
        rc = rlq_group_claim(claim.key->group, claim.consumer.text, ids[i], &claim.options, &entry);
        if (rc == 0 && entry.data != NULL)
            write_claimed(&claim, &entry);
        rc = rc == -ENOENT || rc == -EBUSY ? 0 : rc;
    }
    if (rc == 0 || claim.count > 0)
        reply_insert_array(session, session->reply_start, claim.count);
    else
        reply_failure(session, rc);
}

static bool read_autoclaim_options(struct claim *claim, const struct request *request,
                                   int64_t *count)
{
    for (size_t i = 6; i < request->count; i++) {
        if (word_is(request->words[i], "justid"))
            claim->options.flags |= RLQ_CLAIM_UNCOUNTED;
        else if (i + 1 == request->count || !word_is(request->words[i], "count"))
            return reply_error(claim->session, SYNTAX_ERROR);
        else if (!word_to_integer(request->words[++i], count) || *count < 1 ||
                 *count > MAX_AUTOCLAIM_COUNT)
            return reply_error(claim->session, "ERR COUNT must be > 0");
    }
    return true;
}

/* `gone` gets the ids of entries that were no longer in the stream. */
static int sweep(struct claim *claim, uint64_t left, rlq_entry_id *cursor, struct buffer *gone)
{
    uint64_t looks = left * AUTOCLAIM_LOOKS_PER_ENTRY;
    rlq_claim_options options = claim->options;
    options.looks_left = &looks;
    int rc;
    do {
        rlq_entry entries[ENTRIES_PER_CALL];
        size_t count;
        rc = rlq_group_claim_idle(claim->key->group, claim->consumer.text, &options, cursor,
                                  entries, MIN(left, ENTRIES_PER_CALL), &count);
        for (size_t i = 0; i < count; i++) {
            if (entries[i].data != NULL)
                write_claimed(claim, &entries[i]);
            else
                buffer_append(gone, &entries[i].id, sizeof entries[i].id);
        }
        left -= count;
    } while (rc == 0 && left > 0 && looks > 0 && !id_is_same(*cursor, LOWEST_ID) &&
             !entries_are_deferred(claim->session) &&
             reply_mark(claim->session) + 3 * buffer_size(gone) <
                 entries_budget_bytes(claim->session));
    return claim->count > 0 || buffer_size(gone) > 0 ? 0 : rc;
}

void run_xautoclaim(struct session *session, struct request request)
{
    struct claim claim = {.session = session};
    rlq_entry_id cursor;
    int64_t count = AUTOCLAIM_COUNT;
    if (!read_min_idle(&claim, request.words[4], "Invalid min-idle-time argument for XAUTOCLAIM") ||
        !read_range_start(session, request.words[5], &cursor) ||
        !read_autoclaim_options(&claim, &request, &count) ||
        (claim.key = require_group(session, request.words[1], request.words[2])) == NULL ||
        !read_name(session, request.words[3], &claim.consumer))
        return;

    reply_array(session, 3);
    size_t mark = reply_mark(session);
    struct buffer *gone = session_scratch();
    int rc = sweep(&claim, (uint64_t)count, &cursor, gone);
    if (rc != 0) {
        reply_failure(session, rc);
        return;
    }
    reply_insert_array(session, mark, claim.count);
    reply_insert_id(session, mark, cursor);
    size_t gone_count = buffer_size(gone) / sizeof cursor;
    reply_array(session, gone_count);
    for (size_t i = 0; i < gone_count; i++)
        reply_id(session, ((const rlq_entry_id *)gone->data)[i]);
}
