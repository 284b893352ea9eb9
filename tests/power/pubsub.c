#include "tests/power/pubsub.h"

#include "tests/crash/random.h"
#include "tests/power/groups.h"
#include "tests/power/routes.h"
#include "tests/power/streams.h"

void pubsub_create(struct client *client)
{
    routes_create(client);
    for (enum stream_number stream = 0; stream < STREAMS; stream++) {
        streams_create(client, stream);
        groups_create(client, stream, GROUP_LASTING);
    }
}

bool pubsub_has_turn(struct client *client)
{
    return client->pubsub_rate != 0 && random_below(&client->random, 8) < client->pubsub_rate;
}

static void call_on_exchange(struct client *client, enum exchange_number exchange)
{
    uint32_t roll = random_below(&client->random, 30);
    if (oracle->exchanges[exchange].confirmed == 0)
        routes_create(client);
    else if (roll < 15 || exchange == EXCHANGE_FANOUT)
        routes_publish(client, exchange);
    else if (roll < 27)
        routes_change_binding(client, exchange);
    else if (roll < 29)
        routes_change_subscription(client);
    else
        routes_drop(client, exchange);
}

static void call_on_group(struct client *client, enum stream_number stream, enum group_number group)
{
    uint32_t roll = random_below(&client->random, group == GROUP_FICKLE ? 40 : 37);
    if (entries->streams[stream].groups[group].version.confirmed == 0)
        groups_create(client, stream, group);
    else if (roll < 15)
        groups_take(client, stream, group);
    else if (roll < 34)
        groups_settle_or_claim(client, stream, group);
    else if (roll < 36)
        groups_change_consumer(client, stream, group);
    else if (roll < 37)
        groups_configure(client, stream, group);
    else if (roll < 39)
        groups_seek(client, stream, group);
    else
        groups_drop(client, stream, group);
}

static void call_on_stream(struct client *client, enum stream_number stream,
                           enum group_number group)
{
    uint32_t roll = random_below(&client->random, 100);
    if (entries->streams[stream].version.confirmed == 0)
        streams_create(client, stream);
    else if (roll < 25)
        streams_append(client, stream);
    else if (roll < 88)
        call_on_group(client, stream, group);
    else if (roll < 91)
        streams_delete(client, stream);
    else if (roll < 95)
        streams_trim(client, stream);
    else if (roll < 96)
        streams_configure(client, stream);
    else if (roll < 98 && stream == STREAM_SCRATCH)
        streams_drop(client, stream);
    else if (stream == STREAM_CAPPED || stream == STREAM_SCRATCH)
        streams_advance(client, stream);
}

/* In a burst, so that an entry can get through its whole life between two cuts. */
void pubsub_make_random_calls(struct client *client)
{
    if (client->only_shares) {
        routes_publish(client, EXCHANGE_FANOUT);
        return;
    }
    uint64_t *random = &client->random;
    bool is_on_exchange = random_one_in(random, 3);
    enum exchange_number exchange = 1 + random_below(random, EXCHANGES - 1);
    enum stream_number stream = random_below(random, STREAMS);
    enum group_number group = random_one_in(random, 3) ? GROUP_FICKLE : GROUP_LASTING;
    for (uint32_t calls = 1 + random_below(random, is_on_exchange ? 2 : 8); calls > 0; calls--) {
        if (is_on_exchange)
            call_on_exchange(client, exchange);
        else
            call_on_stream(client, stream, group);
    }
}

void pubsub_produce(struct client *client)
{
    if (!pubsub_has_turn(client))
        client_produce(client);
    else if (client->only_shares || random_one_in(&client->random, 3))
        routes_publish(client, EXCHANGE_FANOUT);
    else
        streams_append(client, STREAM_SHARED);
}

void pubsub_audit(struct client *client)
{
    routes_audit(client);
    for (enum stream_number stream = 0; stream < STREAMS; stream++)
        streams_audit(client, stream);
    groups_audit(client);
}
