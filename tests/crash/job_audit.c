#include "tests/crash/job_audit.h"

#include "tests/crash/audit.h"
#include "tests/crash/leaks.h"
#include "tests/crash/require.h"

#include <ringlane/admin.h>

#include <inttypes.h>
#include <stdlib.h>

struct job_census {
    uint64_t least_messages;
    uint64_t most_messages;
    uint64_t missing; /* With no fate, and no call in flight to account for that. */
    uint64_t missing_with_ttl;
    uint32_t last_missing;
    uint32_t keys;
    uint32_t duplicates_of_nothing;
    struct name_census {
        uint32_t keyed_job;
        uint32_t schedule;  /* The one that came nearest to its end, */
        uint32_t shortfall; /* and by how many firings it missed. */
    } names[MAX_NAMES];
};

struct offspring {
    uint32_t known;
    uint32_t possible; /* Those that a ttl or a drop may have removed unseen. */
};

static bool exists(const struct job *job)
{
    return job->put_state == COMMITTED || job->was_seen;
}

static bool may_be_discarded(const struct job *job)
{
    return job->order.has_ttl && !the_fates->queues[job->queue].has_dead_letter;
}

static void count_missing(struct job_census *census, uint32_t number, uint32_t count)
{
    census->missing += count;
    census->last_missing = count > 0 ? number : census->last_missing;
}

static void count_key(struct job_census *census, uint32_t number, uint32_t key)
{
    REQUIRE(census->names[key].keyed_job == 0, "one key gave jobs %u and %u",
            census->names[key].keyed_job, number);
    census->names[key].keyed_job = number;
    census->keys++;
}

static void count_job(struct job_census *census, uint32_t number, struct offspring children)
{
    const struct job *job = &the_fates->jobs[number];
    uint32_t copies = job->order.schedule != 0 ? FIRINGS : 1;
    uint32_t ends = job->ends + children.known;
    REQUIRE(job->put_state != UNPUBLISHED || !job->was_seen,
            "job %u was seen, though its put failed or was a duplicate", number);
    REQUIRE(ends <= copies, "job %u ended %u times, %u of them by being passed on", number, ends,
            children.known);
    census->most_messages += job->put_state != UNPUBLISHED ? copies : 0;
    if (!exists(job) || the_fates->queues[job->queue].is_dropped)
        return;

    if (job->order.key != 0 && job->queue == WORK_QUEUE)
        count_key(census, number, job->order.key);
    bool is_held = job->holder != 0 && !the_ledger->actors[job->holder - 1].doomed;
    uint32_t shortfall =
        copies - MIN(ends + job->possible_ends + children.possible + is_held, copies);

    struct name_census *name = &census->names[job->order.schedule];
    census->least_messages += job->order.schedule != 0 ? ends : 1;
    if (job->order.schedule != 0) {
        if (name->schedule == 0 || shortfall < name->shortfall)
            *name = (struct name_census){name->keyed_job, number, shortfall};
    } else if (may_be_discarded(job)) {
        census->missing_with_ttl += shortfall;
    } else {
        count_missing(census, number, shortfall);
    }
}

/* A child comes after its parent, so counting down meets it first. */
static void take_job_census(struct job_census *census)
{
    *census = (struct job_census){0};
    struct offspring *children = calloc(the_fates->last_job + 1, sizeof *children);
    REQUIRE(children != NULL, "out of memory");
    for (uint32_t number = the_fates->last_job; number > 0; number--) {
        const struct job *job = &the_fates->jobs[number];
        count_job(census, number, children[number]);
        children[job->parent].known += exists(job);
        children[job->parent].possible +=
            job->put_state == PUTTING && !exists(job) &&
            (the_fates->queues[job->queue].is_dropped || may_be_discarded(job));
    }
    free(children);

    /* A schedule may be cut short by another of its name, but the last must run to its end. */
    for (uint32_t name = 1; name < MAX_NAMES; name++) {
        if (!the_fates->names[name].may_be_unscheduled)
            count_missing(census, census->names[name].schedule, census->names[name].shortfall);
        census->duplicates_of_nothing +=
            the_fates->names[name].was_duplicate && census->names[name].keyed_job == 0;
    }
}

/* `unnamed` is how many messages may be gone or held without anyone knowing which. */
static void require_none_missing(const struct job_census *census, uint64_t unnamed)
{
    REQUIRE(census->missing <= unnamed + the_fates->possible_auto_acks,
            "%" PRIu64
            " jobs cannot be taken, such as job %u; purges and calls in flight explain %" PRIu64,
            census->missing, census->last_missing, unnamed + the_fates->possible_auto_acks);
}

void jobs_drain(struct desk *desks)
{
    for (enum job_queue index = 0; index < JOB_QUEUES; index++) {
        struct desk *desk = &desks[index];
        for (bool any = desk->queue != NULL; any;) {
            while (desk_take(desk, 1) > 0)
                desk_settle(desk, VERB_ACK, 0);
            any = desks_apply_to_states(desks, VERB_KICK, index, RLQ_BURIED) > 0;
        }
    }
}

static void outlast_timers(struct desk *desks)
{
    for (int round = 0; round <= FIRINGS; round++) {
        sleep_ns(JOB_WAIT_NS);
        jobs_drain(desks);
    }
}

void jobs_finish(struct desk *desks)
{
    outlast_timers(desks);
    uint64_t unnamed = 0;
    for (enum job_queue index = 0; index < JOB_QUEUES; index++)
        unnamed += the_fates->queues[index].counts[VERB_PURGE].most;
    for (uint32_t actor = 0; actor < the_ledger->actor_count; actor++)
        unnamed += the_ledger->actors[actor].doomed ? 0 : the_fates->taking[actor];

    struct job_census census;
    take_job_census(&census);
    require_none_missing(&census, unnamed);
}

