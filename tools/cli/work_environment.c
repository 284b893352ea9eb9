/* A producer chooses the headers, so they can only set variables that start with our prefix. */
#include "work_environment.h"

#include "report.h"
#include "text.h"
#include "timestamp.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define HEADER_PREFIX "RINGLANE_HEADER_"

void environment_forget_headers(void)
{
    char **kept = environ;
    for (char **variable = environ; *variable; variable++) {
        if (strncmp(*variable, HEADER_PREFIX, strlen(HEADER_PREFIX)) != 0)
            *kept++ = *variable;
    }
    *kept = NULL;
}

/* 0.1 rather than 0.10000000000000001, unless that changes it. */
static void print_real(FILE *out, double real)
{
    char brief[32];
    snprintf(brief, sizeof brief, "%.15g", real);
    fprintf(out, "%.*g", strtod(brief, NULL) == real ? 15 : 17, real);
}

static void print_value(FILE *out, const rlq_header *header)
{
    switch (header->type) {
    case RLQ_HEADER_STRING:
        fputs(header->data, out);
        break;
    case RLQ_HEADER_BYTES: {
        char *base64 = text_base64(header->data, header->size);
        fputs(base64, out);
        free(base64);
        break;
    }
    case RLQ_HEADER_REAL:
        print_real(out, header->real);
        break;
    case RLQ_HEADER_BOOLEAN:
        fputs(header->integer ? "true" : "false", out);
        break;
    case RLQ_HEADER_TIME:
        fputs(format_timestamp(header->integer).text, out);
        break;
    default:
        fprintf(out, "%" PRId64, header->integer);
    }
}

static void print_header(FILE *out, const rlq_header *header)
{
    fputs(HEADER_PREFIX, out);
    for (const unsigned char *c = (const unsigned char *)header->name; *c; c++)
        fputc(isalnum(*c) ? toupper(*c) : '_', out);
    fputc('=', out);
    print_value(out, header);
    fputc('\0', out);
}

char *environment_of_job(const struct job_source *source, const rlq_details *job,
                         size_t *size_bytes)
{
    char *variables = NULL;
    FILE *out = must(open_memstream(&variables, size_bytes));
    fprintf(out, "RINGLANE_STORE=%s%c", source->store_path, '\0');
    fprintf(out, "RINGLANE_QUEUE=%s%c", source->queue_name, '\0');
    fprintf(out, "RINGLANE_ID=%" PRIu64 "%c", job->id, '\0');
    fprintf(out, "RINGLANE_ATTEMPT=%" PRIu32 "%c", job->attempts, '\0');
    fprintf(out, "RINGLANE_PRIORITY=%" PRIu32 "%c", job->priority, '\0');

    rlq_headers headers = job->headers;
    for (rlq_header header; rlq_header_next(&headers, &header) == 0;)
        print_header(out, &header);
    bool failed = ferror(out);
    return must(fclose(out) != 0 || failed ? NULL : variables);
}
