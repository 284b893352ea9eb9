/*
 * Stands in for core/wal/disk.c, on top of drive.h, and injects faults.
 *
 * A step is an instant at which the power can fail: on either side of each change that the log
 * makes to the disk, and in the middle of a write or a creation. Countdowns count steps from 1,
 * and 0 is never.
 */
#ifndef TESTS_POWER_SEAM_H
#define TESTS_POWER_SEAM_H

#include "tests/power/drive.h"

/* The exit status of a process that has met the cut. */
#define EXIT_CUT 42

enum disk_call {
    CALL_WRITE = 1 << 0,
    CALL_SYNC = 1 << 1,
    CALL_CREATE = 1 << 2,
    CALL_RENAME = 1 << 3,
    CALL_REMOVE = 1 << 4,
    ANY_CALL = (1 << 5) - 1
};

/* Shared by all processes. */
struct disk_faults {
    _Atomic uint32_t steps_to_cut;
    _Atomic uint32_t failing_calls;  /* enum disk_call: which of them may fail with -EIO, */
    _Atomic uint32_t failure_one_in; /* and how rarely. */
    _Atomic uint64_t capacity_bytes; /* 0 for no limit. */
    _Atomic int64_t write_ns;

    _Atomic uint32_t failures;
    _Atomic uint32_t refusals; /* For want of room. */
    _Atomic uint32_t writes;
};

extern struct disk_faults *disk_faults;

/* Clears the faults. Call it before any fork, and whenever no process is left. */
void seam_reset(uint64_t seed);

/* Whether calls may fail, or the disk fill, in this boot. */
bool seam_is_unsound(void);

/* Ends this process as the countdown would. */
__attribute__((noreturn)) void seam_cut(void);

/* In place of a signal: the power is cut there. */
#define STALL_FOR_CUT 0

/*
 * This process will send itself SIGSTOP or SIGKILL at a step of one of `calls`. If that is in a
 * write, its bytes land when it is continued or, having been killed, at seam_land_late_write().
 */
void seam_stall(int signal_number, uint32_t calls, uint32_t steps);
void seam_land_late_write(void);

#endif
