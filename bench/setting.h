/* One way of configuring a peer. Each peer lists several, and is credited with its best. */
#ifndef BENCH_SETTING_H
#define BENCH_SETTING_H

#include "system.h"
#include "workload.h"

#include <sched.h>

/* What a process does on finding its channel full or empty. */
enum waiting {
    WAIT_SPIN,     /* Try again at once. */
    WAIT_PAUSE,    /* Try again after one pause instruction. */
    WAIT_BACK_OFF, /* Leave the channel's cache lines to the other side for BACK_OFF_NS. */
    WAIT_YIELD,    /* sched_yield() */
    WAIT_BLOCK,    /* Use the peer's blocking calls. */
};

#define BACK_OFF_NS 20000

/* The kinds of workload that call for different settings. */
enum use {
    FOR_SMALL = 1 << 0,  /* One-to-one streams of up to 256 B, */
    FOR_MEDIUM = 1 << 1, /* up to 8 KiB, */
    FOR_LARGE = 1 << 2,  /* and beyond. */
    FOR_MANY = 1 << 3,   /* Streams with several producers or consumers. */
    FOR_POLLING = 1 << 4,
    FOR_BLOCKING = 1 << 5,
    FOR_PAIRS = FOR_SMALL | FOR_MEDIUM | FOR_LARGE,

    /* The durable ones. */
    FOR_LONE_PUTS = 1 << 6,
    FOR_MANY_PUTS = 1 << 7,
    FOR_CYCLES = 1 << 8,
    FOR_WINDOWS = 1 << 9,
    FOR_BANDWIDTH = 1 << 10,
    FOR_CLIENTS = 1 << 11, /* Any scenario of ringlane-broker's. */
    FOR_BROKERS = FOR_CYCLES | FOR_WINDOWS,
    FOR_DURABLE = FOR_LONE_PUTS | FOR_MANY_PUTS | FOR_BROKERS | FOR_BANDWIDTH | FOR_CLIENTS,
};

struct setting {
    unsigned uses; /* enum use */
    enum waiting waiting;
    size_t capacity_bytes; /* 0: the adapter's default. */
    const char *variant;   /* A word that the adapter understands, or NULL. */
};

enum {
    SETTING_TEXT_BYTES = 64
};

bool setting_suits(const struct setting *setting, const struct workload *workload);
bool setting_is_variant(const struct setting *setting, const char *variant);

/* The capacity as a number of messages: a power of two, and at least 2. */
size_t setting_slots(const struct setting *setting, size_t size_bytes);

/*
 * The text form is WAITING[:CAPACITY[:VARIANT]]. A parsed setting points into `text`. One for
 * durable workloads has only a variant, and is never parsed.
 */
bool setting_parse(char *text, struct setting *out);
void setting_format(const struct setting *setting, char out[SETTING_TEXT_BYTES]);

HOT void cpu_pause(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* Call between two attempts at a call that does not wait by itself. */
HOT void wait_to_retry(enum waiting waiting)
{
    if (waiting == WAIT_PAUSE) {
        cpu_pause();
    } else if (waiting == WAIT_BACK_OFF) {
        for (int64_t end_ns = now_ns() + BACK_OFF_NS; now_ns() < end_ns;)
            cpu_pause();
    } else if (waiting == WAIT_YIELD) {
        sched_yield();
    }
}

#endif
