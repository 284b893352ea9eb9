/* A torn tail is cut. Any other damage to the log is an error, until it is repaired. */
#include "support/durable.h"
#include "support/log_files.h"
#include "support/suite.h"

#include <sys/uio.h>

#define BODY_BYTES (40 * KIB)

/* Segment 1 is made with the store, and has no entry. */
enum {
    FIRST_SEGMENT = 2,
    MIDDLE_SEGMENT,
    LAST_SEGMENT = MIDDLE_SEGMENT + 2
};

static const char zeros[DISK_BLOCK_BYTES];

/* Fills three segments and starts a fourth, with a flush for each message. Returns how many. */
static uint64_t fill_segments(void)
{
    rlq_queue *queue = durable_open_with(store_open(48 * MIB), "jobs",
                                         QUEUE_OPTIONS(.max_memory_bytes = RLQ_UNLIMITED));
    uint64_t count = 0;
    for (int rounds_in_the_last = 0; rounds_in_the_last < 2;) {
        for (int i = 0; i < 4; i++)
            put(queue, count++, BODY_BYTES);
        rounds_in_the_last += last_frame().segment >= LAST_SEGMENT;
    }
    return count;
}

/* One that holds a message, and has others on both sides. */
static struct frame_site frame_inside(uint32_t segment)
{
    struct frames frames = log_frames();
    size_t first = 0;
    while (first < frames.count && frames.sites[first].segment != segment)
        first++;
    require(first + 3 < frames.count && frames.sites[first + 3].segment == segment);
    require(frames.sites[first + 2].entry_types & 1U << ENTRY_RECORD);
    return frames.sites[first + 2];
}

static const char *name_of(const struct frame_site *site)
{
    return basename(site->file.text);
}

/* What the library reported, a line each. */
struct sentences {
    char text[8192];
    int count;
};

static void collect(const char *sentence, void *context)
{
    struct sentences *sentences = context;
    note("reported: %s", sentence);
    size_t used = strlen(sentences->text);
    snprintf(sentences->text + used, sizeof sentences->text - used, "%s\n", sentence);
    sentences->count++;
}

static void require_refused(const char *words, const char *more_words)
{
    bool has_log = file_exists(LOG_DIR);
    uint64_t store_before = directory_fingerprint(fixture.store.text);
    uint64_t log_before = has_log ? directory_fingerprint(LOG_DIR) : 0;
    for (int try = 0; try < 2; try++) {
        int rc = store_try(fixture.store.text, NULL);
        require_error(rc, EUCLEAN, words);
        require_error(rc, EUCLEAN, more_words);
        require_error(rc, EUCLEAN, "repair");
    }
    require_eq(directory_fingerprint(fixture.store.text), store_before);
    require_eq(has_log ? directory_fingerprint(LOG_DIR) : 0, log_before);
    require_eq(directory_count(fixture.memory_dir.text), 0);
}

static void repair_mentioning(const char *words)
{
    struct sentences sentences = {.count = 0};
    require_ok(rlq_repair(fixture.store.text, collect, &sentences));
    require_ge(sentences.count, 2);
    require(strstr(sentences.text, words) != NULL);
}

/* The rest must be whole and in order, and the store as good as new. */
static void require_all_but(uint64_t lost, uint64_t count)
{
    require_states(store_open(0), "jobs", .ready = count - lost);
    rlq_queue *queue = durable_open(power_cycle(), "jobs");
    put(queue, count, BODY_BYTES);

    queue = durable_open(power_cycle(), "jobs");
    uint64_t next_tag = 0;
    for (uint64_t i = 0; i <= count - lost; i++) {
        rlq_message message = take(queue);
        require_ge(tag_of(&message), next_tag);
        next_tag = tag_of(&message) + 1;
        require_ok(rlq_ack(queue, &message));
    }
    require_eq(next_tag, count + 1);
    require_empty(queue);
}

/* Messages with a part in the segment of `site`, at it or later. No frame has two. */
static uint64_t messages_from(const struct frame_site *site)
{
    struct frames frames = log_frames();
    uint64_t count = 0;
    for (size_t i = 0; i < frames.count; i++) {
        const struct frame_site *other = &frames.sites[i];
        count += other->segment == site->segment && other->offset >= site->offset &&
                 (other->entry_types & (1U << ENTRY_RECORD | 1U << ENTRY_PART));
    }
    return count;
}

static void start_again(void)
{
    power_off();
    require_ok(rlq_destroy(fixture.store.text));
    require(!file_exists(fixture.store.text));
}

TEST(log_damage, a_torn_tail_is_cut_and_the_log_goes_on)
{
    for (uint32_t block = 0; block < 3; block++) {
        put_many(durable_jobs_open(), 5, LARGE);
        power_off();
        struct frame_site tail = last_frame();
        require(tail.bytes > LARGE);
        file_write_at(tail.file.text, tail.offset + block * DISK_BLOCK_BYTES, zeros, 512);
        require_all_but(1, 5);
        start_again();
    }
}

