#include "tree/emptiness.h"

#include "checkpoint/catalog/latest.h"
#include "common/volume.h"
#include "tree/reader.h"

#include <string.h>

bool
ckpt_tree_is_content(const ckpt_tree_entry *entry)
{
    size_t top = strcspn(entry->path, "/");

    return entry->kind != TREE_FOLDER && entry->kind != TREE_FOLDER_END &&
           (entry->path[top] == '\0' ||
            ckpt_volume_folder_named(entry->path, top) != CKPT_VOLUME_HOUSEKEEPING);
}

static ckpt_status
refuse_content(const ckpt_tree_call *call, const ckpt_completed *latest, const char *part,
               ckpt_error **error)
{
    ckpt_tree_reader reader;
    ckpt_status status = ckpt_tree_reader_open(latest, call->deadline, &reader, error);

    while (status == CKPT_OK && !reader.parser.is_finished) {
        ckpt_tree_entry entry;

        status = ckpt_tree_reader_next(&reader, &entry);
        if (status == CKPT_OK && (entry.path = ckpt_tree_below(entry.path, part)) &&
            ckpt_tree_is_content(&entry))
            status = ckpt_tree_fail(error, CKPT_INVALID, "it holds no files, but '%s' does",
                                    latest->info.pointer);
    }
    ckpt_tree_reader_close(&reader);
    return status;
}

ckpt_status
ckpt_check_latest_is_empty(const ckpt_tree_call *call, const char *part, ckpt_error **error)
{
    ckpt_completed *latest = NULL;
    ckpt_status status = ckpt_latest_of_own_job(call->storage, call->deadline, &latest, error);

    if (status == CKPT_NOT_FOUND)
        return CKPT_OK;
    if (status != CKPT_OK && !ckpt_tree_is_unreadable(status))
        return status;
    if (status == CKPT_OK)
        status = refuse_content(call, latest, part, error);
    ckpt_completed_release(latest);

    if (ckpt_tree_is_unreadable(status) || status == CKPT_NOT_FOUND)
        status =
            ckpt_fail(error, CKPT_INVALID,
                      "it holds no files, and the latest checkpoint, which may, cannot be read");
    if (status == CKPT_INVALID)
        ckpt_error_append(
            error, "; check that its volume is mounted, or allow an empty tree (--allow-empty)");
    return status;
}
