#include "ipc/pages.h"

#include "ipc/crash_point.h"
#include "ipc/error.h"

#include <inttypes.h>
#include <sys/mman.h>

/* Kept out of the heap's reach, so that a full store can still seat new consumers. */
#define HEADROOM_BYTES (64 * KIB)

/* Growth also backs up to this many spare pages, so that searches for free ones stay rare. */
#define MAX_SPARE_PAGES 256

#define PREFAULT_PATIENCE_NS SECOND

static struct page_range range_in(uint64_t word)
{
    return (struct page_range){bit_field(word, 0, 32), bit_field(word, 32, 32)};
}

void page_range_widen(_Atomic uint64_t *word, struct page_range range)
{
    uint64_t seen = atomic_load(word);
    uint64_t wider;
    do {
        struct page_range old = seen != 0 ? range_in(seen) : range;
        wider = (uint64_t)MAX(old.end, range.end) << 32 | MIN(old.first, range.first);
    } while (wider != seen && !atomic_compare_exchange_weak(word, &seen, wider));
}

struct page_range page_range_take(_Atomic uint64_t *word)
{
    return range_in(atomic_load(word) != 0 ? atomic_exchange(word, 0) : 0);
}

static uint64_t claimed_word(const struct pages *pages, uint64_t previous)
{
    return (uint64_t)pages->client << 32 | (previous & PAGE_BACKED) | PAGE_CLAIMED;
}

static bool is_available(uint64_t word)
{
    return page_state(word) == PAGE_HOLE || page_state(word) == PAGE_FREE;
}

static uint32_t run_length(const struct pages *pages, uint32_t first)
{
    uint32_t end = first + 1;
    while (end < table_used(&pages->table) &&
           page_state(atomic_load(&pages->table.words[end])) == PAGE_TAIL)
        end++;
    return end - first;
}

void pages_release(const struct pages *pages, uint32_t first)
{
    for (uint32_t page = first + run_length(pages, first); page-- > first;) {
        _Atomic uint64_t *word = &pages->table.words[page];
        atomic_store(word, atomic_load(word) & PAGE_BACKED ? PAGE_BACKED | PAGE_FREE : PAGE_HOLE);
        CRASH_POINT("pages.released_one");
    }
}

static bool claim(const struct pages *pages, uint32_t first, uint32_t count, bool holes_too)
{
    for (uint32_t page = first; page < first + count; page++) {
        _Atomic uint64_t *word = &pages->table.words[page];
        uint64_t seen = atomic_load(word);
        uint64_t mine =
            page == first ? claimed_word(pages, seen) : (seen & PAGE_BACKED) | PAGE_TAIL;

        bool usable = holes_too ? is_available(seen) : page_state(seen) == PAGE_FREE;
        if (!usable || !cas64(word, seen, mine)) {
            if (page > first)
                pages_release(pages, first);
            return false;
        }
        CRASH_POINT("pages.claimed_one");
    }
    return true;
}

bool pages_claim_free(const struct pages *pages, uint32_t first, uint32_t count)
{
    return claim(pages, first, count, false);
}

bool pages_claim_any(const struct pages *pages, uint32_t first, uint32_t count)
{
    return claim(pages, first, count, true);
}

bool pages_take_over(const struct pages *pages, uint32_t first, uint64_t word)
{
    return cas64(&pages->table.words[first], word, claimed_word(pages, word));
}

/*
 * The flags go first: if we die here, the reaper does it all again, and no page is ever wrongly
 * called backed.
 */
void pages_unback_and_release(const struct pages *pages, uint32_t first)
{
    uint32_t count = run_length(pages, first);
    for (uint32_t page = first; page < first + count; page++)
        atomic_fetch_and(&pages->table.words[page], ~PAGE_BACKED);
    CRASH_POINT("pages.unflagged");
    region_unback(pages->region, page_address(pages, first), count * PAGE_BYTES);
    CRASH_POINT("pages.unbacked");
    pages_release(pages, first);
}

