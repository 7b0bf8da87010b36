/* ckpt save DIR JOB: claims a location, has the tree uploaded, and commits or cleans up. */
#include "cli/base/interrupt.h"
#include "cli/base/output.h"
#include "cli/base/progress.h"
#include "cli/base/stored.h"
#include "cli/base/text.h"
#include "cli/tree/emptiness.h"
#include "cli/tree/keep.h"
#include "cli/tree/upload.h"
#include "cli/verbs.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { SETTLE_ATTEMPTS = 3 };

typedef struct save_result {
    ckpt_completed *completed;
    upload_reuse reused;
    uint64_t bytes_sent;
    keep_result kept;
} save_result;

static bool
has_flag(const cli_session *session, cli_flag flag)
{
    return (session->command->flags & flag) != 0;
}

/* Only an incremental save buffers large files. Otherwise the budget holds just packs and the
 * metadata's parts, and can be smaller. */
static const char *const *
default_options(unsigned flags)
{
    static const char *const unbuffered[] = {"memory_budget", "32MiB", NULL};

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

/* Whether the id before ours has a complete checkpoint. An incremental save knows that from its
 * base; another spends one request. */
static bool
follows_finished_save(cli_session *session, const ckpt_location *location, const save_base *base)
{
    const char *pointer = ckpt->location->pointer(location);
    int64_t previous = ckpt->location->id(location) - 1;
    cli_failure failure = {0};
    ckpt_status status;
    uint64_t size;
    char *url;

    if (previous < 1)
        return true;
    if (has_flag(session, FLAG_INCREMENTAL))
        return base->completed != NULL && ckpt->completed->info(base->completed)->id >= previous;
    if (asprintf(&url, "%.*s/chk-%" PRId64 "/_metadata", (int)(strrchr(pointer, '/') - pointer),
                 pointer, previous) < 0)
        return true;
    status = stored_size(session, url, &size, &failure);
    failure_clear(&failure);
    free(url);
    return status != CKPT_NOT_FOUND;
}

/* ---- What to say if SIGTERM finds the save stuck --------------------------------------------- */

static void
expect_failure(ckpt_status status, const cli_failure *failure)
{
    char *message = failure_message(failure);

    interrupt_set_outcome(status, NULL, message);
    free(message);
}

/* `location` may be NULL. */
static void
expect_no_commit(const ckpt_location *location)
{
    cli_failure failure = {0};

    if (location != NULL)
        failure_advise(&failure, "cleaning up did not finish, so run 'ckpt rm %s'",
                       ckpt->location->pointer(location));
    expect_failure(fail(&failure, CKPT_CANCELLED, "interrupted"), &failure);
    failure_clear(&failure);
}

static void
advise_on_unknown_outcome(const ckpt_location *location, cli_failure *failure)
{
    failure_advise(failure, "its state was kept, and 'ckpt latest %s' tells if it is complete",
                   ckpt->location->pointer(location));
}

static void
expect_unknown_outcome(const ckpt_location *location)
{
    cli_failure failure = {0};

    advise_on_unknown_outcome(location, &failure);
    expect_failure(fail(&failure, CKPT_OUTCOME_UNKNOWN, "interrupted during the commit"), &failure);
    failure_clear(&failure);
}

static bool
add_result(cJSON *object, const save_result *result)
{
    return json_add_integer(object, "bytes_sent", result->bytes_sent) &&
           json_add_integer(object, "files_reused", result->reused.files) &&
           json_add_integer(object, "bytes_reused", result->reused.bytes) &&
           json_add_integer(object, "bytes_unread", result->reused.unread_bytes) &&
           keep_add_json(object, &result->kept);
}

static void
expect_unfinished_retention(save_result result)
{
    const ckpt_checkpoint_info *info = ckpt->completed->info(result.completed);
    char *line = NULL;
    size_t size;
    FILE *stream = open_memstream(&line, &size);

    result.kept.error = ckpt->error->status_name(CKPT_CANCELLED);
    if (stream != NULL && output_is_json()) {
        cJSON *object = json_checkpoint(info);

        (void)json_put(object, add_result(object, &result), "}\n", stream);
    } else if (stream != NULL) {
        text_put_line(info->pointer, stream);
    }
    if (stream != NULL)
        fclose(stream);
    interrupt_set_outcome(CKPT_OK, line, "the checkpoint is saved, but --keep did not finish");
    free(line);
}

/* ---- Saving ---------------------------------------------------------------------------------- */

static ckpt_status
commit(cli_session *session, const ckpt_location *location, ckpt_metadata *metadata,
       ckpt_completed **completed, cli_failure *failure)
{
    ckpt_call call = session->call;
    ckpt_status status;

    call.settle_attempts = SETTLE_ATTEMPTS;
    call.settle_cancel = interrupt_last_call()->cancel;
    expect_unknown_outcome(location);
    status = ckpt->metadata->finalize(metadata, &call, completed, &failure->cause);
    if (status != CKPT_OK && status != CKPT_OUTCOME_UNKNOWN)
        expect_no_commit(location);
    return status;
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
write_checkpoint(cli_session *session, tree_scan *scan, const save_base *base,
                 ckpt_location *location, save_result *result, cli_failure *failure)
{
    ckpt_counters counters = {.size = sizeof counters};
    progress_bar *bar = progress_start(session->storage, PROGRESS_SAVING, scan->total_bytes);
    ckpt_metadata *metadata = NULL;
    ckpt_status status = ckpt->location->metadata_stream(location, &metadata, &failure->cause);

    if (status == CKPT_OK)
        status =
            upload_tree(session, scan, base, location, metadata, bar, &result->reused, failure);
    if (status == CKPT_OK)
        status = scan_check_unchanged(scan, failure);
    if (status == CKPT_OK)
        status = commit(session, location, metadata, &result->completed, failure);
    if (status == CKPT_IO && failure->cause != NULL)
        report_changed_file(scan, failure);
    ckpt->metadata->close(metadata);
    progress_stop(bar);
    ckpt->storage->counters(session->storage, &counters);
    result->bytes_sent = counters.bytes_sent;
    return status;
}

static ckpt_status
fill_location(cli_session *session, tree_scan *scan, ckpt_location *location, save_result *result,
              cli_failure *failure)
{
    save_base base = {0};
    ckpt_status status = CKPT_OK;

    expect_no_commit(location);
    if (has_flag(session, FLAG_INCREMENTAL))
        status = base_open(session, &base, failure);

    /* Saves that keep being killed never reach their retention, so each clears up after the last.
     */
    if (status == CKPT_OK && has_flag(session, FLAG_KEEP) &&
        !follows_finished_save(session, location, &base))
        keep_clear_debris(session, &session->call, &result->kept);
    if (status == CKPT_OK)
        status = write_checkpoint(session, scan, &base, location, result, failure);
    base_close(&base);
    return status;
}

/* Remove what a failed save wrote, or tell the user what is left. */
static void
clean_up(cli_session *session, ckpt_location *location, ckpt_status status, save_result *result,
         cli_failure *failure)
{
    ckpt_error *error = NULL;

    if (status == CKPT_OUTCOME_UNKNOWN) {
        advise_on_unknown_outcome(location, failure);
        return;
    }
    status = ckpt->location->dispose_on_failure(location, interrupt_last_call(), &error);

    /* After CKPT_CONFLICT another writer owns the location, so do not advise removing it. */
    if (status != CKPT_OK && status != CKPT_CONFLICT)
        failure_advise(failure, "cleaning up failed too (%s), so run 'ckpt rm %s'",
                       ckpt->error->message(error), ckpt->location->pointer(location));
    ckpt->error->free(error);
    if (status == CKPT_OK && has_flag(session, FLAG_KEEP))
        keep_clear_debris(session, interrupt_last_call(), &result->kept);
}

static ckpt_status
finish(cli_session *session, save_result *result, cli_failure *failure)
{
    const ckpt_checkpoint_info *info = ckpt->completed->info(result->completed);
    ckpt_status status;

    if (has_flag(session, FLAG_KEEP)) {
        expect_unfinished_retention(*result);
        keep_newest(session, result->completed, &result->kept);
    }
    interrupt_set_outcome(CKPT_OK, NULL, NULL);
    if (output_is_json()) {
        cJSON *object = json_checkpoint(info);

        status = output_json(object, add_result(object, result), failure);
    } else {
        status = output_checkpoint(info, failure);
    }
    if (status != CKPT_OK)
        failure_advise(failure, "'%s' is saved all the same", info->pointer);
    return status;
}

static ckpt_status
run(cli_session *session, cli_failure *failure)
{
    const char *folder = session->command->operands[0];
    save_result result = {0};
    ckpt_location *location = NULL;
    ckpt_status status;
    tree_scan scan;

    expect_no_commit(NULL);

    /* Scanning comes first, so that a tree that cannot be saved uses up no id. */
    status = scan_tree(folder, session->command->operands[1], &scan, failure);
    if (status == CKPT_OK && !scan.has_content && !has_flag(session, FLAG_ALLOW_EMPTY))
        status = emptiness_check_latest(session, failure);
    if (status == CKPT_OK)
        status = claim(session, &location, failure);
    if (status == CKPT_OK)
        status = fill_location(session, &scan, location, &result, failure);

    if (status == CKPT_OK) {
        status = finish(session, &result, failure);
    } else {
        fail(failure, status, "saving '%s'", folder);
        if (location != NULL)
            clean_up(session, location, status, &result, failure);
    }
    if (status != CKPT_OK)
        expect_failure(status, failure);
    keep_result_free(&result.kept);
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
    .has_folder = true,
    .flags = FLAG_ID | FLAG_INCREMENTAL | FLAG_IMMUTABLE | FLAG_KEEP | FLAG_ALLOW_EMPTY,
    .default_options = default_options,
    .summary = "commit a folder as the job's next checkpoint",
    .description =
        "Commits the tree in DIR as a checkpoint of JOB, whole or not at all, and prints its\n"
        "pointer. Files, folders, symbolic and hard links, holes, permission bits and "
        "modification\n"
        "times are kept. A special file, or a file that changes meanwhile, fails the save. After\n"
        "a failure or Ctrl-C, what was uploaded is removed. A JOB inside DIR is left out,\n"
        "as are a volume's snapshots and an unreadable lost+found.\n"
        "\n"
        "A tree with no files, as of a volume that did not mount, is refused after one that had\n"
        "some, unless --allow-empty is given.\n"
        "\n"
        "--incremental reads every file, and refers to the latest checkpoint's copy of any with\n"
        "the same SHA-256, under whatever name. Its files are stored in JOB/shared. After a "
        "failure\n"
        "or 'ckpt rm' they stay, until 'ckpt gc' or a save with --keep finds them unused.\n"
        "\n"
        "--immutable promises that files of such names are never rewritten, as with RocksDB's\n"
        "SSTs. One that is surely the same file as in the last such save is reused unread. It\n"
        "needs --incremental, and can be repeated. A GLOB with a '/' matches the path from DIR.\n"
        "\n"
        "--keep acts after the commit. If it fails, the save still succeeds, with a warning. It\n"
        "counts only sound checkpoints, names the damaged ones, and says what it could not free.\n"
        "It also removes what failed or killed saves left.\n",
    .examples = "  ckpt save ./state s3://bucket/job\n"
                "  ckpt save ./state s3://bucket/job --id 42 -o part_size=16MiB\n"
                "  ckpt save ./state s3://bucket/job --incremental --keep 3\n"
                "  ckpt save ./db s3://bucket/job --incremental --immutable '*.sst'\n"
                "  ckpt save ./state /var/checkpoints/job\n",
    .run = run,
};
