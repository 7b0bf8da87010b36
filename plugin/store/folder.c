#include "store/folder.h"

#include "base/text.h"
#include "store/url.h"

#include <stdlib.h>
#include <string.h>

enum { LISTINGS_AT_A_TIME = 256 };

bool
ckpt_is_upload_record(const char *name)
{
    return ckpt_starts_with(ckpt_last_segment(name), CKPT_UPLOAD_RECORD);
}

char *
ckpt_upload_record_of(const char *path)
{
    const char *name = ckpt_last_segment(path);

    return ckpt_format("%.*s" CKPT_UPLOAD_RECORD "%s", (int)(name - path), path, name);
}

static ckpt_status
restore_starts(const ckpt_folder_query *query, ckpt_error **error)
{
    for (size_t i = 0; query->start && i < query->listing->entries.count; i++) {
        ckpt_entry *entry = &query->listing->entries.items[i];
        char *name = ckpt_format("%s%s", query->start, entry->name);

        if (!name)
            return ckpt_no_memory(error);
        free(entry->name);
        entry->name = name;
    }
    return CKPT_OK;
}

/* Looks up the objects of which a listing cannot tell whether they are archived. */
static ckpt_status
settle_archived(ckpt_store *store, const ckpt_folder_query *query, const ckpt_deadline *deadline,
                ckpt_error **error)
{
    ckpt_entry *entries = query->listing->entries.items;
    size_t count = query->listing->entries.count;
    CKPT_ARRAY(ckpt_op) ops = {0};
    ckpt_status status = CKPT_OK;

    for (size_t i = 0; status == CKPT_OK && i < count; i++) {
        if (!entries[i].may_be_archived)
            continue;

        ckpt_op *op = ckpt_array_push(&ops);
        if (op)
            *op = (ckpt_op){.kind = CKPT_OP_STAT,
                            .url = ckpt_url_child(query->folder, entries[i].name)};
        if (!op || !op->url)
            status = ckpt_no_memory(error);
    }
    if (status == CKPT_OK && ops.count > 0)
        status = ckpt_store_run_all(store, ops.items, ops.count, deadline, error);

    /* A look-up that fails does not fail the listing: its caller may be allowed only to list. */
    for (size_t i = 0, next = 0; status == CKPT_OK && next < ops.count; i++) {
        if (entries[i].may_be_archived)
            entries[i].is_archived = ops.items[next++].object.is_archived;
        entries[i].may_be_archived = false;
    }
    ckpt_ops_release(ops.items, ops.count);
    free(ops.items);
    return status;
}

static void
begin_pages(ckpt_store *store, ckpt_op_kind kind, const ckpt_folder_query *queries, size_t count,
            const ckpt_deadline *deadline, ckpt_folder_request *request)
{
    request->count = count;
    ckpt_batch_init(&request->batch, store);
    for (size_t i = 0; i < count; i++) {
        const ckpt_folder_query *query = &queries[i];
        ckpt_op *op = &request->ops[i];

        request->queries[i] = *query;
        *op = (ckpt_op){.kind = kind,
                        .recursive = query->depth == CKPT_LIST_TREE,
                        .deadline_ms = deadline->at_ms};
        if (!query->folder ||
            !(op->url = ckpt_url_child(query->folder, query->start ? query->start : "")))
            (void)ckpt_no_memory(&op->error);
        else if (ckpt_deadline_check(deadline, &op->error) == CKPT_OK)
            ckpt_batch_submit(&request->batch, op);
    }
}

void
ckpt_folder_list_begin(ckpt_store *store, const ckpt_folder_query *queries, size_t count,
                       const ckpt_deadline *deadline, ckpt_folder_request *request)
{
    begin_pages(store, CKPT_OP_LIST, queries, count, deadline, request);
}

