#include "tests/crash/tracked.h"

#include "tests/crash/body.h"
#include "tests/crash/process.h"
#include "tests/crash/require.h"

#include <stdlib.h>
#include <string.h>

int tracked_try_store(uint64_t budget_bytes, uint32_t flags, rlq_store **out)
{
    rlq_store_options options = {.struct_size = sizeof options,
                                 .flags = flags,
                                 .budget_bytes = budget_bytes,
                                 .memory_dir = sandbox_directory()};
    return rlq_open(sandbox_store(), &options, out);
}

rlq_store *tracked_store(uint64_t budget_bytes)
{
    rlq_store *store = NULL;
    REQUIRE_OK(tracked_try_store(budget_bytes, 0, &store));
    return store;
}

const char *tracked_name(uint32_t index)
{
    static const char *const names[LEDGER_QUEUES] = {"first", "second", "third", "fourth"};
    return names[index];
}

struct tracked *tracked_open(rlq_store *store, uint32_t index, const rlq_queue_options *settings)
{
    rlq_queue_options options = settings != NULL ? *settings : (rlq_queue_options){0};
    options.struct_size = sizeof options;
    options.flags |= ledger_queue_kind();
    options.max_attempts = RLQ_UNLIMITED;

    struct tracked *handle = calloc(1, sizeof *handle);
    REQUIRE(handle != NULL, "out of memory");
    handle->index = index;
    REQUIRE_OK(rlq_queue_open(store, tracked_name(index), &options, &handle->queue));
    return handle;
}

/* The last moment at which the body must still be there. */
static void begin_settling(struct tracked *handle, uint32_t place, enum lease_state state)
{
    const rlq_message *message = &handle->held[place];
    REQUIRE(ledger_identify(handle->index, message->data, message->size) == handle->numbers[place],
            "message %u changed while it was held", handle->numbers[place]);
    ledger_move_lease(handle->numbers[place], IN_HAND, state);
}

static void forget(struct tracked *handle, uint32_t place, uint32_t count)
{
    handle->held_count -= count;
    size_t rest = handle->held_count - place;
    memmove(handle->held + place, handle->held + place + count, rest * sizeof(rlq_message));
    memmove(handle->numbers + place, handle->numbers + place + count, rest * sizeof(uint32_t));
}

void tracked_close(struct tracked *handle)
{
    for (uint32_t place = 0; place < handle->held_count; place++)
        begin_settling(handle, place, RELEASING);
    rlq_queue_close(handle->queue);
    for (uint32_t place = 0; place < handle->held_count; place++)
        ledger_move_lease(handle->numbers[place], RELEASING, UNHELD);
    free(handle);
}

rlq_put_options tracked_put_options(int64_t timeout_ns)
{
    return (rlq_put_options){.struct_size = sizeof(rlq_put_options),
                             .flags = timeout_ns == 0 ? RLQ_PUT_NO_WAIT : 0,
                             .timeout_ns = timeout_ns};
}

uint32_t tracked_put(struct tracked *handle, size_t size)
{
    return tracked_put_batch(handle, &size, 1);
}

uint32_t tracked_put_batch(struct tracked *handle, const size_t *sizes, uint32_t count)
{
    static char buffer[4 * LARGEST_BODY];
    struct iovec bodies[MAX_BATCH] = {0};
    uint32_t first = ledger_add(count);
    for (size_t i = 0, used = 0; i < count; used += sizes[i++]) {
        REQUIRE(used + sizes[i] <= sizeof buffer, "the batch is too large");
        bodies[i] = (struct iovec){buffer + used, sizes[i]};
        body_write(buffer + used, sizes[i], first + (uint32_t)i);
        the_ledger->entries[first + i].size = (uint32_t)sizes[i];
    }

    uint64_t ids[MAX_BATCH];
    rlq_put_options options = tracked_put_options(handle->timeout_ns);
    options.ids = ids;
    size_t put;
    ledger_put_begins(first, count, handle->index);
    if (count == 1)
        put = REQUIRE_OK_OR(-EAGAIN, rlq_put(handle->queue, buffer, sizes[0], &options)) == 0;
    else
        REQUIRE_OK_OR(-EAGAIN, rlq_put_batch(handle->queue, bodies, count, &options, &put));
    ledger_put_returned(first, count, (uint32_t)put, ids);
    return (uint32_t)put;
}

