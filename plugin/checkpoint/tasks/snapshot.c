#include "checkpoint/tasks/snapshot.h"

#include "checkpoint/format/layout.h"
#include "objects/envelope.h"
#include "objects/objects.h"
#include "storage/conditions.h"
#include "transfer/writer.h"

#include <stdlib.h>
#include <string.h>

#define LARGEST_SNAPSHOT CKPT_GIB

static const char LETTERS[] = "CKS";

static ckpt_status
locate(ckpt_snapshot *snapshot, const ckpt_snapshot_plan *plan, ckpt_error **error)
{
    const ckpt_storage *storage = snapshot->storage;
    const char *prefix = plan->prefix ? plan->prefix : "";
    ckpt_status status = ckpt_storage_check_persistent(storage, "a snapshot", error);

    if (status != CKPT_OK)
        return status;
    if (!plan->cluster_id || !*plan->cluster_id || !plan->restore || !plan->take)
        return ckpt_fail(error, CKPT_INVALID, "a snapshot needs a cluster id and both callbacks");
    snapshot->url = ckpt_format("%s/" CKPT_SNAPSHOTS "/%s%s", storage->checkpoint_url, prefix,
                                plan->cluster_id);
    if (!snapshot->url)
        return ckpt_no_memory(error);

    const char *name =
        snapshot->url + strlen(storage->checkpoint_url) + strlen("/" CKPT_SNAPSHOTS "/");
    if (!ckpt_is_segment(name))
        return ckpt_fail(error, CKPT_INVALID,
                         "the snapshot's name '%s' is not one path segment of printable UTF-8",
                         name);
    return ckpt_object_check_target(snapshot->url, error);
}

static ckpt_status
restore(ckpt_snapshot *snapshot, const ckpt_snapshot_plan *plan, const ckpt_deadline *deadline,
        ckpt_error **error)
{
    ckpt_store *store = snapshot->storage->store;
    ckpt_op op = {
        .kind = CKPT_OP_FETCH,
        .url = snapshot->url,
        .length = LARGEST_SNAPSHOT + CKPT_ENVELOPE_HEAD_BYTES + CKPT_ENVELOPE_TAIL_BYTES,
    };
    ckpt_cursor content;
    ckpt_status status = ckpt_store_run_all(store, &op, 1, deadline, error);

    if (status == CKPT_OK)
        status = ckpt_envelope_accept(store, &op, LETTERS, deadline, &content, error);

    int number = status == CKPT_OK ? plan->restore(plan->context, content.at, content.left) : 0;
    if (number != 0)
        status = ckpt_fail_errno(error, number, "the host could not restore %s", snapshot->url);
    ckpt_op_clear(&op);
    return status;
}

/* Writes head, data and CRC separately, so that the host's bytes are copied only into buffers that
 * count against the memory budget. */
static ckpt_status
send_in_envelope(ckpt_snapshot *snapshot, const void *data, size_t length,
                 const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_buffer frame = {0};
    ckpt_writer writer;

    ckpt_envelope_begin(&frame, LETTERS);
    ckpt_buffer_add_integer(&frame, ckpt_crc(ckpt_crc(0, frame.data, frame.length), data, length),
                            CKPT_ENVELOPE_TAIL_BYTES);
    ckpt_writer_init(&writer, &snapshot->storage->uploader,
                     &(ckpt_upload_plan){.url = snapshot->url, .if_absent = true}, 0);
    if (ckpt_buffer_check(&frame, &writer.error) == CKPT_OK) {
        ckpt_writer_write(&writer, frame.data, CKPT_ENVELOPE_HEAD_BYTES, deadline, NULL);
        ckpt_writer_write(&writer, data, length, deadline, NULL);
        ckpt_writer_write(&writer, frame.data + CKPT_ENVELOPE_HEAD_BYTES, CKPT_ENVELOPE_TAIL_BYTES,
                          deadline, NULL);
    }

    ckpt_status status = ckpt_writer_end(&writer, error);
    if (status == CKPT_OK)
        snapshot->upload = ckpt_upload_retain(writer.upload);
    ckpt_writer_clear(&writer);
    ckpt_buffer_free(&frame);
    return status;
}

static ckpt_status
take(ckpt_snapshot *snapshot, const ckpt_snapshot_plan *plan, const ckpt_deadline *deadline,
     ckpt_error **error)
{
    const void *data = NULL;
    size_t length = 0;
    char *folder = ckpt_url_parent(snapshot->url);
    ckpt_status status =
        folder ? ckpt_storage_probe_conditions(snapshot->storage, folder, CKPT_HAS_IF_NONE_MATCH,
                                               deadline, error)
               : ckpt_no_memory(error);

    free(folder);
    if (status != CKPT_OK)
        return status;

    int number = plan->take(plan->context, &data, &length);
    if (number != 0)
        return ckpt_fail_errno(error, number, "the host could not take a snapshot");
    if (length > LARGEST_SNAPSHOT)
        return ckpt_fail(error, CKPT_TOO_LARGE, "a snapshot may have at most 1 GiB");
    if (length > 0 && !data)
        return ckpt_fail(error, CKPT_INVALID, "the host's snapshot is NULL");
    return send_in_envelope(snapshot, data, length, deadline, error);
}

ckpt_status
ckpt_snapshot_restore_or_take(ckpt_storage *storage, const ckpt_snapshot_plan *plan,
                              const ckpt_deadline *deadline, ckpt_snapshot **snapshot,
                              ckpt_error **error)
{
    ckpt_snapshot *made = calloc(1, sizeof *made);
    ckpt_status status = CKPT_OK;

    if (!made)
        return ckpt_no_memory(error);
    made->storage = ckpt_storage_retain(storage);

    if (!(plan->flags & CKPT_SNAPSHOT_RECOVERY_OFF) &&
        (status = locate(made, plan, error)) == CKPT_OK) {
        status = restore(made, plan, deadline, error);
        made->action = status == CKPT_NOT_FOUND ? CKPT_SNAPSHOT_TAKEN : CKPT_SNAPSHOT_RESTORED;
        if (status == CKPT_NOT_FOUND)
            status = take(made, plan, deadline, error);
    }
    if (status == CKPT_OK)
        *snapshot = made;
    else
        ckpt_snapshot_free(made);
    return status;
}

ckpt_status
ckpt_snapshot_wait(const ckpt_snapshot *snapshot, const ckpt_deadline *deadline, ckpt_error **error)
{
    return snapshot->upload ? ckpt_upload_wait(snapshot->upload, CKPT_UPLOAD_ENDED, deadline, error)
                            : CKPT_OK;
}

void
ckpt_snapshot_free(ckpt_snapshot *snapshot)
{
    ckpt_upload_release(snapshot->upload);
    free(snapshot->url);
    ckpt_storage_release(snapshot->storage);
    free(snapshot);
}
