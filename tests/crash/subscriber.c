#include "tests/crash/subscriber.h"

#include "tests/crash/process.h"

#include <sys/mman.h>

/* The copy that a message has only if it is sent to many. */
#define TELLING_QUEUE 1

#define MOST_MESSAGES 200

bool subscriber_open(struct subscriber *subscriber, rlq_store *store)
{
    rlq_queue_options options = {.struct_size = sizeof options, .max_messages = MOST_MESSAGES};
    *subscriber = (struct subscriber){0};
    the_wiring->subscriptions_begun++;
    int rc = rlq_subscribe(store, HUB, routing_key_text(TO_MANY), &options, &subscriber->queue);
    if (require_result(rc, rc == -ENOSPC ? rc : -EBUSY, "rlq_subscribe()") != 0) {
        the_wiring->subscriptions_ended++;
        return false;
    }
    subscriber->owed = the_ledger->entry_count;
    subscriber->seen = process_share(LEDGER_ENTRIES); /* calloc() might touch it all. */
    return true;
}

void subscriber_close(struct subscriber *subscriber)
{
    if (subscriber->queue == NULL)
        return;
    rlq_queue_close(subscriber->queue);
    the_wiring->subscriptions_ended++;
    munmap(subscriber->seen, LEDGER_ENTRIES);
    *subscriber = (struct subscriber){0};
}

static bool take_one(struct subscriber *subscriber, int64_t timeout_ns)
{
    rlq_message message;
    if (REQUIRE_OK_OR(-EAGAIN, rlq_take(subscriber->queue, timeout_ns, &message)) != 0)
        return false;
    uint32_t number = ledger_identify(TELLING_QUEUE, message.data, message.size);
    REQUIRE(subscriber->seen[number]++ == 0, "a subscriber got message %u twice", number);
    REQUIRE_OK(rlq_ack(subscriber->queue, &message));
    return true;
}

uint32_t subscriber_catch_up(struct subscriber *subscriber, int64_t timeout_ns)
{
    uint32_t began_at = ++the_ledger->ticks;
    uint32_t end = the_ledger->entry_count;
    uint32_t count = 0;
    while (subscriber->queue != NULL && take_one(subscriber, count == 0 ? timeout_ns : 0))
        count++;

    for (; subscriber->queue != NULL && subscriber->owed < end; subscriber->owed++) {
        const struct entry *copy = &the_ledger->entries[subscriber->owed];
        REQUIRE(!came_before(copy->put_returned, began_at) || !copy->is_copy ||
                    copy->queue != TELLING_QUEUE || subscriber->seen[subscriber->owed],
                "a subscriber did not get message %u", subscriber->owed);
    }
    return count;
}
