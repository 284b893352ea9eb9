#include "tests/crash/exchange_audit.h"

#include "tests/crash/audit.h"
#include "tests/crash/body.h"
#include "tests/crash/subscriber.h"
#include "tests/crash/tracked.h"

#include <ringlane/admin.h>

void exchange_drain(rlq_store *store)
{
    for (uint32_t queue = 0; queue < LEDGER_QUEUES; queue++) {
        if (!the_ledger->queues[queue].may_be_dropped)
            tracked_drain_queue(store, queue);
    }
}

/* Room that a dead publisher had set aside must have come back. */
static void require_exact_limit(struct publisher *publisher)
{
    rlq_queue_stats stats = {.struct_size = sizeof stats};
    REQUIRE_OK(rlq_stat(publisher->store, tracked_name(1), &stats));
    uint64_t count = 0;
    while (stats.max_messages != 0 && publisher_publish(publisher, TO_MANY, SMALLEST_BODY))
        count++;
    REQUIRE(count == stats.max_messages, "%" PRIu64 " messages filled a queue for %" PRIu64, count,
            stats.max_messages);
}

void exchange_probe(struct publisher *old)
{
    audit_check(old->store);
    wiring_resolve(old->store);
    exchange_drain(old->store);

    struct publisher fresh;
    publisher_open(&fresh, old->store);
    for (enum routing_key key = 0; key < ROUTING_KEYS; key++) {
        REQUIRE(publisher_publish(old, key, SMALLEST_BODY) &&
                    publisher_publish(&fresh, key, SMALLEST_BODY),
                "a publish is blocked: %s", rlq_last_error());
    }
    publisher_close(&fresh);
    publisher_repeat_keyed(old);

    struct subscriber subscriber;
    REQUIRE(subscriber_open(&subscriber, old->store) &&
                publisher_publish(old, TO_MANY, SMALLEST_BODY) &&
                subscriber_catch_up(&subscriber, 0) == 1,
            "a new subscription is blocked: %s", rlq_last_error());
    subscriber_close(&subscriber);

    exchange_drain(old->store);
    require_exact_limit(old);
}

static int refuse_owned(const rlq_queue_stats *stats, void *context)
{
    (void)context;
    REQUIRE(!(stats->flags & RLQ_QUEUE_OWNED), "queue '%s' has outlived its owner", stats->name);
    return 0;
}

void exchange_audit(rlq_store *store)
{
    audit_check(store);
    REQUIRE_OK(rlq_list(store, refuse_owned, NULL));

    rlq_exchange_stats stats = {.struct_size = sizeof stats};
    REQUIRE_OK(rlq_exchange_stat(store, HUB, &stats));
    bounds_require(&the_wiring->published, HUB, stats.total_published, "publishes");
    bounds_require(&the_wiring->unroutable, HUB, stats.total_unroutable, "unroutable messages");
    publisher_collect_letters(store);
}
