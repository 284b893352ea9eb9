/* Damage is a clear error at open, or a finding of rlq_check(); never a crash. */
#include "support/entries.h"
#include "support/jobs.h"
#include "support/suite.h"

#include "core/identity.h"
#include "core/layout.h"
#include "core/record.h"
#include "core/stream/bookmark.h"

#include <fcntl.h>
#include <sys/mman.h>

static struct path memory_file;

/* A closed store whose queue "jobs" has small and large messages. */
static void make_victim(void)
{
    fixture.damaged = true;
    rlq_store *store = store_open(4 * MIB);
    rlq_queue *queue = queue_open(store, "jobs");
    put_many(queue, 100, SMALL);
    put_many(queue, 20, LARGE);
    memory_file = memory_file_of(store);
    store_close(store);
}

static void require_destroyable(void)
{
    require_ok(rlq_destroy(fixture.store.text));
    require(!file_exists(fixture.store.text));
    require_ok(rlq_gc(fixture.memory_dir.text, 0, NULL, NULL));
    require_eq(directory_count(fixture.memory_dir.text), 0);
}

static void require_refused(const char *words)
{
    require_error(store_try(fixture.store.text, NULL), EUCLEAN, words);
    require_error(store_try(fixture.store.text, NULL), EUCLEAN,
                  words); /* Nothing was papered over. */
    require_destroyable();
}

static const char *const small_files[] = {IDENTITY_FILE, POINTER_FILE};

TEST(damage, any_changed_byte_of_a_small_file_is_noticed)
{
    make_victim();
    for (size_t i = 0; i < COUNT_OF(small_files); i++) {
        struct path path = path_format("%s", IN_STORE(small_files[i]));
        for (uint64_t offset = 0; offset < (uint64_t)file_status(path.text).st_size; offset++) {
            bool in_version = offset / 4 == offsetof(struct file_stamp, format_version) / 4;
            file_flip_bits(path.text, offset, 0x10);
            require_error(store_try(fixture.store.text, NULL), in_version ? EPROTO : EUCLEAN,
                          in_version ? "version" : small_files[i]);
            file_flip_bits(path.text, offset, 0x10);
        }
    }
    require_eq(drain(jobs_open()), 120);
}

TEST(damage, a_truncated_small_file_is_an_error)
{
    for (size_t i = 0; i < COUNT_OF(small_files); i++) {
        for (off_t length = 0; length <= 100; length += 50) {
            make_victim();
            require_system(truncate(IN_STORE(small_files[i]), length));
            require_refused(small_files[i]);
        }
    }
}

TEST(damage, a_lost_lock_file_is_an_error_whose_remedy_works)
{
    make_victim();
    require_system(unlink(IN_STORE(LOCK_FILE)));
    require_error(store_try(fixture.store.text, NULL), EUCLEAN, "create that file");
    require_error(rlq_destroy(fixture.store.text), EUCLEAN, "create that file");
    file_write_at(IN_STORE(LOCK_FILE), 0, "", 0);
    require_eq(drain(jobs_open()), 120);
}

TEST(damage, lost_epochs_do_not_let_ids_start_again)
{
    make_victim();
    require_system(unlink(IN_STORE(EPOCHS_FILE)));
    require_system(unlink(memory_file.text));
    require_refused(EPOCHS_FILE);
}

TEST(damage, a_truncated_memory_file_is_an_error)
{
    for (int step = 0; step < 6; step++) {
        make_victim();
        off_t whole = file_status(memory_file.text).st_size;
        off_t lengths[] = {0, 100, HEADER_BYTES, whole / 2, whole - (off_t)PAGE_BYTES, whole - 1};
        require_system(truncate(memory_file.text, lengths[step]));
        require_refused(memory_file.text);
    }
}

TEST(damage, a_damaged_memory_header_is_an_error)
{
    static const size_t fields[] = {
        offsetof(struct store_header, preamble.magic),
        offsetof(struct store_header, preamble.page_capacity),
        offsetof(struct store_header, queues_used),
        offsetof(struct store_header, holders_used),
        offsetof(struct store_header, pages_used),
        offsetof(struct store_header, heap.budget.bytes) + 4,
        offsetof(struct store_header, heap.budget.reserve_pages),
        offsetof(struct store_header, clients.used),
    };
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        make_victim();
        file_flip_bits(memory_file.text, fields[i] + 3, 0x80);
        require_refused("damaged header");
    }
}

/* The live memory of a victim, as the library maps it. */
struct anatomy {
    rlq_store *store;
    struct queue *queue;
    struct holder *holder;
    struct segment *segment;
    struct cell *small;
    struct cell *large;
    _Atomic uint64_t *page_words;
    _Atomic uint64_t *block_words;
    struct stored_label *labels;
    struct stored_summary *summary;
};

/* For a store with one queue or stream. It finds no cells. */
static struct anatomy open_up(rlq_store *store)
{
    fixture.damaged = true;
    require_sound(store);

