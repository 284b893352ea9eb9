/* What a message carries besides its body. */
#include "support/job_suite.h"

#define ALL_TYPES .headers = all_types, .header_count = COUNT_OF(all_types)

static const rlq_header all_types[] = {
    {"text", RLQ_HEADER_STRING, .data = "h\xc3\xa9llo"},
    {"bytes", RLQ_HEADER_BYTES, .size = 3, .data = "a\0b"},
    {"integer", RLQ_HEADER_INTEGER, .integer = INT64_MIN},
    {"real", RLQ_HEADER_REAL, .real = -2.5},
    {"text", RLQ_HEADER_STRING, .size = 3, .data = "cut here"},
    {"boolean", RLQ_HEADER_BOOLEAN, .integer = 1},
    {"no bytes", RLQ_HEADER_BYTES, .data = "not measured"},
    {"no text", RLQ_HEADER_STRING, .data = ""},
    {"time", RLQ_HEADER_TIME, .integer = 20000 * DAY},
};

static void require_same(const rlq_header *found, const rlq_header *given)
{
    require_text(found->name, given->name);
    require_eq(found->type, given->type);
    if (given->type != RLQ_HEADER_STRING && given->type != RLQ_HEADER_BYTES) {
        require_eq(found->integer, given->integer);
        return;
    }
    bool measured = given->type == RLQ_HEADER_STRING && given->size == 0;
    require_eq(found->size, measured ? strlen(given->data) : given->size);
    require(memcmp(found->data, given->data, found->size) == 0);
    require_eq(((const char *)found->data)[found->size], '\0');
}

static void require_headers(rlq_headers headers, const rlq_header *given, size_t count)
{
    rlq_header header;
    for (size_t i = 0; i < count; i++) {
        require_ok(rlq_header_next(&headers, &header));
        require_same(&header, &given[i]);
    }
    require_eq(rlq_header_next(&headers, &header), -ENOENT);
}

static rlq_message take_with_all_types(rlq_queue *queue, uint64_t tag, size_t size)
{
    rlq_message message = take_soon(queue);
    require_body(&message, tag, size);
    require_headers(inspect(queue, &message).headers, all_types, COUNT_OF(all_types));
    return message;
}

JOB_TEST(headers, each_type_arrives_in_order_beside_an_aligned_body_of_any_size)
{
    for (size = 0; size < 3 * KIB; size++) {
        PUT(queue, size, size, ALL_TYPES);
        require_eq(stats_of(store, "jobs").body_bytes, size);
        rlq_message message = take_with_all_types(queue, size, size);
        require_eq((uintptr_t)message.data % (size > 2 * KIB ? 1024 : 16), 0);
        require_ok(rlq_ack(queue, &message));
    }
}

JOB_TEST(headers, a_search_finds_the_first_with_the_whole_name)
{
    rlq_headers headers = peek(queue, PUT(queue, 0, size, ALL_TYPES)).headers;
    rlq_header header;
    require_ok(rlq_header_find(&headers, "time", &header));
    require_same(&header, &all_types[COUNT_OF(all_types) - 1]);
    require_ok(rlq_header_find(&headers, "text", &header));
    require_same(&header, &all_types[0]);
    require_eq(rlq_header_find(&headers, "tex", &header), -ENOENT);
    require_eq(rlq_header_find(&headers, "texts", &header), -ENOENT);

    headers = peek(queue, put(queue, 0, size)).headers;
    require_eq(rlq_header_find(&headers, "text", &header), -ENOENT);
    require_headers(headers, NULL, 0);
}

SIZED_TEST(headers, they_follow_a_message_through_every_verb)
{
    uint64_t id = PUT(queue, 0, size, .delay_ns = HOUR, ALL_TYPES);
    for (enum settlement how = 0; how <= BY_BURY; how++) {
        time_pass(DAY);
        rlq_message message = take_with_all_types(queue, 0, size);
        require_ok(settle(queue, &message, how));
    }
    require_ok(rlq_kick(queue, id));
    child_kill(child_holding(1));
    await_states(store, "jobs", .ready = 1);
    rlq_queue *other = queue_open(store, "other");
    require_ok(rlq_move(queue, id, other));
    take_with_all_types(other, 0, size);
}

SIZED_TEST(headers, each_message_of_a_batch_has_them)
{
    put_batch_with(queue, 100, size, PUT_OPTIONS(ALL_TYPES));
    for (uint64_t tag = 0; tag < 100; tag++)
        take_with_all_types(queue, tag, size);
}

SIZED_TEST(headers, a_draft_copies_them_when_it_is_reserved_and_may_shrink)
{
    char name[] = "label";
    char value[] = "blue";
    rlq_header header = {name, RLQ_HEADER_STRING, .data = value};
    rlq_draft first =
        draft_with(queue, 0, size, PUT_OPTIONS(.headers = &header, .header_count = 1));
    name[0] = value[0] = 'X';
    rlq_draft second = draft_with(queue, 1, size, PUT_OPTIONS(ALL_TYPES));
    second.size = 24;
    require_ok(rlq_commit(queue, &second));
    require_ok(rlq_commit(queue, &first));

    take_with_all_types(queue, 1, 24);
    rlq_message message = take_exactly(queue, 0, 1);
    require_label(inspect(queue, &message).headers);
}

SIZED_TEST(headers, they_may_fill_their_limit_and_not_a_byte_more)
{
    static char value[RLQ_MAX_HEADER_BYTES];
    char name[RLQ_MAX_NAME_BYTES + 1] = "";
    memset(name, 'n', RLQ_MAX_NAME_BYTES);
    body_write(value, 1, sizeof value);
    rlq_header headers[] = {
        {"a", RLQ_HEADER_BYTES, .size = 1, .data = value},
        {name, RLQ_HEADER_BYTES, .size = RLQ_MAX_HEADER_BYTES - 8 - 255 - 6, .data = value},
    };
    const rlq_put_options *options = PUT_OPTIONS(.headers = headers, .header_count = 2);
    put_with(queue, 0, size, options);
    rlq_message message = take_exactly(queue, 0, 1);
    require_ok(rlq_bury(queue, &message, name));
    require_headers(peek(queue, message.id).headers, headers, 2);

    headers[0].size++;
    require_error(try_put(queue, 0, size, options), EMSGSIZE, "headers");
    headers[0].size = UINT32_MAX;
    require_error(try_put(queue, 0, size, options), EMSGSIZE, "headers");
    require_empty(queue);
}

SIZED_TEST(headers, every_message_knows_when_it_was_put)
{
    for (int way = 0; way < 3; way++) {
        rlq_draft draft = draft_of(queue, 0, size);
        time_pass(HOUR);
        int64_t before_ns = clock_ns(CLOCK_REALTIME_COARSE);
        if (way == 0)
            put(queue, 0, size);
        if (way == 1)
            put_batch_with(queue, 1, size, NULL);
        require_ok((way == 2 ? rlq_commit : rlq_abort)(queue, &draft));
        int64_t after_ns = wall_now_ns();

        time_pass(100 * DAY);
        rlq_message message = take(queue);
        require_between(inspect(queue, &message).put_at_ns, before_ns - 10 * MILLISECOND,
                        after_ns + MILLISECOND);
    }
}