void pages_flag_backed(const struct pages *pages, uint32_t first, uint32_t count)
{
    CRASH_POINT("pages.backed");
    for (uint32_t page = first; page < first + count; page++) {
        atomic_fetch_or(&pages->table.words[page], PAGE_BACKED);
        CRASH_POINT("pages.flagged_one");
    }
}

static int back(const struct pages *pages, uint32_t first, uint32_t count)
{
    int rc = region_back(pages->region, page_address(pages, first), count * PAGE_BYTES);
    if (rc == 0)
        pages_flag_backed(pages, first, count);
    return rc;
}

uint64_t pages_overhead_bytes(const struct pages *pages)
{
    uint64_t bytes = pages->fixed_bytes + table_bytes(&pages->table, table_used(&pages->table));
    for (int i = 0; i < OTHER_TABLES && pages->other_tables[i] != NULL; i++)
        bytes += table_bytes(pages->other_tables[i], table_used(pages->other_tables[i]));
    return bytes;
}

/*
 * Counted afresh each time, because no counter could be kept in step with the
 * page words through a crash. A claimed hole counts, so of two clients that
 * claim the last of the budget and then count, at least one sees the other.
 */
struct census {
    int64_t unspent_bytes;
    uint32_t backed_pages;
    uint32_t free_pages; /* Outside the reserve. */
};

static struct census take_census(const struct pages *pages)
{
    struct census census = {.backed_pages = pages->budget->reserve_pages};
    uint32_t used = table_used(&pages->table);
    for (uint32_t page = pages->budget->reserve_pages; page < used; page++) {
        enum page_state state = page_state(atomic_load(&pages->table.words[page]));
        census.backed_pages += state != PAGE_HOLE;
        census.free_pages += state == PAGE_FREE;
    }
    census.unspent_bytes =
        (int64_t)atomic_load(&pages->budget->bytes) -
        (int64_t)(pages_overhead_bytes(pages) + census.backed_pages * PAGE_BYTES);
    return census;
}

static bool can_afford(struct census census, uint64_t bytes)
{
    return census.unspent_bytes + (int64_t)(census.free_pages * PAGE_BYTES) >= (int64_t)bytes;
}

/* Turns up to `count` free pages into holes, highest first, and returns how many. */
static uint32_t evict(const struct pages *pages, uint32_t count)
{
    uint32_t evicted = 0;
    for (uint32_t page = table_used(&pages->table);
         evicted < count && page-- > pages->budget->reserve_pages;) {
        if (pages_claim_free(pages, page, 1)) {
            pages_unback_and_release(pages, page);
            evicted++;
        }
    }
    return evicted;
}

/* Leaves `bytes` of the budget unspent, if free pages can pay for that. */
static bool make_room(const struct pages *pages, uint64_t bytes)
{
    struct census census = take_census(pages);
    if (census.unspent_bytes >= (int64_t)bytes)
        return true;

    uint64_t short_bytes = (uint64_t)((int64_t)bytes - census.unspent_bytes);
    uint32_t count = (uint32_t)(round_up(short_bytes, PAGE_BYTES) / PAGE_BYTES);
    return can_afford(census, bytes) && evict(pages, count) == count;
}

uint32_t pages_find_run(const struct pages *pages, uint32_t first, uint32_t count)
{
    uint32_t used = table_used(&pages->table);
    for (uint32_t page = first; page < used && page - first < count; page++) {
        if (!is_available(atomic_load(&pages->table.words[page])))
            first = page + 1;
    }
    return first;
}

/* What the page table would add to its size in order to reach `end`. */
static uint64_t table_growth_bytes(const struct table *table, uint32_t end)
{
    uint32_t used = table_used(table);
    return end > used ? table_bytes(table, end) - table_bytes(table, used) : 0;
}

