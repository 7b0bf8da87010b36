#include "objects/resumable.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The bytes stay in the writer too, and become the start of its next part. */
static ckpt_status
store_tail(ckpt_writer *writer, const char *url, const ckpt_deadline *deadline, ckpt_error **error)
{
    const ckpt_part *part = &writer->part;
    char label[CKPT_SUMS_LABEL_SIZE];
    ckpt_sums sums = {0};

    if (ckpt_writer_buffer_part(writer, deadline) != CKPT_OK)
        return ckpt_writer_result(writer, error);

    ckpt_body body = {.length = part->length, .spool = &part->spool, .crcs = part->crcs};
    ckpt_op op = {.kind = CKPT_OP_PUT, .url = url, .body = &body, .sums = label, .is_state = true};
    ckpt_status status =
        ckpt_spool_visit(&part->spool, 0, part->length, ckpt_sums_consume, &sums, error);

    ckpt_sums_render(&sums, label);
    if (status == CKPT_OK)
        status = ckpt_store_run(writer->uploader->store, &op, deadline, error);
    ckpt_op_clear(&op);
    return status;
}

/* An upload that has begun needs no empty last part, which some stores refuse. */
static ckpt_status
end_parts(ckpt_output *output, const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_writer *writer = &output->writer;

    if (!writer->error && ckpt_writer_open(writer, false) == CKPT_OK && writer->part.length > 0)
        ckpt_writer_send_part(writer, false);
    if (!writer->error)
        ckpt_upload_export_to(writer->upload, &output->exported, deadline, &writer->error);
    if (!writer->error) {
        ckpt_upload_end(writer->upload);
        output->state = CKPT_OUTPUT_PUBLISHING;
    }
    return ckpt_writer_result(writer, error);
}

ckpt_status
ckpt_resumable_export(ckpt_output *output, char *tail_url, const ckpt_deadline *deadline,
                      ckpt_upload_state *state, ckpt_error **error)
{
    ckpt_writer *writer = &output->writer;
    const ckpt_upload_export *exported = &output->exported;
    bool has_tail = tail_url && writer->part.length > 0;
    ckpt_status status = ckpt_writer_result(writer, error);

    free(output->tail_url);
    output->tail_url = tail_url;
    if (!writer->plan.is_resumable || output->state != CKPT_OUTPUT_WRITING)
        return ckpt_fail(error, CKPT_INVALID, "%s is not resumable, or has ended", output->url);
    if (status == CKPT_OK && !tail_url)
        status = end_parts(output, deadline, error);
    if (status == CKPT_OK && has_tail)
        status = store_tail(writer, tail_url, deadline, error);
    if (status == CKPT_OK && tail_url)
        status = ckpt_writer_open(writer, false) == CKPT_OK
                     ? ckpt_upload_export_to(writer->upload, &output->exported, deadline, error)
                     : ckpt_writer_result(writer, error);

    *state = (ckpt_upload_state){sizeof *state,
                                 exported->upload_id,
                                 exported->etags,
                                 exported->part_count,
                                 exported->part_bytes,
                                 has_tail ? tail_url : NULL,
                                 has_tail ? writer->part.length : 0};
    return status;
}

static ckpt_status
read_tail(ckpt_writer *writer, const ckpt_upload_state *state, const ckpt_deadline *deadline,
          ckpt_error **error)
{
    ckpt_prefetcher tail;

    ckpt_prefetcher_init(&tail, writer->uploader->store, &(ckpt_source){.url = state->tail_url});
    ckpt_status status = ckpt_prefetcher_measure(&tail, 0, 0, deadline, error);
    if (status == CKPT_OK && tail.source.length != state->tail_bytes)
        status = ckpt_fail_at(error, CKPT_DAMAGED, state->tail_url,
                              "has %" PRIu64 " bytes instead of %" PRIu64, tail.source.length,
                              state->tail_bytes);
    if (status == CKPT_OK)
        status = ckpt_writer_copy_from(writer, &tail, 0, deadline, error);
    ckpt_prefetcher_destroy(&tail);
    return status == CKPT_NOT_FOUND
               ? ckpt_error_wrap(error, CKPT_DAMAGED, "the tail of %s is missing", writer->plan.url)
               : status;
}