ckpt_status
ckpt_folder_list_end(ckpt_folder_request *request, ckpt_status status,
                     const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_store *store = request->batch.store;
    const ckpt_folder_query *queries = request->queries;
    ckpt_deadline untimed = ckpt_deadline_untimed(deadline);

    for (ckpt_op *op; status == CKPT_OK && request->batch.outstanding > 0;) {
        if ((status = ckpt_batch_next(&request->batch, &untimed, &op, error)) == CKPT_OK)
            status = ckpt_error_copy(op->error, error);
    }
    ckpt_batch_destroy(&request->batch);
    for (size_t i = 0; status == CKPT_OK && i < request->count; i++)
        status = ckpt_pages_follow(store, &request->ops[i], queries[i].listing, deadline, error);
    for (size_t i = 0; status == CKPT_OK && i < request->count; i++)
        status = restore_starts(&queries[i], error);
    for (size_t i = 0; status == CKPT_OK && i < request->count; i++)
        status = settle_archived(store, &queries[i], deadline, error);
    ckpt_ops_release(request->ops, request->count);
    return status;
}

static ckpt_status
list_pages(ckpt_store *store, ckpt_op_kind kind, const ckpt_folder_query *query,
           const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_folder_request request;

    begin_pages(store, kind, query, 1, deadline, &request);
    return ckpt_folder_list_end(&request, CKPT_OK, deadline, error);
}

ckpt_status
ckpt_folder_list_by(ckpt_store *store, const ckpt_folder_query *query,
                    const ckpt_deadline *deadline, ckpt_error **error)
{
    return list_pages(store, CKPT_OP_LIST, query, deadline, error);
}

ckpt_status
ckpt_folder_list_both(ckpt_store *store, const ckpt_folder_query queries[2],
                      const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_folder_request request;

    ckpt_folder_list_begin(store, queries, 2, deadline, &request);
    return ckpt_folder_list_end(&request, CKPT_OK, deadline, error);
}

ckpt_status
ckpt_folder_list_many(ckpt_store *store, const ckpt_folder_query *queries, size_t count,
                      const ckpt_deadline *deadline, ckpt_error **error)
{
    size_t window = ckpt_min(count, LISTINGS_AT_A_TIME);
    ckpt_folder_request *requests = calloc(window + 1, sizeof *requests);
    ckpt_status status = requests ? CKPT_OK : ckpt_no_memory(error);

    for (size_t begun = 0, ended = 0; ended < begun || (status == CKPT_OK && begun < count);) {
        if (status == CKPT_OK && begun < count && begun - ended < window) {
            ckpt_folder_list_begin(store, &queries[begun], 1, deadline, &requests[begun % window]);
            begun++;
        } else {
            status = ckpt_folder_list_end(&requests[ended++ % window], status, deadline, error);
        }
    }
    free(requests);
    return status;
}

ckpt_status
ckpt_folder_list(ckpt_store *store, const char *folder, ckpt_list_depth depth,
                 ckpt_listing *listing, const ckpt_deadline *deadline, ckpt_error **error)
{
    return list_pages(store, CKPT_OP_LIST, &(ckpt_folder_query){folder, depth, listing, NULL},
                      deadline, error);
}

/* Adds the uploads of exactly `name`. `found` may have more, as some stores match by prefix. */
static ckpt_status
add_uploads_of_key(const char *name, ckpt_listing *found, ckpt_listing *uploads, ckpt_error **error)
{
    for (size_t i = 0; i < found->entries.count; i++) {
        ckpt_entry *each = &found->entries.items[i];
        if (each->name[0] != '\0')
            continue;

        ckpt_entry *entry = ckpt_listing_add(uploads, name, strlen(name));
        if (!entry)
            return ckpt_no_memory(error);
        entry->time_us = each->time_us;
        entry->upload_id = each->upload_id;
        each->upload_id = NULL;
    }
    return CKPT_OK;
}

