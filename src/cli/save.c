/* ckpt save DIR JOB: claims a location, has the tree uploaded, and commits or cleans up. */
#include "cli/base/output.h"
#include "cli/base/progress.h"
#include "cli/tree/upload.h"
#include "cli/verbs.h"

/* Settling a commit and cleaning up go on after an interrupt, so they have no cancel token. The
 * `timeout` option bounds them, and a second Ctrl-C ends them. */
enum { SETTLE_ATTEMPTS = 3 };
static const ckpt_call uninterrupted = {.size = sizeof uninterrupted};

typedef struct save_result {
    ckpt_completed *completed;
    upload_reuse reused;
    uint64_t bytes_sent;
    uint64_t disposed;
    const char *retention_error; /* A status name, or NULL. */
} save_result;

/* Only an incremental save buffers files. Otherwise the budget holds just the metadata's parts, and
 * can be small. */
static const char *const *
default_options(unsigned flags)
{
    static const char *const unbuffered[] = {"memory_budget", "16MiB", NULL};

    return (flags & FLAG_INCREMENTAL) != 0 ? NULL : unbuffered;
}

static ckpt_status
claim(cli_session *session, ckpt_location **location, cli_failure *failure)
{
    const cli_command *command = session->command;
    ckpt_status status =
        ckpt->storage->initialize(session->storage, &session->call, &failure->cause);

    if (status != CKPT_OK)
        return status;
    if ((command->flags & FLAG_ID) != 0)
        return ckpt->storage->checkpoint_location(session->storage, command->id, &session->call,
                                                  location, &failure->cause);
    return ckpt->storage->next_location(session->storage, &session->call, location,
                                        &failure->cause);
}

static ckpt_status
commit(cli_session *session, ckpt_metadata *metadata, ckpt_completed **completed,
       cli_failure *failure)
{
    ckpt_call call = session->call;

    call.settle_attempts = SETTLE_ATTEMPTS;
    return ckpt->metadata->finalize(metadata, &call, completed, &failure->cause);
}

/* A file that shrinks during its upload fails with an I/O error. Report the change instead, as that
 * is the cause. */
static void
report_changed_file(tree_scan *scan, cli_failure *failure)
{
    cli_failure change = {0};

    if (scan_check_unchanged(scan, &change) != CKPT_OK) {
        failure_clear(failure);
        *failure = change;
    }
}

static ckpt_status
write_checkpoint(cli_session *session, tree_scan *scan, ckpt_location *location,
                 save_result *result, cli_failure *failure)
{
    ckpt_counters counters = {.size = sizeof counters};
    progress_bar *bar = progress_start(session->storage, PROGRESS_SAVING, scan->total_bytes);
    ckpt_metadata *metadata = NULL;
    ckpt_status status = ckpt->location->metadata_stream(location, &metadata, &failure->cause);

    if (status == CKPT_OK)
        status = upload_tree(session, scan, location, metadata, bar, &result->reused, failure);
    if (status == CKPT_OK)
        status = scan_check_unchanged(scan, failure);
    if (status == CKPT_OK)
        status = commit(session, metadata, &result->completed, failure);
    if (status == CKPT_IO && failure->cause != NULL)
        report_changed_file(scan, failure);
    ckpt->metadata->close(metadata);
    progress_stop(bar);
    ckpt->storage->counters(session->storage, &counters);
    result->bytes_sent = counters.bytes_sent;
    return status;
}

/* Remove what a failed save wrote, or tell the user what is left. */
static void
clean_up(ckpt_location *location, ckpt_status status, cli_failure *failure)
{
    const char *pointer = ckpt->location->pointer(location);
    ckpt_error *error = NULL;

    if (status == CKPT_OUTCOME_UNKNOWN) {
        failure_advise(failure, "its state was kept, and 'ckpt latest %s' tells if it is complete",
                       pointer);
        return;
    }
    status = ckpt->location->dispose_on_failure(location, &uninterrupted, &error);

    /* After CKPT_CONFLICT another writer owns the location, so do not advise removing it. */
    if (status != CKPT_OK && status != CKPT_CONFLICT)
        failure_advise(failure, "cleaning up failed too (%s), so run 'ckpt rm %s'",
                       ckpt->error->message(error), pointer);
    ckpt->error->free(error);
}

