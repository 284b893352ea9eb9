#include "tests/crash/wiring.h"

#include "tests/crash/process.h"
#include "tests/crash/tracked.h"

#include <ringlane/admin.h>

#include <string.h>

#define LOOSE_PATTERN "*.many"
#define MOST_LETTERS 100

struct wiring *the_wiring;

static const struct {
    uint32_t queue;
    const char *pattern;
} fixed_bindings[] = {{0, "to.one"}, {0, "to.many"}, {0, "#.many"}, {1, "to.many.#"}};

const char *routing_key_text(enum routing_key key)
{
    static const char *const texts[ROUTING_KEYS] = {"to.one", "to.many", "to.none"};
    return texts[key];
}

static rlq_binding binding_to(const char *destination, const char *pattern, uint32_t flags)
{
    return (rlq_binding){.struct_size = sizeof(rlq_binding),
                         .flags = flags,
                         .destination = destination,
                         .key = pattern};
}

rlq_exchange *wiring_open_hub(rlq_store *store)
{
    rlq_exchange *hub = NULL;
    REQUIRE_OK(rlq_exchange_open(store, HUB, NULL, &hub));
    return hub;
}

void wiring_create(rlq_store *store)
{
    if (the_wiring == NULL)
        the_wiring = process_share(sizeof *the_wiring);
    memset(the_wiring, 0, sizeof *the_wiring);
    for (uint32_t queue = 0; queue < LEDGER_QUEUES; queue++) {
        tracked_close(tracked_open(store, queue, NULL));
        the_wiring->wires[queue].outcome = queue < FIXED_QUEUES;
    }

    rlq_exchange *hub = wiring_open_hub(store);
    for (size_t i = 0; i < LENGTH(fixed_bindings); i++) {
        rlq_binding binding =
            binding_to(tracked_name(fixed_bindings[i].queue), fixed_bindings[i].pattern, 0);
        REQUIRE_OK(rlq_bind(hub, &binding));
    }
    REQUIRE(wiring_bind(hub), "cannot bind: %s", rlq_last_error());
    rlq_exchange_close(hub);

    rlq_queue_options options = {.struct_size = sizeof options,
                                 .flags = ledger_queue_kind(),
                                 .max_messages = MOST_LETTERS,
                                 .max_attempts = 1,
                                 .dead_letter_exchange = HUB};
    for (enum routing_key key = TO_ONE; key <= TO_MANY; key++) {
        rlq_queue *letters;
        REQUIRE_OK(rlq_queue_open(store, routing_key_text(key), &options, &letters));
        rlq_queue_close(letters);
    }
}

/* What is known -------------------------------------------------------------- */

struct wiring_mark wiring_mark(void)
{
    /* A change that is under way gives a count that no outcome will have. */
    struct wiring_mark mark = {.subscriptions_ended = the_wiring->subscriptions_ended};
    for (uint32_t queue = 0; queue < LEDGER_QUEUES; queue++) {
        const struct wire *wire = &the_wiring->wires[queue];
        uint64_t begun = wire->changes_begun;
        mark.changes_begun[queue] = wire->outcome >> 1 == begun ? begun : UINT64_MAX;
    }
    return mark;
}

uint32_t wiring_candidates(enum routing_key key)
{
    return key == TO_MANY ? (1U << LEDGER_QUEUES) - 1 : key == TO_ONE;
}

struct destinations wiring_since(const struct wiring_mark *mark, enum routing_key key)
{
    struct destinations found = {0};
    for (uint32_t queue = 0; queue < LEDGER_QUEUES; queue++) {
        const struct wire *wire = &the_wiring->wires[queue];
        bool is_connected = wire->outcome & 1;
        bool is_known = wire->changes_begun == mark->changes_begun[queue];
        found.certain |= (uint32_t)(is_known && is_connected) << queue;
        found.possible |= (uint32_t)(!is_known || is_connected) << queue;
    }
    found.certain &= wiring_candidates(key);
    found.possible &= wiring_candidates(key);
    return found;
}

/* Changes -------------------------------------------------------------------- */

struct change {
    struct wire *wire;
    uint64_t number;
    bool is_alone;
};

static struct change change_begins(uint32_t queue)
{
    struct wire *wire = &the_wiring->wires[queue];
    uint64_t ended = wire->changes_ended;
    uint64_t before = wire->changes_begun++;
    return (struct change){wire, before + 1, before == ended};
}

/* Whatever is removed may be gone already, and what is added may have lost an end. */
static bool change_returned(struct change change, bool connects, int rc)
{
    bool is_allowed = rc == -ENOENT || rc == -EIDRM || rc == -EBUSY || rc == -ENOSPC;
    require_result(rc, is_allowed ? rc : 0, "a change of the bindings");
    if (change.is_alone && (rc == 0 || rc == -ENOENT))
        raise_to64(&change.wire->outcome, change.number << 1 | (connects && rc == 0));
    change.wire->changes_ended++;
    return rc == 0;
}

