/* A total that the store also keeps. Calls in flight at a kill leave it known only within bounds.
 */
#ifndef TESTS_CRASH_BOUNDS_H
#define TESTS_CRASH_BOUNDS_H

#include "ipc/base.h"
#include "tests/crash/require.h"

#include <inttypes.h>

struct bounds {
    _Atomic uint64_t least, most;
};

static inline void bounds_call_begins(struct bounds *bounds, uint64_t at_most)
{
    bounds->most += at_most;
}

static inline void bounds_call_returned(struct bounds *bounds, uint64_t at_most, uint64_t done)
{
    bounds->least += done;
    bounds->most -= at_most - done;
}

static inline void bounds_require(const struct bounds *bounds, const char *owner, uint64_t total,
                                  const char *what)
{
    REQUIRE(total >= bounds->least && total <= bounds->most,
            "'%s' counts %" PRIu64 " %s, not %" PRIu64 " to %" PRIu64, owner, total, what,
            bounds->least, bounds->most);
}

#endif
