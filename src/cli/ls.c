/* ckpt ls URL: shows every checkpoint under it, complete or not. */
#include "cli/base/output.h"
#include "cli/base/stored.h"
#include "cli/base/text.h"
#include "cli/du/usage.h"
#include "cli/verbs.h"
#include "cli/verify/inventory.h"

#include <inttypes.h>

typedef struct listing {
    cli_session *session;
    size_t count;
    cJSON *array; /* NULL when the output is a table. */
} listing;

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

/* Adds what an alert needs. That takes reading more than the list does, so a failure leaves the
 * list standing: `jobs` is then null. */
static ckpt_status
add_health(cli_session *session, const char *url, cJSON *result, cli_failure *failure)
{
    usage_report report;
    ckpt_status status = usage_measure(session, url, CKPT_USAGE_NO_UPLOADS, &report, failure);
    bool is_built = true;

    if (status == CKPT_OK) {
        cJSON *jobs = cJSON_AddArrayToObject(result, "jobs");

        is_built = jobs != NULL && usage_add_obstacles(result, &report);
        for (size_t i = 0; is_built && i < report.job_count; i++) {
            if (report.jobs[i].kind == CKPT_FOLDER_JOB)
                is_built = usage_add_health(json_add_entry(jobs), &report.jobs[i]);
        }
    } else if (status != CKPT_CANCELLED && status != CKPT_NO_MEMORY) {
        fail(failure, status, "the health of the jobs is not known");
        output_warning(failure);
        status = failure_dismiss(failure);
        is_built = json_add_text(result, "jobs", NULL) && json_add_text(result, "obstacles", NULL);
    }
    usage_clear(&report);
    return is_built ? status : fail_no_memory(failure);
}

static ckpt_status
run(cli_session *session, cli_failure *failure)
{
    const char *url = session->command->operands[0];
    cJSON *result = output_is_json() ? cJSON_CreateObject() : NULL;
    listing found = {session, .array = cJSON_AddArrayToObject(result, "checkpoints")};
    ckpt_status status = output_is_json() && found.array == NULL
                             ? fail_no_memory(failure)
                             : stored_each_opened(session, url, visit, &found, failure);

    if (status == CKPT_OK && output_is_json())
        status = add_health(session, url, result, failure);
    if (status != CKPT_OK) {
        cJSON_Delete(result);
        return status;
    }
    if (output_is_json())
        return output_json(result, true, failure);
    if (found.count == 0)
        output_note("no checkpoints under '%s'", url);
    return output_flush(failure);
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
    .run = run,
};
