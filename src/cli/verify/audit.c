/* Checks that a checkpoint's files exist at the right size, and notices a plain copy of Flink's. */
#include "cli/verify/audit.h"

#include "cli/base/stored.h"
#include "cli/base/url.h"
#include "cli/verify/deep.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static ckpt_status
add_archived(audit *result, const char *url, cli_failure *failure)
{
    return audit_add(result, PROBLEM_ARCHIVED, url,
                     "it is in an archive storage class, such as GLACIER or DEEP_ARCHIVE, and "
                     "cannot be read until it is restored from there",
                     failure);
}

static ckpt_status
classify_file(audit *result, const state_file *file, cli_failure *failure)
{
    const object_lookup *object = &file->object;
    char reason[96];

    if (object->is_archived)
        return add_archived(result, object->url, failure);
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

    ckpt_status status = has_memory ? lookup_objects(result->session, result->memo, lookups, count,
                                                     LOOKUP_SIZES, failure)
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

/* State never changes after its commit, so a later time means an overwrite or a plain copy. Only
 * reading can tell which. The mark also holds for later checkpoints that inherited the object. */
static ckpt_status
mark_modified(audit *result, cli_failure *failure)
{
    char url[CKPT_URL_SIZE + sizeof "/_metadata"];
    object_lookup metadata = {.url = url};

    snprintf(url, sizeof url, "%s/_metadata", result->pointer);

    ckpt_status status = lookup_objects(result->session, result->memo,
                                        &(object_lookup *){&metadata}, 1, LOOKUP_TIMES, failure);
    if (status == CKPT_OK && metadata.is_archived) {
        result->is_metadata_archived = true;
        status = add_archived(result, url, failure);
    }
    for (size_t i = 0; status == CKPT_OK && i < result->found.file_count; i++) {
        object_lookup *object = &result->found.files[i].object;

        if (object->time_ms <= metadata.time_ms)
            continue;
        object->is_modified = true;
        if (!memo_note_object(result->memo, object))
            status = fail_no_memory(failure);
    }
    return status;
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
        status = inventory_look_up(result->session, result->memo, found, true, failure);
    for (size_t i = 0; status == CKPT_OK && i < found->file_count; i++)
        status = classify_file(result, &found->files[i], failure);
    if (status == CKPT_OK && (found->info.flags & CKPT_CHECKPOINT_DECLARED) != 0)
        status = mark_modified(result, failure);
    return status;
}

ckpt_status
audit_run(cli_session *session, verify_memo *memo, const char *pointer, audit *result,
          cli_failure *failure)
{
    return audit_run_opened(session, memo, pointer, NULL, result, failure);
}

ckpt_status
audit_run_opened(cli_session *session, verify_memo *memo, const char *pointer,
                 ckpt_completed *completed, audit *result, cli_failure *failure)
{
    *result = (audit){.session = session, .memo = memo, .pointer = pointer, .completed = completed};

    ckpt_status status =
        completed == NULL ? stored_resolve(session, pointer, &result->completed, failure) : CKPT_OK;
    if (status == CKPT_OK)
        status = inventory_take(session, result->completed, &result->found, failure);

    if (status == CKPT_DAMAGED) {
        status = audit_add_failure(result, PROBLEM_CORRUPT, NULL, failure);
    } else if (stored_is_unreadable(status)) {
        status = audit_add_failure(result, PROBLEM_UNCHECKED, NULL, failure);
    } else if (status == CKPT_OK) {
        status = check_files(result, failure);
        if (status == CKPT_OK)
            status = audit_read(result, (session->command->flags & FLAG_DEEP) != 0, failure);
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
