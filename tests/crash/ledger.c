#include "tests/crash/ledger.h"

#include "tests/crash/body.h"
#include "tests/crash/process.h"
#include "tests/crash/require.h"

#include <string.h>

struct message_ledger *the_ledger;

void ledger_reset(void)
{
    if (the_ledger == NULL)
        the_ledger = process_share(sizeof *the_ledger);
    memset(the_ledger, 0,
           offsetof(struct message_ledger, entries) +
               the_ledger->entry_count * sizeof(struct entry));
    the_ledger->actor_count = 1;
}

uint32_t ledger_add(uint32_t count)
{
    uint32_t first = atomic_fetch_add(&the_ledger->entry_count, count);
    REQUIRE(first + count <= LEDGER_ENTRIES, "the ledger has no room for another message");
    return first;
}

void ledger_put_begins(uint32_t first, uint32_t count, uint32_t queue)
{
    uint32_t tick = atomic_fetch_add(&the_ledger->ticks, count) + 1;
    for (uint32_t i = 0; i < count; i++) {
        struct entry *entry = &the_ledger->entries[first + i];
        entry->queue = (uint8_t)queue;
        entry->put_began = tick + i;
        entry->batch_before = (uint8_t)i;
        entry->batch_after = (uint8_t)(count - 1 - i);
        entry->put_state = PUTTING;
    }
}

static void agree_on_id(uint32_t number, uint64_t id)
{
    _Atomic uint64_t *known = &the_ledger->entries[number].id;
    REQUIRE(id != 0 && (cas64(known, 0, id) || *known == id),
            "message %u changed its id, or is in its queue twice", number);
}

void ledger_put_returned(uint32_t first, uint32_t count, uint32_t committed, const uint64_t *ids)
{
    uint32_t tick = ++the_ledger->ticks;
    for (uint32_t i = 0; i < count; i++) {
        struct entry *entry = &the_ledger->entries[first + i];
        entry->put_state = i < committed ? COMMITTED : UNPUBLISHED;
        if (i < committed)
            entry->put_returned = tick;
        if (i < committed && ids != NULL)
            agree_on_id(first + i, ids[i]);
        REQUIRE(i < committed || entry->attempt == 0,
                "message %u was delivered, though its put failed", first + i);
    }
}

uint32_t ledger_take_begins(uint32_t queue, uint32_t capacity)
{
    the_ledger->actors[actor_self()].taking = capacity;
    return the_ledger->queues[queue].newest_delivered;
}

uint32_t ledger_identify(uint32_t queue, const void *data, size_t size)
{
    REQUIRE(size >= SMALLEST_BODY && body_number(data) < the_ledger->entry_count,
            "a message of %zu bytes was invented", size);
    uint32_t named = body_number(data);
    uint32_t number = named + (the_ledger->entries[named].is_copy ? queue : 0);
    const struct entry *entry = &the_ledger->entries[number];
    REQUIRE(entry->put_state != UNPUBLISHED, "message %u was seen, but never committed", number);
    REQUIRE(entry->queue == queue, "message %u came from the wrong queue", number);
    REQUIRE(entry->size == size && body_is_intact(data, size, named), "message %u is torn", number);
    return number;
}

static void grant_lease(uint32_t number, uint32_t attempt)
{
    struct entry *entry = &the_ledger->entries[number];
    uint32_t before = atomic_exchange(&entry->lease, actor_self() << 8 | IN_HAND);
    enum lease_state state = lease_state_of(before);
    REQUIRE(state != ACKED, "message %u came back after its ack", number);
    REQUIRE(state == UNHELD || state == RELEASING || lease_is_of_the_dead(before),
            "message %u has two live holders", number);

    uint32_t previous = atomic_exchange(&entry->attempt, attempt);
    REQUIRE(attempt > previous, "message %u had attempt %u after %u", number, attempt, previous);
}

/* Whether the put at `tick` is later in the same batch, or began after this one had returned. */
static bool was_put_before(const struct entry *entry, uint32_t tick)
{
    return (entry->put_began < tick && tick <= entry->put_began + entry->batch_after) ||
           came_before(entry->put_returned, tick);
}

void ledger_take_returned(uint32_t queue, uint32_t newest_before, const rlq_message *messages,
                          size_t count, uint32_t *numbers)
{
    uint32_t newest = newest_before;
    for (size_t i = 0; i < count; i++) {
        numbers[i] = ledger_identify(queue, messages[i].data, messages[i].size);
        agree_on_id(numbers[i], messages[i].id);
        grant_lease(numbers[i], messages[i].attempt);

        const struct entry *entry = &the_ledger->entries[numbers[i]];
        if (messages[i].attempt == 1) {
            REQUIRE(!was_put_before(entry, newest), "message %u was overtaken", numbers[i]);
            newest = MAX(newest, entry->put_began);
        }
    }
    raise_to32(&the_ledger->queues[queue].newest_delivered, newest);
    the_ledger->actors[actor_self()].taking = 0;
}

void ledger_move_lease(uint32_t number, enum lease_state from, enum lease_state to)
{
    bool moved =
        cas32(&the_ledger->entries[number].lease, actor_self() << 8 | from, actor_self() << 8 | to);
    REQUIRE(moved || (from == RELEASING && to == UNHELD),
            "message %u was taken from its live holder", number);
}
