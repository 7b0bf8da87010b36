/* ckpt rm POINTER: removes one checkpoint, unless its folder holds the state of another. */
#include "cli/base/abilities.h"
#include "cli/base/output.h"
#include "cli/base/stored.h"
#include "cli/base/text.h"
#include "cli/base/url.h"
#include "cli/flink/entropy.h"
#include "cli/verbs.h"
#include "cli/verify/inventory.h"

#include <stdlib.h>
#include <string.h>

typedef struct removal {
    char *pointer; /* Of the first checkpoint listed at the operand, or NULL. */
    uint64_t flags;
    size_t shared_count;
    uint64_t removed;
} removal;

static int
keep_first(void *context, const ckpt_checkpoint_info *info)
{
    *(removal *)context = (removal){.pointer = strdup(info->pointer), .flags = info->flags};
    return 1;
}

static bool
is_forced(const cli_session *session)
{
    return (session->command->flags & FLAG_FORCE) != 0;
}

/* Set *is_owner if the checkpoint at `pointer` references a file in `folder`. CKPT_CONFLICT if it
 * may, but cannot be read. */
static ckpt_status
try_owner(cli_session *session, const char *pointer, const char *folder, bool *is_owner,
          cli_failure *failure)
{
    ckpt_completed *completed = NULL;
    inventory found = {0};
    ckpt_status status = stored_resolve(session, pointer, &completed, failure);

    if (status == CKPT_OK)
        status = inventory_take(session, completed, &found, failure);
    for (size_t i = 0; status == CKPT_OK && i < found.file_count; i++)
        *is_owner |= url_below(found.files[i].object.url, folder) != NULL;
    inventory_clear(&found);
    ckpt->completed->free(completed);

    if (stored_is_unreadable(status) && !is_forced(session)) {
        failure_advise(failure, "remove that one first, or add --force");
        return fail(failure, CKPT_CONFLICT, "'%s' may, but cannot be read", pointer);
    }

    /* On disk, a guessed folder that we may not read is CKPT_IO, not CKPT_DENIED. */
    if (entropy_is_miss(status) || (status == CKPT_IO && url_is_local(pointer)) ||
        stored_is_unreadable(status))
        return failure_dismiss(failure);
    return status;
}

/* `folder` has no `_metadata`. *owner, for free(), is the pointer of a complete checkpoint whose
 * state entropy injection put there, or NULL. It costs one look-up for each segment of `folder`. */
static ckpt_status
find_owner(cli_session *session, const char *folder, char **owner, cli_failure *failure)
{
    const url_prefix whole = {folder, strlen(folder)};
    entropy_guess guess;

    *owner = NULL;
    for (size_t depth = 1; entropy_guess_at(whole, depth, &guess); depth++) {
        /* The bucket's name is never the random segment. */
        if (prefix_path_length(guess.base) < url_bucket_length(folder))
            break;

        char *pointer = entropy_remove(&guess);
        if (pointer == NULL)
            return fail_no_memory(failure);

        bool is_owner = false;
        ckpt_status status = try_owner(session, pointer, folder, &is_owner, failure);
        if (is_owner) {
            *owner = pointer;
            return CKPT_OK;
        }
        free(pointer);
        if (status != CKPT_OK)
            return status;
    }
    return CKPT_OK;
}

static ckpt_status
refuse_if_needed(cli_session *session, const char *folder, cli_failure *failure)
{
    char *owner;
    ckpt_status status = find_owner(session, folder, &owner, failure);

    if (status != CKPT_OK)
        return fail(failure, status, "checking whether a checkpoint needs '%s'", folder);
    if (owner == NULL)
        return CKPT_OK;
    fail(failure, CKPT_CONFLICT, "'%s' holds state of the complete checkpoint '%s'", folder, owner);
    failure_advise(failure, "remove that one first");
    free(owner);
    return CKPT_CONFLICT;
}

/* A job that is restored in CLAIM mode goes on using the shared files of its source. Those of a
 * native savepoint lie in its folder. Version 3 of `_metadata` does not give the kind. */
static bool
can_be_claimed(const inventory *found)
{
    const flink_metadata *metadata = &found->flink.metadata;

    for (size_t i = 0; i < found->piece_count; i++) {
        const state_piece *piece = &found->pieces[i];

        if (metadata->references[piece->index].is_shared && !piece->is_shared)
            return true;
    }
    return metadata->kind == FLINK_NATIVE_SAVEPOINT;
}

