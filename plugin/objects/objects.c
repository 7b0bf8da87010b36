#include "objects/objects.h"

#include "store/folder.h"
#include "store/url.h"
#include "transfer/splice.h"

#include <stdlib.h>
#include <string.h>

ckpt_status
ckpt_object_check_url(const char *url, ckpt_error **error)
{
    return *ckpt_url_key(url) ? CKPT_OK
                              : ckpt_fail(error, CKPT_INVALID, "%s/ is the root of a store", url);
}

ckpt_status
ckpt_object_check_target(const char *url, ckpt_error **error)
{
    if (ckpt_is_upload_record(url))
        return ckpt_fail(error, CKPT_INVALID,
                         "%s cannot be written: names that start with '" CKPT_UPLOAD_RECORD
                         "' are kept for the records of uploads",
                         url);
    return CKPT_OK;
}

ckpt_status
ckpt_object_stat(ckpt_store *store, const char *url, bool folders, const ckpt_deadline *deadline,
                 ckpt_object_info *info, ckpt_error **error)
{
    ckpt_op ops[] = {
        {.kind = CKPT_OP_STAT, .url = url},
        {.kind = CKPT_OP_LIST, .url = ckpt_url_child(url, ""), .page_size = 1},
    };
    size_t is_root = !*ckpt_url_key(url);
    ckpt_status status = ops[1].url ? ckpt_store_run_all(store, ops + is_root,
                                                         1 + folders - is_root, deadline, error)
                                    : ckpt_no_memory(error);

    *info = (ckpt_object_info){.size = sizeof *info};
    if (status == CKPT_OK && !is_root && !ops[0].error) {
        info->length = ops[0].object.size;
        info->time_ms = ops[0].object.time_us / 1000;
        info->is_archived = ops[0].object.is_archived;
    } else if (status == CKPT_OK && !is_root && ckpt_op_status(&ops[0]) != CKPT_NOT_FOUND) {
        status = ckpt_error_copy(ops[0].error, error);
    } else if (status == CKPT_OK && (status = ckpt_folder_skip_empty_pages(store, &ops[1], deadline,
                                                                           error)) == CKPT_OK) {
        info->is_folder = folders && (is_root || ops[1].listing.entries.count > 0);
        if (!info->is_folder)
            status = ckpt_fail(error, CKPT_NOT_FOUND, "there is nothing at %s", url);
    }
    ckpt_op_clear(&ops[0]);
    ckpt_ops_release(&ops[1], 1);
    return status;
}

/* Orders the names as the host sees them, which is without a folder's slash. */
static int
compare_children(const void *first, const void *second)
{
    const char *a = ((const ckpt_entry *)first)->name;
    const char *b = ((const ckpt_entry *)second)->name;
    size_t a_length = strcspn(a, "/");
    size_t b_length = strcspn(b, "/");
    int order = memcmp(a, b, ckpt_min(a_length, b_length));

    if (order == 0)
        order = (a_length > b_length) - (a_length < b_length);
    return order ? order : strcmp(a, b);
}

ckpt_status
ckpt_object_list(ckpt_store *store, const char *url, bool recursive, ckpt_object_fn visit,
                 void *context, const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_listing listing = {0};
    ckpt_status status = ckpt_folder_list(
        store, url, recursive ? CKPT_LIST_TREE : CKPT_LIST_CHILDREN, &listing, deadline, error);

    if (!recursive && listing.entries.count > 1)
        qsort(listing.entries.items, listing.entries.count, sizeof(ckpt_entry), compare_children);
    for (size_t i = 0; status == CKPT_OK && i < listing.entries.count; i++) {
        ckpt_entry *entry = &listing.entries.items[i];
        ckpt_object_info info = {
            .size = sizeof info,
            .name = entry->name,
            .length = entry->size,
            .time_ms = entry->time_us / 1000,
            .is_folder = ckpt_ends_with(entry->name, "/"),
            .is_archived = entry->is_archived,
        };

        /* Other tools mark a folder with an empty object whose key ends in a slash. */
        if (!*entry->name || (info.is_folder && recursive) || ckpt_is_upload_record(entry->name))
            continue;
        if (info.is_folder)
            entry->name[strlen(entry->name) - 1] = '\0';
        if (visit(context, &info) != 0)
            break;
    }
    ckpt_listing_clear(&listing);
    return status;
}

ckpt_status
ckpt_object_download(ckpt_store *store, const ckpt_source *sources, size_t count,
                     const ckpt_sink *sink, const ckpt_deadline *deadline, ckpt_error **error)
{
    CKPT_ARRAY(ckpt_op) ops = {0};
    ckpt_status status = CKPT_OK;

    /* Sources of length 0 are not downloaded, so stat them to check that they exist. */
    for (size_t i = 0; status == CKPT_OK && i < count; i++) {
        if (sources[i].length > 0)
            continue;

        ckpt_op *op = ckpt_array_push(&ops);
        if (op)
            *op = (ckpt_op){.kind = CKPT_OP_STAT, .url = sources[i].url};
        else
            status = ckpt_no_memory(error);
    }
    if (status == CKPT_OK)
        status = ckpt_store_run_to_success(store, ops.items, ops.count, deadline, error);
    for (size_t i = 0; i < ops.count; i++)
        ckpt_op_clear(&ops.items[i]);
    free(ops.items);
    return status == CKPT_OK ? ckpt_download(store, sources, count, sink, deadline, error) : status;
}

static ckpt_status
copy_and_commit(ckpt_storage *storage, const ckpt_op *stat, const char *target,
                const ckpt_deadline *deadline, ckpt_error **error)
{
    const ckpt_source source = {.url = stat->url, .length = stat->object.size};
    ckpt_writer writer;

    ckpt_writer_init(
        &writer, &storage->uploader,
        &(ckpt_upload_plan){.url = target, .needs_commit = true, .sums = stat->data.data}, 0);
    ckpt_status status = ckpt_splice_whole(&writer, &source, stat->object.etag, deadline, error);
    if (status == CKPT_OK)
        status = ckpt_upload_commit(writer.upload, NULL, deadline, error);
    ckpt_writer_clear(&writer);
    return status;
}

ckpt_status
ckpt_object_copy(ckpt_storage *storage, const char *source, const char *target,
                 const ckpt_deadline *deadline, ckpt_error **error)
{
    bool could_copy = ckpt_store_can_copy(storage->store, source, target);
    ckpt_op stat = {.kind = CKPT_OP_STAT, .url = source, .wants_sums = true};
    ckpt_status status = ckpt_store_run(storage->store, &stat, deadline, error);

    if (status == CKPT_OK)
        status = copy_and_commit(storage, &stat, target, deadline, error);
    if (status == CKPT_UNSUPPORTED && could_copy &&
        !ckpt_store_can_copy(storage->store, source, target)) {
        ckpt_error_clear(error);
        status = copy_and_commit(storage, &stat, target, deadline, error);
    }
    ckpt_op_clear(&stat);
    return status;
}
