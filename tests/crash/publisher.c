#include "tests/crash/publisher.h"

#include "tests/crash/body.h"
#include "tests/crash/tracked.h"

#include <ringlane/admin.h>

#include <stdio.h>

void publisher_open(struct publisher *publisher, rlq_store *store)
{
    *publisher = (struct publisher){.store = store, .hub = wiring_open_hub(store)};
}

void publisher_close(struct publisher *publisher)
{
    rlq_exchange_close(publisher->hub);
}

/* Returns the number of the first copy, which is also the body's. */
static uint32_t enter_copies(enum routing_key key, size_t size)
{
    uint32_t first = ledger_add(LEDGER_QUEUES);
    for (uint32_t queue = 0; queue < LEDGER_QUEUES; queue++) {
        struct entry *copy = &the_ledger->entries[first + queue];
        copy->size = (uint32_t)size;
        copy->queue = (uint8_t)queue;
        copy->is_copy = true;
        if (wiring_candidates(key) >> queue & 1)
            ledger_put_begins(first + queue, 1, queue);
    }
    return first;
}

/* A copy that is only possible stays in flight for good. */
static void settle_copies(uint32_t first, struct destinations reached)
{
    for (uint32_t queue = 0; queue < LEDGER_QUEUES; queue++) {
        if ((reached.certain | ~reached.possible) >> queue & 1)
            ledger_put_returned(first + queue, 1, reached.certain >> queue & 1, NULL);
    }
}

static const void *body_of(uint32_t first)
{
    static char buffer[LARGEST_BODY];
    body_write(buffer, the_ledger->entries[first].size, first);
    return buffer;
}

static void require_count(uint32_t count, struct destinations reached, uint32_t subscribers)
{
    uint32_t least = (uint32_t)__builtin_popcount(reached.certain);
    uint32_t most = (uint32_t)__builtin_popcount(reached.possible) + subscribers;
    REQUIRE(count >= least && count <= most, "a publish reached %u queues, not %u to %u", count,
            least, most);
}

static bool publish(struct publisher *publisher, enum routing_key key, uint32_t first,
                    bool is_keyed)
{
    char dedup_key[16];
    (void)snprintf(dedup_key, sizeof dedup_key, "%u", first);
    rlq_put_options options = tracked_put_options(publisher->timeout_ns);
    options.dedup_key = is_keyed ? dedup_key : NULL;
    struct bounds *total = key == TO_NONE ? &the_wiring->unroutable : &the_wiring->published;

    uint32_t count = 0;
    struct wiring_mark mark = wiring_mark();
    bounds_call_begins(total, 1);
    int rc = rlq_publish(publisher->hub, routing_key_text(key), body_of(first),
                         the_ledger->entries[first].size, &options, &count);
    struct destinations reached = wiring_since(&mark, key);
    if (rc == -EINPROGRESS)
        return false;

    bool is_counted = require_result(rc, key == TO_NONE ? -ENXIO : -EAGAIN, "a publish") != -EAGAIN;
    bounds_call_returned(total, 1, is_counted);
    if (rc != 0)
        reached = (struct destinations){0};
    uint32_t subscribers = the_wiring->subscriptions_begun - mark.subscriptions_ended;
    require_count(count, reached, rc == 0 && key == TO_MANY ? subscribers : 0);
    settle_copies(first, reached);
    return is_counted;
}

bool publisher_publish(struct publisher *publisher, enum routing_key key, size_t size)
{
    return publish(publisher, key, enter_copies(key, size), false);
}

bool publisher_publish_keyed(struct publisher *publisher, size_t size)
{
    uint32_t first = enter_copies(TO_MANY, size);
    the_wiring->last_keyed = first + 1;
    return publish(publisher, TO_MANY, first, true);
}

void publisher_repeat_keyed(struct publisher *publisher)
{
    uint32_t first = the_wiring->last_keyed;
    if (first-- > 0 && the_ledger->entries[first].put_state != UNPUBLISHED)
        REQUIRE(publish(publisher, TO_MANY, first, true), "a repeated publish is blocked");
}

/* Letters -------------------------------------------------------------------- */

static rlq_queue *open_letters(rlq_store *store, enum routing_key key)
{
    rlq_queue *letters = NULL;
    REQUIRE_OK(rlq_queue_open(store, routing_key_text(key), NULL, &letters));
    return letters;
}

bool publisher_post_letter(struct publisher *publisher, enum routing_key key, size_t size)
{
    rlq_queue *letters = open_letters(publisher->store, key);
    rlq_put_options options = tracked_put_options(0);
    uint32_t first = enter_copies(key, size);
    bool is_posted = REQUIRE_OK_OR(-EAGAIN, rlq_put(letters, body_of(first), size, &options)) == 0;
    if (is_posted)
        the_ledger->entries[first].is_letter = true;
    else
        settle_copies(first, (struct destinations){0});
    rlq_queue_close(letters);
    return is_posted;
}

static uint64_t letters_sent(const struct publisher *publisher, enum routing_key key)
{
    rlq_queue_stats stats = {.struct_size = sizeof stats};
    REQUIRE_OK(rlq_stat(publisher->store, routing_key_text(key), &stats));
    return stats.total_dead_lettered;
}

bool publisher_fail_letter(struct publisher *publisher, enum routing_key key)
{
    uint64_t sent_before = letters_sent(publisher, key);
    rlq_queue *letters = open_letters(publisher->store, key);
    rlq_message letter;
    if (REQUIRE_OK_OR(-EAGAIN, rlq_take(letters, 0, &letter)) == 0)
        REQUIRE_OK_OR(-ENOSPC, rlq_fail(letters, &letter, "on purpose"));
    rlq_queue_close(letters);
    return letters_sent(publisher, key) > sent_before;
}

static int keep_letter(const rlq_details *letter, void *context)
{
    (void)context;
    uint32_t first = body_number(letter->data);
    REQUIRE(first < the_ledger->entry_count && the_ledger->entries[first].size == letter->size &&
                body_is_intact(letter->data, letter->size, first),
            "letter %u is torn", first);
    the_ledger->entries[first].is_letter = false;
    return 0;
}

void publisher_collect_letters(rlq_store *store)
{
    for (enum routing_key key = TO_ONE; key <= TO_MANY; key++) {
        rlq_queue *letters = open_letters(store, key);
        REQUIRE_OK(rlq_browse(letters, RLQ_READY | RLQ_BURIED, keep_letter, NULL));
        rlq_queue_close(letters);
        REQUIRE_OK(rlq_drop(store, routing_key_text(key)));
    }
    for (uint32_t first = 0; first < the_ledger->entry_count; first++) {
        for (uint32_t queue = 0; queue < FIXED_QUEUES && the_ledger->entries[first].is_letter;
             queue++)
            cas32(&the_ledger->entries[first + queue].put_state, PUTTING, COMMITTED);
    }
}
