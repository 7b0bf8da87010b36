#include "checkpoint/catalog/initialize.h"

#include "checkpoint/format/layout.h"
#include "store/batch.h"

#include <string.h>

/* Only checks access: folders appear with their first object, so there is nothing to create. */
ckpt_status
ckpt_storage_initialize(ckpt_storage *storage, const ckpt_deadline *deadline, ckpt_error **error)
{
    if (!storage->job_url) {
        storage->initialized = true;
        return CKPT_OK;
    }
    if (ckpt_is_checkpoint_folder(storage->job_url) ||
        strcmp(ckpt_url_name(storage->job_url), CKPT_METADATA) == 0)
        return ckpt_fail(error, CKPT_INVALID, "%s names a checkpoint; give the folder of its job",
                         storage->job_url);

    ckpt_op op = {
        .kind = CKPT_OP_LIST,
        .url = ckpt_url_child(storage->job_url, ""),
        .needs_folder = true,
        .page_size = 1,
    };
    ckpt_status status =
        op.url ? ckpt_store_run(storage->store, &op, deadline, error) : ckpt_no_memory(error);

    if (status == CKPT_OK)
        storage->initialized = true;
    ckpt_ops_release(&op, 1);
    return status;
}
