/* The list of peers in this build. */
#include "peer.h"

#include <string.h>

/* clang-format off */
const struct peer *const peers[] = {
    &peer_ringlane,
#ifdef HAVE_CK_RING
    &peer_ck_ring,
#endif
#ifdef HAVE_BOOST
    &peer_boost,
#endif
#ifdef HAVE_ICEORYX
    &peer_iceoryx,
#endif
#ifdef HAVE_ZEROMQ
    &peer_zeromq,
#endif
    &peer_unix,
    &peer_line,
    &peer_futex,
    NULL,
};
/* clang-format on */

const struct peer *peer_find(const char *name)
{
    const struct peer *const *peer = peers;
    while (*peer && strcmp((*peer)->name, name) != 0)
        peer++;
    return *peer;
}
