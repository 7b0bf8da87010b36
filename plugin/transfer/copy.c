#include "transfer/copy.h"

#include "base/index.h"
#include "store/folder.h"
#include "store/url.h"
#include "transfer/relay.h"
#include "transfer/splice.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { LOOKUPS_AT_ONCE = 4096, MAX_UPLOADS = 256, MAX_READ_AHEAD = 16 };

typedef struct {
    ckpt_store *from;
    ckpt_uploader *uploader;
    bool is_relayed; /* `from` is not the uploader's store. */
} route;

/* The listings of one folder that contains targets. */
typedef struct {
    ckpt_listing objects;
    ckpt_listing uploads;
} contents;

static ckpt_status
check_source(ckpt_bulk_item *item, ckpt_op *lookup, ckpt_error **error)
{
    if (ckpt_op_status(lookup) == CKPT_NOT_FOUND)
        return ckpt_fail(error, CKPT_DAMAGED, "%s is missing", item->source);
    if (!lookup->error && !ckpt_size_fits(item->size, lookup->object.size))
        return ckpt_fail(error, CKPT_DAMAGED, "%s has %" PRIu64 " bytes instead of %" PRIu64,
                         item->source, lookup->object.size, item->size.least);
    item->original = lookup->object;
    free(item->sums);
    item->sums = lookup->data.data;
    lookup->data = (ckpt_buffer){0};
    return ckpt_error_copy(lookup->error, error);
}

ckpt_status
ckpt_bulk_measure(ckpt_store *store, ckpt_bulk_item *items, size_t count,
                  const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_op *ops = calloc(ckpt_min(count, LOOKUPS_AT_ONCE) + 1, sizeof *ops);
    ckpt_status status = ops ? CKPT_OK : ckpt_no_memory(error);

    for (size_t first = 0, end; status == CKPT_OK && first < count; first = end) {
        size_t taken = 0;

        end = ckpt_min(first + LOOKUPS_AT_ONCE, count);
        for (size_t i = first; i < end; i++) {
            if (!items[i].is_done)
                ops[taken++] =
                    (ckpt_op){.kind = CKPT_OP_STAT, .url = items[i].source, .wants_sums = true};
        }
        status = ckpt_store_run_all(store, ops, taken, deadline, error);
        for (size_t i = first, next = 0; i < end; i++) {
            if (items[i].is_done)
                continue;
            if (status == CKPT_OK)
                status = check_source(&items[i], &ops[next], error);
            ckpt_op_clear(&ops[next++]);
        }
    }
    free(ops);
    return status;
}

/* Gives the cached listings of `target`'s folder, listing it on first use. */
static ckpt_status
list_target_folder(ckpt_store *store, ckpt_index *folders, const char *target,
                   const ckpt_deadline *deadline, const ckpt_index_node **folder,
                   ckpt_error **error)
{
    char *url = ckpt_url_parent(target);
    ckpt_index_node *node = url ? ckpt_index_add(folders, url) : NULL;

    free(url);
    *folder = node;
    if (node && node->value)
        return CKPT_OK;
    if (!node || !(node->value = calloc(1, sizeof(contents))))
        return ckpt_no_memory(error);

    contents *found = node->value;
    ckpt_status status =
        ckpt_folder_list(store, node->key, CKPT_LIST_CHILDREN, &found->objects, deadline, error);
    if (status == CKPT_OK)
        status = ckpt_folder_list_uploads(store, node->key, &found->objects, &found->uploads,
                                          deadline, error);
    return status;
}

static ckpt_status
note_presence(ckpt_bulk_item *item, const contents *found, bool replaces, ckpt_error **error)
{
    const ckpt_entry *entry = ckpt_listing_find(&found->objects, ckpt_url_name(item->target));

    item->is_done =
        entry && ckpt_size_fits(item->size, entry->size) && !(replaces && entry->is_archived);
    if (entry && !item->is_done && !replaces)
        return ckpt_fail(error, CKPT_CONFLICT, "%s exists, with another length than %s",
                         item->target, item->source);
    return CKPT_OK;
}

