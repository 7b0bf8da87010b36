/* ckpt ls URL: shows every checkpoint under it, complete or not. */
#include "cli/base/interrupt.h"
#include "cli/base/output.h"
#include "cli/base/stored.h"
#include "cli/base/text.h"
#include "cli/du/usage.h"
#include "cli/verbs.h"
#include "cli/verify/inventory.h"

#include <inttypes.h>
#include <pthread.h>
#include <string.h>

typedef struct listing {
    cli_session *session;
    size_t count;
    cJSON *array; /* NULL when the output is a table. */
} listing;

/* What an alert needs. It takes a scan of its own, which runs beside the listing. */
typedef struct health {
    cli_session session;
    usage_report report;
    ckpt_status status;
    cli_failure failure;
} health;

static const char *
state_name(uint64_t flags, bool is_readable)
{
    if ((flags & CKPT_CHECKPOINT_DAMAGED) != 0)
        return "damaged";
    if (!is_readable)
        return "unreadable";
    return (flags & CKPT_CHECKPOINT_COMPLETE) != 0 ? "complete" : "incomplete";
}

static void
print_row(const char *id, const char *age, const char *size, const char *state, const char *pointer)
{
    printf("%6s  %5s  %10s  %-10s  ", id, age, size, state);
    text_put_line(pointer, stdout);
}

static void
print_checkpoint(const ckpt_checkpoint_info *info, bool is_readable)
{
    short_text id = {"-"};

    if (info->id >= 0)
        snprintf(id.text, sizeof id.text, "%" PRId64, info->id);
    print_row(id.text, text_age(info->time_ms).text, text_size(info->bytes).text,
              state_name(info->flags, is_readable), info->pointer);
}

/* A listing cannot give the size of a Flink checkpoint, so read its `_metadata`. */
static ckpt_status
read_flink_info(cli_session *session, const ckpt_completed *completed, ckpt_checkpoint_info *info,
                bool *is_readable, cli_failure *failure)
{
    ckpt_status status = inventory_correct_info(session, completed, info, is_readable, failure);

    if (status != CKPT_NOT_FOUND)
        return status;
    info->flags &= ~(uint64_t)CKPT_CHECKPOINT_COMPLETE;
    return failure_dismiss(failure);
}

static ckpt_status
visit(void *context, const ckpt_checkpoint_info *listed, ckpt_completed *completed,
      cli_failure *failure)
{
    listing *found = context;
    ckpt_checkpoint_info info = *listed;
    bool is_readable = true;
    ckpt_status status = CKPT_OK;

    if ((info.flags & ~(uint64_t)CKPT_CHECKPOINT_SAVEPOINT) == CKPT_CHECKPOINT_COMPLETE)
        status = read_flink_info(found->session, completed, &info, &is_readable, failure);
    ckpt->completed->free(completed);
    if (status != CKPT_OK)
        return status;

    found->count++;
    if (output_is_json()) {
        cJSON *object = json_checkpoint(&info);
        bool is_built = cJSON_AddItemToArray(found->array, object) &&
                        json_add_text(object, "state", state_name(info.flags, is_readable));

        return is_built ? CKPT_OK : fail_no_memory(failure);
    }
    if (found->count == 1)
        print_row("ID", "AGE", "SIZE", "STATE", "POINTER");
    print_checkpoint(&info, is_readable);
    return ferror(stdout) ? output_flush(failure) : CKPT_OK;
}

static void *
measure_health(void *context)
{
    health *jobs = context;

    jobs->status = usage_measure(&jobs->session, jobs->session.command->operands[0],
                                 CKPT_USAGE_NO_UPLOADS, &jobs->report, &jobs->failure);
    return NULL;
}

/* The scan reads more than the listing does, so its failure leaves the list standing. */
static bool
add_health(cJSON *result, health *jobs)
{
    if (jobs->status != CKPT_OK) {
        fail(&jobs->failure, jobs->status, "the health of the jobs is not known");
        output_warning(&jobs->failure);
        return json_add_text(result, "jobs", NULL) && json_add_text(result, "obstacles", NULL);
    }

    cJSON *array = cJSON_AddArrayToObject(result, "jobs");
    bool is_built = array != NULL && usage_add_obstacles(result, &jobs->report);
    for (size_t i = 0; is_built && i < jobs->report.job_count; i++) {
        if (jobs->report.jobs[i].kind == CKPT_FOLDER_JOB)
            is_built = usage_add_health(json_add_entry(array), &jobs->report.jobs[i]);
    }
    return is_built;
}

static ckpt_status
print_json(cli_session *session, cli_failure *failure)
{
    health jobs = {.session = *session};
    pthread_t thread;
    int code = pthread_create(&thread, NULL, measure_health, &jobs);

    if (code != 0)
        return fail(failure, CKPT_NO_MEMORY, "cannot start a thread: %s", strerror(code));

    cJSON *result = cJSON_CreateObject();
    listing found = {session, .array = cJSON_AddArrayToObject(result, "checkpoints")};
    ckpt_status status =
        found.array != NULL
            ? stored_each_opened(session, session->command->operands[0], visit, &found, failure)
            : fail_no_memory(failure);

    pthread_join(thread, NULL);
    if (status == CKPT_OK)
        status = interrupt_check(failure);
    if (status == CKPT_OK)
        status = output_json(result, jobs.status != CKPT_NO_MEMORY && add_health(result, &jobs),
                             failure);
    else
        cJSON_Delete(result);
    usage_clear(&jobs.report);
    failure_clear(&jobs.failure);
    return status;
}

static ckpt_status
run(cli_session *session, cli_failure *failure)
{
    const char *url = session->command->operands[0];
    listing found = {.session = session};

    if (output_is_json())
        return print_json(session, failure);

    ckpt_status status = stored_each_opened(session, url, visit, &found, failure);
    if (status == CKPT_OK && found.count == 0)
        output_note("no checkpoints under '%s'", url);
    return status == CKPT_OK ? output_flush(failure) : status;
}

const cli_verb verb_ls = {
    .name = "ls",
    .operand_names = "URL",
    .operand_count = 1,
    .summary = "list jobs and their checkpoints",
    .description =
        "Lists the checkpoints of a job, or of every job under URL, by job and then id. An\n"
        "incomplete one is still being saved, or was left by a crash. --json also gives each "
        "job's\n"
        "newest sound checkpoint and its garbage, as 'ckpt du' does.\n",
    .examples = "  ckpt ls s3://bucket/job\n"
                "  ckpt ls s3://bucket --json\n",
    .default_options = session_survey_options,
    .run = run,
};