TEST(log_damage, rubbish_after_the_tail_and_other_files_are_ignored)
{
    put_many(durable_jobs_open(), 5, LARGE);
    power_off();
    struct frame_site tail = last_frame();
    char rubbish[2 * DISK_BLOCK_BYTES];
    body_write(rubbish, 99, sizeof rubbish);
    file_write_at(tail.file.text, tail.offset + round_up(tail.bytes, DISK_BLOCK_BYTES), rubbish,
                  sizeof rubbish);
    file_write_at(IN_STORE("log/notes.txt"), 0, rubbish, sizeof rubbish);
    require_all_but(0, 5);
}

TEST(log_damage, any_changed_byte_of_a_frame_is_noticed)
{
    put_many(durable_jobs_open(), 5, SMALL);
    power_off();
    struct frame_site site = frame_inside(FIRST_SEGMENT);
    for (uint32_t offset = 0; offset < site.bytes; offset++) {
        file_flip_bits(site.file.text, site.offset + offset, 0x10);
        require_error(store_try(fixture.store.text, NULL), EUCLEAN, name_of(&site));
        file_flip_bits(site.file.text, site.offset + offset, 0x10);
    }
    require_all_but(0, 5);
}

static void require_one_frame_is_lost(uint64_t count, const struct frame_site *site)
{
    require_refused(name_of(site), FORMAT("%u", site->offset));
    repair_mentioning(name_of(site));
    require_all_but(1, count);
}

TEST(log_damage, a_flipped_byte_is_named_and_a_repair_loses_only_its_message)
{
    for (uint32_t segment = MIDDLE_SEGMENT; segment <= LAST_SEGMENT; segment += 2) {
        uint64_t count = fill_segments();
        power_off();
        struct frame_site site = frame_inside(segment);
        file_flip_bits(site.file.text, site.offset + site.bytes / 2, 1);
        require_one_frame_is_lost(count, &site);
        start_again();
    }
}

TEST(log_damage, a_zeroed_block_is_not_taken_for_the_end)
{
    uint64_t count = fill_segments();
    power_off();
    struct frame_site site = frame_inside(LAST_SEGMENT);
    file_write_at(site.file.text, site.offset, zeros, sizeof zeros);
    require_one_frame_is_lost(count, &site);
}

static struct {
    _Atomic ino_t inode; /* 0 for none. */
    off_t offset;
} bad_block;

/* Stands in front of the C library's. As on a disk, a read stops short of the block, then fails. */
ssize_t pread(int fd, void *buf, size_t nbytes, off_t offset)
{
    struct stat status;
    if (bad_block.inode != 0 && fstat(fd, &status) == 0 && status.st_ino == bad_block.inode &&
        offset < bad_block.offset + DISK_BLOCK_BYTES) {
        if (offset >= bad_block.offset) {
            errno = EIO;
            return -1;
        }
        nbytes = MIN(nbytes, (size_t)(bad_block.offset - offset));
    }
    return preadv(fd, &(struct iovec){buf, nbytes}, 1, offset);
}

TEST(log_damage, an_unreadable_block_that_a_large_frame_barely_reaches_costs_only_that_frame)
{
    const uint64_t count = 20;
    const uint32_t block_offset = 300 * KIB;
    rlq_queue *queue = durable_open(store_open(48 * MIB), "jobs");
    put(queue, 0, BODY_BYTES);
    size_t overhead = last_frame().bytes - BODY_BYTES;
    for (uint64_t tag = 1; tag < count; tag++)
        put(queue, tag, block_offset + 8 - overhead);
    power_off();

    struct frames frames = log_frames();
    const struct frame_site *site = &frames.sites[frames.count - 2];
    while (site[0].bytes != block_offset + 8 || site[0].segment != site[1].segment)
        require(site-- != frames.sites);
    bad_block.offset = site->offset + block_offset;
    bad_block.inode = file_status(site->file.text).st_ino;

    require_error(store_try(fixture.store.text, NULL), EIO, name_of(site));
    repair_mentioning(name_of(site));
    bad_block.inode = 0;
    require_all_but(1, count);
}

TEST(log_damage, a_segment_whose_first_frame_is_bad_is_not_taken_for_a_new_one)
{
    uint64_t count = fill_segments();
    power_off();
    struct frame_site site = frame_inside(LAST_SEGMENT);
    site.offset = 0;
    file_write_at(site.file.text, 0, zeros, sizeof zeros);
    require_one_frame_is_lost(count, &site);
}