/*
 * Aborts uploads of `name` that a killed run left. Our upload would reuse and then delete their
 * record, after which nothing could find them.
 */
static ckpt_status
abort_leftovers(ckpt_store *store, const ckpt_index_node *folder, const char *name,
                const ckpt_deadline *deadline, ckpt_error **error)
{
    const ckpt_listing *uploads = &((const contents *)folder->value)->uploads;
    size_t first = ckpt_listing_seek(uploads, name);
    size_t end = first;

    while (end < uploads->entries.count && strcmp(uploads->entries.items[end].name, name) == 0)
        end++;
    return end == first
               ? CKPT_OK
               : ckpt_folder_abort_uploads(store, folder->key, &uploads->entries.items[first],
                                           end - first, deadline, error);
}

static ckpt_status
prepare_targets(ckpt_store *store, ckpt_bulk_item *items, size_t count, bool replaces,
                const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_index folders = {0};
    const ckpt_index_node *folder;
    ckpt_status status = CKPT_OK;

    for (size_t i = 0; status == CKPT_OK && i < count; i++) {
        status = list_target_folder(store, &folders, items[i].target, deadline, &folder, error);
        if (status == CKPT_OK)
            status = note_presence(&items[i], folder->value, replaces, error);
    }
    for (size_t i = 0; status == CKPT_OK && i < count; i++) {
        status = list_target_folder(store, &folders, items[i].target, deadline, &folder, error);
        if (status == CKPT_OK)
            status =
                abort_leftovers(store, folder, ckpt_url_name(items[i].target), deadline, error);
    }
    for (folder = folders.head.next[0]; folder; folder = folder->next[0]) {
        if (!folder->value)
            continue;
        ckpt_listing_clear(&((contents *)folder->value)->objects);
        ckpt_listing_clear(&((contents *)folder->value)->uploads);
    }
    ckpt_index_clear(&folders, true);
    return status;
}

static bool
passes_through(const route *way, const ckpt_bulk_item *item)
{
    return !item->is_done &&
           (way->is_relayed || !ckpt_store_can_copy(way->from, item->source, item->target));
}

static void
start_reading(const route *way, const ckpt_bulk_item *item, ckpt_prefetcher *prefetcher)
{
    ckpt_source source = {.url = item->source, .length = item->original.size};

    if (item->range_count == 1 && !item->ranges->is_packed) {
        source.crcs = item->ranges->crcs;
        source.halvings = item->ranges->halvings;
    }
    ckpt_prefetcher_init(prefetcher, way->from, &source);
    if (item->sums)
        memcpy(prefetcher->etag, item->original.etag, sizeof prefetcher->etag);
    if (passes_through(way, item))
        ckpt_prefetcher_read_ahead(prefetcher);
}

static ckpt_status
start_writing(const route *way, const ckpt_bulk_item *item, ckpt_prefetcher *prefetcher,
              const ckpt_deadline *deadline, ckpt_upload **upload, ckpt_error **error)
{
    ckpt_writer writer;
    ckpt_status status;

    ckpt_writer_init(&writer, way->uploader,
                     &(ckpt_upload_plan){.url = item->target, .sums = item->sums}, 0);
    if (way->is_relayed)
        status = ckpt_relay(&writer, prefetcher, item->ranges, item->range_count, deadline, error);
    else if (!passes_through(way, item))
        status =
            ckpt_splice_whole(&writer, &prefetcher->source, item->original.etag, deadline, error);
    else if ((status = ckpt_writer_copy_from(&writer, prefetcher, 0, deadline, error)) == CKPT_OK)
        status = ckpt_writer_end(&writer, error);
    if (status == CKPT_OK)
        *upload = ckpt_upload_retain(writer.upload);
    else if (status == CKPT_NOT_FOUND)
        status = ckpt_error_wrap(error, CKPT_DAMAGED, "a source has been removed");
    ckpt_writer_clear(&writer);
    return status;
}

