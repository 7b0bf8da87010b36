/* ckpt restore JOB|POINTER DIR: finds the checkpoint, has it downloaded, and puts it in place. */
#include "cli/base/interrupt.h"
#include "cli/base/newest.h"
#include "cli/base/output.h"
#include "cli/flink/checkpoint.h"
#include "cli/tree/delta.h"
#include "cli/tree/staging.h"
#include "cli/verbs.h"

#include <sys/stat.h>

/* Give a better reason than "not written by 'ckpt save'", if there is one. */
static ckpt_status
explain_refusal(cli_session *session, const ckpt_completed *completed, cli_failure *failure)
{
    flink_checkpoint flink;
    cli_failure other = {0};
    ckpt_status status = flink_checkpoint_open(session, completed, &flink, &other);

    if (status == CKPT_DAMAGED) {
        failure_clear(failure);
        *failure = other;
        other = (cli_failure){0};
    } else if (status == CKPT_OK && flink.bytes != NULL) {
        failure_clear(failure);
        fail(failure, CKPT_UNSUPPORTED, "it is a checkpoint of Apache Flink, not a saved folder");
        failure_advise(failure, "start a Flink job from it, or download it with 'ckpt cp'");
    }
    flink_checkpoint_close(&flink);
    failure_clear(&other);
    return status == CKPT_DAMAGED ? status : CKPT_UNSUPPORTED;
}

static ckpt_status
open_staging(const cli_session *session, staging_folder *staging, cli_failure *failure)
{
    const char *target = session->command->operands[1];
    ckpt_status status = staging_open(target, staging, failure);

    return status == CKPT_OK ? status : fail(failure, status, "restoring into '%s'", target);
}

/* Drop what came from a checkpoint that has been removed, to make room for its successor. */
static ckpt_status
start_over(const cli_session *session, staging_folder *staging, cli_failure *failure)
{
    cli_failure other = {0};

    staging_close(staging);

    ckpt_status status = open_staging(session, staging, &other);
    if (status == CKPT_OK)
        return CKPT_NOT_FOUND;
    failure_clear(failure);
    *failure = other;
    return status;
}

static bool
wants_sync(const cli_session *session)
{
    return (session->command->flags & FLAG_SYNC) != 0;
}

static ckpt_status
print_result(const ckpt_checkpoint_info *info, const restore_result *result, cli_failure *failure)
{
    if (!output_is_json())
        return output_checkpoint(info, failure);

    cJSON *object = json_checkpoint(info);
    bool is_built = json_add_integer(object, "files_fetched", result->files_fetched) &&
                    json_add_integer(object, "bytes_fetched", result->bytes_fetched) &&
                    json_add_integer(object, "files_kept", result->files_kept) &&
                    json_add_integer(object, "bytes_kept", result->bytes_kept) &&
                    json_add_integer(object, "files_removed", result->files_removed);
    return output_json(object, is_built, failure);
}

static ckpt_status
report(cli_session *session, const ckpt_completed *completed, ckpt_status status,
       const restore_result *result, cli_failure *failure)
{
    const ckpt_checkpoint_info *info = ckpt->completed->info(completed);

    if (status == CKPT_UNSUPPORTED)
        status = explain_refusal(session, completed, failure);
    if (status != CKPT_OK)
        return fail(failure, status, "restoring '%s'", info->pointer);

    attributes_warn(&result->refusals);
    status = print_result(info, result, failure);
    if (status != CKPT_OK)
        failure_advise(failure, "the tree is restored all the same");
    return status;
}

static ckpt_status
restore_whole(cli_session *session, const ckpt_completed *completed, void *context,
              cli_failure *failure)
{
    staging_folder *staging = context;
    restore_result result = {0};
    ckpt_status status =
        download_tree(session, completed, staging->scratch.fd, NULL, &result, failure);

    if (status == CKPT_NOT_FOUND)
        status = start_over(session, staging, failure);
    if (status == CKPT_OK)
        status = interrupt_check(failure);
    if (status == CKPT_OK)
        status =
            staging_publish(staging, &result.root, &result.refusals, wants_sync(session), failure);
    return report(session, completed, status, &result, failure);
}

static ckpt_status
restore_delta(cli_session *session, const ckpt_completed *completed, void *target,
              cli_failure *failure)
{
    restore_result result = {0};
    ckpt_status status =
        delta_restore(session, completed, target, wants_sync(session), &result, failure);

    return report(session, completed, status, &result, failure);
}

static ckpt_status
run_whole(cli_session *session, cli_failure *failure)
{
    const char *url = session->command->operands[0];
    staging_folder staging;
    ckpt_status status = open_staging(session, &staging, failure);

    if (status == CKPT_OK)
        status = newest_use(session, url, NEWEST_OF_JOB, restore_whole, &staging, failure);
    staging_close(&staging);
    return status;
}

static ckpt_status
run_delta(cli_session *session, cli_failure *failure)
{
    const char *url = session->command->operands[0];
    const char *folder = session->command->operands[1];
    delta_target target;
    ckpt_status status = delta_open(folder, &target, failure);

    if (status != CKPT_OK)
        fail(failure, status, "restoring into '%s'", folder);
    else if (target.has_entries)
        status = newest_use(session, url, NEWEST_OF_JOB, restore_delta, &target, failure);
    else
        status = run_whole(session, failure);
    delta_close(&target);
    return status;
}

static ckpt_status
run(cli_session *session, cli_failure *failure)
{
    /* Entries get their stored modes last. Until then they must be private, and writable by us
     * whatever the caller's umask. */
    umask(077);

    return (session->command->flags & FLAG_DELTA) != 0 ? run_delta(session, failure)
                                                       : run_whole(session, failure);
}

const cli_verb verb_restore = {
    .name = "restore",
    .operand_names = "JOB|POINTER DIR",
    .operand_count = 2,
    .has_folder = true,
    .flags = FLAG_DELTA | FLAG_SYNC,
    .summary = "restore a checkpoint into a folder",
    .description =
        "Restores the job's latest checkpoint, or the one at POINTER, into DIR, which must be\n"
        "absent or empty, and prints its pointer. Every byte is checked. After a failure or\n"
        "Ctrl-C, DIR is as it was. If retention removes the job's latest meanwhile, it starts "
        "over\n"
        "with the newer one. A folder of jobs is refused.\n"
        "\n"
        "With --delta, DIR may hold an older tree. Its files are read and compared, those that\n"
        "differ are fetched, and ALL THAT THE CHECKPOINT LACKS IS REMOVED. A DIR that has files\n"
        "but shares no path with the checkpoint is refused. If it is interrupted, run it again.\n"
        "\n"
        "A volume's own folders in DIR, such as lost+found, stay. Where modes or times cannot be\n"
        "set, the contents are restored with a warning.\n",
    .examples = "  ckpt restore s3://bucket/job ./state\n"
                "  ckpt restore s3://bucket/job ./state --delta\n"
                "  ckpt restore s3://bucket/job/chk-7 /mnt/volume --sync\n",
    .run = run,
};
