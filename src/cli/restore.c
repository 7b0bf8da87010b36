/* ckpt restore JOB|POINTER DIR: has the plugin restore the tree, and says which it was. */
#include "cli/base/output.h"
#include "cli/base/progress.h"
#include "cli/base/stored.h"
#include "cli/flink/checkpoint.h"
#include "cli/verbs.h"

typedef struct restoring {
    json_meta meta; /* First, so that the context also serves json_take_meta(). */
    cli_session *session;
    progress_bar *bar;
    cJSON *skipped;
    bool lacks_memory;
    char pointer[CKPT_URL_SIZE]; /* The last that was tried. */
} restoring;

static void
follow(void *context, const ckpt_tree_progress *progress)
{
    restoring *state = context;

    if (progress->stage == CKPT_STAGE_FOUND)
        snprintf(state->pointer, sizeof state->pointer, "%s", progress->pointer);
    progress_follow(&state->bar, state->session->storage, progress);
}

static void
note_finding(void *context, const ckpt_finding *finding)
{
    restoring *state = context;

    if (finding->kind == CKPT_FOUND_DAMAGED)
        state->lacks_memory |= !output_skipped(state->skipped, finding);
    else if (finding->kind == CKPT_FOUND_SAVEPOINT)
        output_note("warning: passed over the newer savepoint '%s'", finding->url);
}

/* Give a better reason than "not written by 'ckpt save'", if there is one. */
static ckpt_status
explain_refusal(const restoring *state, cli_failure *failure)
{
    ckpt_completed *completed = NULL;
    flink_checkpoint flink = {0};
    cli_failure other = {0};
    ckpt_status status = stored_resolve(state->session, state->pointer, &completed, &other);

    if (status == CKPT_OK)
        status = flink_checkpoint_open(state->session, completed, &flink, &other);
    if (status == CKPT_OK && flink.bytes != NULL) {
        status = fail(&other, CKPT_UNSUPPORTED,
                      "it is a checkpoint of Apache Flink, not a saved folder");
        failure_advise(&other, "start a Flink job from it, or download it with 'ckpt cp'");
    } else if (status != CKPT_DAMAGED) {
        status = failure_dismiss(&other);
    }
    flink_checkpoint_close(&flink);
    ckpt->completed->free(completed);
    if (status == CKPT_OK)
        return CKPT_UNSUPPORTED;
    failure_clear(failure);
    *failure = other;
    return fail(failure, status, "restoring '%s'", state->pointer);
}

static ckpt_status
print_result(const restoring *state, const ckpt_checkpoint_info *info,
             const ckpt_tree_totals *totals, cli_failure *failure)
{
    if (!output_is_json())
        return output_checkpoint(info, failure);

    cJSON *object = json_checkpoint(info);
    bool is_built =
        json_add_integer(object, "files_fetched", totals->files - totals->reused_files) &&
        json_add_integer(object, "bytes_fetched", totals->bytes - totals->reused_bytes) &&
        json_add_integer(object, "files_kept", totals->reused_files) &&
        json_add_integer(object, "bytes_kept", totals->reused_bytes) &&
        json_add_integer(object, "files_removed", totals->removed_files) &&
        cJSON_AddItemReferenceToObject(object, "meta", state->meta.object) &&
        cJSON_AddItemReferenceToObject(object, "skipped", state->skipped) && !state->lacks_memory;
    return output_json(object, is_built, failure);
}

static ckpt_status
print_none(const char *url, cli_failure *failure)
{
    if (!output_is_json()) {
        output_note("'%s' has no checkpoint yet, so nothing is restored", url);
        return CKPT_OK;
    }

    cJSON *object = cJSON_CreateObject();
    return output_json(
        object, json_add_text(object, "pointer", NULL) && json_add_text(object, "meta", NULL),
        failure);
}

static ckpt_status
run(cli_session *session, cli_failure *failure)
{
    const cli_command *command = session->command;
    restoring state = {{cJSON_CreateObject()}, session, .skipped = cJSON_CreateArray()};
    const ckpt_restore_request request = {
        .size = sizeof request,
        .flags = ((command->flags & FLAG_DELTA) != 0 ? CKPT_RESTORE_DELTA : 0) |
                 ((command->flags & FLAG_SYNC) != 0 ? CKPT_RESTORE_SYNC : 0) |
                 ((command->flags & FLAG_SOUND) != 0 ? CKPT_RESTORE_SOUND : 0) |
                 ((command->flags & FLAG_IF_EXISTS) != 0 ? CKPT_RESTORE_IF_EXISTS : 0),
        .url = command->operands[0],
        .folder = command->operands[1],
        .only = command->only,
        .context = &state,
        .progress = follow,
        .report = note_finding,
        .take_meta = json_take_meta,
    };
    ckpt_tree_totals totals = {.size = sizeof totals};
    ckpt_completed *completed = NULL;
    ckpt_status status = ckpt->tree->restore(session->storage, &request, &session->call, &totals,
                                             &completed, &failure->cause);

    progress_stop(state.bar);
    if (status == CKPT_UNSUPPORTED && state.pointer[0] != '\0')
        status = explain_refusal(&state, failure);
    else if (status == CKPT_OK && completed == NULL)
        status = print_none(request.url, failure);
    else if (status == CKPT_OK && (status = print_result(&state, ckpt->completed->info(completed),
                                                         &totals, failure)) != CKPT_OK)
        failure_advise(failure, "the tree is restored all the same");
    ckpt->completed->free(completed);
    cJSON_Delete(state.meta.object);
    cJSON_Delete(state.skipped);
    return status;
}

const cli_verb verb_restore = {
    .name = "restore",
    .operand_names = "JOB|POINTER DIR",
    .operand_count = 2,
    .has_folder = true,
    .flags = FLAG_DELTA | FLAG_ONLY | FLAG_IF_EXISTS | FLAG_SOUND | FLAG_SYNC,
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
        "--only can be repeated. All that is said of DIR then holds for each DIR/PATH, and the\n"
        "rest of DIR is left alone. --if-exists still fails if the store cannot tell, as for a\n"
        "missing bucket, or if the job's checkpoints are damaged.\n"
        "\n"
        "A volume's own folders in DIR, such as lost+found, stay. Where modes or times cannot be\n"
        "set, the contents are restored with a warning.\n",
    .examples = "  ckpt restore s3://bucket/job ./state\n"
                "  ckpt restore s3://bucket/job ./state --delta\n"
                "  ckpt restore s3://bucket/job /data --delta --sound --if-exists\n"
                "  ckpt restore s3://bucket/job/chk-7 /mnt/volume --sync\n",
    .run = run,
};
