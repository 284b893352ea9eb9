/* What a handler finds in its environment. */
#ifndef CLI_WORK_ENVIRONMENT_H
#define CLI_WORK_ENVIRONMENT_H

#include <ringlane/jobs.h>

/* Remove the headers of a job that we are ourselves the handler of. */
void environment_forget_headers(void);

struct job_source {
    const char *store_path;
    const char *queue_name;
};

/* A job's variables, as NAME=value strings end to end. They are the caller's to free. */
char *environment_of_job(const struct job_source *source, const rlq_details *job,
                         size_t *size_bytes);

#endif
