/* Loads and parses Flink's `_metadata`, and turns its references into URLs. */
#include "cli/flink/checkpoint.h"

#include "cli/base/stored.h"
#include "cli/base/text.h"
#include "cli/base/url.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_METADATA_BYTES = 1 << 30 };

static ckpt_status
read_if_flink(const ckpt_call *call, ckpt_reader *reader, flink_checkpoint *checkpoint,
              cli_failure *failure)
{
    uint64_t size = ckpt->reader->length(reader);
    unsigned char magic[FLINK_MAGIC_SIZE];
    size_t count = 0;
    ckpt_status status =
        ckpt->reader->read(reader, magic, sizeof magic, call, &count, &failure->cause);

    if (status != CKPT_OK || !flink_has_magic(magic, count))
        return status;
    if (size > MAX_METADATA_BYTES)
        return fail(failure, CKPT_TOO_LARGE, "its _metadata passes the limit of 1 GiB");

    unsigned char *bytes = checkpoint->bytes = malloc(size);
    if (bytes == NULL)
        return fail_no_memory(failure);
    checkpoint->size = size;
    memcpy(bytes, magic, sizeof magic);
    return ckpt->reader->read(reader, bytes + sizeof magic, size - sizeof magic, call, &count,
                              &failure->cause);
}

static ckpt_status
parse(flink_checkpoint *checkpoint, cli_failure *failure)
{
    flink_error error;

    switch (
        flink_metadata_parse(checkpoint->bytes, checkpoint->size, &checkpoint->metadata, &error)) {
    case FLINK_OK:
        return CKPT_OK;
    case FLINK_DAMAGED:
        return fail(failure, CKPT_DAMAGED, "its _metadata is damaged: %s", error.message);
    case FLINK_UNSUPPORTED:
        return fail(failure, CKPT_UNSUPPORTED, "its _metadata cannot be read: %s", error.message);
    default:
        return fail_no_memory(failure);
    }
}

ckpt_status
flink_checkpoint_open(cli_session *session, const ckpt_completed *completed,
                      flink_checkpoint *checkpoint, cli_failure *failure)
{
    const ckpt_checkpoint_info *info = ckpt->completed->info(completed);
    ckpt_reader *reader;
    ckpt_status status = stored_open_metadata(session, completed, &reader, failure);

    *checkpoint = (flink_checkpoint){.pointer = info->pointer};
    if (status == CKPT_OK && ckpt->reader->length(reader) == 0 &&
        (info->flags & CKPT_CHECKPOINT_MANIFEST) == 0)
        status = fail(failure, CKPT_DAMAGED, "its _metadata is empty");
    if (status == CKPT_OK)
        status = read_if_flink(&session->call, reader, checkpoint, failure);
    ckpt->reader->close(reader);
    if (status != CKPT_OK || checkpoint->bytes == NULL)
        return status;

    status = parse(checkpoint, failure);
    if (status != CKPT_OK)
        return status;
    return flink_move_find(session, checkpoint->pointer, &checkpoint->metadata, &checkpoint->move,
                           failure);
}

void
flink_checkpoint_close(flink_checkpoint *checkpoint)
{
    flink_metadata_clear(&checkpoint->metadata);
    free(checkpoint->bytes);
    checkpoint->bytes = NULL;
}

char *
flink_checkpoint_url(const flink_checkpoint *checkpoint, const flink_reference *reference)
{
    bool is_inside;
    char *url;

    if (reference->kind == FLINK_RELATIVE_FILE)
        return asprintf(&url, "%s/%s", checkpoint->pointer, reference->path) < 0 ? NULL : url;
    if (checkpoint->move.to.url == NULL || url_same_kind(reference->path, checkpoint->pointer))
        return strdup(reference->path);
    return flink_move_apply(&checkpoint->move, reference->path, &is_inside);
}

bool
flink_checkpoint_relocated_url(const flink_checkpoint *checkpoint, const flink_reference *reference,
                               char **relocated_url)
{
    bool is_inside;

    *relocated_url = NULL;
    if (reference->kind == FLINK_RELATIVE_FILE || checkpoint->move.to.url == NULL ||
        !url_same_kind(reference->path, checkpoint->pointer))
        return true;

    char *url = flink_move_apply(&checkpoint->move, reference->path, &is_inside);
    if (url == NULL)
        return false;
    if (is_inside && url_compare(url, reference->path) != 0)
        *relocated_url = url;
    else
        free(url);
    return true;
}

static bool
is_numbered(url_prefix folder)
{
    size_t length;

    return text_starts_with(prefix_last_name(folder, &length), "chk-");
}

bool
flink_checkpoint_has_unseen_siblings(const flink_checkpoint *checkpoint)
{
    const flink_metadata *metadata = &checkpoint->metadata;

    if (!is_numbered((url_prefix){checkpoint->pointer, strlen(checkpoint->pointer)}))
        return false;

    /* Flink 1.3 to 1.10 all write format 2, but only from 1.5 is there a shared/ folder. */
    for (size_t i = 0; metadata->version == 2 && i < metadata->reference_count; i++) {
        const flink_reference *reference = &metadata->references[i];
        url_prefix folder = {reference->path, strlen(reference->path)};

        if (reference->is_shared && prefix_step_up(&folder) && is_numbered(folder))
            return true;
    }
    return metadata->version == 1;
}
