/* ckpt latest ROOT...: names the newest complete checkpoint, and what it passed over. */
#include "cli/base/newest.h"
#include "cli/base/output.h"
#include "cli/base/progress.h"
#include "cli/gc/references.h"
#include "cli/verbs.h"
#include "cli/verify/inventory.h"

#include <stdlib.h>
#include <string.h>

/* What the last search reported. */
typedef struct remarks {
    cli_session *session;
    cJSON *skipped;
    char *newer_savepoint;
    char *rival;
    bool has_memory;
} remarks;

static void
clear_remarks(remarks *found)
{
    cJSON_Delete(found->skipped);
    free(found->newer_savepoint);
    free(found->rival);
    *found = (remarks){.session = found->session, .has_memory = true};
}

static void
note_finding(void *context, const ckpt_finding *finding)
{
    remarks *found = context;

    if (finding->kind == CKPT_FOUND_DAMAGED) {
        found->has_memory &= output_skipped(found->skipped, finding);
    } else if (finding->kind == CKPT_FOUND_SAVEPOINT) {
        found->has_memory &= (found->newer_savepoint = strdup(finding->url)) != NULL;
        output_note("warning: passed over the newer savepoint '%s'; --savepoints counts it",
                    finding->url);
    } else if (finding->kind == CKPT_FOUND_RIVAL) {
        found->has_memory &= (found->rival = strdup(finding->url)) != NULL;
    }
}

static ckpt_status
give_references(void *context, ckpt_inquiry *inquiry)
{
    return gc_give_references(((remarks *)context)->session, inquiry);
}

static ckpt_status
find(cli_session *session, void *context, ckpt_completed **completed, cli_failure *failure)
{
    const cli_command *command = session->command;
    const ckpt_query query = {
        .size = sizeof query,
        .roots = command->operands,
        .root_count = command->operand_count,
        .flags = ((command->flags & FLAG_SAVEPOINTS) != 0 ? CKPT_QUERY_SAVEPOINTS : 0) |
                 ((command->flags & FLAG_SOUND) != 0 ? CKPT_QUERY_SOUND : 0),
        .context = context,
        .report = note_finding,
        .references = give_references,
    };
    remarks *found = context;

    clear_remarks(found);
    if ((found->skipped = cJSON_CreateArray()) == NULL)
        return fail_no_memory(failure);

    progress_bar *bar = progress_start(session->storage, PROGRESS_SCANNING, 0);
    ckpt_status status = ckpt->storage->find_latest(session->storage, &query, &session->call,
                                                    completed, &failure->cause);
    progress_stop(bar);
    return status;
}

static bool
add_remarks(cJSON *result, const remarks *found)
{
    return found->has_memory && json_add_text(result, "newer_savepoint", found->newer_savepoint) &&
           json_add_text(result, "rival", found->rival) &&
           cJSON_AddItemReferenceToObject(result, "skipped", found->skipped);
}

/* Adds null for another program's checkpoint, and for a tree whose start cannot be read. */
static ckpt_status
add_meta(cli_session *session, const ckpt_completed *completed, cJSON *result, cli_failure *failure)
{
    json_meta meta = {cJSON_CreateObject()};
    bool may_be_tree = (ckpt->completed->info(completed)->flags & CKPT_CHECKPOINT_DECLARED) != 0;
    ckpt_status status = may_be_tree ? ckpt->tree->describe(completed, json_take_meta, &meta,
                                                            &session->call, NULL, &failure->cause)
                                     : CKPT_UNSUPPORTED;

    if (status == CKPT_OK && cJSON_AddItemToObject(result, "meta", meta.object))
        return CKPT_OK;
    cJSON_Delete(meta.object);
    if (status == CKPT_DAMAGED) {
        fail(failure, status, "its metadata is not known");
        output_warning(failure);
    } else if (status != CKPT_UNSUPPORTED) {
        return status == CKPT_OK ? fail_no_memory(failure) : status;
    }
    failure_clear(failure);
    return json_add_text(result, "meta", NULL) ? CKPT_OK : fail_no_memory(failure);
}

static ckpt_status
print_checkpoint(cli_session *session, const ckpt_completed *completed, void *context,
                 cli_failure *failure)
{
    const remarks *found = context;
    ckpt_checkpoint_info info = *ckpt->completed->info(completed);
    bool is_readable;
    ckpt_status status = inventory_correct_info(session, completed, &info, &is_readable, failure);

    if (status != CKPT_OK)
        return status;
    if (!found->has_memory)
        return fail_no_memory(failure);
    if (found->rival != NULL)
        output_note("warning: another job may have committed after '%s': neither ids nor times "
                    "show that '%s' is older; name the job or the pointer to be sure",
                    info.pointer, found->rival);
    if ((info.flags & CKPT_CHECKPOINT_DAMAGED) != 0)
        output_note("warning: the _metadata of '%s' is damaged; 'ckpt verify' says why, and "
                    "--sound takes an older one",
                    info.pointer);
    if (!output_is_json())
        return output_checkpoint(&info, failure);

    cJSON *result = json_checkpoint(&info);
    bool is_savepoint = (info.flags & CKPT_CHECKPOINT_SAVEPOINT) != 0;
    if ((status = add_meta(session, completed, result, failure)) != CKPT_OK) {
        cJSON_Delete(result);
        return status;
    }
    return output_json(result,
                       cJSON_AddBoolToObject(result, "savepoint", is_savepoint) &&
                           add_remarks(result, found),
                       failure);
}

/* The search's failure is the one to report, whatever becomes of this. */
static void
print_none(const remarks *found)
{
    cli_failure unreported = {0};
    cJSON *result = cJSON_CreateObject();

    (void)output_json(result, json_add_text(result, "pointer", NULL) && add_remarks(result, found),
                      &unreported);
    failure_clear(&unreported);
}

static ckpt_status
run(cli_session *session, cli_failure *failure)
{
    remarks found = {.session = session};
    ckpt_status status = newest_find_and_use(session, find, print_checkpoint, &found, failure);

    if ((status == CKPT_NOT_FOUND || status == CKPT_DAMAGED) && output_is_json() &&
        (found.newer_savepoint != NULL || cJSON_GetArraySize(found.skipped) > 0))
        print_none(&found);
    clear_remarks(&found);
    return status;
}

const cli_verb verb_latest = {
    .name = "latest",
    .operand_names = "ROOT...",
    .operand_count = 1,
    .repeats_operand = true,
    .flags = FLAG_SAVEPOINTS | FLAG_SOUND,
    .summary = "print the pointer of the newest complete checkpoint",
    .description =
        "Prints the pointer of a job's highest complete checkpoint. Among several jobs or roots\n"
        "it takes the newest, and warns if that is in doubt. Without --savepoints it only warns\n"
        "of a newer savepoint. The exit status is 3 only when every root answered and has none.\n",
    .examples =
        "  ckpt latest s3://bucket/job\n"
        "  ckpt latest s3://bucket/checkpoints s3://bucket/savepoints --savepoints --sound\n",
    .default_options = session_survey_options,
    .run = run,
};
