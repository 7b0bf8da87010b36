#include "checkpoint/catalog/stored.h"

#include "checkpoint/claim/token.h"
#include "checkpoint/format/layout.h"
#include "store/batch.h"

#include <stdlib.h>
#include <string.h>

/* A manifest that fails its checksum this often was not damaged on the way. */
enum { MOST_READS = 3 };

enum { METADATA, MANIFEST, OPS_PER_RECORD };

static ckpt_status
take_manifest(ckpt_record *record, const ckpt_op *op, ckpt_error **error)
{
    ckpt_status status = ckpt_error_copy(op->error, &record->damage);

    ckpt_manifest_clear(&record->manifest);
    if (status == CKPT_OK)
        status = ckpt_manifest_parse(ckpt_buffer_text(&op->data), op->data.length,
                                     &record->manifest, &record->damage);
    record->has_manifest = status == CKPT_OK;
    if (status == CKPT_OK || status == CKPT_NOT_FOUND)
        ckpt_error_clear(&record->damage);
    else
        ckpt_error_wrap(&record->damage, status, "the manifest of %s", record->folder);
    return status == CKPT_NO_MEMORY ? ckpt_no_memory(error) : CKPT_OK;
}

/* The label of a `_metadata` of several parts is set too early to name more than the writer. */
static bool
belong_together(const ckpt_record *record)
{
    const char *wanted = record->metadata.labels.manifest;

    if (!*wanted)
        return true;
    return record->has_manifest &&
           (strlen(wanted) == CKPT_WRITER_DIGITS ? ckpt_same_writer(wanted, record->manifest.token)
                                                 : strcmp(wanted, record->manifest.token) == 0);
}

static ckpt_status
judge(ckpt_store *store, ckpt_record *record, ckpt_op *ops, const ckpt_deadline *deadline,
      ckpt_error **error)
{
    ckpt_status status = take_manifest(record, &ops[MANIFEST], error);

    record->has_metadata = !ops[METADATA].error;
    record->metadata = ops[METADATA].object;

    /* The two were read at once, so the manifest may have been missed by a moment. */
    for (int reads = 1; status == CKPT_OK; reads++) {
        bool missed = reads == 1 && record->has_metadata && !record->has_manifest;
        if (!missed && !(record->damage && reads < MOST_READS))
            break;
        status = ckpt_store_run_all(store, &ops[MANIFEST], 1, deadline, error);
        if (status == CKPT_OK)
            status = take_manifest(record, &ops[MANIFEST], error);
    }

    record->complete = record->has_metadata && (record->damage || belong_together(record));
    if (record->complete && record->has_manifest &&
        record->manifest.metadata->extent.length != record->metadata.size)
        ckpt_error_set(&record->damage, CKPT_DAMAGED,
                       "%s/" CKPT_METADATA " is not of the size that its manifest gives",
                       record->folder);
    return status;
}

ckpt_status
ckpt_records_load(ckpt_store *store, ckpt_record *records, size_t count,
                  const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_op *ops = calloc(count * OPS_PER_RECORD + 1, sizeof *ops);
    ckpt_status status = ops ? CKPT_OK : ckpt_no_memory(error);

    for (size_t i = 0; status == CKPT_OK && i < count; i++) {
        ckpt_op *pair = &ops[i * OPS_PER_RECORD];
        const char *folder = records[i].folder;

        pair[METADATA].kind = CKPT_OP_STAT;
        pair[MANIFEST].kind = CKPT_OP_FETCH;
        pair[MANIFEST].length = CKPT_MANIFEST_SIZE_LIMIT;
        if (!folder || !(pair[METADATA].url = ckpt_url_child(folder, CKPT_METADATA)) ||
            !(pair[MANIFEST].url = ckpt_url_child(folder, CKPT_MANIFEST)))
            status = ckpt_no_memory(error);
    }
    if (status == CKPT_OK)
        status = ckpt_store_run_all(store, ops, count * OPS_PER_RECORD, deadline, error);
    for (size_t i = 0; status == CKPT_OK && i < count; i++) {
        ckpt_op *pair = &ops[i * OPS_PER_RECORD];

        if (ckpt_op_status(&pair[METADATA]) != CKPT_NOT_FOUND)
            status = ckpt_error_copy(pair[METADATA].error, error);
        if (status == CKPT_OK)
            status = judge(store, &records[i], pair, deadline, error);
    }
    ckpt_ops_release(ops, count * OPS_PER_RECORD);
    free(ops);
    return status;
}

ckpt_status
ckpt_record_load(ckpt_store *store, const char *folder, ckpt_record *record,
                 const ckpt_deadline *deadline, ckpt_error **error)
{
    record->folder = strdup(folder);
    return ckpt_records_load(store, record, 1, deadline, error);
}

ckpt_status
ckpt_record_confirm(ckpt_store *store, const char *folder, const char *etag,
                    const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_record record = {0};
    ckpt_status status = ckpt_record_load(store, folder, &record, deadline, error);

    if (status == CKPT_OK && (!record.complete || strcmp(record.metadata.etag, etag) != 0))
        status =
            ckpt_fail(error, CKPT_NOT_FOUND, "%s was disposed while it was being read", folder);
    ckpt_record_clear(&record);
    return status;
}

ckpt_checkpoint_info
ckpt_record_describe(const ckpt_record *record, const char *job)
{
    const ckpt_manifest *manifest = &record->manifest;
    const char *slash = strrchr(record->folder, '/');
    const char *name = slash ? slash + 1 : "";
    bool usable = record->complete && record->has_manifest;
    ckpt_checkpoint_info info = {
        .size = sizeof info,
        .pointer = record->folder,
        .job_url = job,
        .id = ckpt_checkpoint_id(name, ""),
        .time_ms = record->metadata.time_us / 1000,
        .bytes = record->metadata.size,
    };

    if (info.id < 0 && record->has_manifest)
        info.id = manifest->id;
    for (size_t i = 0; usable && i < manifest->references.count; i++)
        info.bytes += manifest->references.items[i].handle->extent.length;

    info.flags |= record->complete ? CKPT_CHECKPOINT_COMPLETE : 0;
    info.flags |= usable ? CKPT_CHECKPOINT_MANIFEST : 0;
    info.flags |= usable && manifest->declared ? CKPT_CHECKPOINT_DECLARED : 0;
    info.flags |=
        manifest->savepoint || ckpt_is_savepoint_name(name) ? CKPT_CHECKPOINT_SAVEPOINT : 0;
    info.flags |= record->damage ? CKPT_CHECKPOINT_DAMAGED : 0;
    return info;
}

void
ckpt_record_clear(ckpt_record *record)
{
    free(record->folder);
    ckpt_manifest_clear(&record->manifest);
    ckpt_error_free(record->damage);
    *record = (ckpt_record){0};
}
