/* Passes the paths in Flink's `_metadata` to the collector. */
#include "cli/gc/references.h"

#include "cli/base/stored.h"
#include "cli/base/url.h"
#include "cli/flink/checkpoint.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Report `url`, one of the places where the referenced file may be, and free it. */
static ckpt_status
add_place(ckpt_inquiry *inquiry, const flink_reference *reference, char *url, uint32_t flags)
{
    if (url == NULL)
        return CKPT_NO_MEMORY;
    if (reference->kind == FLINK_MERGING_FOLDER)
        flags |= CKPT_REFERENCE_FOLDER;

    ckpt_status status =
        inquiry->add(inquiry, url, reference->min_size, reference->max_size, flags);

    /* Spare a merged file's whole folder: tasks keep other files there open for later checkpoints,
     * and keyed state does not reference the folder itself. */
    if (status == CKPT_OK && reference->kind == FLINK_SEGMENT)
        status = inquiry->add(inquiry, url_cut_name(url), 0, 0, flags | CKPT_REFERENCE_FOLDER);
    free(url);
    return status;
}

/* In a copy of a tree, both the copy's file and the original are spared. */
static ckpt_status
add_reference(ckpt_inquiry *inquiry, const flink_checkpoint *checkpoint,
              const flink_reference *reference)
{
    char *url = flink_checkpoint_url(checkpoint, reference);
    bool has_moved =
        url != NULL && reference->kind != FLINK_RELATIVE_FILE && strcmp(url, reference->path) != 0;
    ckpt_status status = add_place(inquiry, reference, url, 0);
    char *relocated_url = NULL;

    if (status == CKPT_OK && has_moved)
        status = add_place(inquiry, reference, strdup(reference->path), CKPT_REFERENCE_OPTIONAL);
    if (status == CKPT_OK && !flink_checkpoint_relocated_url(checkpoint, reference, &relocated_url))
        status = CKPT_NO_MEMORY;
    return relocated_url != NULL
               ? add_place(inquiry, reference, relocated_url, CKPT_REFERENCE_OPTIONAL)
               : status;
}

static ckpt_status
spare_job(ckpt_inquiry *inquiry)
{
    char *url = strdup(inquiry->pointer);
    ckpt_status status = url != NULL
                             ? inquiry->add(inquiry, url_cut_name(url), 0, 0, CKPT_REFERENCE_FOLDER)
                             : CKPT_NO_MEMORY;

    free(url);
    return status;
}

/* The plugin takes any `chk-N` for a checkpoint, unless it references its own folder. */
static bool
is_renamed_savepoint(const flink_checkpoint *checkpoint)
{
    flink_kind kind = checkpoint->metadata.kind;

    return (kind == FLINK_CANONICAL_SAVEPOINT || kind == FLINK_NATIVE_SAVEPOINT) &&
           strncmp(strrchr(checkpoint->pointer, '/'), "/chk-", strlen("/chk-")) == 0;
}

ckpt_status
gc_give_references(cli_session *session, ckpt_inquiry *inquiry)
{
    cli_failure failure = {0};
    ckpt_completed *resolved = NULL;
    flink_checkpoint checkpoint = {0};
    ckpt_status status = inquiry->completed == NULL
                             ? stored_resolve(session, inquiry->pointer, &resolved, &failure)
                             : CKPT_OK;
    const ckpt_completed *completed = resolved != NULL ? resolved : inquiry->completed;

    if (status == CKPT_OK)
        status = flink_checkpoint_open(session, completed, &checkpoint, &failure);
    if (status == CKPT_OK && checkpoint.bytes == NULL)
        status = fail(&failure, CKPT_UNSUPPORTED, "it declared nothing, and is not Flink's");
    for (size_t i = 0; status == CKPT_OK && i < checkpoint.metadata.reference_count; i++)
        status = add_reference(inquiry, &checkpoint, &checkpoint.metadata.references[i]);
    if (status == CKPT_OK && flink_checkpoint_has_unseen_siblings(&checkpoint))
        status = spare_job(inquiry);
    if (status == CKPT_OK && is_renamed_savepoint(&checkpoint))
        status = inquiry->add(inquiry, inquiry->pointer, 0, 0, CKPT_REFERENCE_FOLDER);

    char *message = failure_message(&failure);
    snprintf(inquiry->message, sizeof inquiry->message, "%s", message != NULL ? message : "");
    free(message);
    failure_clear(&failure);
    flink_checkpoint_close(&checkpoint);
    ckpt->completed->free(resolved);

    /* CKPT_CONFLICT means that `_metadata` was replaced during the read. To the collector, the old
     * checkpoint has vanished. */
    return status == CKPT_CONFLICT ? CKPT_NOT_FOUND : status;
}
