/* A page in Prometheus's text format. docs/monitoring.md lists what is on it. */
#ifndef COMMON_METRICS_H
#define COMMON_METRICS_H

#include <ringlane/admin.h>
#include <stdbool.h>

#define METRICS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

struct metrics;

struct metrics *metrics_begin(void);

/* Frees `metrics`, and returns its text, which is the caller's to free. */
char *metrics_end(struct metrics *metrics, size_t *size);

/* It is known by the address of its name, and its strings must last until metrics_end(). */
struct metric_family {
    const char *name; /* Without "ringlane_". One that ends in "_total" is a counter. */
    const char *help;
};

/* Names and values in turn. A value may hold any bytes, and if it is NULL its label is left out. */
#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Samples may come in any order, and `labels` may be NULL. For "_seconds", give nanoseconds. */
void metrics_add(struct metrics *metrics, struct metric_family family, const char *const *labels,
                 uint64_t value);

void metrics_add_summary(struct metrics *metrics, struct metric_family family,
                         const char *const *labels, const rlq_latency *latency);

struct metrics_view {
    const char *vhost; /* A label for every sample, or NULL. */

    /* Of a queue, a stream with its groups, or an exchange. NULL shows all. */
    bool (*may_see)(const char *name, const void *context);
    const void *context;
};

/* Adds the store and all that is in it. Returns 0 or a library call's error. */
int metrics_add_store(struct metrics *metrics, rlq_store *store, struct metrics_view view);

#endif
