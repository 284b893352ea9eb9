/* Dead letters that go to an exchange: to each queue that matches, or else they are kept. */
#include "support/exchanges.h"
#include "support/job_suite.h"

#define ONE_ATTEMPT_THEN_EVENTS .max_attempts = 1, .dead_letter_exchange = "events"

/* As SIZED_TEST(), with a body that queues share among the sizes. */
#define LETTER_TEST(name, ...)                                                                     \
    DEFINE_JOB_TEST(dead_letter_routing, name, PUBLISHED_SIZES, ONE_ATTEMPT_THEN_EVENTS,           \
                    __VA_ARGS__)

/* Returns its id. */
static uint64_t give_up_next(rlq_queue *queue)
{
    rlq_message message = take_soon(queue);
    require_ok(rlq_fail(queue, &message, "it broke"));
    return message.id;
}

static uint64_t put_and_give_up(rlq_queue *queue, uint64_t tag, size_t size)
{
    PUT(queue, tag, size, .priority = 7, LABELLED);
    return give_up_next(queue);
}

LETTER_TEST(each_queue_that_matches_gets_a_letter_that_says_why_and_whence)
{
    rlq_queue *unmatched = subscribe(store, "reports");
    rlq_queue *targets[3];
    for (size_t count = 1; count <= COUNT_OF(targets); count++) {
        targets[count - 1] = bind_queue(events_open(), subscribe(store, "jobs"), "#");
        uint64_t id = put_and_give_up(queue, count, size);
        require_gone(queue, id);
        for (size_t i = 0; i < count; i++) {
            rlq_message letter = take_exactly(targets[i], count, 1);
            rlq_details details = inspect(targets[i], &letter);
            require_text(FORMAT("%s: %s", details.origin, details.reason), "jobs: it broke");
            require(details.origin_id == id && details.origin_attempts == 1);
            require(details.cause == RLQ_CAUSE_FAILED && details.priority == 7);
            require_label(details.headers);
            require_ok(rlq_ack(targets[i], &letter));
            require_empty(targets[i]);
        }
    }
    require_empty(unmatched);
    rlq_queue_stats stats = stats_of(store, "jobs");
    require(stats.total_given_up == 3 && stats.total_dead_lettered == 3 && stats.total_done == 3);
    require(stats.total_buried == 0 && stats.total_moved == 0 && stats.total_deleted == 0);
    require_eq(exchange_stats_of(store, "events").total_published, 0);
}

LETTER_TEST(the_key_is_the_queue_s_setting_or_else_the_message_s_or_else_the_queue_s_name)
{
    rlq_queue *by_name = subscribe(store, "jobs");
    rlq_queue *by_message = subscribe(store, "order.new");
    rlq_queue *by_setting = subscribe(store, "failed");
    rlq_exchange *orders = exchange_open(store, "orders", RLQ_EXCHANGE_FANOUT);
    bind_queue(orders, queue, "");

    put_and_give_up(queue, 0, size);
    consume_published(by_name, 0, "events", "jobs");
    publish(orders, "order.new", 1, size);
    give_up_next(queue);
    consume_published(by_message, 1, "events", "order.new");

    require_ok(rlq_configure(store, "jobs", QUEUE_OPTIONS(.dead_letter_key = "failed")));
    publish(orders, "order.new", 2, size);
    give_up_next(queue);
    consume_published(by_setting, 2, "events", "failed");

    require_ok(rlq_configure(store, "jobs", QUEUE_OPTIONS(.dead_letter_key = "")));
    put_and_give_up(queue, 3, size);
    consume_published(by_name, 3, "events", "jobs");
}

LETTER_TEST(headers_further_exchanges_and_alternates_route_a_letter_too)
{
    rlq_exchange *events = exchange_open_with(
        store, "events", EXCHANGE_OPTIONS(.type = RLQ_EXCHANGE_HEADERS, .alternate = "rest"));
    rlq_queue *blue = bind_queue(exchange_open(store, "blue", 0), owned_open(store, "blue"), "#");
    rlq_queue *rest = bind_queue(exchange_open(store, "rest", 0), owned_open(store, "rest"), "#");
    require_ok(
        rlq_bind(events, BINDING(.flags = RLQ_BIND_EXCHANGE, .destination = "blue", LABELLED)));
    put_and_give_up(queue, 0, size);
    put(queue, 1, size);
    give_up_next(queue);
    consume_published(blue, 0, "events", "jobs");
    consume_published(rest, 1, "events", "jobs");
}