static ckpt_status
find_uploads(ckpt_store *store, const char *folder, const ckpt_listing *objects,
             ckpt_listing *uploads, const ckpt_deadline *deadline, ckpt_error **error)
{
    CKPT_ARRAY(ckpt_op) ops = {0};
    size_t name_at = strlen(folder) + 1;
    ckpt_status status =
        list_pages(store, CKPT_OP_UPLOAD_LIST,
                   &(ckpt_folder_query){folder, CKPT_LIST_TREE, uploads, NULL}, deadline, error);

    for (size_t i = 0; status == CKPT_OK && i < objects->entries.count; i++) {
        const char *record = objects->entries.items[i].name;
        const char *last = ckpt_last_segment(record);
        if (!ckpt_is_upload_record(record) || strcmp(last, CKPT_UPLOAD_RECORD) == 0)
            continue;

        char *url = ckpt_format("%s/%.*s%s", folder, (int)(last - record), record,
                                last + strlen(CKPT_UPLOAD_RECORD));
        ckpt_op *op = NULL;
        if (url && ckpt_listing_find(uploads, url + name_at)) {
            free(url);
        } else if (url && (op = ckpt_array_push(&ops))) {
            *op = (ckpt_op){.kind = CKPT_OP_UPLOAD_LIST, .url = url, .recursive = true};
        } else {
            free(url);
            status = ckpt_no_memory(error);
        }
    }
    if (status == CKPT_OK)
        status = ckpt_store_run_to_success(store, ops.items, ops.count, deadline, error);
    for (size_t i = 0; status == CKPT_OK && i < ops.count; i++)
        status =
            add_uploads_of_key(ops.items[i].url + name_at, &ops.items[i].listing, uploads, error);
    ckpt_listing_sort(uploads);
    ckpt_ops_release(ops.items, ops.count);
    free(ops.items);
    return status;
}

/* SeaweedFS does not say when an upload began. Its record does; with none, it counts as new. */
static ckpt_status
date_upload(ckpt_entry *upload, const ckpt_listing *objects, ckpt_error **error)
{
    char *name = ckpt_upload_record_of(upload->name);

    if (!name)
        return ckpt_no_memory(error);
    const ckpt_entry *record = ckpt_listing_find(objects, name);
    upload->time_us = record ? record->time_us : objects->store_time_us;
    free(name);
    return CKPT_OK;
}

ckpt_status
ckpt_folder_list_uploads(ckpt_store *store, const char *folder, const ckpt_listing *objects,
                         ckpt_listing *uploads, const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_error *failure = NULL;
    ckpt_status status = ckpt_store_answer(store, folder, CKPT_HAS_UPLOAD_LISTING) == CKPT_ABSENT
                             ? CKPT_UNSUPPORTED
                             : find_uploads(store, folder, objects, uploads, deadline, &failure);

    /* Many policies lack this permission. Keeping every object for that would fill the store. */
    if (status == CKPT_UNSUPPORTED ||
        (status == CKPT_DENIED && failure->details.http_status == 403)) {
        if (!atomic_exchange(&store->has_warned_of_uploads, true))
            ckpt_log(store->observer, CKPT_LOG_WARNING,
                     "unfinished uploads went unchecked, so their parts may still take space: "
                     "listing those of %s %s",
                     folder,
                     status == CKPT_DENIED ? "needs s3:ListBucketMultipartUploads"
                                           : "is more than this store can do");
        status = CKPT_OK;
    } else if (status != CKPT_OK) {
        ckpt_error_copy(failure, error);
    }
    ckpt_error_free(failure);
    for (size_t i = 0; status == CKPT_OK && i < uploads->entries.count; i++) {
        if (uploads->entries.items[i].time_us <= 0)
            status = date_upload(&uploads->entries.items[i], objects, error);
    }
    return status;
}

ckpt_status
ckpt_folder_abort_uploads(ckpt_store *store, const char *folder, const ckpt_entry *uploads,
                          size_t count, const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_op *ops = calloc(count + 1, sizeof *ops);
    ckpt_status status = ops ? CKPT_OK : ckpt_no_memory(error);

    for (size_t i = 0; status == CKPT_OK && i < count; i++) {
        ops[i].kind = CKPT_OP_UPLOAD_ABORT;
        ops[i].upload_id = uploads[i].upload_id;
        if (!(ops[i].url = ckpt_url_child(folder, uploads[i].name)))
            status = ckpt_no_memory(error);
    }
    if (status == CKPT_OK)
        status = ckpt_store_run_to_success(store, ops, count, deadline, error);
    ckpt_ops_release(ops, count);
    free(ops);
    return status;
}

