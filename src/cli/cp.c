/* ckpt cp JOB|POINTER URL: copies one checkpoint. */
#include "cli/base/newest.h"
#include "cli/base/output.h"
#include "cli/mirror/copy.h"
#include "cli/verbs.h"
#include "cli/verify/inventory.h"

static ckpt_status
print_result(cli_session *target, const ckpt_completed *source, const ckpt_completed *copy,
             cli_failure *failure)
{
    ckpt_counters counters = {.size = sizeof counters};
    ckpt_checkpoint_info info = *ckpt->completed->info(copy);
    bool is_readable;

    if (!output_is_json())
        return output_checkpoint(&info, failure);
    ckpt->storage->counters(target->storage, &counters);

    ckpt_status status = inventory_correct_info(target, copy, &info, &is_readable, failure);
    if (status != CKPT_OK)
        return status;

    cJSON *result = json_checkpoint(&info);
    bool is_built =
        cJSON_AddStringToObject(result, "source", ckpt->completed->info(source)->pointer) &&
        json_add_integer(result, "bytes_copied", counters.bytes_copied) &&
        json_add_integer(result, "bytes_sent", counters.bytes_sent);
    return output_json(result, is_built, failure);
}

static ckpt_status
copy_and_print(cli_session *session, const ckpt_completed *source, void *target,
               cli_failure *failure)
{
    ckpt_completed *copy = NULL;
    ckpt_status status =
        copy_checkpoint(session, target, source, session->command->operands[1], &copy, failure);

    if (status != CKPT_OK)
        fail(failure, status, "copying '%s'", ckpt->completed->info(source)->pointer);
    if (status == CKPT_CANCELLED || status == CKPT_TIMED_OUT || status == CKPT_OUTCOME_UNKNOWN)
        failure_advise(failure, "run it again to finish the copy");
    if (status == CKPT_OK && (status = print_result(target, source, copy, failure)) != CKPT_OK)
        failure_advise(failure, "'%s' is complete all the same",
                       ckpt->completed->info(copy)->pointer);
    ckpt->completed->free(copy);
    return status;
}

static ckpt_status
run(cli_session *session, cli_failure *failure)
{
    const cli_command *command = session->command;

    if ((command->flags & FLAG_DEEP) != 0 && (command->flags & FLAG_SHALLOW) != 0)
        return fail(failure, CKPT_INVALID, "--deep and --shallow exclude each other");
    if (command->target_options == NULL)
        return newest_use(session, command->operands[0], NEWEST_OF_JOB, copy_and_print, session,
                          failure);

    cli_session target;
    ckpt_status status = session_open_target(session, &target, failure);
    if (status == CKPT_OK)
        status = newest_use(session, command->operands[0], NEWEST_OF_JOB, copy_and_print, &target,
                            failure);
    ckpt->storage->close(target.storage);
    return status;
}

const cli_verb verb_cp = {
    .name = "cp",
    .operand_names = "JOB|POINTER URL",
    .operand_count = 2,
    .url_operand = 1, /* An epoch is the target job's. */
    .flags = FLAG_DEEP | FLAG_SHALLOW | FLAG_TARGET_OPTION,
    .summary = "make a self-contained copy of a checkpoint",
    .description =
        "Copies the checkpoint at POINTER, or the job's latest, with all the state that it needs,\n"
        "and prints the copy's pointer. The paths in a checkpoint of Flink's are rewritten.\n"
        "\n"
        "URL is a job's folder, in which the copy is chk-<id> or has the savepoint's name. A URL\n"
        "that is itself named like a checkpoint or a savepoint is the copy's own folder.\n"
        "\n"
        "_metadata is written last. An interrupted copy can be run again, and goes on where it\n"
        "stopped. Another checkpoint at the target is left alone, as a conflict.\n"
        "\n"
        "All state is read and checked, as --deep says. With --shallow, objects that S3 copies by\n"
        "itself have only their size checked. So have Flink's files, which have no checksums.\n"
        "\n"
        "With --target-option, URL may be on another server or in another account, as for\n"
        "'ckpt mirror'. What it lacks then passes through this process, and is checked on the "
        "way.\n",
    .examples = "  ckpt cp s3://bucket/job s3://backup/job\n"
                "  ckpt cp s3://bucket/job/chk-7 s3://bucket/new-job/chk-1\n"
                "  ckpt cp s3://bucket/job s3://backup/job --target-option profile=backup\n"
                "  ckpt cp s3://bucket/savepoints/savepoint-3f9a1c-0123456789ab ./savepoints\n",
    .run = run,
};
