#include "store/op.h"

#include "store/url.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name; /* What plugin.h promises for operation(). */
    const char *activity;
} kinds[] = {
    [CKPT_OP_STAT] = {"stat", "looking up"},
    [CKPT_OP_FETCH] = {"read", "reading"},
    [CKPT_OP_READ] = {"read", "reading"},
    [CKPT_OP_PUT] = {"write", "writing"},
    [CKPT_OP_COPY] = {"copy", "copying to"},
    [CKPT_OP_LIST] = {"list", "listing"},
    [CKPT_OP_DELETE] = {"delete", "deleting"},
    [CKPT_OP_REMOVE_FOLDERS] = {"remove_folder", "removing the folder"},
    [CKPT_OP_UPLOAD_BEGIN] = {"begin_upload", "starting the upload of"},
    [CKPT_OP_UPLOAD_PART] = {"upload_part", "writing a part of"},
    [CKPT_OP_UPLOAD_COPY] = {"copy_part", "copying a part of"},
    [CKPT_OP_UPLOAD_COMPLETE] = {"complete_upload", "completing the upload of"},
    [CKPT_OP_UPLOAD_ABORT] = {"abort_upload", "aborting the upload of"},
    [CKPT_OP_UPLOAD_LIST] = {"list_uploads", "listing the uploads of"},
};

const char *
ckpt_op_activity(const ckpt_op *op)
{
    return kinds[op->kind].activity;
}

static void
describe_failure(ckpt_op *op)
{
    bool deletes_one = op->kind == CKPT_OP_DELETE && op->count == 1;
    char url[CKPT_LONGEST_URL];

    (void)snprintf(url, sizeof url, "%s%s", op->url, deletes_one ? op->names[0] : "");
    ckpt_error_wrap(&op->error, op->error->status, "%s %s", ckpt_op_activity(op), url);
    ckpt_error_annotate(&op->error,
                        &(ckpt_error_details){.url = url, .operation = kinds[op->kind].name});
}

void
ckpt_op_complete(ckpt_op *op)
{
    if (op->error)
        describe_failure(op);
    op->done(op);
}

void
ckpt_op_clear(ckpt_op *op)
{
    ckpt_error_clear(&op->error);
    ckpt_buffer_free(&op->data);
    ckpt_listing_clear(&op->listing);
    free(op->next_cursor);
    op->next_cursor = NULL;
    op->in_doubt = false;
    op->may_be_damaged = false;
    op->received = 0;
    op->object = (ckpt_object){0};
}

/* 64-bit FNV-1a. */
uint64_t
ckpt_etag_version(const char *etag)
{
    uint64_t hash = 0xcbf29ce484222325;

    for (; *etag; etag++)
        hash = (hash ^ (uint8_t)*etag) * 0x100000001b3;
    return hash | 1;
}

bool
ckpt_entry_has_etag(const ckpt_entry *entry, const char *etag)
{
    return entry && entry->version == ckpt_etag_version(etag);
}

ckpt_entry *
ckpt_listing_add(ckpt_listing *listing, const char *name, size_t name_length)
{
    char *copy = strndup(name, name_length);
    ckpt_entry *entry = copy ? ckpt_array_push(&listing->entries) : NULL;

    if (entry)
        entry->name = copy;
    else
        free(copy);
    return entry;
}

static int
compare_entries(const void *a, const void *b)
{
    return strcmp(((const ckpt_entry *)a)->name, ((const ckpt_entry *)b)->name);
}

void
ckpt_listing_sort(ckpt_listing *listing)
{
    if (listing->entries.count > 1)
        qsort(listing->entries.items, listing->entries.count, sizeof(ckpt_entry), compare_entries);
}

size_t
ckpt_listing_seek(const ckpt_listing *listing, const char *name)
{
    size_t low = 0;

    for (size_t high = listing->entries.count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (strcmp(listing->entries.items[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const ckpt_entry *
ckpt_listing_find(const ckpt_listing *listing, const char *name)
{
    size_t at = ckpt_listing_seek(listing, name);

    return at < listing->entries.count && strcmp(listing->entries.items[at].name, name) == 0
               ? &listing->entries.items[at]
               : NULL;
}

void
ckpt_listing_clear(ckpt_listing *listing)
{
    for (size_t i = 0; i < listing->entries.count; i++) {
        free(listing->entries.items[i].name);
        free(listing->entries.items[i].upload_id);
    }
    free(listing->entries.items);
    *listing = (ckpt_listing){0};
}
