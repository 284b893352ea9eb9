/*
 * How publishers learn that bindings have changed, in the store's header.
 *
 * Each publisher routes by private tables. Under the catalog's lock, a binder notes which binding
 * it is about to change, makes the version odd, changes it, and makes the version even. A publisher
 * that finds a new version looks those bindings up again, and does so for each message while it is
 * odd. So all publishers follow a change from the instant that it happens, even if the binder
 * stops or dies. One that has fallen too far behind reads every binding again.
 *
 * A drop takes no lock, and is only counted. Publishers then forget destinations that are gone,
 * and sweeps remove the bindings that led to them.
 */
#ifndef CORE_EXCHANGE_STATE_H
#define CORE_EXCHANGE_STATE_H

#include "ipc/base.h"

#define ROUTING_CHANGES 256

struct routing_state {
    alignas(CACHE_LINE) _Atomic uint64_t version;
    _Atomic uint64_t drops;
    _Atomic bool has_auto_delete; /* Some exchange has had that flag. */

    /* By half of the version. */
    alignas(CACHE_LINE) struct routing_change {
        _Atomic uint64_t exchange_id;
        _Atomic uint64_t key; /* In the exchange's parking. */
    } changes[ROUTING_CHANGES];
};

/* Rises with any change. */
static inline uint64_t routing_changes(const struct routing_state *routing)
{
    return atomic_load(&routing->version) + atomic_load(&routing->drops);
}

#endif
