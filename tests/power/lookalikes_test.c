/* Bytes that look like the log's frames, and are not, must not make a torn tail seem damage. */
#include "core/wal/flush.h"
#include "tests/crash/require.h"
#include "tests/power/script.h"
#include "tests/power/seam.h"

/* Tears the write of a body that holds a frame, made for the very place where it will lie. */
static void tear_lookalike(struct client *client, bool starts_segment)
{
    rlq_queue *queue;
    REQUIRE_OK(rlq_queue_open(client->store, "lookalikes", NULL, &queue));
    REQUIRE_OK(client_compact(client));
    struct log_state *log = &client->store->header->log;
    struct log_place place = flush_tail(log);
    if (starts_segment) {
        flush_seal(log);
        place = (struct log_place){place.segment + 1, 0};
    }
    place.offset += DISK_BLOCK_BYTES;

    static alignas(struct frame) char blocks[2][DISK_BLOCK_BYTES];
    struct frame *frame = (struct frame *)blocks[1];
    /* With the salt that it would have if the store had no secret. */
    *frame = (struct frame){.flags = FRAME_COMMITS, .salt = place.segment, .place = place};
    frame_seal(frame, sizeof *frame);

    size_t lead_bytes = sizeof *frame + sizeof(struct record_entry) + sizeof(struct part_entry);
    seam_stall(STALL_FOR_CUT, CALL_WRITE, 2);
    rlq_put(queue, blocks[0] + lead_bytes, DISK_BLOCK_BYTES, NULL);
    require_fail("the put was not cut");
}

static void tear_lookalike_in_segment(struct client *client, uint32_t round)
{
    (void)round;
    tear_lookalike(client, false);
}

Test(lookalikes, a_body_cannot_pass_for_a_frame)
{
    PLAY(.acts = {tear_lookalike_in_segment}, .rounds = 30);
}

static void tear_lookalike_at_start(struct client *client, uint32_t round)
{
    (void)round;
    tear_lookalike(client, true);
}

Test(lookalikes, a_body_cannot_pass_for_a_frame_in_a_new_segment)
{
    PLAY(.acts = {tear_lookalike_at_start}, .rounds = 30);
}

/* The segments of a flush that fails are taken back, whole frames and all. */
static void abandon_segments(struct client *client, uint32_t round)
{
    disk_faults->capacity_bytes = drive_used_bytes() + 1 + round % 4 * 64 * KIB;
    REQUIRE(client_put(client, &(struct put){.size = MIB}) == -EIO, "the flush did not fail");
}

static void cut_early(struct client *client, uint32_t round)
{
    disk_faults->capacity_bytes = 0;
    seam_stall(STALL_FOR_CUT, ANY_CALL, 1 + round / 4);
    client_put(client, &(struct put){.size = MIB});
    require_fail("the put was not cut");
}

Test(lookalikes, the_frames_of_a_failed_flush_do_not_return_after_a_reboot)
{
    PLAY(.acts = {abandon_segments, cut_early}, .rounds = 100);
}
