#include "objects/output.h"

#include "base/digest.h"
#include "storage/conditions.h"
#include "store/url.h"
#include "transfer/splice.h"

#include <stdlib.h>
#include <string.h>

ckpt_status
ckpt_output_create(ckpt_storage *storage, const char *url, uint32_t flags, ckpt_output **output,
                   ckpt_error **error)
{
    ckpt_output *made = calloc(1, sizeof *made);
    bool is_resumable = flags & CKPT_OBJECT_RESUMABLE;

    if (!made || !(made->url = strdup(url))) {
        free(made);
        return ckpt_no_memory(error);
    }
    made->storage = ckpt_storage_retain(storage);
    made->added.pool = storage->store->pool;

    const ckpt_upload_plan plan = {
        .url = made->url,
        .needs_commit = true,
        .if_absent = flags & (CKPT_OBJECT_EXCLUSIVE | CKPT_OBJECT_UNIQUE),
        .is_unique = !(flags & CKPT_OBJECT_EXCLUSIVE),
        .is_resumable = is_resumable,
    };
    ckpt_writer_init(&made->writer, &storage->uploader, &plan, 0);

    /* Whoever adopts an upload may change any byte that the label would cover. */
    made->writer.sums = is_resumable || !ckpt_store_traits(url).remote ? NULL : &made->sums;
    ckpt_status status =
        made->writer.sums ? ckpt_random_hex(made->sums.id, CKPT_SUMS_ID_DIGITS, error) : CKPT_OK;
    if (status == CKPT_OK)
        *output = made;
    else
        ckpt_output_close(made);
    return status;
}

typedef struct {
    ckpt_writer *writer;
    const ckpt_deadline *deadline;
} feeding;

static ckpt_status
feed_writer(void *context, uint64_t position, const void *data, size_t size, ckpt_error **error)
{
    const feeding *feed = context;

    (void)position, (void)error;
    return ckpt_writer_write(feed->writer, data, size, feed->deadline, NULL);
}

/* MinIO ignores If-Match for a missing key, and would bring a deleted object back. With
 * single_writer no If-Match is sent at all. */
static void
check_still_there(ckpt_output *output, const ckpt_deadline *deadline)
{
    ckpt_op op = {.kind = CKPT_OP_STAT, .url = output->url};

    if (ckpt_store_run(output->storage->store, &op, deadline, &output->writer.error) == CKPT_OK &&
        output->storage->options.single_writer && strcmp(op.object.etag, output->etag) != 0)
        ckpt_error_set(&output->writer.error, CKPT_CONFLICT, "another writer has replaced %s",
                       output->url);
    ckpt_op_clear(&op);
}

/* Starts the next upload with the published bytes, and those added since. */
static ckpt_status
reopen(ckpt_output *output, const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_writer *writer = &output->writer;
    const ckpt_source published = {.url = output->url, .length = output->published_bytes};
    ckpt_sums *sums = writer->sums;
    ckpt_part kept;
    bool has_kept = ckpt_upload_take_bytes(writer->upload, &kept);

    ckpt_text_copy(output->etag, sizeof output->etag, ckpt_upload_etag(writer->upload));
    ckpt_writer_clear(writer);
    ckpt_writer_init(
        writer, &output->storage->uploader,
        &(ckpt_upload_plan){.url = output->url, .needs_commit = true, .if_match = output->etag}, 0);
    writer->sums = sums;
    output->state = CKPT_OUTPUT_WRITING;
    if (has_kept || output->storage->options.single_writer)
        check_still_there(output, deadline);
    if (has_kept) {
        writer->part = kept;
        writer->position = kept.length;
    } else if (!writer->error) {
        ckpt_splice_start(writer, &published, output->etag, deadline, NULL);
    }
    if (writer->error && writer->error->status == CKPT_NOT_FOUND)
        ckpt_error_wrap(&writer->error, CKPT_CONFLICT, "what was published has been removed");
    if (!writer->error)
        ckpt_spool_visit(&output->added, 0, output->added.length, feed_writer,
                         &(feeding){writer, deadline}, &writer->error);
    ckpt_spool_clear(&output->added);
    return ckpt_writer_result(writer, error);
}

static ckpt_status
prepare_write(ckpt_output *output, const ckpt_deadline *deadline, ckpt_error **error)
{
    if (output->state == CKPT_OUTPUT_FINISHED)
        return ckpt_fail(error, CKPT_INVALID, "%s is finished", output->url);
    if (output->state == CKPT_OUTPUT_PUBLISHED || output->state == CKPT_OUTPUT_ADDING)
        return reopen(output, deadline, error);
    if (output->state == CKPT_OUTPUT_PUBLISHING && output->publish_status == CKPT_OK)
        return ckpt_fail(error, CKPT_INVALID, "the last part of %s has been exported", output->url);
    if (output->publish_status != CKPT_OK && !output->writer.error)
        return ckpt_fail(error, CKPT_INVALID, "a sync of %s has failed; repeat it first",
                         output->url);
    return ckpt_writer_result(&output->writer, error);
}

/* A copy in the store would begin the upload at once, and so fix its label before the new bytes. */
static bool
can_hold_back(const ckpt_output *output, size_t size)
{
    return (output->state == CKPT_OUTPUT_PUBLISHED || output->state == CKPT_OUTPUT_ADDING) &&
           output->writer.sums && output->sums.length == ckpt_output_position(output) &&
           output->published_bytes >= CKPT_SMALLEST_PART &&
           output->added.length + size <= output->storage->options.memory_budget_bytes / 2;
}

ckpt_status
ckpt_output_write(ckpt_output *output, const void *data, size_t size, const ckpt_deadline *deadline,
                  ckpt_error **error)
{
    ckpt_status status;

    /* An empty write must not have a published object uploaded again. */
    if (size == 0 && output->state == CKPT_OUTPUT_PUBLISHED)
        return CKPT_OK;
    if (can_hold_back(output, size)) {
        output->state = CKPT_OUTPUT_ADDING;
        ckpt_sums_add(&output->sums, data, size);
        if (ckpt_spool_append(&output->added, data, size, deadline, &output->writer.error) !=
            CKPT_OK)
            output->state = CKPT_OUTPUT_WRITING;
        return ckpt_writer_result(&output->writer, error);
    }
    status = prepare_write(output, deadline, error);
    return status == CKPT_OK ? ckpt_writer_write(&output->writer, data, size, deadline, error)
                             : status;
}

ckpt_status
ckpt_output_write_file(ckpt_output *output, int fd, uint64_t offset, uint64_t length,
                       const ckpt_deadline *deadline, ckpt_error **error)
{
    if (length == 0 && output->state == CKPT_OUTPUT_PUBLISHED)
        return CKPT_OK;

    ckpt_status status = prepare_write(output, deadline, error);
    return status == CKPT_OK
               ? ckpt_writer_write_file(&output->writer, fd, offset, length, deadline, error)
               : status;
}

uint64_t
ckpt_output_position(const ckpt_output *output)
{
    return ckpt_max(output->writer.position, output->published_bytes) + output->added.length;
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

    writer->plan.keeps_bytes = !last;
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

    if (output->state == CKPT_OUTPUT_ADDING)
        status = reopen(output, deadline, error);
    if (status == CKPT_OK && output->state == CKPT_OUTPUT_WRITING)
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
    ckpt_spool_clear(&output->added);
    ckpt_arena_clear(&output->exported.strings);
    free(output->tail_url);
    free(output->url);
    ckpt_storage_release(output->storage);
    free(output);
}
