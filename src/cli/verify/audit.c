/* Checks that a checkpoint's files exist at the right size, and notices a plain copy of Flink's. */
#include "cli/verify/audit.h"

#include "cli/base/stored.h"
#include "cli/base/url.h"
#include "cli/verify/deep.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static ckpt_status
classify_file(audit *result, const state_file *file, cli_failure *failure)
{
    const object_lookup *object = &file->object;
    char reason[96];

    if (audit_has_right_size(file))
        return CKPT_OK;
    if (object->presence == OBJECT_MISSING)
        return audit_add(result, PROBLEM_MISSING, object->url, NULL, failure);
    if (object->presence != OBJECT_FOUND)
        return audit_add(result, PROBLEM_UNCHECKED, object->url, "ckpt cannot open such a URL",
                         failure);
    snprintf(reason, sizeof reason, "it has %" PRIu64 " bytes and should have %s%" PRIu64,
             object->size, file->max_size == UINT64_MAX ? "at least " : "",
             object->size < file->min_size ? file->min_size : file->max_size);
    return audit_add(result, PROBLEM_WRONG_SIZE, object->url, reason, failure);
}

static const flink_reference *
reference_to(const inventory *found, const state_file *file)
{
    return &found->flink.metadata.references[file->pieces[0].index];
}

static void
count_copied(audit *result, const state_file *file)
{
    result->copied_count++;
    result->old_url = reference_to(&result->found, file)->path;
}

/* Count the files that were copied with the tree but that Flink still reads at the old URL. A
 * relocated file must exist to count, since a tree under entropy injection also looks moved. */
static ckpt_status
find_copies(audit *result, cli_failure *failure)
{
    const inventory *found = &result->found;
    object_lookup *relocated = calloc(found->file_count + 1, sizeof *relocated);
    object_lookup **lookups = calloc(found->file_count + 1, sizeof(object_lookup *));
    bool has_memory = relocated != NULL && lookups != NULL;
    size_t count = 0;

    for (size_t i = 0; has_memory && i < found->file_count; i++) {
        const flink_reference *reference = reference_to(found, &found->files[i]);
        char *relocated_url;

        if (reference->kind != FLINK_RELATIVE_FILE &&
            !url_same_kind(reference->path, found->files[i].object.url))
            count_copied(result, &found->files[i]);
        has_memory = flink_checkpoint_relocated_url(&found->flink, reference, &relocated_url);
        relocated[i].url = relocated_url;
        if (relocated_url != NULL)
            lookups[count++] = &relocated[i];
    }

    ckpt_status status = has_memory ? lookup_objects(result->session, lookups, count, failure)
                                    : fail_no_memory(failure);
    for (size_t i = 0; relocated != NULL && i < found->file_count; i++) {
        if (relocated[i].presence == OBJECT_FOUND)
            count_copied(result, &found->files[i]);
        free((char *)relocated[i].url);
    }
    free(lookups);
    free(relocated);

    /* The checkpoint does not need the relocated files, so being denied them is no failure. */
    return status == CKPT_DENIED ? failure_dismiss(failure) : status;
}

static ckpt_status
check_files(audit *result, cli_failure *failure)
{
    inventory *found = &result->found;
    ckpt_status status = CKPT_OK;

    if (!found->is_known) {
        fail(failure, CKPT_UNSUPPORTED,
             "it is not Flink's, and no manifest declares its references");
        return audit_add_failure(result, PROBLEM_UNCHECKED, NULL, failure);
    }
    if (found->flink.move.to.url != NULL)
        status = find_copies(result, failure);
    if (status == CKPT_OK)
        status = inventory_look_up(result->session, found, true, failure);
    for (size_t i = 0; status == CKPT_OK && i < found->file_count; i++)
        status = classify_file(result, &found->files[i], failure);
    return status;
}

ckpt_status
audit_run(cli_session *session, const char *pointer, audit *result, cli_failure *failure)
{
    *result = (audit){.session = session, .pointer = pointer};

    ckpt_status status = stored_resolve(session, pointer, &result->completed, failure);
    if (status == CKPT_OK)
        status = inventory_take(session, result->completed, &result->found, failure);

    if (status == CKPT_DAMAGED) {
        status = audit_add_failure(result, PROBLEM_CORRUPT, NULL, failure);
    } else if (stored_is_unreadable(status)) {
        status = audit_add_failure(result, PROBLEM_UNCHECKED, NULL, failure);
    } else if (status == CKPT_OK) {
        status = check_files(result, failure);
        if (status == CKPT_OK && (session->command->flags & FLAG_DEEP) != 0)
            status = audit_read_all(result, failure);
        if (status == CKPT_OK && result->verdict == AUDIT_DAMAGED)
            status = stored_confirm(session, result->completed, failure);
    }
    if (status != CKPT_NOT_FOUND)
        return status;
    result->verdict = AUDIT_GONE;
    return failure_dismiss(failure);
}

void
audit_clear(audit *result)
{
    for (size_t i = 0; i < result->problem_count; i++) {
        free(result->problems[i].url);
        free(result->problems[i].reason);
    }
    free(result->problems);
    inventory_clear(&result->found);
    ckpt->completed->free(result->completed);
}
