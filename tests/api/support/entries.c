/* Appending, reading and taking entries that can be verified. */
#include "entries.h"

#include <stdlib.h>

void check_id(const char *file, int line, rlq_entry_id id, rlq_entry_id expected)
{
    if (rlq_entry_id_compare(id, expected) != 0) {
        fail_at(file, line, "found the id %lu-%lu, not %lu-%lu", id.ms, id.sequence, expected.ms,
                expected.sequence);
    }
}

rlq_stream *stream_open_with(rlq_store *store, const char *name, const rlq_stream_options *options)
{
    rlq_stream *stream;
    require_ok(rlq_stream_open(store, name, options, &stream));
    return stream;
}

rlq_stream *events_handle(rlq_store *store)
{
    return stream_open_with(store, "events", STREAM_OPTIONS(.flags = RLQ_STREAM_EXISTING));
}

rlq_stream_stats stream_stats_of(rlq_store *store, const char *name)
{
    rlq_stream_stats stats = {.struct_size = sizeof stats};
    require_ok(rlq_stream_stat(store, name, &stats));
    return stats;
}

rlq_stream_stats events_stats(rlq_store *store)
{
    return stream_stats_of(store, "events");
}

int try_append(rlq_stream *stream, uint64_t tag, size_t size, const rlq_append_options *options)
{
    char *body = malloc(size + 1);
    require(body != NULL);
    body_write(body, tag, size);
    int rc = rlq_append(stream, body, size, options);
    free(body);
    return rc;
}

rlq_entry_id append_with(rlq_stream *stream, uint64_t tag, size_t size,
                         const rlq_append_options *options)
{
    rlq_entry_id id = NO_ID;
    rlq_append_options own = *options;
    own.flags |= RLQ_PUT_NO_WAIT | RLQ_PUT_ASYNC;
    own.ids = &id;
    require_ok(try_append(stream, tag, size, &own));
    return id;
}

int try_append_batch(rlq_stream *stream, uint64_t first, size_t count, size_t size,
                     const rlq_append_options *options, size_t *append_count)
{
    struct iovec *bodies = malloc(count * (sizeof *bodies + size));
    require(bodies != NULL);
    for (size_t i = 0; i < count; i++) {
        bodies[i] = (struct iovec){(char *)(bodies + count) + i * size, size};
        body_write(bodies[i].iov_base, first + i, size);
    }
    int rc = rlq_append_batch(stream, bodies, count, options, append_count);
    free(bodies);
    return rc;
}

int try_append_nth(rlq_stream *stream, uint64_t n, size_t size)
{
    uint32_t flags = RLQ_APPEND_GIVEN_ID | RLQ_PUT_NO_WAIT | RLQ_PUT_ASYNC;
    return try_append(stream, n, size, APPEND_OPTIONS(.flags = flags, .id = NTH(n)));
}

void append_range(rlq_stream *stream, uint64_t first, uint64_t last, size_t size)
{
    for (uint64_t n = first; n <= last; n++)
        require_ok(try_append_nth(stream, n, size));
}

uint64_t append_until_full(rlq_stream *stream, uint64_t first, size_t size)
{
    for (uint64_t n = first;; n++) {
        int rc = try_append_nth(stream, n, size);
        if (rc == -EAGAIN)
            return n - 1;
        require_ok(rc);
    }
}

uint64_t trim_with(rlq_stream *stream, const rlq_trim_options *options)
{
    uint64_t count = UINT64_MAX;
    require_ok(rlq_stream_trim(stream, options, &count));
    return count;
}

uint64_t trim_to(rlq_stream *stream, uint64_t max_entries)
{
    return TRIM(stream, .flags = RLQ_TRIM_ENTRIES, .max_entries = max_entries);
}

void require_entry_body(const rlq_entry *entry, uint64_t tag, size_t size)
{
    require(entry->data != NULL);
    require_body(&(rlq_message){.data = entry->data, .size = entry->size}, tag, size);
}

uint64_t entry_tag(const rlq_entry *entry)
{
    require(entry->data != NULL);
    return tag_of(&(rlq_message){.data = entry->data, .size = entry->size});
}

int try_read(rlq_stream *stream, int64_t timeout_ns)
{
    return rlq_stream_read(stream, timeout_ns, &(rlq_entry){0}, 1, &(size_t){0});
}

static rlq_entry read_at(const char *file, int line, rlq_stream *stream, int64_t timeout_ns)
{
    rlq_entry entry;
    size_t count = 0;
    check_ok(file, line, "a read", rlq_stream_read(stream, timeout_ns, &entry, 1, &count));
    require(count == 1 && entry.attempt == 0);
    return entry;
}

rlq_entry read_within(rlq_stream *stream, int64_t timeout_ns)
{
    return read_at(HERE, stream, timeout_ns);
}

rlq_entry read_next(rlq_stream *stream)
{
    return read_within(stream, 0);
}

static void check_nth(const char *file, int line, const rlq_entry *entry, uint64_t n)
{
    check_id(file, line, entry->id, NTH(n));
    require_entry_body(entry, n, entry->size);
}

void check_reads(const char *file, int line, rlq_stream *stream, uint64_t first, uint64_t last)
{
    for (uint64_t n = first;; n = first < last ? n + 1 : n - 1) {
        rlq_entry entry = read_at(file, line, stream, 0);
        check_nth(file, line, &entry, n);
        if (n == last)
            return;
    }
}