static bool set_loose_binding(rlq_exchange *hub, bool connects)
{
    rlq_binding binding = binding_to(tracked_name(LOOSE_QUEUE), LOOSE_PATTERN, 0);
    struct change change = change_begins(LOOSE_QUEUE);
    return change_returned(change, connects, (connects ? rlq_bind : rlq_unbind)(hub, &binding));
}

bool wiring_bind(rlq_exchange *hub)
{
    return set_loose_binding(hub, true);
}

bool wiring_unbind(rlq_exchange *hub)
{
    return set_loose_binding(hub, false);
}

bool wiring_drop_loose_queue(rlq_store *store)
{
    the_ledger->queues[LOOSE_QUEUE].may_be_dropped = true;
    struct change change = change_begins(LOOSE_QUEUE);
    return change_returned(change, false, rlq_drop(store, tracked_name(LOOSE_QUEUE)));
}

bool wiring_add_spoke(rlq_store *store, rlq_exchange *hub)
{
    rlq_exchange_options options = {.struct_size = sizeof options, .type = RLQ_EXCHANGE_FANOUT};
    rlq_binding outer = binding_to(tracked_name(SPOKE_QUEUE), "", 0);
    rlq_binding inner = binding_to(SPOKE, routing_key_text(TO_MANY), RLQ_BIND_EXCHANGE);
    rlq_exchange *spoke = NULL;

    struct change change = change_begins(SPOKE_QUEUE);
    the_ledger->creations_in_flight++;
    int rc = rlq_exchange_open(store, SPOKE, &options, &spoke);
    the_ledger->creations_in_flight--;
    if (rc == 0 && (rc = rlq_bind(spoke, &outer)) == 0)
        rc = rlq_bind(hub, &inner);
    rlq_exchange_close(spoke);
    return change_returned(change, true, rc);
}

bool wiring_drop_spoke(rlq_store *store)
{
    struct change change = change_begins(SPOKE_QUEUE);
    return change_returned(change, false, rlq_exchange_drop(store, SPOKE));
}

/* Resolving ------------------------------------------------------------------ */

/* `context` has a count for each queue, and one for the spoke. */
static int count_binding(const rlq_binding *binding, void *context)
{
    uint32_t *counts = context;
    uint32_t end = 0;
    while (end < LEDGER_QUEUES && strcmp(binding->destination, tracked_name(end)) != 0)
        end++;
    REQUIRE(end < LEDGER_QUEUES || strcmp(binding->destination, SPOKE) == 0,
            "a binding to '%s' was left behind", binding->destination);
    counts[end]++;
    return 0;
}

static bool count_bindings(rlq_store *store, const char *name, uint32_t *counts)
{
    rlq_exchange_options options = {.struct_size = sizeof options, .flags = RLQ_EXCHANGE_EXISTING};
    rlq_exchange *exchange;
    if (REQUIRE_OK_OR(-ENOENT, rlq_exchange_open(store, name, &options, &exchange)) != 0)
        return false;
    REQUIRE_OK(rlq_list_bindings(exchange, count_binding, counts));
    rlq_exchange_close(exchange);
    return true;
}

void wiring_resolve(rlq_store *store)
{
    uint32_t counts[LEDGER_QUEUES + 1] = {0};
    bool has_spoke = count_bindings(store, SPOKE, counts);
    REQUIRE(count_bindings(store, HUB, counts), "the hub has vanished");
    REQUIRE(counts[0] + counts[1] == LENGTH(fixed_bindings) && counts[LOOSE_QUEUE] <= 1 &&
                counts[SPOKE_QUEUE] <= 1 && counts[LEDGER_QUEUES] <= has_spoke,
            "a binding is missing, is there twice, or has outlived its exchange");
    counts[SPOKE_QUEUE] &= counts[LEDGER_QUEUES];

    struct wiring_mark mark = wiring_mark();
    struct destinations known = wiring_since(&mark, TO_MANY);
    for (uint32_t queue = FIXED_QUEUES; queue < LEDGER_QUEUES; queue++) {
        REQUIRE((counts[queue] ? known.possible : ~known.certain) >> queue & 1,
                "the latest change to the bindings of queue '%s' was undone", tracked_name(queue));
        struct wire *wire = &the_wiring->wires[queue];
        wire->changes_ended = wire->changes_begun;
        wire->outcome = wire->changes_begun << 1 | counts[queue];
    }
    the_wiring->subscriptions_ended = the_wiring->subscriptions_begun;
}