/* The checkpoint is committed, so a failure here is only a warning: a script that took it for a
 * failed save would save again, or give up on state that is safe. */
static void
retain(cli_session *session, save_result *result)
{
    cli_failure failure = {0};
    ckpt_status status =
        ckpt->completed->retain(result->completed, (uint64_t)session->command->keep, &session->call,
                                &result->disposed, &failure.cause);

    if (status != CKPT_OK) {
        fail(&failure, status, "'%s' is saved, but --keep did not finish",
             ckpt->completed->info(result->completed)->pointer);
        failure_advise(&failure, "the next save with --keep tries again");
        output_warning(&failure);
        result->retention_error = ckpt->error->status_name(status);
    }
    failure_clear(&failure);
}

static ckpt_status
print_result(const save_result *result, cli_failure *failure)
{
    const ckpt_checkpoint_info *info = ckpt->completed->info(result->completed);
    cJSON *object;
    bool is_built;

    if (!output_is_json())
        return output_checkpoint(info, failure);
    object = json_checkpoint(info);
    is_built = json_add_integer(object, "bytes_sent", result->bytes_sent) &&
               json_add_integer(object, "files_reused", result->reused.files) &&
               json_add_integer(object, "bytes_reused", result->reused.bytes) &&
               json_add_integer(object, "checkpoints_removed", result->disposed) &&
               json_add_text(object, "retention_error", result->retention_error);
    return output_json(object, is_built, failure);
}

static ckpt_status
run(cli_session *session, cli_failure *failure)
{
    const char *folder = session->command->operands[0];
    save_result result = {0};
    ckpt_location *location = NULL;
    tree_scan scan;

    /* Scanning comes first, so that a tree that cannot be saved uses up no id. */
    ckpt_status status = scan_tree(folder, &scan, failure);

    if (status == CKPT_OK)
        status = claim(session, &location, failure);
    if (status == CKPT_OK)
        status = write_checkpoint(session, &scan, location, &result, failure);

    if (status == CKPT_OK) {
        if ((session->command->flags & FLAG_KEEP) != 0)
            retain(session, &result);
        status = print_result(&result, failure);
        if (status != CKPT_OK)
            failure_advise(failure, "'%s' is saved all the same",
                           ckpt->location->pointer(location));
    } else {
        fail(failure, status, "saving '%s'", folder);
        if (location != NULL)
            clean_up(location, status, failure);
    }
    ckpt->completed->free(result.completed);
    ckpt->location->free(location);
    scan_close(&scan);
    return status;
}

const cli_verb verb_save = {
    .name = "save",
    .operand_names = "DIR JOB",
    .operand_count = 2,
    .url_operand = 1,
    .flags = FLAG_ID | FLAG_INCREMENTAL | FLAG_KEEP | FLAG_ALLOW_EMPTY,
    .default_options = default_options,
    .summary = "commit a folder as the job's next checkpoint",
    .description =
        "Commits the tree in DIR as a checkpoint of JOB, whole or not at all, and prints its\n"
        "pointer. Files, folders, symbolic links, permission bits and modification times are\n"
        "kept. A special file, or a file that changes meanwhile, fails the save. After a failure\n"
        "or Ctrl-C, what was uploaded is removed.\n"
        "\n"
        "--incremental reads every file, and refers to the latest checkpoint's copy of any with\n"
        "the same SHA-256, under whatever name. Its files are stored in JOB/shared. After a "
        "failure\n"
        "or 'ckpt rm' they stay, until 'ckpt gc' or a save with --keep finds them unused.\n"
        "\n"
        "--keep acts after the commit. If it fails, the save still succeeds, with a warning.\n",
    .examples = "  ckpt save ./state s3://bucket/job\n"
                "  ckpt save ./state s3://bucket/job --id 42 -o part_size=16MiB\n"
                "  ckpt save ./state s3://bucket/job --incremental --keep 3\n"
                "  ckpt save ./state /var/checkpoints/job\n",
    .run = run,
};
