#include "tests/crash/storm_pubsub.h"

#include "tests/crash/body.h"
#include "tests/crash/desk.h"
#include "tests/crash/exchange_audit.h"
#include "tests/crash/group_audit.h"
#include "tests/crash/random.h"
#include "tests/crash/stream_audit.h"
#include "tests/crash/subscriber.h"

/* Deletions, advances, forced claims and a group's seeks leave less that an audit can require. */
static bool allows_gaps;

static const char *const consumers[] = {"ann", "bob", "eve"};

struct kit {
    uint64_t *seed;
    struct publisher publisher;
    struct subscriber subscriber;
    struct scribe scribe;
    struct clerk clerk;
};

void storm_pubsub_create(rlq_store *store, uint64_t *seed)
{
    allows_gaps = random_one_in(seed, 2);
    wiring_create(store);
    chronicle_create(store, (rlq_stream_options){
                                .flags = random_one_in(seed, 3) ? RLQ_STREAM_LOSSLESS : 0,
                                .max_entries = 200 + random_below(seed, 3000),
                                .max_bytes = 512 * KIB,
                            });
    clerks_create(store, (rlq_group_options){.ttr_ns = JOB_TIME_NS,
                                             .max_attempts = 2,
                                             .dead_letter_exchange = REJECTS});
}

static size_t random_body_size(uint64_t *seed)
{
    uint64_t limit = random_one_in(seed, 20) ? 60 * KIB : random_one_in(seed, 5) ? 3 * KIB : 100;
    return SMALLEST_BODY + random_below(seed, limit);
}

static uint32_t random_batch(uint64_t *seed, uint32_t most)
{
    return 1 + (random_one_in(seed, 3) ? random_below(seed, most) : 0);
}

/* Returns NULL unless its id is known. */
static struct annal *random_recent_annal(uint64_t *seed)
{
    uint32_t last = the_chronicle->last_annal;
    struct annal *annal = &the_chronicle->annals[last - random_below(seed, MIN(last, 500U))];
    return annal->id != 0 ? annal : NULL;
}

static void rewire(struct publisher *publisher, uint64_t *seed)
{
    switch (random_below(seed, 4)) {
    case 0:
        wiring_bind(publisher->hub);
        break;
    case 1:
        wiring_unbind(publisher->hub);
        break;
    case 2:
        wiring_add_spoke(publisher->store, publisher->hub);
        break;
    default:
        wiring_drop_spoke(publisher->store);
    }
}

static void publisher_step(struct kit *kit)
{
    uint64_t *seed = kit->seed;
    enum routing_key key = random_one_in(seed, 3) ? TO_ONE : TO_MANY;
    if (random_one_in(seed, 100))
        rewire(&kit->publisher, seed);
    else if (random_one_in(seed, 30))
        publisher_post_letter(&kit->publisher, key, random_body_size(seed));
    else if (random_one_in(seed, 20))
        publisher_fail_letter(&kit->publisher, key);
    else
        publisher_publish(&kit->publisher, random_one_in(seed, 50) ? TO_NONE : key,
                          random_body_size(seed));
}

static void subscriber_step(struct kit *kit)
{
    if (random_one_in(kit->seed, 20))
        subscriber_close(&kit->subscriber);
    if (kit->subscriber.queue == NULL)
        subscriber_open(&kit->subscriber, kit->publisher.store);
    subscriber_catch_up(&kit->subscriber, 300 * MICROSECOND);
}

static void manage_stream(struct scribe *scribe, uint64_t *seed)
{
    struct annal *annal = random_recent_annal(seed);
    uint32_t choice = random_below(seed, allows_gaps ? 8 : 3);
    if (choice == 0)
        scribe_create_and_drop(scribe->store);
    else if (choice == 1)
        scribe_trim(scribe, (rlq_trim_options){.flags = RLQ_TRIM_ENTRIES, .max_entries = 200});
    else if (choice == 2 && annal != NULL)
        scribe_trim(scribe, (rlq_trim_options){
                                .flags = RLQ_TRIM_ID, .min_id = id_unpack(annal->id), .limit = 50});
    else if (choice == 3)
        scribe_advance(scribe);
    else if (annal != NULL)
        scribe_delete(scribe, annal);
}

