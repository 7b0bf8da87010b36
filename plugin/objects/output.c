#include "objects/output.h"

#include "storage/conditions.h"
#include "store/url.h"
#include "transfer/splice.h"

#include <stdlib.h>
#include <string.h>

ckpt_status
ckpt_output_create(ckpt_storage *storage, const char *url, bool exclusive, ckpt_output **output,
                   ckpt_error **error)
{
    ckpt_output *made = calloc(1, sizeof *made);

    if (!made || !(made->url = strdup(url))) {
        free(made);
        return ckpt_no_memory(error);
    }
    made->storage = ckpt_storage_retain(storage);
    ckpt_writer_init(
        &made->writer, &storage->uploader,
        &(ckpt_upload_plan){.url = made->url, .needs_commit = true, .if_absent = exclusive}, 0);
    *output = made;
    return CKPT_OK;
}

static ckpt_status
reopen(ckpt_output *output, const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_writer *writer = &output->writer;
    const ckpt_source published = {.url = output->url, .length = output->published_bytes};

    ckpt_text_copy(output->etag, sizeof output->etag, ckpt_upload_etag(writer->upload));
    ckpt_writer_clear(writer);
    ckpt_writer_init(
        writer, &output->storage->uploader,
        &(ckpt_upload_plan){.url = output->url, .needs_commit = true, .if_match = output->etag}, 0);
    output->state = CKPT_OUTPUT_WRITING;
    if (ckpt_splice_start(writer, &published, output->etag, deadline, NULL) == CKPT_NOT_FOUND)
        ckpt_error_wrap(&writer->error, CKPT_CONFLICT, "what was published has been removed");
    return ckpt_writer_result(writer, error);
}

ckpt_status
ckpt_output_prepare_write(ckpt_output *output, const ckpt_deadline *deadline, ckpt_error **error)
{
    if (output->state == CKPT_OUTPUT_FINISHED)
        return ckpt_fail(error, CKPT_INVALID, "%s is finished", output->url);
    if (output->state == CKPT_OUTPUT_PUBLISHED)
        return reopen(output, deadline, error);
    if (output->publish_status != CKPT_OK && !output->writer.error)
        return ckpt_fail(error, CKPT_INVALID, "a sync of %s has failed; repeat it first",
                         output->url);
    return ckpt_writer_result(&output->writer, error);
}

/* Makes the first upload conditional on what is stored now, even though it may overwrite anything.
 * Otherwise a delayed duplicate of it could replace a later version. */
static ckpt_status
require_current_etag(ckpt_output *output, const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_upload_plan *plan = &output->writer.plan;
    ckpt_op op = {.kind = CKPT_OP_STAT, .url = output->url};
    ckpt_status status = ckpt_store_run_all(output->storage->store, &op, 1, deadline, error);

    if (status == CKPT_OK) {
        memcpy(output->etag, op.object.etag, sizeof output->etag);
        plan->if_absent = op.error != NULL;
        plan->if_match = op.error ? NULL : output->etag;
    }
    ckpt_op_clear(&op);
    return status;
}

static ckpt_status
end_writing(ckpt_output *output, bool last, const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_writer *writer = &output->writer;
    ckpt_status status = ckpt_writer_result(writer, error);

    if (status == CKPT_OK && writer->plan.if_absent) {
        char *folder = ckpt_url_parent(output->url);
        status = folder ? ckpt_storage_probe_conditions(output->storage, folder,
                                                        CKPT_HAS_IF_NONE_MATCH, deadline, error)
                        : ckpt_no_memory(error);
        free(folder);
    } else if (status == CKPT_OK && !last && !writer->plan.if_match && !writer->upload) {
        status = require_current_etag(output, deadline, error);
    }
    if (status == CKPT_OK && (status = ckpt_writer_end(writer, error)) == CKPT_OK)
        output->state = CKPT_OUTPUT_PUBLISHING;
    return status;
}

ckpt_status
ckpt_output_publish(ckpt_output *output, bool last, const ckpt_deadline *deadline,
                    ckpt_error **error)
{
    ckpt_status status = CKPT_OK;

    if (output->state == CKPT_OUTPUT_WRITING)
        status = end_writing(output, last, deadline, error);
    if (status == CKPT_OK && output->state == CKPT_OUTPUT_PUBLISHING)
        status = ckpt_upload_commit(output->writer.upload, NULL, deadline, error);
    if (status == CKPT_OK && output->state != CKPT_OUTPUT_FINISHED)
        output->state = last ? CKPT_OUTPUT_FINISHED : CKPT_OUTPUT_PUBLISHED;
    if (status == CKPT_OK)
        output->published_bytes = output->writer.position;
    output->publish_status = status;
    return status;
}

void
ckpt_output_close(ckpt_output *output)
{
    ckpt_writer_clear(&output->writer);
    free(output->url);
    ckpt_storage_release(output->storage);
    free(output);
}