static void audit_verbs(enum job_queue index, const rlq_queue_stats *stats)
{
    const struct {
        const char *name;
        uint64_t total;
    } verbs[JOB_VERBS] = {
        [VERB_ACK] = {"acks", stats->total_acked},
        [VERB_RELEASE] = {"releases", stats->total_released},
        [VERB_FAIL] = {"failures", stats->total_failed},
        [VERB_BURY] = {"burials", stats->total_buried},
        [VERB_TOUCH] = {"touches", stats->total_touched},
        [VERB_PEEK] = {"peeks", stats->total_peeked},
        [VERB_KICK] = {"kicks", stats->total_kicked},
        [VERB_DELETE] = {"deletions", stats->total_deleted},
        [VERB_PURGE] = {"purged messages", stats->total_purged},
        [VERB_MOVE] = {"moves", stats->total_moved},
        [VERB_DUPLICATE] = {"duplicates", stats->total_duplicates},
    };
    for (enum job_verb verb = 0; verb < JOB_VERBS; verb++)
        bounds_require(&the_fates->queues[index].counts[verb], stats->name, verbs[verb].total,
                       verbs[verb].name);
}

/* What the queues say, added up. */
struct job_totals {
    uint64_t messages;
    uint64_t purged;
    uint64_t discarded;
    uint64_t keys;
};

static void audit_job_queue(rlq_store *store, enum job_queue index, struct job_totals *totals)
{
    rlq_queue_stats stats = {.struct_size = sizeof stats};
    REQUIRE_OK(rlq_stat(store, desk_name(index), &stats));
    REQUIRE(stats.ready + stats.taken + stats.delayed + stats.buried + stats.schedules == 0 &&
                stats.body_bytes == 0 && stats.handles == 0 &&
                stats.total_put == stats.total_done &&
                (stats.dedup_keys == 0 ? stats.memory_bytes == 0 : index == WORK_QUEUE),
            "the drained queue '%s' counts %" PRIu64 " ready, %" PRIu64 " taken, %" PRIu64
            " delayed, %" PRIu64 " buried, %" PRIu64 " schedules, %" PRIu64 " bytes and %u handles",
            stats.name, stats.ready, stats.taken, stats.delayed, stats.buried, stats.schedules,
            stats.memory_bytes, stats.handles);
    REQUIRE(stats.backoff_ns == stats.max_backoff_ns, "queue '%s' has half of a change",
            stats.name);
    audit_verbs(index, &stats);

    uint64_t sent_on = stats.total_moved + stats.total_dead_lettered;
    uint64_t discarded = stats.dead_letter[0] == '\0' ? stats.total_expired : 0;
    REQUIRE(stats.total_done ==
                stats.total_acked + stats.total_deleted + stats.total_purged + sent_on + discarded,
            "the ways in which messages left queue '%s' do not add up", stats.name);
    totals->messages += stats.total_put - sent_on;
    totals->purged += stats.total_purged;
    totals->discarded += discarded;
    totals->keys += stats.dedup_keys;
}

/* Only a message that went unseen can hide which way a put in flight went. */
static void audit_job_totals(const struct job_census *census, const struct job_totals *totals)
{
    uint64_t unseen = totals->purged + totals->discarded + the_fates->possible_auto_acks;
    uint64_t unsure_firings = 0;
    for (uint32_t number = 1; number <= the_fates->last_job; number++) {
        const struct job *job = &the_fates->jobs[number];
        unsure_firings += job->order.schedule != 0 ? job->possible_ends : 0;
    }

    uint64_t most = MIN(census->least_messages + unseen + unsure_firings, census->most_messages);
    REQUIRE(totals->messages >= census->least_messages && totals->messages <= most,
            "the job queues count %" PRIu64 " messages, not %" PRIu64 " to %" PRIu64,
            totals->messages, census->least_messages, most);
    REQUIRE(census->missing + census->missing_with_ttl <= unseen,
            "a job with a ttl is gone, and was not counted as expired");
    REQUIRE(totals->keys >= census->keys + census->duplicates_of_nothing &&
                totals->keys - census->keys <= totals->messages - census->least_messages,
            "%" PRIu64 " keys are remembered for %u jobs", totals->keys, census->keys);
}

uint64_t jobs_audit(rlq_store *store)
{
    audit_check(store);
    rlq_queue_stats owned = {.struct_size = sizeof owned};
    REQUIRE(rlq_stat(store, OWNED_QUEUE, &owned) == -ENOENT, "a queue has outlived its owner");

    struct desk desks[JOB_QUEUES];
    desks_open(desks, store);
    outlast_timers(desks);
    for (enum job_queue index = 0; index < JOB_QUEUES; index++) {
        if (desks[index].queue != NULL)
            require_no_stray_bays(desks[index].queue);
    }
    desks_close(desks);

    struct job_totals totals = {0};
    bool any_is_dropped = false;
    for (enum job_queue index = 0; index < JOB_QUEUES; index++) {
        any_is_dropped |= the_fates->queues[index].is_dropped;
        if (!the_fates->queues[index].is_dropped)
            audit_job_queue(store, index, &totals);
    }

    struct job_census census;
    take_job_census(&census);
    require_none_missing(&census, totals.purged);
    if (!any_is_dropped)
        audit_job_totals(&census, &totals);
    return totals.messages;
}
