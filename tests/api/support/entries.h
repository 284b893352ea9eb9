/*
 * The steps that tests about streams and groups are made of. Most use the stream "events" and its
 * group "workers". There, "entry n" has the id NTH(n) and the body of traffic.h with the tag n.
 * Nothing here waits, for room or for the disk, unless it says so.
 */
#ifndef TESTS_API_ENTRIES_H
#define TESTS_API_ENTRIES_H

#include "durable.h"

#include <ringlane/group.h>

#define STREAM_OPTIONS(...) OPTIONS(rlq_stream_options, __VA_ARGS__)
#define APPEND_OPTIONS(...) OPTIONS(rlq_append_options, __VA_ARGS__)
#define TRIM_OPTIONS(...) OPTIONS(rlq_trim_options, __VA_ARGS__)
#define GROUP_OPTIONS(...) OPTIONS(rlq_group_options, __VA_ARGS__)
#define CLAIM_OPTIONS(...) OPTIONS(rlq_claim_options, __VA_ARGS__)
#define PENDING_FILTER(...) OPTIONS(rlq_pending_filter, __VA_ARGS__)

/* Ids --------------------------------------------------------------------- */

#define ID(ms, sequence) ((rlq_entry_id){ms, sequence})
#define NO_ID ID(0, 0)
#define LARGEST_ID ID(UINT64_MAX, UINT64_MAX)
#define NTH(n) ID(1, n)

static inline bool id_precedes(rlq_entry_id a, rlq_entry_id b)
{
    return rlq_entry_id_compare(a, b) < 0;
}

void check_id(const char *file, int line, rlq_entry_id id, rlq_entry_id expected);
#define require_id(id, expected) check_id(HERE, id, expected)

/* Streams ----------------------------------------------------------------- */

rlq_stream *stream_open_with(rlq_store *store, const char *name, const rlq_stream_options *options);

/* Another handle on "events", which must exist. */
rlq_stream *events_handle(rlq_store *store);

rlq_stream_stats stream_stats_of(rlq_store *store, const char *name);
rlq_stream_stats events_stats(rlq_store *store);

/* What rlq_append() returns. This waits as `options` says. */
int try_append(rlq_stream *stream, uint64_t tag, size_t size, const rlq_append_options *options);

/* Returns the entry's id. */
rlq_entry_id append_with(rlq_stream *stream, uint64_t tag, size_t size,
                         const rlq_append_options *options);
#define APPEND(stream, tag, size, ...) append_with(stream, tag, size, APPEND_OPTIONS(__VA_ARGS__))
#define WITH_ID(given) .flags = RLQ_APPEND_GIVEN_ID, .id = given

/* What rlq_append_batch() returns, for the tags from `first`. This waits as `options` says. */
int try_append_batch(rlq_stream *stream, uint64_t first, size_t count, size_t size,
                     const rlq_append_options *options, size_t *append_count);

/* What rlq_append() returns for entry n. */
int try_append_nth(rlq_stream *stream, uint64_t n, size_t size);
void append_range(rlq_stream *stream, uint64_t first, uint64_t last, size_t size);

/* Appends entries from `first` until there is no room, and returns the last. */
uint64_t append_until_full(rlq_stream *stream, uint64_t first, size_t size);

/* These return how many entries were removed. */
uint64_t trim_with(rlq_stream *stream, const rlq_trim_options *options);
#define TRIM(stream, ...) trim_with(stream, TRIM_OPTIONS(__VA_ARGS__))
uint64_t trim_to(rlq_stream *stream, uint64_t max_entries);

/* Reading ----------------------------------------------------------------- */

void require_entry_body(const rlq_entry *entry, uint64_t tag, size_t size);

/* Verifies the body, and returns its tag. */
uint64_t entry_tag(const rlq_entry *entry);

/* What rlq_stream_read() returns for one entry, which is thrown away. */
int try_read(rlq_stream *stream, int64_t timeout_ns);