static void require_letters(rlq_queue *const targets[2], uint64_t tag, uint32_t cause)
{
    for (size_t i = 0; i < 2; i++) {
        rlq_message letter = take_exactly(targets[i], tag, 1);
        require_eq(inspect(targets[i], &letter).cause, cause);
        require_ok(rlq_ack(targets[i], &letter));
    }
}

LETTER_TEST(a_death_the_ttr_and_the_ttl_all_lead_there, .ttr_ns = HOUR)
{
    rlq_queue *targets[] = {subscribe(store, "#"), subscribe(store, "#")};
    put(queue, 0, size);
    child_kill(child_holding(1));
    time_pass(RECOVERY_NS);
    require_letters(targets, 0, RLQ_CAUSE_ABANDONED);

    rlq_message overdue = put_taken(queue, 1, size);
    time_pass(2 * HOUR);
    require_letters(targets, 1, RLQ_CAUSE_TIMED_OUT);

    PUT(queue, 2, size, .ttl_ns = HOUR);
    time_pass(2 * HOUR);
    require_letters(targets, 2, RLQ_CAUSE_EXPIRED);
    require_body(&overdue, 1, size);
    require_states(store, "jobs", 0);
}

LETTER_TEST(it_is_buried_while_there_is_no_exchange_or_no_match)
{
    require(!exchange_exists(store, "events"));
    put_and_give_up(queue, 0, size);
    rlq_queue *target = subscribe(store, "other");
    put_and_give_up(queue, 1, size);
    require_states(store, "jobs", .buried = 2);

    bind_queue(events_open(), target, "jobs");
    put_and_give_up(queue, 2, size);
    consume_published(target, 2, "events", "jobs");

    require_ok(rlq_exchange_drop(store, "events"));
    put_and_give_up(queue, 3, size);
    require_states(store, "jobs", .buried = 3);

    target = subscribe(store, "#");
    put_and_give_up(queue, 4, size);
    consume_published(target, 4, "events", "jobs");
    require_eq(stats_of(store, "jobs").total_dead_lettered, 2);
}

LETTER_TEST(it_is_buried_and_none_gets_it_if_one_is_full)
{
    rlq_queue *targets[3];
    for (size_t i = 0; i < COUNT_OF(targets); i++)
        targets[i] = subscribe_with(store, "#", QUEUE_OPTIONS(.max_messages = 1));
    for (size_t full = 0; full < COUNT_OF(targets); full++) {
        put(targets[full], 0, SMALL);
        uint64_t id = put_and_give_up(queue, 1, size);
        require_eq(peek(queue, id).state, RLQ_BURIED);
        require_text(peek(queue, id).reason, "it broke");
        for (size_t i = 0; i < COUNT_OF(targets); i++)
            consume_all(targets[i], i == full, SMALL);
    }
}

LETTER_TEST(its_origin_is_left_out)
{
    bind_queue(events_open(), queue, "#");
    put_and_give_up(queue, 0, size);
    require_states(store, "jobs", .buried = 1);

    rlq_queue *other = subscribe_with(store, "#", QUEUE_OPTIONS(ONE_ATTEMPT_THEN_EVENTS));
    put_and_give_up(queue, 1, size);
    give_up_next(other);
    require_states(store, "jobs", .buried = 1);
    require_states(store, rlq_queue_name(other), .buried = 1);
}

JOB_TEST(dead_letter_routing, queues_that_all_lead_to_each_other_come_to_rest,
         ONE_ATTEMPT_THEN_EVENTS)
{
    rlq_queue *others[3];
    for (size_t i = 0; i < COUNT_OF(others); i++)
        others[i] = subscribe_with(store, "#", QUEUE_OPTIONS(ONE_ATTEMPT_THEN_EVENTS));
    put_and_give_up(queue, 0, size);

    /* One letter for each path that meets no queue twice. */
    int letters = 0;
    for (size_t i = 0, idle = 0; idle < COUNT_OF(others); i = (i + 1) % COUNT_OF(others)) {
        rlq_message letter;
        for (idle++; rlq_take(others[i], 0, &letter) == 0; idle = 0) {
            require_le(++letters, 3 + 3 * 2 + 3 * 2 * 1);
            require_ok(rlq_release(others[i], &letter));
        }
    }
    require_ge(stats_of(store, rlq_queue_name(others[0])).buried, 1);
}

