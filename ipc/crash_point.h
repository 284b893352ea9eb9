/*
 * Named places, one after each step on shared state, where the tests kill or
 * stop a process. They exist only in builds that define RLQ_CRASH_POINTS.
 */
#ifndef IPC_CRASH_POINT_H
#define IPC_CRASH_POINT_H

#ifdef RLQ_CRASH_POINTS

/* Defined by the test program. */
void crash_point_reached(const char *name);

#define CRASH_POINT(name) crash_point_reached(name)

#else

#define CRASH_POINT(name) ((void)0)

#endif
#endif
