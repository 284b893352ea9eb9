/* What ringlane top knows of a store at one moment, with rates since the moment before. */
#ifndef CLI_TOP_SAMPLE_H
#define CLI_TOP_SAMPLE_H

#include <jansson.h>
#include <ringlane/ringlane.h>

/* Zero all but the store before the first sample. */
struct sampler {
    rlq_store *store;
    int64_t sampled_at_ns;
    json_t *counters; /* As of then, under keys that name both a row and a rate. */
    /* As --json prints it, with arrays of queues, streams, groups and holders. */
    json_t *sample;
};

/* Replace the sample. The first one's rates are null. Returns as the library does. */
int sampler_advance(struct sampler *sampler);

void sampler_free(struct sampler *sampler);

#endif