static ckpt_status
delete_in_batches(ckpt_store *store, const char *prefix, const char *const *names, size_t count,
                  size_t batch_size, const ckpt_deadline *deadline, ckpt_error **error)
{
    CKPT_ARRAY(ckpt_op) ops = {0};
    ckpt_status status = CKPT_OK;

    for (size_t first = 0, taken; first < count; first += taken) {
        ckpt_op *op = ckpt_array_push(&ops);
        if (!op) {
            status = ckpt_no_memory(error);
            break;
        }

        for (taken = 0; taken < ckpt_min(batch_size, count - first); taken++) {
            if (!ckpt_store_can_batch(prefix, names[first + taken]))
                break;
        }
        taken = ckpt_max(taken, 1);
        *op = (ckpt_op){
            .kind = CKPT_OP_DELETE, .url = prefix, .names = names + first, .count = taken};
    }
    if (status == CKPT_OK)
        status = ckpt_store_run_to_success(store, ops.items, ops.count, deadline, error);
    for (size_t i = 0; i < ops.count; i++) {
        store->doubtful_deletes += ops.items[i].in_doubt;
        ckpt_op_clear(&ops.items[i]);
    }
    free(ops.items);
    return status;
}

ckpt_status
ckpt_folder_delete(ckpt_store *store, const char *folder, const char *const *names, size_t count,
                   const ckpt_deadline *deadline, ckpt_error **error)
{
    char *prefix = ckpt_url_child(folder, "");
    ckpt_status status = prefix ? CKPT_UNSUPPORTED : ckpt_no_memory(error);

    if (prefix && count > 1 &&
        ckpt_store_answer(store, folder, CKPT_HAS_BATCH_DELETE) != CKPT_ABSENT)
        status = delete_in_batches(store, prefix, names, count, CKPT_DELETE_BATCH, deadline, error);
    if (status == CKPT_UNSUPPORTED) {
        ckpt_error_clear(error);
        status = delete_in_batches(store, prefix, names, count, 1, deadline, error);
    }
    free(prefix);
    return status;
}

static ckpt_status
remove_folders(ckpt_store *store, const char *folder, const ckpt_deadline *deadline,
               ckpt_error **error)
{
    ckpt_op op = {.kind = CKPT_OP_REMOVE_FOLDERS, .url = folder};
    ckpt_status status = ckpt_store_run(store, &op, deadline, error);

    ckpt_op_clear(&op);
    return status;
}

/* Drops the uploads that have no record, and that `is_ours` does not claim. */
static ckpt_status
spare_foreign_uploads(ckpt_listing *uploads, const ckpt_listing *objects, ckpt_name_fn is_ours,
                      ckpt_error **error)
{
    ckpt_status status = CKPT_OK;
    size_t kept = 0;

    for (size_t i = 0; i < uploads->entries.count; i++) {
        ckpt_entry upload = uploads->entries.items[i];
        char *record = ckpt_upload_record_of(upload.name);

        if (!record)
            status = ckpt_no_memory(error);
        if (record && (upload.is_own_upload || ckpt_listing_find(objects, record) ||
                       is_ours(ckpt_last_segment(upload.name)))) {
            uploads->entries.items[kept++] = upload;
        } else {
            free(upload.name);
            free(upload.upload_id);
        }
        free(record);
    }
    uploads->entries.count = kept;
    return status;
}