void check_missed(const char *file, int line, rlq_stream *stream, uint64_t expected)
{
    size_t count = 0;
    int rc = rlq_stream_read(stream, 0, &(rlq_entry){0}, 1, &count);
    check_error(file, line, "a read", rc, EOVERFLOW, "");
    if (count != expected)
        fail_at(file, line, "the reader missed %zu entries, not %lu", count, expected);
}

void check_events(const char *file, int line, rlq_store *store, uint64_t first, uint64_t last)
{
    rlq_stream *stream = events_handle(store);
    check_reads(file, line, stream, first, last);
    check_error(file, line, "a read past the last", try_read(stream, 0), EAGAIN, "");
    rlq_stream_close(stream);

    /* Last, since a stat applies retention and would hide an append that had not. */
    rlq_stream_stats stats = events_stats(store);
    if (stats.entries != last - first + 1)
        fail_at(file, line, "there are %lu entries, not %lu", stats.entries, last - first + 1);
    check_id(file, line, stats.first_id, NTH(first));
}

rlq_group *group_open_with(rlq_store *store, const char *stream, const char *name,
                           const rlq_group_options *options)
{
    rlq_group *group;
    require_ok(rlq_group_open(store, stream, name, options, &group));
    return group;
}

rlq_group_stats group_stats_of(rlq_group *group)
{
    rlq_group_stats stats = {.struct_size = sizeof stats};
    require_ok(rlq_group_stat(group, &stats));
    return stats;
}

int try_take_entry(rlq_group *group, const char *consumer, int64_t timeout_ns, rlq_entry *out)
{
    size_t count = SIZE_MAX;
    int rc = rlq_group_take(group, consumer, timeout_ns, out, 1, &count);
    require_eq(count, rc == 0);
    return rc;
}

rlq_entry check_takes(const char *file, int line, rlq_group *group, const char *consumer,
                      uint64_t first, uint64_t last, uint64_t attempt)
{
    rlq_entry entry = {0};
    for (uint64_t n = first; n <= last; n++) {
        check_ok(file, line, "a take", try_take_entry(group, consumer, 0, &entry));
        check_nth(file, line, &entry, n);
        if (entry.attempt != attempt)
            fail_at(file, line, "took %lu at attempt %lu, not %lu", n, entry.attempt, attempt);
    }
    return entry;
}

int try_ack(rlq_group *group, const char *consumer, rlq_entry_id id)
{
    size_t acked = SIZE_MAX;
    int rc = rlq_group_ack(group, consumer, &id, 1, &acked);
    require_eq(acked, rc == 0);
    return rc;
}

void ack_range(rlq_group *group, const char *consumer, uint64_t first, uint64_t last)
{
    for (uint64_t n = first; n <= last; n++)
        require_ok(try_ack(group, consumer, NTH(n)));
}

uint64_t claim_with(rlq_group *group, const char *consumer, uint64_t n,
                    const rlq_claim_options *options)
{
    rlq_entry entry;
    require_ok(rlq_group_claim(group, consumer, NTH(n), options, &entry));
    check_nth(HERE, &entry, n);
    return entry.attempt;
}

static int copy_pending(const rlq_pending *pending, void *context)
{
    struct pending *copy = context;
    require_eq(copy->state, 0);
    snprintf(copy->consumer, sizeof copy->consumer, "%s", pending->consumer);
    snprintf(copy->reason, sizeof copy->reason, "%s", pending->reason);
    copy->idle_ns = pending->idle_ns;
    copy->attempts = pending->attempts;
    copy->state = pending->state;
    return 0;
}

struct pending pending_of(rlq_group *group, rlq_entry_id id)
{
    struct pending copy = {.state = 0};
    require_ok(
        rlq_list_pending(group, PENDING_FILTER(.min_id = id, .max_id = id), copy_pending, &copy));
    return copy;
}

void check_pending(const char *file, int line, rlq_group *group, uint64_t n, uint32_t state,
                   const char *consumer, uint64_t attempts)
{
    struct pending found = pending_of(group, NTH(n));
    if (found.state != state || found.attempts != attempts ||
        strcmp(found.consumer, consumer) != 0) {
        fail_at(file, line, "entry %lu is in state %u with '%s' after %lu attempts", n, found.state,
                found.consumer, found.attempts);
    }
}

void check_group_states(const char *file, int line, int64_t patience_ns, rlq_group *group,
                        rlq_lane_stats expected)
{
    int64_t give_up_ns = now_ns() + patience_ns;
    rlq_lane_stats found;
    do {
        rlq_group_stats stats = group_stats_of(group);
        found = (rlq_lane_stats){stats.ready, stats.taken, stats.delayed, stats.buried};
        if (memcmp(&found, &expected, sizeof found) == 0)
            return;
        sleep_ns(50 * MICROSECOND);
    } while (now_ns() < give_up_ns);
    fail_at(file, line, "the group has %lu ready, %lu taken, %lu delayed and %lu buried",
            found.ready, found.taken, found.delayed, found.buried);
}

static int describe_consumer(const rlq_consumer_stats *stats, void *context)
{
    struct path *all = context;
    *all = path_format("%s%s:%lu ", all->text, stats->name, stats->taken);
    return 0;
}

struct path consumers_of(rlq_group *group)
{
    struct path all = {""};
    require_ok(rlq_list_consumers(group, describe_consumer, &all));
    return all;
}
