/* What the scenarios with a group share with those that have only a stream. */
#ifndef TESTS_CRASH_STREAM_SCENARIOS_H
#define TESTS_CRASH_STREAM_SCENARIOS_H

#include "tests/crash/rows.h"

#define SCRIBE (&stage->scribe)

/* Enough of LARGEST_INLINE to fill several segments. */
#define SEGMENTS_OF_ENTRIES 24

/* The middle one of the latest three to be appended; or annal 0, which has no entry. */
static inline struct annal *middle_annal(void)
{
    uint32_t last = the_chronicle->last_confirmed;
    return &the_chronicle->annals[last > 0 ? last - 1 : 0];
}

static inline void three_entries(struct stage *stage)
{
    for (int i = 0; i < 3; i++)
        scribe_append(SCRIBE, stage->size, 1, 0);
}

static inline bool fill_segments(struct stage *stage)
{
    uint32_t count = 0;
    for (int i = 0; i < SEGMENTS_OF_ENTRIES; i++)
        count += scribe_append(SCRIBE, LARGEST_INLINE, 1, 0);
    return count == SEGMENTS_OF_ENTRIES;
}

static inline bool fill_many_segments(struct stage *stage)
{
    bool has_filled = true;
    for (int i = 0; i < 3 && has_filled; i++)
        has_filled = fill_segments(stage);
    return has_filled;
}

static inline bool trim_all(struct stage *stage)
{
    return scribe_trim(SCRIBE, (rlq_trim_options){.flags = RLQ_TRIM_ENTRIES}) > 0;
}

/* The appends overwrite any body or segment that has been freed. */
static inline bool trim_and_refill(struct stage *stage)
{
    bool has_trimmed = trim_all(stage);
    three_entries(stage);
    return has_trimmed;
}

#endif
