/* Leasing one run of ready messages, from whichever lane is next. It never waits. */
#ifndef CORE_TAKE_RUN_H
#define CORE_TAKE_RUN_H

#include "core/expiry.h"
#include "core/lease.h"
#include "core/wait.h"

/* Clearing a hint and setting it again cost far more than a few looks at an empty ring. */
#define IDLE_LOOKS_BEFORE_CLEARING 32

/* Returns how many messages it leased, or a negative errno. `is_first` if the call has none yet. */
int try_take(rlq_queue *queue, rlq_message *out, size_t capacity, bool is_first);

/* See let_flood_pass(). It begins once about one take in 16 is from a lane that was just empty. */
#define CHASE_WEIGHT 16
#define MAX_CHASES (4 * CHASE_WEIGHT)

/* Runs this long also show that a consumer is in a flood. */
#define FLOOD_RUN_CELLS 16

void let_flood_pass(rlq_queue *queue, struct ring_view *ring);

/* After a run has been taken from the ring. */
ALWAYS_INLINE void note_taken(rlq_queue *queue, struct ring_view *ring, uint32_t count)
{
    bool is_chase = ring->idle_looks != 0 && ring->number != 0;
    queue->chases = is_chase ? queue->chases + CHASE_WEIGHT : (uint32_t)less(queue->chases, 1);
    ring->idle_looks = 0;
    if (unlikely(queue->chases >= MAX_CHASES) &&
        (queue->streak == MAX_STREAK || count >= FLOOD_RUN_CELLS))
        let_flood_pass(queue, ring);
}

/* After a look that found the ring empty. */
void note_empty(rlq_queue *queue, struct ring_view *ring);

ALWAYS_INLINE uint64_t pinned_bytes(const rlq_queue *queue)
{
    return queue->pins.segment_bytes + queue->leased_block_bytes;
}

/* What all the messages of a run share. It is read once, since each atomic forces a new load. */
struct setting {
    char *segment;
    uint64_t first_position;
    uint64_t segment_token;
    uint64_t run_token;
    uint32_t lane;
};

ALWAYS_INLINE struct setting setting_of(const rlq_queue *queue, const struct cursor *run,
                                        uint32_t lane)
{
    return (struct setting){run->pin->block.data, cursor_segment(run)->first_position,
                            token_of_segment(queue, run->pin), token_of_run(run), lane};
}

/* As if it were a plain record. */
ALWAYS_INLINE void describe(const struct setting *setting, struct cell *record, uint32_t offset,
                            uint32_t place, uint64_t label, rlq_message *out)
{

    *out =
        (rlq_message){record + 1,
                      label_inline_size(label),
                      setting->first_position + offset / CELL_UNIT,
                      1,
                      setting->lane,
                      {setting->segment_token, token_of_cell(setting->run_token, offset, place)}};
    cell_prefetch_after(record, label_span(label));
}

ALWAYS_INLINE uint64_t taken_word(const rlq_queue *queue, uint32_t span, uint32_t count,
                                  bool is_timed)
{
    return is_timed ? cell_word(CELL_TIMED, span, queue->pins.holder,
                                deadline_detail(
                                    lease_deadline_ns(queue->coarse_ns, queue->policy.ttr_ns)))
                    : cell_word(CELL_TAKEN, span, queue->pins.holder,
                                (uint32_t)((UINT64_C(1) << count) - 1));
}

ALWAYS_INLINE bool holds_too_much(const rlq_queue *queue)
{
    return handle_leases(queue) >= queue->lease_limit ||
           (handle_leases(queue) > 0 && pinned_bytes(queue) >= queue->max_pinned_bytes);
}

#endif