JOB_TEST(dead_letter_routing, setting_a_queue_or_an_exchange_unsets_the_other,
         ONE_ATTEMPT_THEN_EVENTS, .dead_letter_key = "key")
{
    rlq_queue *routed = subscribe(store, "key");
    require_ok(rlq_configure(store, "jobs", QUEUE_OPTIONS(.dead_letter = "failed")));
    require_text(stats_of(store, "jobs").dead_letter_exchange, "");
    put_and_give_up(queue, 0, size);
    consume_published(queue_open(store, "failed"), 0, "", "");

    require_ok(rlq_configure(store, "jobs", QUEUE_OPTIONS(.dead_letter_exchange = "events")));
    require_text(stats_of(store, "jobs").dead_letter, "");
    put_and_give_up(queue, 1, size);
    consume_published(routed, 1, "events", "key");

    require_ok(rlq_configure(store, "jobs", QUEUE_OPTIONS(.dead_letter_exchange = "")));
    put_and_give_up(queue, 2, size);
    require_states(store, "jobs", .buried = 1);
}

TEST(dead_letter_routing, the_longest_name_and_key_change_apart_and_survive_a_reboot)
{
    struct path longest = text_repeat("x", 255, "");
    struct path rest = text_repeat("k", 31, "");
    rlq_store *store = store_open(0);
    durable_open_with(store, "jobs", QUEUE_OPTIONS(.dead_letter_key = rest.text));
    require_ok(rlq_configure(store, "jobs", QUEUE_OPTIONS(.dead_letter_exchange = longest.text)));
    require_error(rlq_configure(store, "jobs", QUEUE_OPTIONS(.dead_letter_key = longest.text)),
                  ENAMETOOLONG, "286");
    store = power_cycle();
    rlq_queue_stats stats = stats_of(store, "jobs");
    require(strcmp(stats.dead_letter_exchange, longest.text) == 0);
    require(strcmp(stats.dead_letter_key, rest.text) == 0);

    require_ok(rlq_configure(
        store, "jobs",
        QUEUE_OPTIONS(.dead_letter_exchange = rest.text, .dead_letter_key = longest.text)));
    stats = stats_of(power_cycle(), "jobs");
    require(strcmp(stats.dead_letter_exchange, rest.text) == 0);
    require(strcmp(stats.dead_letter_key, longest.text) == 0);
}

JOB_TEST(dead_letter_routing, bad_or_conflicting_settings_are_refused, ONE_ATTEMPT_THEN_EVENTS,
         .dead_letter_key = "key")
{
    struct path too_long = text_repeat("x", 256, "");
    const rlq_queue_options *bad[] = {
        QUEUE_OPTIONS(.dead_letter = "failed", .dead_letter_exchange = "events"),
        QUEUE_OPTIONS(.dead_letter_exchange = too_long.text),
        QUEUE_OPTIONS(.dead_letter_key = too_long.text),
        QUEUE_OPTIONS(.dead_letter_exchange = too_long.text + 1,
                      .dead_letter_key = too_long.text + 224),
    };
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        int rc = rlq_configure(store, "jobs", bad[i]);
        require(rc == -EINVAL || rc == -ENAMETOOLONG);
        require_eq(rlq_queue_open(store, "new", bad[i], &queue), rc);
    }
    require_error(rlq_queue_open(store, "jobs", QUEUE_OPTIONS(.dead_letter_exchange = "x"), &queue),
                  EEXIST, "events");
    require_error(rlq_queue_open(store, "jobs", QUEUE_OPTIONS(.dead_letter_key = "x"), &queue),
                  EEXIST, "key");
    require_eq(info_of(store).queues, 1);
}

static void give_up_durably(void)
{
    rlq_store *store = store_open(0);
    rlq_queue *queue = durable_open_with(
        store, "jobs", QUEUE_OPTIONS(ONE_ATTEMPT_THEN_EVENTS, .dead_letter_key = "key"));
    bind_queue(events_open(), durable_open(store, "first"), "key");
    bind_queue(events_open(), durable_open(store, "second"), "key");
    put_and_give_up(queue, 0, SMALL);
    put_and_give_up(queue, 1, SHARED);
    sync_everything(queue);
}

TEST(dead_letter_routing, the_letters_and_the_settings_survive_a_power_loss)
{
    rlq_store *store = power_cycle_after(give_up_durably);
    require_states(store, "jobs", 0);
    put_and_give_up(durable_open(store, "jobs"), 2, LARGE);
    rlq_queue *targets[] = {durable_open(store, "first"), durable_open(store, "second")};
    for (uint64_t tag = 0; tag < 3; tag++)
        require_letters(targets, tag, RLQ_CAUSE_FAILED);
}
