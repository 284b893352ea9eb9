/* Paging through a pending list so long that calls share a look at it, while it changes. */
#include "support/stream_suite.h"

#include <stdlib.h>

enum {
    ENTRIES = 20000,
    PAGE = 100,
};

/* The entries that are still due to be met, from `next` on. */
struct pager {
    rlq_group *group;
    uint64_t next;
    size_t page_count;
    bool is_settled[ENTRIES + 2];
};

static struct pager pager;

/* "ann" has taken every entry. */
static void begin_paging(const rlq_group_options *options)
{
    rlq_store *store = store_open(STREAM_BUDGET_BYTES);
    rlq_stream *stream =
        stream_open_with(store, "events", STREAM_OPTIONS(.flags = RLQ_STREAM_MEMORY));
    pager = (struct pager){group_open_with(store, "events", "workers", options), .next = 1};
    append_range(stream, 1, ENTRIES, 8);
    take_range(pager.group, "ann", 1, ENTRIES);
}

static void pass_settled(void)
{
    while (pager.is_settled[pager.next])
        pager.next++;
}

static void meet(rlq_entry_id id)
{
    pass_settled();
    require_id(id, NTH(pager.next));
    pager.next++;
    pager.page_count++;
}

static int meet_pending(const rlq_pending *pending, void *state)
{
    require_eq(pending->state, *(const uint32_t *)state);
    meet(pending->id);
    return 0;
}

static void require_all_met(void)
{
    pass_settled();
    require_eq(pager.next, ENTRIES + 1);
}

static void ack_ahead(uint64_t first, uint64_t count)
{
    for (uint64_t n = first; n < first + count && n <= ENTRIES; n++) {
        require_eq(try_ack(pager.group, NULL, NTH(n)), pager.is_settled[n] ? -ENOENT : 0);
        pager.is_settled[n] = true;
    }
}

static void ack_next(uint64_t page)
{
    (void)page;
    ack_ahead(pager.next, 1);
}

/* The last that was met, the next, one far off, and now and then more than a page. */
static void ack_some(uint64_t page)
{
    ack_ahead(pager.next - 1, 2);
    ack_ahead(pager.next + 3000, 1);
    if (page % 40 == 39)
        ack_ahead(pager.next, 15 * (uint64_t)PAGE);
}

/* Only the last page may be short. `meanwhile` is called between the pages. */
static void list_by_pages(uint32_t state, void (*meanwhile)(uint64_t page))
{
    for (uint64_t page = 0; page == 0 || pager.page_count == PAGE; page++) {
        pager.page_count = 0;
        require_ok(rlq_list_pending(pager.group,
                                    PENDING_FILTER(.min_id = NTH(pager.next), .limit = PAGE),
                                    meet_pending, &state));
        if (pager.page_count == PAGE)
            meanwhile(page);
    }
    require_all_met();
}

/* Likewise. */
static void claim_by_pages(void (*meanwhile)(uint64_t page))
{
    rlq_entry_id cursor = NO_ID;
    for (uint64_t page = 0;; page++) {
        rlq_entry entries[PAGE];
        size_t count;
        require_ok(rlq_group_claim_idle(pager.group, "bob", NULL, &cursor, entries, PAGE, &count));
        for (size_t i = 0; i < count; i++) {
            meet(entries[i].id);
            require_eq(entries[i].attempt, 2);
        }
        if (!id_precedes(NO_ID, cursor))
            break;
        require_eq(count, PAGE);
        meanwhile(page);
    }
    require_all_met();
    require(strstr(consumers_of(pager.group).text, "ann:0 ") != NULL);
}

TEST(group_paging, a_list_has_each_entry_once_and_in_order_while_some_are_acked)
{
    begin_paging(NULL);
    list_by_pages(RLQ_TAKEN, ack_some);
}

TEST(group_paging, so_does_a_list_of_entries_that_became_ready_in_any_order)
{
    begin_paging(NULL);
    size_t *order = malloc(ENTRIES * sizeof *order);
    require(order != NULL);
    random_order(&(uint64_t){random_seed()}, order, ENTRIES);
    for (size_t i = 0; i < ENTRIES; i++)
        require_ok(rlq_group_release(pager.group, "ann", NTH(order[i] + 1)));
    free(order);
    list_by_pages(RLQ_READY, ack_next);
}

TEST(group_paging, a_sweep_claims_each_entry_once_and_in_order_while_some_are_acked)
{
    begin_paging(NULL);
    claim_by_pages(ack_some);
}

static void bury_next(uint64_t page)
{
    (void)page;
    require_ok(rlq_group_fail(pager.group, "ann", NTH(pager.next), NULL));
    pager.is_settled[pager.next] = true;
}

TEST(group_paging, a_sweep_leaves_an_entry_that_was_buried_since_its_last_page)
{
    begin_paging(GROUP_OPTIONS(.max_attempts = 1));
    claim_by_pages(bury_next);
    require_eq(group_stats_of(pager.group).buried, ENTRIES / (PAGE + 1));
}

static int note_id(const rlq_pending *pending, void *id)
{
    *(rlq_entry_id *)id = pending->id;
    return 0;
}

static rlq_entry_id first_pending_from(rlq_group *group, rlq_entry_id from)
{
    rlq_entry_id id = NO_ID;
    require_ok(rlq_list_pending(group, PENDING_FILTER(.min_id = from, .limit = 1), note_id, &id));
    return id;
}

/* The parking has only a hash of an id with a sequence from 2^20, or an `ms` from 2^42. */
STREAM_TEST(group_paging, a_list_from_any_id_finds_the_next_however_large_their_parts)
{
    const uint64_t many = UINT64_C(1) << 20;
    const uint64_t late = UINT64_C(1) << 42;
    const rlq_entry_id ids[] = {
        ID(0, 1),           ID(0, 2),          ID(0, 3),  ID(1, many - 1),
        ID(1, many),        ID(1, UINT64_MAX), ID(2, 0),  ID(late - 1, many - 1),
        ID(late - 1, many), ID(late, 0),       LARGEST_ID};
    rlq_group *group = WORKERS(store);
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        size_t count;
        APPEND(stream, i, 8, .flags = RLQ_APPEND_GIVEN_ID, .id = ids[i]);
        require_ok(rlq_group_take(group, "ann", 0, &(rlq_entry){0}, 1, &count));
    }
    for (size_t i = COUNT_OF(ids); i-- > 0;)
        require_id(first_pending_from(group, ids[i]), ids[i]);
    require_id(first_pending_from(group, ID(1, many + 1)), ID(1, UINT64_MAX));
    require_id(first_pending_from(group, ID(late, 1)), LARGEST_ID);
}
