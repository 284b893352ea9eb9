/* The list of studies, running one, and summing up its runs. */
#include "study.h"

#include "client.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/statvfs.h>

#define MEMORY_DIR "/dev/shm"
#define BASE_BUDGET_BYTES (16 * MIB)

/* Only to end a hang. No study spends this long on a message, save in waits that it adds. */
#define BASE_TIMEOUT_NS (60 * SECOND_NS)
#define TIMEOUT_NS_PER_MESSAGE 50000
#define TIMEOUT_DURATIONS 60

const struct study *const studies[] = {
    &study_delayed,
    &study_punctuality,
    &study_memory,
    &study_costs,
    &study_recovery,
    &study_direct,
    &study_topic,
    &study_patterns,
    &study_bind,
    &study_fanout,
    &study_durable_fanout,
    &study_seek,
    &study_backward,
    &study_group,
    &study_durable_group,
    &study_footprint,
    NULL,
};

const struct study *study_find(const char *name)
{
    for (size_t i = 0; studies[i]; i++)
        if (strcmp(studies[i]->name, name) == 0)
            return studies[i];
    return NULL;
}

const char *study_unit(const struct study *study)
{
    return study->unit ? study->unit : "messages";
}

static int create_store(struct run *run)
{
    rlq_store_options options = {
        .struct_size = sizeof options,
        .budget_bytes = run->setting.capacity_bytes,
        .memory_dir = MEMORY_DIR,
    };
    rlq_store *store;

    for (size_t i = 0; i < MAX_FIGURES; i++)
        run->board->figures[i] = NAN;
    if (rlq_open(run->dir, &options, &store) < 0)
        return run_fail(run, "%s", rlq_last_error());
    rlq_close(store);
    return 0;
}

static bool has_room(struct stage *stage, size_t budget_bytes)
{
    struct statvfs space;
    /* If it cannot be read, opening the store says what is wrong. */
    if (statvfs(MEMORY_DIR, &space) < 0 || space.f_bavail * space.f_frsize >= budget_bytes)
        return true;
    snprintf(stage->skipped, sizeof stage->skipped,
             "it needs %zu MiB in " MEMORY_DIR ", which has %zu MiB free", budget_bytes / MIB,
             (size_t)(space.f_bavail * space.f_frsize / MIB));
    return false;
}

static void run_stage(const struct study *study, const struct options *options, struct stage *stage)
{
    const struct peer peer = {
        .name = study->name,
        .durable = study->durable,
        .create = create_store,
        .destroy = client_destroy_store,
        .work = study->work,
    };
    size_t budget_bytes =
        BASE_BUDGET_BYTES + study->budget_bytes + stage->messages * study->budget_bytes_per_message;
    struct run run = {
        .peer = study->peer ? study->peer : &peer,
        .setting = {.capacity_bytes = budget_bytes},
        .workload = {.size_bytes = STUDY_BODY_BYTES,
                     .producers = 1,
                     .consumers = study->has_consumer,
                     .messages = stage->messages,
                     .backlog = options->backlog},
        .parent_dir = study->durable ? options->disk_dir : options->parent_dir,
    };
    int64_t timeout_ns = BASE_TIMEOUT_NS + (int64_t)stage->messages * TIMEOUT_NS_PER_MESSAGE +
                         options->duration_ns * TIMEOUT_DURATIONS;
    const char *refusal = run.peer->refuse ? run.peer->refuse(&run.workload) : NULL;

    if (refusal)
        snprintf(stage->skipped, sizeof stage->skipped, "%s", refusal);
    if (stage->skipped[0] != '\0' || stage->error[0] != '\0' || !has_room(stage, budget_bytes))
        return;
    if (run_start(&run) == 0 && run_complete(&run, timeout_ns) == 0)
        memcpy(stage->figures[stage->run_count++], run.board->figures, sizeof run.board->figures);
    run_end(&run);
    if (!interruption())
        memcpy(stage->error, run.error, sizeof stage->error);
}

void study_run(const struct study *study, const struct options *options, struct findings *out)
{
    *out = (struct findings){
        .study = study,
        .target_count = options->backlog == DEFAULT_BACKLOG ? study->target_count : 0,
    };
    for (unsigned i = 0; i < study->stage_count; i++)
        out->stages[i].messages = study->messages(options, i);

    /* The stages take turns, so that a drift in the machine's speed does not skew their ratio. */
    for (unsigned round = 1; round <= options->rounds && round <= MAX_STUDY_RUNS; round++) {
        for (unsigned i = 0; i < study->stage_count && !interruption(); i++) {
            show_progress("%s: run %u, %zu %s", study->name, round, out->stages[i].messages,
                          study_unit(study));
            run_stage(study, options, &out->stages[i]);
        }
    }
    show_progress("%s", "");
}

bool findings_have_failure(const struct findings *findings)
{
    for (unsigned i = 0; i < findings->study->stage_count; i++)
        if (findings->stages[i].error[0] != '\0')
            return true;
    return false;
}

double findings_figure(const struct findings *findings, unsigned stage, unsigned figure)
{
    const struct stage *runs = &findings->stages[stage];
    double values[MAX_STUDY_RUNS];
    size_t count = 0;

    for (unsigned i = 0; i < runs->run_count; i++)
        if (!isnan(runs->figures[i][figure]))
            values[count++] = runs->figures[i][figure];

    double median = median_of(values, count);
    return count > 0 && findings->study->figures[figure].worst ? values[count - 1] : median;
}

double findings_target_value(const struct findings *findings, const struct study_target *target)
{
    double value = findings_figure(findings, target->stage, target->figure);
    if (target->over_stage_before)
        value /= findings_figure(findings, target->stage - 1, target->figure);
    return isfinite(value) && !findings_have_failure(findings) ? value : NAN;
}
