/* The clocks that the library reads. They stand still, but for a few nanoseconds a reading. */
#ifndef TESTS_REFERENCE_CLOCK_H
#define TESTS_REFERENCE_CLOCK_H

#include <stdint.h>

/* Puts the monotonic clocks at `now_ns`, and the date `date_offset_ns` ahead of them. */
void clock_set(int64_t now_ns, int64_t date_offset_ns);

/* The monotonic time, with what readings have added. */
int64_t clock_peek_ns(void);

#endif