/*
 * Whether the upload was aborted, as by a lifecycle rule. If the object exists it was completed
 * instead, and a second commit must fail. Without the right to list, nothing is known. A trial part
 * would need no right, but Ceph completes no upload that has a part left over.
 */
static ckpt_status
look_for_abort(const ckpt_output *output, const char *id, const ckpt_deadline *deadline,
               bool *is_aborted, ckpt_error **error)
{
    ckpt_store *store = output->storage->store;
    ckpt_op list = {.kind = CKPT_OP_UPLOAD_LIST, .url = output->url, .recursive = true};
    ckpt_op stat = {.kind = CKPT_OP_STAT, .url = output->url};
    ckpt_status status = ckpt_store_run(store, &list, deadline, error);

    *is_aborted = status == CKPT_OK && !list.next_cursor;
    for (size_t i = 0; i < list.listing.entries.count; i++)
        *is_aborted &= strcmp(list.listing.entries.items[i].upload_id, id) != 0;
    if (*is_aborted) {
        status = ckpt_store_run_all(store, &stat, 1, deadline, error);
        *is_aborted = ckpt_op_status(&stat) == CKPT_NOT_FOUND;
    }
    ckpt_op_clear(&list);
    ckpt_op_clear(&stat);
    return status == CKPT_DENIED || status == CKPT_UNSUPPORTED ? CKPT_OK : status;
}

ckpt_status
ckpt_resumable_adopt(ckpt_output *output, const ckpt_upload_state *state,
                     const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_writer *writer = &output->writer;
    uint64_t count = state->part_count;

    if (count > output->storage->options.max_parts ||
        (count > 0 && (!state->etags || !state->upload_id)) ||
        (count == 0) != (state->part_bytes == 0) || state->part_bytes > count * CKPT_LARGEST_PART ||
        (state->upload_id && (!*state->upload_id || !ckpt_text_is_printable(state->upload_id))))
        return ckpt_fail(error, CKPT_INVALID, "the state of the upload of %s is malformed",
                         output->url);

    bool is_aborted = false;
    if (count == 0 && state->upload_id && ckpt_store_traits(output->url).remote) {
        ckpt_status status = look_for_abort(output, state->upload_id, deadline, &is_aborted, error);

        if (status != CKPT_OK)
            return status;
    }
    if (state->upload_id && !is_aborted && ckpt_writer_open(writer, false) == CKPT_OK)
        ckpt_upload_adopt(writer->upload, state, &writer->error);
    writer->parts_sent = count;
    writer->position = writer->sent_bytes = state->part_bytes;

    /* Its parts stay equal even if the option part_size has changed, and its tail within one. */
    uint64_t earlier = count > 0 && state->part_bytes % count == 0 ? state->part_bytes / count : 0;
    if (earlier >= CKPT_SMALLEST_PART && earlier >= state->tail_bytes)
        writer->part_bytes = earlier;
    writer->part_bytes =
        ckpt_min(ckpt_max(writer->part_bytes, state->tail_bytes), CKPT_LARGEST_PART);
    if (writer->error || !state->tail_url)
        return ckpt_writer_result(writer, error);
    return read_tail(writer, state, deadline, error);
}

ckpt_status
ckpt_resumable_finish(ckpt_output *output, const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_writer *writer = &output->writer;
    ckpt_status status = ckpt_writer_result(writer, error);

    if (status == CKPT_OK && writer->position == 0) {
        if (writer->upload)
            ckpt_upload_discard(writer->upload);
        output->state = CKPT_OUTPUT_FINISHED;
    }
    if (status == CKPT_OK && output->state == CKPT_OUTPUT_WRITING && writer->upload &&
        writer->part.length == 0) {
        ckpt_upload_end(writer->upload);
        output->state = CKPT_OUTPUT_PUBLISHING;
    }
    return status == CKPT_OK ? ckpt_output_publish(output, true, deadline, error) : status;
}

void
ckpt_resumable_stop(ckpt_output *output)
{
    if (!output->writer.upload)
        return;
    ckpt_upload_abort(output->writer.upload);
    ckpt_upload_wait(output->writer.upload, CKPT_UPLOAD_ENDED, NULL, NULL);
}