static ckpt_status
remove_listed(ckpt_store *store, const char *folder, const ckpt_listing *objects,
              ckpt_name_fn is_ours, uint64_t *removed, const ckpt_deadline *deadline,
              ckpt_error **error)
{
    const char **names = calloc(objects->entries.count + 1, sizeof *names);
    ckpt_listing uploads = {0};
    ckpt_status status =
        names ? ckpt_folder_list_uploads(store, folder, objects, &uploads, deadline, error)
              : ckpt_no_memory(error);

    if (status == CKPT_OK && is_ours)
        status = spare_foreign_uploads(&uploads, objects, is_ours, error);
    if (status == CKPT_OK)
        status = ckpt_folder_abort_uploads(store, folder, uploads.entries.items,
                                           uploads.entries.count, deadline, error);
    for (int records = 0; status == CKPT_OK && records <= 1; records++) {
        size_t count = 0;

        for (size_t i = 0; i < objects->entries.count; i++) {
            if (ckpt_is_upload_record(objects->entries.items[i].name) == records)
                names[count++] = objects->entries.items[i].name;
        }
        status = ckpt_folder_delete(store, folder, names, count, deadline, error);
    }
    if (status == CKPT_OK) {
        *removed += objects->entries.count + uploads.entries.count;
        status = remove_folders(store, folder, deadline, error);
    }
    ckpt_listing_clear(&uploads);
    free((void *)names);
    return status;
}

ckpt_status
ckpt_folder_remove(ckpt_store *store, const char *folder, const ckpt_listing *objects,
                   uint64_t *removed, const ckpt_deadline *deadline, ckpt_error **error)
{
    return remove_listed(store, folder, objects, NULL, removed, deadline, error);
}

ckpt_status
ckpt_folder_remove_all(ckpt_store *store, const char *folder, const char *first,
                       ckpt_name_fn is_ours, uint64_t *removed, const ckpt_deadline *deadline,
                       ckpt_error **error)
{
    bool is_link;
    ckpt_status status = ckpt_folder_is_link(store, folder, &is_link, deadline, error);

    if (status != CKPT_OK)
        return status;
    if (is_link) {
        status = ckpt_store_delete(store, folder, deadline, error);
        *removed += status == CKPT_OK;
        return status;
    }

    ckpt_listing objects = {0};
    status = ckpt_folder_list(store, folder, CKPT_LIST_TREE, &objects, deadline, error);
    const char **names = calloc(objects.entries.count + 1, sizeof *names);
    size_t count = 0;

    if (status == CKPT_OK && !names)
        status = ckpt_no_memory(error);
    for (size_t i = 0; status == CKPT_OK && first && i < objects.entries.count; i++) {
        if (strcmp(ckpt_last_segment(objects.entries.items[i].name), first) == 0)
            names[count++] = objects.entries.items[i].name;
    }
    if (status == CKPT_OK)
        status = ckpt_folder_delete(store, folder, names, count, deadline, error);
    if (status == CKPT_OK)
        status = remove_listed(store, folder, &objects, is_ours, removed, deadline, error);
    free((void *)names);
    ckpt_listing_clear(&objects);
    return status;
}

ckpt_status
ckpt_folder_is_link(ckpt_store *store, const char *folder, bool *is_link,
                    const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_op op = {.kind = CKPT_OP_STAT, .url = folder, .finds_link = true};
    bool has_links = ckpt_store_traits(folder).has_links;
    ckpt_status status = ckpt_store_run_all(store, &op, has_links, deadline, error);

    *is_link = has_links && status == CKPT_OK && !op.error;
    ckpt_op_clear(&op);
    return status;
}

ckpt_status
ckpt_folder_read_clock(ckpt_store *store, const char *folder, const ckpt_deadline *deadline,
                       ckpt_error **error)
{
    if (!ckpt_store_traits(folder).hides_clock)
        return CKPT_OK;

    ckpt_op op = {.kind = CKPT_OP_LIST,
                  .url = ckpt_url_child(folder, ""),
                  .recursive = true,
                  .reads_clock = true};
    ckpt_status status =
        op.url ? ckpt_store_run_all(store, &op, 1, deadline, error) : ckpt_no_memory(error);

    ckpt_ops_release(&op, 1);
    return status;
}

ckpt_status
ckpt_store_delete(ckpt_store *store, const char *url, const ckpt_deadline *deadline,
                  ckpt_error **error)
{
    return delete_in_batches(store, url, (const char *const[]){""}, 1, 1, deadline, error);
}