TEST(log_damage, a_truncated_segment_is_named_and_a_repair_keeps_its_start)
{
    uint64_t count = fill_segments();
    power_off();
    struct frame_site site = frame_inside(MIDDLE_SEGMENT);
    uint64_t lost = messages_from(&site);
    require_system(truncate(site.file.text, site.offset + 100));
    require_refused(name_of(&site), FORMAT("%u", site.offset));
    repair_mentioning(name_of(&site));
    require_all_but(lost, count);
}

TEST(log_damage, a_missing_segment_is_named_and_a_repair_keeps_the_others)
{
    uint64_t count = fill_segments();
    power_off();
    struct frame_site site = frame_inside(MIDDLE_SEGMENT);
    site.offset = 0;
    uint64_t lost = messages_from(&site);
    require_system(unlink(site.file.text));
    require_refused(name_of(&site), "");
    repair_mentioning(name_of(&site));
    require_all_but(lost, count);
}

static int add_ready(const rlq_queue_stats *stats, void *total)
{
    *(uint64_t *)total += stats->ready;
    return 0;
}

TEST(log_damage, a_repair_keeps_messages_whose_queues_settings_were_lost)
{
    uint64_t count = fill_segments();
    power_off();
    struct frame_site site = frame_inside(FIRST_SEGMENT);
    site.offset = 0;
    uint64_t lost = messages_from(&site);
    require_system(unlink(site.file.text));
    require_refused(name_of(&site), "");
    repair_mentioning(name_of(&site));

    uint64_t saved = 0;
    require_ok(rlq_list(power_cycle(), add_ready, &saved));
    require_eq(saved, count - lost);
}

TEST(log_damage, a_missing_or_emptied_log_is_not_taken_for_a_new_store)
{
    for (int keeps_directory = 0; keeps_directory < 2; keeps_directory++) {
        put(durable_jobs_open(), 0, SMALL);
        power_off();
        require_system(directory_remove(LOG_DIR));
        if (keeps_directory)
            require_system(mkdir(LOG_DIR, 0700));
        require_refused(LOG_DIR, "");
        require_ok(rlq_repair(fixture.store.text, NULL, NULL));
        require_eq(info_of(store_open(0)).queues, 0);
        durable_jobs_open();
        require_all_but(0, 0);
    }
}

TEST(log_damage, a_repair_sets_the_damaged_file_aside_and_destroy_removes_it)
{
    put_many(durable_jobs_open(), 5, LARGE);
    power_off();
    struct frame_site site = frame_inside(FIRST_SEGMENT);
    file_flip_bits(site.file.text, site.offset + site.bytes - 1, 1);
    repair_mentioning(name_of(&site));
    require_ok(rlq_compact(store_open(0)));
    for (uint64_t tag = 0; tag < 5; tag++)
        require(log_holds_body(tag));
    start_again();
}

TEST(log_damage, a_repair_copes_with_two_faults_in_a_file_and_with_an_earlier_repairs_files)
{
    put_many(durable_jobs_open(), 6, SMALL);
    power_off();
    struct frame_site site = frame_inside(FIRST_SEGMENT);
    for (uint32_t frame = 0; frame <= 2; frame += 2)
        file_flip_bits(site.file.text, site.offset + frame * DISK_BLOCK_BYTES, 1);
    struct path earlier = path_format("%s/damaged.%s.1", LOG_DIR, name_of(&site));
    file_write_at(earlier.text, 0, "kept", 4);

    repair_mentioning(name_of(&site));
    require_eq(file_status(earlier.text).st_size, 4);
    require(file_exists(FORMAT("%s/damaged.%s.2", LOG_DIR, name_of(&site))));
    require_all_but(2, 6);
}

TEST(log_damage, check_finds_it_in_a_live_store_and_a_repair_then_loses_nothing)
{
    for (int is_missing = 0; is_missing < 2; is_missing++) {
        uint64_t count = fill_segments();
        rlq_store *store = store_open(0);
        struct frame_site site = frame_inside(MIDDLE_SEGMENT);
        if (is_missing)
            require_system(unlink(site.file.text));
        else
            file_flip_bits(site.file.text, site.offset + site.bytes / 2, 1);

        struct sentences faults = {.count = 0};
        require_error(rlq_check(store, collect, &faults), EUCLEAN, "");
        require(strstr(faults.text, name_of(&site)) != NULL);
        require_ok(rlq_repair(fixture.store.text, NULL, NULL));
        require_sound(store);
        require_all_but(0, count);
        start_again();
    }
}

TEST(log_damage, a_repair_of_a_sound_store_loses_nothing_and_makes_no_store)
{
    require_error(rlq_repair(fixture.store.text, NULL, NULL), ENOENT, "no store");
    require(!file_exists(fixture.store.text));

    rlq_queue *queue = durable_jobs_open();
    put_many(queue, 5, LARGE);
    consume(queue, 0, LARGE);
    power_off();
    require_ok(rlq_repair(fixture.store.text, NULL, NULL));
    require_all_but(1, 5);
}
