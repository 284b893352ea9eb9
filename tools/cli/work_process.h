/* Starting a handler, and killing it with all that it has started. */
#ifndef CLI_WORK_PROCESS_H
#define CLI_WORK_PROCESS_H

#include <stddef.h>
#include <sys/types.h>

/* What a process needs to run one handler after another. It must have no other children. */
struct launcher {
    char **command;
    int tripwire[2];
    int *exec_error; /* Shared with the handler: its errno, if it could not be executed. */
};

/* Makes the caller adopt its orphaned descendants. Returns 0 or a negative errno. */
int launcher_init(struct launcher *launcher, char **command);

/*
 * Start the command in a new process group, with `variables`, which are NAME=value
 * strings end to end, added to its environment. Returns its pid or a negative errno.
 */
pid_t launcher_start(struct launcher *launcher, int stdin_fd, int stderr_fd, char *variables,
                     size_t variables_bytes);

/* Kill and reap every descendant of the launching process that it is allowed to. */
void kill_descendants(void);

/* The errno that executing `command` gives, or 0 if none or unknown. None of it runs. */
int try_exec(char **command);

void say_cannot_run(char **command, int error);

#endif
