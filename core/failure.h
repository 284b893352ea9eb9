/* The note that a message carries once something has been said about its failures. */
#ifndef CORE_FAILURE_H
#define CORE_FAILURE_H

#include "core/record.h"

#include <ringlane/jobs.h>

struct failure {
    uint64_t origin_id;
    uint32_t origin_attempts;
    const char *origin;
    const char *reason;
};

/* As it is stored, as far as the second NUL. */
struct failure_note {
    uint64_t origin_id;
    uint32_t origin_attempts;
    char origin_then_reason[RLQ_MAX_NAME_BYTES + 1 + RLQ_MAX_REASON_BYTES + 1];
};

/* Its strings point into the note, and are empty if there is none. */
struct failure failure_read(const struct parcel *parcel);

/* Makes `note`, which must not be its note already, the parcel's note. */
void failure_write(struct failure failure, struct failure_note *note, struct parcel *parcel);

#endif