/* Nothing stored in the folder shows a claim, and the claiming job may be anywhere. */
static ckpt_status
refuse_claimable(const char *pointer, cli_failure *failure)
{
    failure_advise(failure, "Flink deletes what it has claimed; if no job was restored from it in "
                            "CLAIM mode, add --force");
    return fail(failure, CKPT_CONFLICT,
                "a Flink job may still use the files of '%s', as it does those of a native "
                "savepoint that it has claimed",
                pointer);
}

/* For a complete checkpoint with no manifest. One that is damaged can always be removed. */
static ckpt_status
examine_flink(cli_session *session, removal *work, cli_failure *failure)
{
    ckpt_completed *completed = NULL;
    inventory found = {0};
    ckpt_status status = stored_resolve(session, work->pointer, &completed, failure);

    if (status == CKPT_OK)
        status = inventory_take(session, completed, &found, failure);
    for (size_t i = 0; status == CKPT_OK && i < found.file_count; i++)
        work->shared_count += found.files[i].is_shared;

    bool is_savepoint = (work->flags & CKPT_CHECKPOINT_SAVEPOINT) != 0;
    bool is_claimable = status == CKPT_OK
                            ? found.flink.bytes != NULL && can_be_claimed(&found)
                            : is_savepoint && status != CKPT_DAMAGED && status != CKPT_NOT_FOUND;
    inventory_clear(&found);
    ckpt->completed->free(completed);
    if (is_forced(session) || !is_claimable)
        return failure_dismiss(failure);
    if (status != CKPT_OK && !stored_is_unreadable(status))
        return fail(failure, status, "checking whether '%s' is a native savepoint", work->pointer);
    failure_clear(failure);
    return refuse_claimable(work->pointer, failure);
}

static ckpt_status
examine(cli_session *session, removal *found, cli_failure *failure)
{
    ckpt_status status = ckpt->storage->list(session->storage, session->command->operands[0],
                                             keep_first, found, &session->call, &failure->cause);

    if (stored_is_unreadable(status))
        return failure_dismiss(failure);

    /* Only a folder with no manifest can be Flink's. */
    if (status != CKPT_OK || found->pointer == NULL ||
        (found->flags & CKPT_CHECKPOINT_MANIFEST) != 0)
        return status;
    if ((found->flags & CKPT_CHECKPOINT_COMPLETE) == 0)
        return refuse_if_needed(session, found->pointer, failure);
    return examine_flink(session, found, failure);
}

static ckpt_status
print_result(const removal *done, const char *operand, cli_failure *failure)
{
    const char *pointer = done->pointer != NULL ? done->pointer : operand;

    if (done->removed == 0)
        output_note("nothing to remove at '%s'", pointer);
    if (done->shared_count > 0)
        output_note("left its %zu shared file%s; 'ckpt gc' reclaims those that nothing references, "
                    "if the job has a newer checkpoint",
                    done->shared_count, text_plural(done->shared_count));
    if (!output_is_json())
        return CKPT_OK;

    cJSON *result = cJSON_CreateObject();
    bool is_built = json_add_text(result, "pointer", pointer) &&
                    json_add_integer(result, "objects_removed", done->removed);
    return output_json(result, is_built, failure);
}

static ckpt_status
run(cli_session *session, cli_failure *failure)
{
    const char *operand = session->command->operands[0];
    removal work = {0};
    ckpt_status status = examine(session, &work, failure);

    if (status == CKPT_OK)
        status = ckpt->storage->dispose(session->storage, operand, &session->call, &work.removed,
                                        &failure->cause);
    if (status == CKPT_OK && work.removed > 0 &&
        ability_is_lacking(session->storage, operand, "deletes_free_space"))
        output_note("the bucket is versioned: old versions still take the space until a lifecycle "
                    "rule expires them");
    if (status == CKPT_OK)
        status = print_result(&work, operand, failure);
    free(work.pointer);
    return status;
}

const cli_verb verb_rm = {
    .name = "rm",
    .operand_names = "POINTER",
    .operand_count = 1,
    .flags = FLAG_FORCE,
    .summary = "remove one checkpoint, complete or not",
    .description =
        "Removes a checkpoint with its unfinished uploads, whoever wrote it. A save that is still\n"
        "writing it will fail. It can be repeated: nothing there is success. A URL that is not a\n"
        "checkpoint's folder is refused.\n"
        "\n"
        "Shared state stays, for 'ckpt gc' to reclaim. A folder in which Flink's entropy "
        "injection\n"
        "put the state of a complete checkpoint is refused, as a conflict. So is a native\n"
        "savepoint of Flink's, without --force: a job that has claimed it still needs its files.\n",
    .examples = "  ckpt rm s3://bucket/job/chk-7\n"
                "  ckpt rm \"$(ckpt latest s3://bucket/job)\"\n",
    .run = run,
};