    int fd = require_system(open(memory_file_of(store).text, O_RDWR));
    char *base =
        mmap(NULL, (size_t)lseek(fd, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    require(base != MAP_FAILED);
    close(fd);

    uint32_t capacity = ((struct store_header *)base)->preamble.page_capacity;
    struct anatomy parts = {
        .store = store,
        .queue = (struct queue *)(base + QUEUES_OFFSET) + JOURNAL_INDEX + 1,
        .page_words = (_Atomic uint64_t *)(base + PAGE_WORDS_OFFSET),
        .block_words = (_Atomic uint64_t *)(base + block_words_offset(PAGE_WORDS_OFFSET, capacity)),
        .labels = (struct stored_label *)(base + labels_offset(PAGE_WORDS_OFFSET, capacity)),
        .summary = (struct stored_summary *)(base + SUMMARIES_OFFSET) + JOURNAL_INDEX + 1,
    };
    parts.holder = (struct holder *)(base + HOLDERS_OFFSET) + parts.queue->first_holder;

    /* It is the store's first block, so it starts its page. */
    block_ref head = parts.queue->rings[RING_FRESH].head;
    parts.segment = (struct segment *)(base + pages_offset(PAGE_WORDS_OFFSET, capacity) +
                                       block_page(head) * PAGE_BYTES);
    return parts;
}

static struct anatomy dissect(void)
{
    rlq_store *store = store_open(4 * MIB);
    rlq_queue *queue = queue_open(store, "jobs");
    put(queue, 0, SMALL);
    put(queue, 1, LARGE);
    rlq_queue_close(queue);

    struct anatomy parts = open_up(store);
    parts.small = cell_at(parts.segment, FIRST_CELL);
    parts.large = cell_at(parts.segment, FIRST_CELL + cell_own_span(parts.small));
    require(label_inline_size(parts.small->label) == SMALL &&
            ((struct record_block *)(parts.large + 1))->size == LARGE);
    return parts;
}

static void match_fault(const char *fault, void *context)
{
    const char **words = context;
    note("fault: %s", fault);
    if (*words != NULL && strstr(fault, *words) != NULL)
        *words = NULL;
}

static void require_finding(const struct anatomy *parts, const char *words)
{
    require_error(rlq_check(parts->store, match_fault, &words), EUCLEAN, "store");
    require(words == NULL);
    require_error(rlq_check(parts->store, NULL, NULL), EUCLEAN, "store");
}

static _Atomic uint64_t *word_of_large_body(const struct anatomy *parts)
{
    const struct record_block *block = (struct record_block *)(parts->large + 1);
    return &parts->block_words[bit_field(block->ref, 2, 30)];
}

TEST(damage, check_finds_a_damaged_name)
{
    struct anatomy parts = dissect();
    parts.queue->settings.name[0] = 'm';
    require_finding(&parts, "name");
}

TEST(damage, check_finds_a_wrong_count)
{
    struct anatomy parts = dissect();
    parts.holder->ledger.done[COUNT_IN + GAUGE_MESSAGES]++;
    require_finding(&parts, "counts 3 messages but holds 2");
}

/* As if a message had come with no attachment to break the seal. */
TEST(damage, check_finds_a_stale_summary)
{
    struct anatomy parts = dissect();
    struct stored_summary old = *parts.summary;
    rlq_queue *queue = queue_open(parts.store, "jobs");
    put(queue, 2, SMALL);
    rlq_queue_close(queue);
    *parts.summary = old;

    const char *words = "wrong summary of its messages";
    require_error(rlq_check(parts.store, match_fault, &words), EUCLEAN, "store");
    require(words == NULL);
    require_sound(parts.store); /* The check's own handle has left a new one. */
}

TEST(damage, a_half_written_summary_is_ignored)
{
    struct anatomy parts = dissect();
    parts.summary->held[GAUGE_MESSAGES]++;
    require_sound(parts.store);
}

TEST(damage, check_finds_a_message_that_overflows_its_cell)
{
    struct anatomy parts = dissect();
    parts.small->label |= label_for(0, MAX_INLINE_BYTES, 0);
    require_finding(&parts, "does not fit");
}

static void lead_nowhere(struct cell *cell)
{
    cell->word = cell_word(CELL_READY, MAX_RUN_BYTES, 0, 0);
    cell->label = label_with_span(0, MAX_CELL_BYTES);
}

TEST(damage, check_and_take_find_a_cell_that_leads_nowhere)
{
    struct anatomy parts = dissect();
    lead_nowhere(parts.small);
    require_finding(&parts, "outside its segment");
    require_error(rlq_take(queue_open(parts.store, "jobs"), 0, &(rlq_message){0}), EUCLEAN,
                  "check");
}

TEST(damage, check_finds_a_body_outside_the_heap)
{
    struct anatomy parts = dissect();
    ((struct record_block *)(parts.large + 1))->ref |= 0xffffff00;
    require_finding(&parts, "outside the heap");
}

TEST(damage, check_finds_a_body_that_was_freed)
{
    struct anatomy parts = dissect();
    *word_of_large_body(&parts) &= ~(uint64_t)UINT32_MAX;
    require_finding(&parts, "lost the bodies");
}

TEST(damage, check_finds_a_leaked_block)
{
    struct anatomy parts = dissect();
    word_of_large_body(&parts)[1] = *word_of_large_body(&parts);
    require_finding(&parts, "blocks");
}

TEST(damage, check_finds_a_flag_on_a_free_block)
{
    struct anatomy parts = dissect();
    parts.labels[block_page(parts.queue->rings[RING_FRESH].head)].flags = UINT32_MAX;
    require_finding(&parts, "flagged");
}

TEST(damage, check_finds_a_missing_segment)
{
    struct anatomy parts = dissect();
    parts.queue->rings[RING_FRESH].head += UINT64_C(1) << 32;
    require_finding(&parts, "missing");
}

/* Any but the head, which is the store's first block. */
static struct segment *segment_numbered(const struct anatomy *parts, uint64_t serial)
{
    for (char *at = (char *)parts->segment;; at += MIN_BLOCK_BYTES) {
        struct segment *segment = (struct segment *)at;
        if (segment->for_user[SEGMENT_SERIAL] == serial &&
            segment->for_user[SEGMENT_LINKS + 1] == parts->queue->rings[RING_FRESH].head)
            return segment;
    }
}

TEST(damage, check_finds_signposts_that_hide_a_message)
{
    rlq_store *store = store_open(4 * MIB);
    rlq_queue *queue = queue_open(store, "jobs");
    put(queue, 0, SMALL);
    uint64_t id = PUT(queue, 1, SMALL, .delay_ns = HOUR);
    put_many(queue, 30, KIB);
    require_ok(rlq_kick(queue, id));
    put_many(queue, 20, KIB);
    rlq_queue_close(queue);
    struct anatomy parts = open_up(store);

    uint64_t serial = 1;
    while (segment_numbered(&parts, serial)->for_user[SEGMENT_HIGHEST_STRAY] != id)
        serial++;
    struct segment *home = segment_numbered(&parts, serial);
    struct segment *next = segment_numbered(&parts, serial + 1);
    _Atomic uint64_t *const words[] = {
        &home->for_user[SEGMENT_HIGHEST_STRAY], &next->for_user[SEGMENT_HIGHEST_BEFORE],
        &next->for_user[SEGMENT_SERIAL], &next->for_user[SEGMENT_LINKS],
        (_Atomic uint64_t *)&next->fixed_for_user[1]};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        uint64_t sound = atomic_exchange(words[i], 0);
        require_finding(&parts, "search by id");
        *words[i] = sound;
        require_sound(store);
    }
}

TEST(damage, check_finds_a_damaged_page_table)
{
    struct anatomy parts = dissect();
    parts.page_words[block_page(parts.queue->rings[RING_FRESH].head)] |= 7;
    require_finding(&parts, "page");
}

TEST(damage, check_finds_a_stream_whose_ids_do_not_rise_or_skip_between_segments)
{
    rlq_store *store = store_open(4 * MIB);
    rlq_stream *stream =
        stream_open_with(store, "events", STREAM_OPTIONS(.flags = RLQ_STREAM_MEMORY));
    append_range(stream, 1, 100, SMALL);
    rlq_stream_close(stream);
    struct anatomy parts = open_up(store);
    require(parts.segment->next != 0);

    const struct stamp second = {NTH(2), 2};
    struct stamp *stamp = memmem(parts.segment, MIN_BLOCK_BYTES, &second, sizeof second);
    require(stamp != NULL);
    stamp->id = NTH(1);
    require_finding(&parts, "ids are out of order");
    *stamp = second;
    require_sound(store);

    ((struct preface *)parts.segment->for_user)->before.count++;
    require_finding(&parts, "ids are out of order");
}

TEST(damage, a_trim_does_not_believe_an_end_that_is_outside_its_segment)
{
    const uint32_t ends[] = {FIRST_CELL - CELL_UNIT, 2 * MIN_BLOCK_BYTES};
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        rlq_store *store = store_open(4 * MIB);
        rlq_stream *stream =
            stream_open_with(store, "events", STREAM_OPTIONS(.flags = RLQ_STREAM_MEMORY));
        append_range(stream, 1, 100, SMALL);
        rlq_stream_close(stream);
        struct anatomy parts = open_up(store);

        /* The second is the first block of its span too. */
        block_ref head = parts.queue->rings[RING_FRESH].head, next = parts.segment->next;
        require(next != 0 && block_place(next) == 0 && block_page(next) > block_page(head));
        struct segment *second =
            (struct segment *)((char *)parts.segment +
                               (block_page(next) - block_page(head)) * PAGE_BYTES);
        struct preface *preface = (struct preface *)second->for_user;
        require_between(preface->previous_end, FIRST_CELL, MIN_BLOCK_BYTES);
        preface->previous_end = ends[i];

        stream = events_handle(store);
        require_eq(trim_to(stream, 10), 90);
        require_reads(stream, 91, 100);
        require_sound(store);
        store_close(store);
        require_destroyable();
    }
}

TEST(damage, a_damaged_queue_can_be_dropped)
{
    struct anatomy parts = dissect();
    lead_nowhere(parts.small);
    require_ok(rlq_drop(parts.store, "jobs"));
    require_sound(parts.store);
}
