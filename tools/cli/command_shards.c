/* ringlane shards. The broker's program does it, since loading TLS would slow every command. */
#include "arguments.h"
#include "report.h"
#include "text.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#define BROKER "ringlane-broker"

enum status command_shards(struct call *call)
{
    if (call->store_path)
        usage_error(call, "shards uses no store of this host's; it takes --config FILE");
    size_t count = (size_t)call->argc;
    char **words = must(calloc(count + 3, sizeof *words));
    char **end = words;
    *end++ = BROKER;
    *end++ = call->argv[0];
    if (call->json)
        *end++ = "--json";
    memcpy(end, call->argv + 1, (count - 1) * sizeof *words);

    /* The one beside this program is of its version. */
    char self[PATH_MAX];
    if (realpath("/proc/self/exe", self)) {
        char *beside = text_format("%.*s/" BROKER, (int)(strrchr(self, '/') - self), self);
        execv(beside, words);
        free(beside);
    }
    execvp(BROKER, words);
    say("shards needs " BROKER ", which cannot be run: %s", strerror(errno));
    free(words);
    return STATUS_FAILED;
}