bool tracked_reserve(struct tracked *handle, size_t size, struct tracked_draft *out)
{
    rlq_put_options options = tracked_put_options(handle->timeout_ns);
    options.ids = &out->id;
    if (REQUIRE_OK_OR(-EAGAIN, rlq_reserve(handle->queue, size, &options, &out->draft)) != 0)
        return false;
    out->number = ledger_add(1);
    body_write(out->draft.data, size, out->number);
    return true;
}

bool tracked_commit(struct tracked *handle, struct tracked_draft *draft)
{
    the_ledger->entries[draft->number].size = (uint32_t)draft->draft.size;
    ledger_put_begins(draft->number, 1, handle->index);
    bool committed = REQUIRE_OK_OR(-EAGAIN, rlq_commit(handle->queue, &draft->draft)) == 0;
    ledger_put_returned(draft->number, 1, committed, &draft->id);
    return committed;
}

uint32_t tracked_take(struct tracked *handle, uint32_t capacity)
{
    capacity = MIN(capacity, MAX_HELD - handle->held_count);
    if (capacity == 0)
        return 0;

    rlq_message *out = &handle->held[handle->held_count];
    size_t count = 1;
    uint32_t newest = ledger_take_begins(handle->index, capacity);
    int rc = capacity == 1
                 ? rlq_take(handle->queue, handle->timeout_ns, out)
                 : rlq_take_batch(handle->queue, handle->timeout_ns, out, capacity, &count);
    if (require_result(rc, rc == -ENOBUFS && handle->held_count > 0 ? rc : -EAGAIN, "a take") != 0)
        count = 0;
    ledger_take_returned(handle->index, newest, out, count, &handle->numbers[handle->held_count]);
    handle->held_count += (uint32_t)count;
    return (uint32_t)count;
}

bool tracked_release(struct tracked *handle, uint32_t place)
{
    begin_settling(handle, place, RELEASING);
    bool released = REQUIRE_OK_OR(-ENOSPC, rlq_release(handle->queue, &handle->held[place])) == 0;
    ledger_move_lease(handle->numbers[place], RELEASING, released ? UNHELD : IN_HAND);
    if (released)
        forget(handle, place, 1);
    return released;
}

void tracked_ack(struct tracked *handle, uint32_t place, uint32_t count)
{
    REQUIRE(place + count <= handle->held_count, "a message that was due was not delivered");
    for (uint32_t i = place; i < place + count; i++)
        begin_settling(handle, i, ACKING);
    REQUIRE_OK(count == 1 ? rlq_ack(handle->queue, &handle->held[place])
                          : rlq_ack_batch(handle->queue, &handle->held[place], count));
    for (uint32_t i = place; i < place + count; i++)
        ledger_move_lease(handle->numbers[i], ACKING, ACKED);
    forget(handle, place, count);
}

void tracked_drain(struct tracked *handle)
{
    uint32_t kept = handle->held_count;
    for (bool seen_fresh = false; tracked_take(handle, 1) > 0; tracked_ack(handle, kept, 1)) {
        bool fresh = handle->held[kept].attempt == 1;
        REQUIRE(fresh || !seen_fresh, "message %u was redelivered behind an undelivered one",
                handle->numbers[kept]);
        seen_fresh |= fresh;
    }
}

void tracked_drain_queue(rlq_store *store, uint32_t index)
{
    struct tracked *handle = tracked_open(store, index, NULL);
    tracked_drain(handle);
    tracked_close(handle);
}
