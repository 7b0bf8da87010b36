/* ckpt du URL: shows what each job stores, and what it is kept for. */
#include "cli/base/output.h"
#include "cli/base/progress.h"
#include "cli/du/prometheus.h"
#include "cli/du/table.h"
#include "cli/verbs.h"

#include <stdlib.h>
#include <string.h>

static int
largest_first(const void *left, const void *right)
{
    const job_usage *a = left;
    const job_usage *b = right;
    int order = (a->total_bytes < b->total_bytes) - (a->total_bytes > b->total_bytes);

    return order != 0 ? order : strcmp(a->url, b->url);
}

static bool
add_amount(cJSON *object, uint64_t bytes, uint64_t objects)
{
    return json_add_integer(object, "size", bytes) && json_add_integer(object, "objects", objects);
}

static bool
add_amounts(cJSON *object, const job_usage *job)
{
    bool is_built = add_amount(object, job->total_bytes, job->total_objects);

    for (int use = 0; is_built && use < USE_COUNT; use++)
        is_built = add_amount(cJSON_AddObjectToObject(object, usage_names[use]), job->bytes[use],
                              job->objects[use]);
    return is_built;
}

static bool
add_job(cJSON *object, const job_usage *job)
{
    bool was_written = job->written_ms > 0;

    return usage_add_health(object, job) && json_add_text(object, "kind", usage_kind_name(job)) &&
           add_amounts(object, job) &&
           json_add_integer(object, "checkpoint_count", job->checkpoints) &&
           json_add_integer(object, "savepoint_count", job->savepoints) &&
           json_add_if_known(object, "last_write_ms", (uint64_t)job->written_ms, was_written) &&
           json_add_if_known(object, "last_write_age_us", usage_age_ms(job, job->written_ms) * 1000,
                             was_written) &&
           cJSON_AddBoolToObject(object, "state_outside", job->has_state_outside);
}

static ckpt_status
print_json(const usage_report *report, const char *url, cli_failure *failure)
{
    cJSON *result = cJSON_CreateObject();
    bool is_built =
        json_add_text(result, "url", url) && add_amounts(result, &report->total) &&
        json_add_integer(result, "garbage_size", report->total.bytes[CKPT_USE_GARBAGE]) &&
        usage_add_obstacles(result, report);
    cJSON *jobs = cJSON_AddArrayToObject(result, "jobs");

    for (size_t i = 0; is_built && i < report->job_count; i++)
        is_built = add_job(json_add_entry(jobs), &report->jobs[i]);
    return output_json(result, is_built && jobs != NULL, failure);
}

static void
print_notes(const usage_report *report, const char *url)
{
    bool has_state_outside = false;

    for (size_t i = 0; i < report->job_count; i++)
        has_state_outside |= report->jobs[i].has_state_outside;
    if (report->job_count == 0)
        output_note("nothing is stored under '%s'", url);
    if (has_state_outside)
        output_note("some state lies outside '%s' and is not counted; name a folder above both",
                    url);
    for (size_t i = 0; i < report->obstacle_count; i++)
        output_note("warning: %s", report->obstacles[i].reason);
    if (report->obstacle_count > 0)
        output_note("'ckpt gc' deletes nothing while a checkpoint is damaged or unreadable, so "
                    "what would be garbage counts as held");
}

static ckpt_status
print_report(usage_report *report, const cli_command *command, cli_failure *failure)
{
    const char *url = command->operands[0];
    ckpt_status status = CKPT_OK;

    if (report->job_count > 0)
        qsort(report->jobs, report->job_count, sizeof *report->jobs, largest_first);
    if (output_is_json())
        return print_json(report, url, failure);
    if ((command->flags & FLAG_PROMETHEUS) != 0)
        status = du_print_prometheus(report, url, failure);
    else if (report->job_count > 0)
        du_print_table(report);
    if (status == CKPT_OK)
        status = output_flush(failure);
    print_notes(report, url);
    return status;
}

static ckpt_status
run(cli_session *session, cli_failure *failure)
{
    const cli_command *command = session->command;
    usage_report report;

    if ((command->flags & FLAG_PROMETHEUS) != 0 && output_is_json())
        return fail(failure, CKPT_INVALID, "--prometheus and --json exclude each other");

    progress_bar *bar = progress_start(session->storage, PROGRESS_SCANNING, 0);
    ckpt_status status = usage_measure(session, command->operands[0], 0, &report, failure);

    progress_stop(bar);
    if (status == CKPT_OK)
        status = print_report(&report, command, failure);
    usage_clear(&report);
    return status;
}

const cli_verb verb_du = {
    .name = "du",
    .operand_names = "URL",
    .operand_count = 1,
    .flags = FLAG_PROMETHEUS,
    .summary = "show what each job stores, and what for",
    .description =
        "Counts every object under URL once, for the job that it lies in, and lists the jobs by\n"
        "size. It reads no state and changes nothing.\n"
        "\n"
        "LENT is needed by another job, LATEST by the job's latest checkpoint, and OLDER only by\n"
        "its other ones. GARBAGE is what 'ckpt gc' would delete with no grace period, and HELD is\n"
        "unreferenced state that it would keep. UPLOADS is the number of unfinished ones. WRITTEN\n"
        "and SOUND are the ages of the last write and of the newest sound checkpoint.\n",
    .examples = "  ckpt du s3://bucket/checkpoints\n"
                "  ckpt du s3://bucket/checkpoints --prometheus\n",
    .default_options = session_survey_options,
    .run = run,
};