/* Waits for the upload in `slot`, if any, or aborts it after a failure. Returns the new status. */
static ckpt_status
drain_slot(ckpt_upload **slot, ckpt_status status, const ckpt_deadline *deadline,
           ckpt_error **error)
{
    if (*slot && status == CKPT_OK)
        status = ckpt_upload_wait(*slot, CKPT_UPLOAD_ENDED, deadline, error);
    if (*slot && status != CKPT_OK)
        ckpt_upload_abort(*slot);
    ckpt_upload_release(*slot);
    *slot = NULL;
    return status;
}

static ckpt_status
copy_missing(const route *way, ckpt_bulk_item *items, size_t count, const ckpt_deadline *deadline,
             ckpt_error **error)
{
    ckpt_upload *uploads[MAX_UPLOADS] = {0};
    ckpt_prefetcher prefetchers[MAX_READ_AHEAD];
    size_t next = 0;
    size_t ahead = 0; /* Items from `next` up to this index have a prefetcher. */
    ckpt_status status = CKPT_OK;

    for (; status == CKPT_OK && next < count; next++) {
        ckpt_upload **slot = &uploads[next % MAX_UPLOADS];
        ckpt_prefetcher *prefetcher = &prefetchers[next % MAX_READ_AHEAD];

        for (; ahead < ckpt_min(next + MAX_READ_AHEAD, count); ahead++)
            start_reading(way, &items[ahead], &prefetchers[ahead % MAX_READ_AHEAD]);
        status = drain_slot(slot, ckpt_deadline_check(deadline, error), deadline, error);
        if (status == CKPT_OK && !items[next].is_done)
            status = start_writing(way, &items[next], prefetcher, deadline, slot, error);
        ckpt_prefetcher_destroy(prefetcher);
    }
    for (size_t i = 0; i < MAX_UPLOADS; i++) {
        ckpt_upload **slot = &uploads[(next + i) % MAX_UPLOADS];

        /* What was read before a source went is likely to be needed by its successor. */
        if (way->is_relayed && status == CKPT_DAMAGED && *slot)
            ckpt_upload_wait(*slot, CKPT_UPLOAD_ENDED, deadline, NULL);
        status = drain_slot(slot, status, deadline, error);
    }
    for (; next < ahead; next++)
        ckpt_prefetcher_destroy(&prefetchers[next % MAX_READ_AHEAD]);
    return status;
}

static size_t
count_server_side(ckpt_store *store, const ckpt_bulk_item *items, size_t count)
{
    size_t found = 0;

    for (size_t i = 0; i < count; i++)
        found += ckpt_store_can_copy(store, items[i].source, items[i].target);
    return found;
}

ckpt_status
ckpt_bulk_copy(ckpt_uploader *uploader, ckpt_bulk_item *items, size_t count,
               const ckpt_deadline *deadline, ckpt_error **error)
{
    for (;;) {
        size_t server_side = count_server_side(uploader->store, items, count);
        ckpt_status status = prepare_targets(uploader->store, items, count, false, deadline, error);

        if (status == CKPT_OK)
            status = copy_missing(&(route){uploader->store, uploader, false}, items, count,
                                  deadline, error);

        /* Go on by reading, if the store has just shown that it cannot copy. */
        if (status != CKPT_UNSUPPORTED ||
            count_server_side(uploader->store, items, count) >= server_side)
            return status;
        ckpt_error_clear(error);
    }
}

ckpt_status
ckpt_bulk_relay(ckpt_store *from, ckpt_uploader *uploader, ckpt_bulk_item *items, size_t count,
                bool replaces, const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_status status = prepare_targets(uploader->store, items, count, replaces, deadline, error);

    if (status == CKPT_OK)
        status = ckpt_bulk_measure(from, items, count, deadline, error);
    return status == CKPT_OK
               ? copy_missing(&(route){from, uploader, true}, items, count, deadline, error)
               : status;
}

void
ckpt_bulk_free(ckpt_bulk_item *items, size_t count)
{
    for (size_t i = 0; items && i < count; i++) {
        free(items[i].source);
        free(items[i].target);
        free(items[i].sums);
    }
    free(items);
}
