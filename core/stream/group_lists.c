/* The lists of a group's pending entries and of its consumers. */
#include "core/array.h"
#include "core/names.h"
#include "core/stream/pending.h"
#include "ipc/digest.h"

int rlq_list_pending(rlq_group *group, const rlq_pending_filter *filter,
                     int (*visit)(const rlq_pending *pending, void *context), void *context)
{
    static const rlq_pending_filter all = {.struct_size = sizeof all};
    if (filter == NULL)
        filter = &all;
    if (filter->struct_size != sizeof *filter)
        return fail_struct("rlq_pending_filter", filter->struct_size, sizeof *filter, 0);
    if (visit == NULL || filter->states > (RLQ_READY | RLQ_TAKEN | RLQ_DELAYED | RLQ_BURIED))
        return fail(EINVAL, "rlq_list_pending() needs a function to call, and a set of rlq_states");
    int rc = group_begin(group, filter->consumer, false);
    if (rc != 0)
        return rc;

    scan_begin(group, filter);
    rlq_entry_id id;
    for (uint64_t left = filter->limit != 0 ? filter->limit : UINT64_MAX;
         rc == 0 && left > 0 && (rc = scan_next(group, &id)) > 0;) {
        struct source source;
        rlq_pending pending;
        if ((rc = scan_find(group, &source, &pending)) != 0) {
            rc = rc == -ENOENT ? 0 : rc;
            continue;
        }
        pending.idle_ns = pending_idle_ns(&source);
        if (pending_passes(&pending, filter)) {
            rc = visit(&pending, context);
            left--;
        }
        source_let_go(&source);
    }
    return rc;
}

struct roll {
    rlq_queue *queue;
    rlq_consumer_stats *consumers;
    size_t count;
    size_t capacity;
};

static int compare_consumers(const void *left, const void *right)
{
    return strcmp(((const rlq_consumer_stats *)left)->name,
                  ((const rlq_consumer_stats *)right)->name);
}

static int enrol(struct roll *roll, const char *name, size_t name_bytes, int64_t idle_ns)
{
    int rc = ARRAY_RESERVE(roll->consumers, roll->capacity, roll->count + 1);
    if (rc != 0)
        return rc;
    char *copy = strndup(name, name_bytes);
    if (copy == NULL)
        return fail(ENOMEM, "out of memory for a list of consumers");
    roll->consumers[roll->count++] = (rlq_consumer_stats){.name = copy, .idle_ns = MAX(idle_ns, 0)};
    return 0;
}

static int add_to_roll(const struct bay *bay, void *context)
{
    struct roll *roll = context;
    struct source member;
    int rc =
        bay_kind(bay) == KIND_MEMBER ? source_from_bay(roll->queue, bay, &member) : SOURCE_GONE;
    return rc != 0 ? MIN(rc, 0)
                   : enrol(roll, member.parcel.note, member.parcel.extra.note_bytes,
                           now_ns() - bay_time_ns(bay));
}

static int describe_taken(const struct bay *bay, struct digest_row *out, void *queue)
{
    struct source source;
    rlq_pending pending;
    int rc = bay_kind(bay) == KIND_PENDING ? source_from_bay(queue, bay, &source) : SOURCE_GONE;
    if (rc != 0 || (rc = pending_read(&source, &pending)) != 0)
        return MIN(rc, 0);
    const rlq_entry_id id = pending.id;
    *out = (struct digest_row){
        pending_owner_for(queue, pending.consumer), 1, {id.ms, id.sequence}, {id.ms, id.sequence}};
    return 1;
}

static int compare_owners(const void *owner, const void *row)
{
    uint64_t a = *(const uint64_t *)owner;
    uint64_t b = ((const struct digest_row *)row)->owner;
    return (a > b) - (a < b);
}

/* Moves the consumer's count out of the digest. */
static void hand_row_to(const struct roll *roll, rlq_consumer_stats *consumer,
                        const struct digest *digest)
{
    uint64_t owner = pending_owner_for(roll->queue, consumer->name);
    struct digest_row *row =
        bsearch(&owner, digest->rows, digest->count, sizeof *digest->rows, compare_owners);
    if (row == NULL)
        return;
    consumer->taken = row->count;
    consumer->min_id = (rlq_entry_id){row->lowest[0], row->lowest[1]};
    consumer->max_id = (rlq_entry_id){row->highest[0], row->highest[1]};
    row->count = 0;
}

/* A consumer that was removed in the middle of a take has an entry, but no record of its own. */
static int enrol_stray(struct roll *roll, const struct digest_row *row, const struct digest *digest)
{
    struct source source;
    rlq_pending pending;
    int rc = pending_find(as_group(roll->queue), (rlq_entry_id){row->lowest[0], row->lowest[1]},
                          &source, &pending);
    if (rc != 0)
        return rc == -ENOENT ? 0 : rc;
    if (pending_owner_for(roll->queue, pending.consumer) == row->owner &&
        (rc = enrol(roll, pending.consumer, RLQ_MAX_NAME_BYTES, pending_idle_ns(&source))) == 0)
        hand_row_to(roll, &roll->consumers[roll->count - 1], digest);
    source_let_go(&source);
    return rc;
}

static int count_taken(struct roll *roll)
{
    struct digest digest = {0};
    int rc = digest_make(&roll->queue->lot, describe_taken, roll->queue, &digest);
    for (size_t i = 0; rc == 0 && digest.count > 0 && i < roll->count; i++)
        hand_row_to(roll, &roll->consumers[i], &digest);
    for (size_t i = 0; rc == 0 && i < digest.count; i++)
        rc = digest.rows[i].count > 0 ? enrol_stray(roll, &digest.rows[i], &digest) : 0;
    free(digest.rows);
    return rc;
}

int rlq_list_consumers(rlq_group *group,
                       int (*visit)(const rlq_consumer_stats *stats, void *context), void *context)
{
    int rc = visit != NULL ? group_begin(group, NULL, false)
                           : fail(EINVAL, "rlq_list_consumers() needs a function to call");
    if (rc != 0)
        return rc;

    struct roll roll = {.queue = &group->queue};
    rc = parking_sift(&group->queue.lot, SIDE_WING,
                      (struct mesh){&(int64_t){NEVER}, BADGE_APART, NULL, 0}, add_to_roll, &roll);
    if (rc == 0)
        rc = count_taken(&roll);
    if (roll.count > 0)
        qsort(roll.consumers, roll.count, sizeof *roll.consumers, compare_consumers);
    for (size_t i = 0; i < roll.count; i++) {
        rc = rc == 0 ? visit(&roll.consumers[i], context) : rc;
        free((char *)roll.consumers[i].name);
    }
    free(roll.consumers);
    return rc;
}
