#include "tests/power/version.h"

#include "tests/crash/require.h"
#include "tests/power/client.h"

uint32_t version_attempt_next(struct version *version)
{
    return version->attempted = ++oracle->latest_version;
}

void version_conclude(struct version *version, int rc, const char *call)
{
    client_succeed_or_cut(rc, call);
    version->confirmed = version->attempted;
}

void version_audit(struct version *version, uint32_t found, const char *what)
{
    REQUIRE(found == version->confirmed || found == version->attempted,
            "'%s' is at version %u, where %u was confirmed and %u attempted", what, found,
            version->confirmed, version->attempted);
    *version = (struct version){found, found};
}
