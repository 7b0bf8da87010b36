/* ckpt save DIR JOB: has the plugin commit the tree, and then applies --keep. */
#include "cli/base/interrupt.h"
#include "cli/base/keep.h"
#include "cli/base/output.h"
#include "cli/base/progress.h"
#include "cli/base/text.h"
#include "cli/verbs.h"

#include <stdlib.h>

enum { SETTLE_ATTEMPTS = 3 };

typedef struct saving {
    cli_session *session;
    progress_bar *bar;
    int64_t stage;
    char left_behind[CKPT_URL_SIZE];
    ckpt_completed *completed;
    ckpt_tree_totals totals;
    uint64_t bytes_sent;
    keep_result kept;
} saving;

/* Only an incremental or compressing save buffers large files. Otherwise the budget holds just
 * packs and the metadata's parts, and can be smaller. */
static const char *const *
default_options(unsigned flags)
{
    static const char *const unbuffered[] = {"memory_budget", "32MiB", NULL};

    return (flags & (FLAG_INCREMENTAL | FLAG_COMPRESS)) != 0 ? NULL : unbuffered;
}

/* ---- What to say if SIGTERM finds the save stuck --------------------------------------------- */

static void
expect_failure(ckpt_status status, const cli_failure *failure)
{
    char *message = failure_message(failure);

    interrupt_set_outcome(status, NULL, message);
    free(message);
}

static void
advise_removal(cli_failure *failure, const char *pointer)
{
    failure_advise(failure, "cleaning up did not finish, so run 'ckpt rm %s'", pointer);
}

/* `pointer` is NULL before the claim. */
static void
expect_interrupt(const char *pointer, bool is_committing)
{
    cli_failure failure = {0};

    if (is_committing)
        failure_advise(&failure, "its state was kept, and 'ckpt latest %s' tells if it is complete",
                       pointer);
    else if (pointer != NULL)
        advise_removal(&failure, pointer);
    expect_failure(is_committing
                       ? fail(&failure, CKPT_OUTCOME_UNKNOWN, "interrupted during the commit")
                       : fail(&failure, CKPT_CANCELLED, "interrupted"),
                   &failure);
    failure_clear(&failure);
}

static bool
add_result(cJSON *object, const saving *result)
{
    return json_add_integer(object, "bytes_sent", result->bytes_sent) &&
           json_add_integer(object, "files_reused", result->totals.reused_files) &&
           json_add_integer(object, "bytes_reused", result->totals.reused_bytes) &&
           json_add_integer(object, "bytes_unread", result->totals.unread_bytes) &&
           keep_add_json(object, &result->kept);
}

static void
expect_unfinished_retention(saving result)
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

static void
follow(void *context, const ckpt_tree_progress *progress)
{
    saving *state = context;

    if (progress->stage != state->stage)
        expect_interrupt(progress->pointer, progress->stage == CKPT_STAGE_COMMITTING);
    if (progress->stage == CKPT_STAGE_LEFT_BEHIND)
        snprintf(state->left_behind, sizeof state->left_behind, "%s", progress->pointer);
    state->stage = progress->stage;
    progress_follow(&state->bar, state->session->storage, progress);
}

static void
note_debris(void *context, const ckpt_finding *finding)
{
    keep_note_freed(&((saving *)context)->kept, finding);
}

static ckpt_status
save_tree(saving *state, cli_failure *failure)
{
    const cli_command *command = state->session->command;
    const ckpt_save_request request = {
        .size = sizeof request,
        .flags = ((command->flags & FLAG_INCREMENTAL) != 0 ? CKPT_SAVE_INCREMENTAL : 0) |
                 ((command->flags & FLAG_COMPRESS) != 0 ? CKPT_SAVE_COMPRESS : 0) |
                 ((command->flags & FLAG_ALLOW_EMPTY) != 0 ? CKPT_SAVE_ALLOW_EMPTY : 0) |
                 ((command->flags & FLAG_ID) != 0 ? CKPT_SAVE_WITH_ID : 0) |
                 ((command->flags & FLAG_KEEP) != 0 ? CKPT_SAVE_CLEAR_DEBRIS : 0),
        .folder = command->operands[0],
        .id = command->id,
        .meta = command->meta,
        .immutable = command->immutable,
        .context = state,
        .progress = follow,
        .report = note_debris,
    };
    ckpt_counters counters = {.size = sizeof counters};
    ckpt_call call = state->session->call;

    call.settle_attempts = SETTLE_ATTEMPTS;
    call.settle_cancel = interrupt_last_call()->cancel;

    ckpt_status status = ckpt->tree->save(state->session->storage, &request, &call, &state->totals,
                                          &state->completed, &failure->cause);
    progress_stop(state->bar);
    ckpt->storage->counters(state->session->storage, &counters);
    state->bytes_sent = counters.bytes_sent;

    /* The plugin's message says so too, but that of an interrupt is not shown. */
    if (status == CKPT_CANCELLED && state->stage == CKPT_STAGE_LEFT_BEHIND)
        advise_removal(failure, state->left_behind);
    return status;
}

static ckpt_status
finish(cli_session *session, saving *result, cli_failure *failure)
{
    const ckpt_checkpoint_info *info = ckpt->completed->info(result->completed);
    ckpt_status status;

    if ((session->command->flags & FLAG_KEEP) != 0) {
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
    saving state = {session, .totals.size = sizeof state.totals};

    expect_interrupt(NULL, false);

    ckpt_status status = save_tree(&state, failure);
    if (status == CKPT_OK)
        status = finish(session, &state, failure);
    if (status != CKPT_OK)
        expect_failure(status, failure);
    keep_result_free(&state.kept);
    ckpt->completed->free(state.completed);
    return status;
}

const cli_verb verb_save = {
    .name = "save",
    .operand_names = "DIR JOB",
    .operand_count = 2,
    .url_operand = 1,
    .has_folder = true,
    .flags = FLAG_ID | FLAG_INCREMENTAL | FLAG_IMMUTABLE | FLAG_COMPRESS | FLAG_META | FLAG_KEEP |
             FLAG_ALLOW_EMPTY,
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
        "the same SHA-256, under whatever name. Of a large file it sends only the chunks that\n"
        "have changed. Its files are stored in JOB/shared. After a failure or 'ckpt rm' they\n"
        "stay, until 'ckpt gc' or a save with --keep finds them unused.\n"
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
                "  ckpt save ./db s3://bucket/job --incremental --compress --meta offset=42\n"
                "  ckpt save ./state /var/checkpoints/job\n",
    .run = run,
};