/* Turns up to `count` neighbouring holes into free pages. Returns 1 if more could follow. */
static int add_free_pages(const struct pages *pages, uint32_t count)
{
    const struct table *table = &pages->table;
    uint32_t first = pages->budget->reserve_pages;
    while (first < table_used(table) && atomic_load(&table->words[first]) != PAGE_HOLE)
        first++;

    int64_t room = take_census(pages).unspent_bytes - (int64_t)HEADROOM_BYTES;
    uint32_t end = first;
    while (end - first < count && end < table->capacity &&
           (end >= table_used(table) || atomic_load(&table->words[end]) == PAGE_HOLE) &&
           (int64_t)((end + 1 - first) * PAGE_BYTES + table_growth_bytes(table, end + 1)) <= room)
        end++;
    if (end == first)
        return 0;

    int rc = table_grow(pages->region, table, end);
    if (rc < 0)
        return rc;
    if (!claim(pages, first, end - first, true))
        return 1;

    if (take_census(pages).unspent_bytes >= (int64_t)HEADROOM_BYTES) {
        rc = back(pages, first, end - first);
        if (rc < 0) {
            pages_unback_and_release(pages, first);
            return rc;
        }
        region_populate(page_address(pages, first), (end - first) * PAGE_BYTES);
    }
    pages_release(pages, first);
    return 1;
}

int pages_claim_new(const struct pages *pages, uint32_t count, uint32_t *first)
{
    struct census census;
    do {
        census = take_census(pages);
        *first = pages_find_run(pages, pages->budget->reserve_pages, count);
        uint64_t cost = count * PAGE_BYTES + table_growth_bytes(&pages->table, *first + count);
        if (*first + count > pages->table.capacity || !can_afford(census, cost + HEADROOM_BYTES))
            return -EAGAIN;

        int rc = table_grow(pages->region, &pages->table, *first + count);
        if (rc < 0)
            return rc;
    } while (!claim(pages, *first, count, true));

    if (!make_room(pages, HEADROOM_BYTES)) {
        pages_release(pages, *first);
        return -EAGAIN;
    }

    /* The file system may be smaller than the budget; free pages can pay there too. */
    int rc = back(pages, *first, count);
    if (rc == -ENOSPC && evict(pages, count) > 0)
        rc = back(pages, *first, count);
    if (rc < 0) {
        pages_unback_and_release(pages, *first);
        return rc;
    }
    region_populate(page_address(pages, *first), count * PAGE_BYTES);
    (void)add_free_pages(pages, MIN(census.backed_pages / 32, MAX_SPARE_PAGES));
    return 0;
}

uint32_t pages_take_from_dead(const struct pages *pages, uint32_t page,
                              const struct client_table *clients)
{
    uint64_t word = atomic_load(&pages->table.words[page]);
    if (page_state(word) != PAGE_CLAIMED || client_is_alive(clients, bit_field(word, 32, 32)) ||
        !pages_take_over(pages, page, word))
        return 0;
    CRASH_POINT("pages.taken_from_dead");
    return run_length(pages, page);
}

void pages_reap(const struct pages *pages, const struct client_table *clients)
{
    for (uint32_t page = 0; page < table_used(&pages->table); page++) {
        if (pages_take_from_dead(pages, page, clients) == 0)
            continue;

        /* The client may have died with a hole backed and not yet flagged. */
        if (page < pages->budget->reserve_pages)
            pages_release(pages, page);
        else
            pages_unback_and_release(pages, page);
    }
}

int pages_grow_table(const struct pages *pages, const struct table *table, uint32_t count,
                     bool essential)
{
    if (!make_room(pages, table_growth_bytes(table, count) + (essential ? 0 : HEADROOM_BYTES)))
        return -EAGAIN;

    int rc = table_grow(pages->region, table, count);
    if (rc == -ENOSPC && evict(pages, 1) > 0)
        rc = table_grow(pages->region, table, count);
    return rc;
}

