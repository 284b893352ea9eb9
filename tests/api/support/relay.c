/* Each pass is one rlq_ack_and_put(), so no instant has a message twice, or not at all. */
#include "relay.h"

#include <stdlib.h>

static const char *const names[] = {"jobs", "done"};

static _Noreturn void pass_on(const char *from, const char *to, _Atomic uint64_t *passes)
{
    rlq_store *store = store_open(0);
    rlq_queue *source = durable_open(store, from);
    rlq_queue *target = durable_open(store, to);
    for (;; ++*passes) {
        rlq_message message = take_within(source, RLQ_FOREVER);
        uint32_t flags = *passes % 16 == 0 ? 0 : RLQ_PUT_ASYNC;
        require_ok(rlq_ack_and_put(source, &message, target, message.data, message.size,
                                   PUT_OPTIONS(.flags = flags)));
    }
}

struct relay relay_start(rlq_store *store, uint64_t messages)
{
    struct relay relay = {.messages = messages, .passes = shared_memory(sizeof *relay.passes)};
    rlq_queue *queue = durable_open(store, names[0]);
    for (uint64_t tag = 0; tag < messages; tag++)
        put_async(queue, tag, 1, tag % 8 == 0 ? LARGE : SMALL);
    sync_everything(queue);
    rlq_queue_close(queue);
    rlq_queue_close(durable_open(store, names[1]));

    for (size_t i = 0; i < COUNT_OF(relay.children); i++) {
        if ((relay.children[i] = child_fork()) == 0)
            pass_on(names[i], names[1 - i], relay.passes);
    }
    return relay;
}

void relay_await_progress(const struct relay *relay)
{
    uint64_t goal = *relay->passes + 200;
    await(*relay->passes >= goal);
}

void relay_kill(const struct relay *relay)
{
    for (size_t i = 0; i < COUNT_OF(relay->children); i++)
        child_kill(relay->children[i]);
}

static int count_sighting(const rlq_details *message, void *sightings)
{
    ((uint32_t *)sightings)[tag_in(message)]++;
    return 0;
}

void require_each_once(const struct relay *relay, rlq_store *store)
{
    uint32_t *sightings = calloc(relay->messages, sizeof *sightings);
    require(sightings != NULL);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        require_ok(rlq_browse(durable_open(store, names[i]), ANY_STATE, count_sighting, sightings));
    for (uint64_t tag = 0; tag < relay->messages; tag++)
        require_eq(sightings[tag], 1);
    free(sightings);
}
