#include "envelope.h"

#include "arguments.h"
#include "consumer.h"
#include "errors.h"

#include <ctype.h>
#include <sys/param.h>

static bool find_exchange(struct channel *channel, struct envelope *envelope)
{
    struct resource resource = exchange_named(envelope->method.exchange);
    envelope->exchange = NULL;
    if (!check_allowed(channel, RIGHT_WRITE, resource))
        return false;
    if (resource.name.len == 0)
        return true;

    struct host *host = channel->session->host;
    int rc = host_find_live_exchange(host, resource.name, &envelope->exchange);
    if (rc != 0)
        return check_result(channel, resource, rc);
    return !envelope->exchange->is_internal ||
           fail_channel(channel, AMQP_ACCESS_REFUSED, "cannot publish to internal %s",
                        describe(channel, resource).text);
}

static bool redirect_reply(struct channel *channel, amqp_bytes_t *reply_to)
{
    if (!bytes_are(*reply_to, REPLY_QUEUE))
        return true;
    if (channel->reply_consumer == NULL)
        return fail_channel(channel, AMQP_PRECONDITION_FAILED,
                            "fast reply consumer does not exist");
    *reply_to = bytes_of(channel->reply_consumer->queue->cached.name);
    return true;
}

static bool check_user(struct channel *channel, amqp_bytes_t claimed)
{
    const char *user = channel->session->connection->user->name;
    return bytes_are(claimed, user) ||
           fail_channel(channel, AMQP_PRECONDITION_FAILED,
                        "user_id property set to '%.*s' but authenticated user was '%s'",
                        BYTES_FORMAT(claimed), user);
}

/* Returns where the number ends, which is `text` if there is none. */
static const char *parse_integer(const char *text, int64_t *integer)
{
    char *end;
    *integer = strtoll(text, &end, 10);
    return isspace((unsigned char)*text) ? text : end;
}

int64_t ttl_of_expiration(amqp_bytes_t expiration)
{
    struct name text;
    int64_t ttl_ms;
    if (expiration.len == 0 || !name_from(expiration, &text) ||
        *parse_integer(text.text, &ttl_ms) != '\0')
        return 0;
    return ttl_ms >= 0 && ttl_ms <= MAX_TIME_MS ? ttl_ns_of(ttl_ms) : 0;
}

static bool read_expiration(struct channel *channel, amqp_bytes_t expiration, int64_t *ttl_ns)
{
    *ttl_ns = ttl_of_expiration(expiration);
    if (*ttl_ns != 0)
        return true;
    struct name text;
    if (!check_name(channel, "an expiration", expiration, &text))
        return false;
    int64_t ttl_ms;
    const char *end = parse_integer(text.text, &ttl_ms);
    struct phrase fault = end == text.text ? phrase_of("no_integer")
                          : *end != '\0'   ? phrase_of("{leftover_string,\"%s\"}", end)
                          : ttl_ms < 0     ? phrase_of("{value_negative,%s}", text.text)
                                           : phrase_of("{value_too_large,%s}", text.text);
    return fail_channel(channel, AMQP_PRECONDITION_FAILED, "invalid expiration '%s': %s", text.text,
                        fault.text);
}

/* What is not a number of milliseconds is no delay, as with RabbitMQ's plugin. */
static int64_t delay_ns_of(const rlq_header *header)
{
    struct name text;
    int64_t delay_ms = 0;
    if (header->type == RLQ_HEADER_INTEGER)
        delay_ms = header->integer;
    else if (header->type == RLQ_HEADER_REAL && header->real > 0)
        delay_ms = (int64_t)MIN(header->real, (double)RLQ_MAX_DELAY_NS);
    else if (header->type != RLQ_HEADER_STRING ||
             !name_from(bytes_at(header->data, header->size), &text) ||
             *parse_integer(text.text, &delay_ms) != '\0')
        return 0;
    return MIN(MAX(delay_ms, 0), MAX_TIME_MS) * MILLISECOND;
}

