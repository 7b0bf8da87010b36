/* The one exported symbol, and the two tables that need no storage. */
#include "abi/call.h"
#include "abi/tables.h"

static ckpt_status
error_status(const ckpt_error *error)
{
    return error ? error->status : CKPT_OK;
}

static const char *
error_message(const ckpt_error *error)
{
    return error ? error->message : "";
}

static const char *
error_url(const ckpt_error *error)
{
    return error ? error->details.url : NULL;
}

static const char *
error_operation(const ckpt_error *error)
{
    return error ? error->details.operation : NULL;
}

static int32_t
error_http_status(const ckpt_error *error)
{
    return error ? error->details.http_status : 0;
}

static const char *
error_s3_code(const ckpt_error *error)
{
    return error ? error->details.s3_code : NULL;
}

static const char *
error_reason(const ckpt_error *error)
{
    return error ? ckpt_error_reason(error) : "";
}

static const ckpt_error_api error_table = {
    .size = sizeof error_table,
    .version = 2,
    .status = error_status,
    .message = error_message,
    .status_name = ckpt_status_name,
    .free = ckpt_error_free,
    .url = error_url,
    .operation = error_operation,
    .http_status = error_http_status,
    .s3_code = error_s3_code,
    .reason = error_reason,
};

static ckpt_status
cancel_create(ckpt_cancel **cancel, ckpt_error **error)
{
    ckpt_frame frame;

    if (ckpt_begin(&frame, NULL) && ckpt_need(&frame, cancel) && !(*cancel = ckpt_cancel_new()))
        frame.status = ckpt_no_memory(&frame.error);
    return ckpt_end(&frame, error);
}

static const ckpt_cancel_api cancel_table = {
    .size = sizeof cancel_table,
    .version = 1,
    .create = cancel_create,
    .trigger = ckpt_cancel_trigger,
    .free = ckpt_cancel_free,
};

const ckpt_plugin *
ckpt_plugin_v1(void)
{
    static const ckpt_plugin plugin = {
        .size = sizeof plugin,
        .version = 4,
        .release = PACKAGE_VERSION,
        .error = &error_table,
        .cancel = &cancel_table,
        .storage = &ckpt_storage_table,
        .location = &ckpt_location_table,
        .stream = &ckpt_stream_table,
        .metadata = &ckpt_metadata_table,
        .completed = &ckpt_completed_table,
        .handle = &ckpt_handle_table,
        .reader = &ckpt_reader_table,
        .tasks = &ckpt_tasks_table,
        .snapshot = &ckpt_snapshot_table,
        .objects = &ckpt_objects_table,
        .unclaimed = &ckpt_unclaimed_table,
        .mirror = &ckpt_mirror_table,
        .tree = &ckpt_tree_table,
    };

    return &plugin;
}