int pages_format(const struct pages *pages, uint64_t budget_bytes)
{
    uint32_t count = (uint32_t)(clamp(budget_bytes / 16, 256 * KIB, 2 * MIB) / PAGE_BYTES);
    pages->budget->reserve_pages = count;
    atomic_store(&pages->budget->bytes, budget_bytes);

    int rc = table_grow(pages->region, &pages->table, count);
    if (rc == 0)
        rc = region_back(pages->region, pages->memory, count * PAGE_BYTES);
    for (uint32_t page = 0; rc == 0 && page < count; page++)
        atomic_store(&pages->table.words[page], PAGE_BACKED | PAGE_FREE);
    return rc;
}

static int prefault_range(void *start, uint64_t bytes, bool lock)
{
    region_populate(start, bytes);
    if (lock && mlock(start, bytes) < 0)
        return fail_errno("cannot lock the store's memory; raise ulimit -l above its budget");
    return 0;
}

static int prefault_table(const struct table *table, bool lock)
{
    uint64_t used = table_used(table);
    int rc = prefault_range((void *)table->words, used * sizeof table->words[0], lock);
    if (rc == 0 && table->labels != NULL)
        rc = prefault_range(table->labels, used * table->label_bytes, lock);
    return rc < 0 ? rc : prefault_range(table->records, used * table->record_bytes, lock);
}

static bool is_being_backed(const struct pages *pages)
{
    for (uint32_t page = 0; page < table_used(&pages->table); page++) {
        uint64_t word = atomic_load(&pages->table.words[page]);
        if (word != PAGE_HOLE && !(word & PAGE_BACKED))
            return true;
    }
    return false;
}

int pages_prefault(const struct pages *pages, bool lock)
{
    /* A little at a time, since nobody else can use the pages that we have claimed. */
    uint32_t step = (uint32_t)MAX(atomic_load(&pages->budget->bytes) / 32 / PAGE_BYTES, 1);
    int rc;
    int64_t deadline_ns = 0;
    while ((rc = add_free_pages(pages, step)) >= 0) {
        /* Clients often start together, and what another is backing must be mapped here too. */
        if (rc > 0 || deadline_ns == 0)
            deadline_ns = now_ns() + PREFAULT_PATIENCE_NS;
        if (rc == 0 && (!is_being_backed(pages) || now_ns() > deadline_ns))
            break;
        if (rc == 0)
            sleep_ns(MILLISECOND);
    }

    if (rc == 0)
        rc = prefault_range(pages->region->base, pages->fixed_bytes, lock);
    if (rc == 0)
        rc = prefault_table(&pages->table, lock);
    for (int i = 0; rc == 0 && i < OTHER_TABLES; i++)
        rc = prefault_table(pages->other_tables[i], lock);

    uint32_t used = table_used(&pages->table);
    for (uint32_t first = 0, end = 0; rc == 0 && first < used; first = ++end) {
        while (end < used && atomic_load(&pages->table.words[end]) & PAGE_BACKED)
            end++;
        if (end > first)
            rc = prefault_range(page_address(pages, first), (end - first) * PAGE_BYTES, lock);
    }
    return rc;
}

uint64_t pages_backed_bytes(const struct pages *pages)
{
    return pages_overhead_bytes(pages) + take_census(pages).backed_pages * PAGE_BYTES;
}

uint64_t pages_largest_run_bytes(const struct pages *pages)
{
    /* Allow for the page table's growth, and for a few pages that are partly used. */
    uint64_t budget_bytes = atomic_load(&pages->budget->bytes);
    uint64_t taken_bytes = pages_overhead_bytes(pages) + HEADROOM_BYTES + budget_bytes / 64 +
                           (pages->budget->reserve_pages + 3) * PAGE_BYTES;
    return budget_bytes > taken_bytes ? (budget_bytes - taken_bytes) / PAGE_BYTES * PAGE_BYTES : 0;
}