static bool add_key(struct channel *channel, struct envelope *envelope, amqp_bytes_t key)
{
    for (size_t i = 0; i < envelope->key_count; i++) {
        if (bytes_are(key, envelope->keys[i].text))
            return true;
    }
    if (envelope->key_count == MAX_KEYS)
        return fail_channel(channel, AMQP_PRECONDITION_FAILED,
                            "a message may have %d routing keys, with those in CC and BCC",
                            MAX_KEYS);
    return check_name(channel, "a routing key", key, &envelope->keys[envelope->key_count++]);
}

static bool add_copies(struct channel *channel, struct envelope *envelope, amqp_bytes_t table)
{
    struct field field;
    for (struct reader fields = reader_of(table); read_field(&fields, &field);) {
        if (!bytes_are(field.name, "CC") && !bytes_are(field.name, "BCC"))
            continue;
        if (field.type != 'A')
            return fail_channel(channel, AMQP_PRECONDITION_FAILED,
                                "invalid message: {unacceptable_type_in_header,\"%.*s\",%s}",
                                BYTES_FORMAT(field.name), field_type_name(field.type));
        struct field key;
        for (struct reader keys = reader_of(field.value); read_item(&keys, &key);) {
            if (key.type == 'S' && !add_key(channel, envelope, key.value))
                return false;
        }
    }
    return true;
}

static bool read_properties(struct channel *channel, struct properties *properties,
                            struct envelope *envelope)
{
    amqp_bytes_t *values = properties->values;
    rlq_put_options *options = &envelope->options;
    const struct session *session = channel->session;
    if (session->is_link && take_link_id(properties, &envelope->link_id) && session->deduplicates)
        options->dedup_key = envelope->link_id.text;
    if ((has_property(properties, PROPERTY_REPLY_TO) &&
         !redirect_reply(channel, &values[PROPERTY_REPLY_TO])) ||
        (has_property(properties, PROPERTY_USER_ID) &&
         !check_user(channel, values[PROPERTY_USER_ID])) ||
        (has_property(properties, PROPERTY_EXPIRATION) &&
         !read_expiration(channel, values[PROPERTY_EXPIRATION], &options->ttl_ns)) ||
        (has_property(properties, PROPERTY_HEADERS) &&
         !add_copies(channel, envelope, values[PROPERTY_HEADERS])))
        return false;
    if (has_property(properties, PROPERTY_PRIORITY))
        options->priority = (uint32_t)number_in(values[PROPERTY_PRIORITY]);
    envelope->is_persistent = has_property(properties, PROPERTY_DELIVERY_MODE) &&
                              number_in(values[PROPERTY_DELIVERY_MODE]) >= AMQP_DELIVERY_PERSISTENT;

    struct header_list *list = &channel->session->host->headers;
    map_properties(list, properties, "BCC");
    options->headers = list->headers;
    options->header_count = list->count;
    for (uint32_t i = 0; has_property(properties, PROPERTY_HEADERS) && i < list->count; i++) {
        if (strcmp(list->headers[i].name, "x-delay") == 0)
            options->delay_ns = delay_ns_of(&list->headers[i]);
    }
    return true;
}

bool read_envelope(struct channel *channel, const struct run *run, struct envelope *envelope)
{
    envelope->options = (rlq_put_options){.struct_size = sizeof envelope->options,
                                          .flags = RLQ_PUT_NO_WAIT | RLQ_PUT_ASYNC};
    envelope->key_count = 0;
    struct properties properties;
    if (!decode_publish(run->arguments, &envelope->method))
        return fail_to_decode(channel->session, METHOD_MALFORMED);
    if (envelope->method.immediate)
        return fail_channel(channel, AMQP_NOT_IMPLEMENTED, "immediate=true");
    if (!properties_parse(run->properties, &properties))
        return fail_channel(channel, AMQP_FRAME_ERROR,
                            "cannot decode the properties: they are malformed, or their tables are "
                            "nested more than %d deep",
                            MAX_NESTING);
    return find_exchange(channel, envelope) &&
           add_key(channel, envelope, envelope->method.routing_key) &&
           read_properties(channel, &properties, envelope);
}