static void appender_step(struct kit *kit)
{
    static const uint32_t namings[] = {RLQ_APPEND_GIVEN_ID, RLQ_APPEND_GIVEN_MS};
    uint64_t *seed = kit->seed;
    uint32_t flags = random_one_in(seed, 2) ? RLQ_PUT_ASYNC : 0;
    if (random_one_in(seed, 50))
        flags |= namings[random_below(seed, LENGTH(namings))];

    if (random_one_in(seed, 100))
        manage_stream(&kit->scribe, seed);
    else if (random_one_in(seed, 8))
        scribe_draft(&kit->scribe, random_body_size(seed));
    else
        scribe_append(&kit->scribe, random_body_size(seed), random_batch(seed, 12), flags);
}

static void reader_step(struct kit *kit)
{
    uint64_t *seed = kit->seed;
    struct annal *annal = random_recent_annal(seed);
    if (random_one_in(seed, kit->scribe.is_backward ? 5 : 200))
        scribe_seek(&kit->scribe, annal,
                    (random_one_in(seed, 3) ? RLQ_SEEK_BACKWARD : 0) |
                        (annal == NULL ? RLQ_SEEK_END : 0));
    scribe_read(&kit->scribe, random_batch(seed, SCRIBE_BATCH));
}

static void manage_group(struct kit *kit)
{
    uint64_t *seed = kit->seed;
    struct annal *annal = random_recent_annal(seed);
    uint32_t choice = random_below(seed, allows_gaps ? 12 : 10);
    if (choice == 0)
        clerks_create_and_drop(kit->scribe.store);
    else if (choice == 1)
        clerk_remove_consumer(&kit->clerk, consumers[random_below(seed, LENGTH(consumers))]);
    else if (choice == 2 || annal == NULL)
        clerk_claim_idle(&kit->clerk, JOB_TIME_NS / 4, CLERK_BATCH);
    else if (choice < 6)
        clerk_ack_for_anyone(&kit->clerk, id_unpack(annal->id));
    else if (choice < 10)
        clerk_claim(&kit->clerk, id_unpack(annal->id), choice == 6 ? RLQ_CLAIM_UNCOUNTED : 0);
    else if (choice == 10)
        clerk_claim(&kit->clerk, id_unpack(annal->id), RLQ_CLAIM_FORCE);
    else if (random_one_in(seed, 50))
        clerk_seek(&kit->clerk, random_one_in(seed, 2) ? annal : NULL);
}

/* What it leaves pending stays so until its ttr has passed. */
static void clerk_step(struct kit *kit)
{
    uint64_t *seed = kit->seed;
    if (random_one_in(seed, 30))
        manage_group(kit);
    else
        clerk_take(&kit->clerk, random_batch(seed, CLERK_BATCH));
    while (kit->clerk.held_count > 0 && !random_one_in(seed, 50)) {
        if (random_one_in(seed, 20))
            clerk_fail(&kit->clerk);
        else
            clerk_ack(&kit->clerk, random_batch(seed, CLERK_BATCH));
    }
}

void storm_pubsub_work(rlq_store *store, enum trade trade, uint64_t *seed,
                       const _Atomic bool *finish)
{
    static void (*const steps[])(struct kit * kit) = {[PUBLISHES] = publisher_step,
                                                      [SUBSCRIBES] = subscriber_step,
                                                      [APPENDS] = appender_step,
                                                      [READS] = reader_step,
                                                      [WORKS_IN_A_GROUP] = clerk_step};
    struct kit kit = {.seed = seed};
    publisher_open(&kit.publisher, store);
    scribe_open(&kit.scribe, store);
    clerk_open(&kit.clerk, store, consumers[random_below(seed, LENGTH(consumers))]);
    while (!*finish && storm_has_room()) {
        int64_t timeout_ns = random_one_in(seed, 10) ? 300 * MICROSECOND : 0;
        kit.publisher.timeout_ns = kit.scribe.timeout_ns = kit.clerk.timeout_ns = timeout_ns;
        steps[trade](&kit);
    }
    clerk_close(&kit.clerk);
    scribe_close(&kit.scribe);
    subscriber_close(&kit.subscriber);
    publisher_close(&kit.publisher);
}

uint64_t storm_pubsub_audit(rlq_store *store)
{
    struct publisher publisher;
    publisher_open(&publisher, store);
    exchange_probe(&publisher);
    publisher_close(&publisher);
    exchange_audit(store);

    uint64_t entries = stream_audit(store);
    group_audit(store);
    return entries;
}