rlq_entry read_within(rlq_stream *stream, int64_t timeout_ns);
rlq_entry read_next(rlq_stream *stream);

/* Requires that the handle's next entries are these, which may count down. */
void check_reads(const char *file, int line, rlq_stream *stream, uint64_t first, uint64_t last);
#define require_reads(stream, first, last) check_reads(HERE, stream, first, last)

#define require_no_entry(stream) require_error(try_read(stream, 0), EAGAIN, "")

void check_missed(const char *file, int line, rlq_stream *stream, uint64_t expected);
#define require_missed(stream, expected) check_missed(HERE, stream, expected)

/* Requires that "events" has exactly these entries, by its figures and by reading. */
void check_events(const char *file, int line, rlq_store *store, uint64_t first, uint64_t last);
#define require_events(store, first, last) check_events(HERE, store, first, last)

/* Groups ------------------------------------------------------------------ */

rlq_group *group_open_with(rlq_store *store, const char *stream, const char *name,
                           const rlq_group_options *options);
#define WORKERS(store, ...) group_open_with(store, "events", "workers", GROUP_OPTIONS(__VA_ARGS__))

rlq_group_stats group_stats_of(rlq_group *group);

/* What rlq_group_take() returns for one entry. */
int try_take_entry(rlq_group *group, const char *consumer, int64_t timeout_ns, rlq_entry *out);

#define require_no_work(group)                                                                     \
    require_error(try_take_entry(group, "idler", 0, &(rlq_entry){0}), EAGAIN, "")

/* Requires that the consumer's next takes are these entries, at this attempt. Returns the last. */
rlq_entry check_takes(const char *file, int line, rlq_group *group, const char *consumer,
                      uint64_t first, uint64_t last, uint64_t attempt);
#define take_range(group, consumer, first, last) check_takes(HERE, group, consumer, first, last, 1)
#define take_nth(group, consumer, n, attempt) check_takes(HERE, group, consumer, n, n, attempt)

/* What rlq_group_ack() returns. */
int try_ack(rlq_group *group, const char *consumer, rlq_entry_id id);
void ack_range(rlq_group *group, const char *consumer, uint64_t first, uint64_t last);

/* Claims entry n, and returns its attempt. */
uint64_t claim_with(rlq_group *group, const char *consumer, uint64_t n,
                    const rlq_claim_options *options);
#define CLAIM(group, consumer, n, ...) claim_with(group, consumer, n, CLAIM_OPTIONS(__VA_ARGS__))

/* A copy of an rlq_pending. Its state is 0 if the entry is not pending. */
struct pending {
    char consumer[RLQ_MAX_NAME_BYTES + 1];
    char reason[RLQ_MAX_REASON_BYTES + 1];
    int64_t idle_ns;
    uint64_t attempts;
    uint32_t state;
};
struct pending pending_of(rlq_group *group, rlq_entry_id id);

void check_pending(const char *file, int line, rlq_group *group, uint64_t n, uint32_t state,
                   const char *consumer, uint64_t attempts);
#define require_pending(group, n, state, consumer, attempts)                                       \
    check_pending(HERE, group, n, state, consumer, attempts)

/* The counts of pending entries by state: now, or once they have settled. */
void check_group_states(const char *file, int line, int64_t patience_ns, rlq_group *group,
                        rlq_lane_stats expected);
#define require_group_states(group, ...)                                                           \
    check_group_states(HERE, 0, group, (rlq_lane_stats){__VA_ARGS__})
#define await_group_states(group, ...)                                                             \
    check_group_states(HERE, PATIENCE_NS, group, (rlq_lane_stats){__VA_ARGS__})

/* Each consumer and how many entries it has taken, as in "ann:2 bob:0 ". */
struct path consumers_of(rlq_group *group);
#define require_consumers(group, expected) require_text(consumers_of(group).text, expected)

#endif
