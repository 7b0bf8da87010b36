#include "store/op.h"

#include <stdlib.h>
#include <string.h>

const char *
ckpt_op_activity(const ckpt_op *op)
{
    static const char *const doing[] = {
        [CKPT_OP_STAT] = "looking up",
        [CKPT_OP_FETCH] = "reading",
        [CKPT_OP_READ] = "reading",
        [CKPT_OP_PUT] = "writing",
        [CKPT_OP_COPY] = "copying to",
        [CKPT_OP_LIST] = "listing",
        [CKPT_OP_DELETE] = "deleting",
        [CKPT_OP_REMOVE_FOLDERS] = "removing the folder",
        [CKPT_OP_UPLOAD_BEGIN] = "starting the upload of",
        [CKPT_OP_UPLOAD_PART] = "writing a part of",
        [CKPT_OP_UPLOAD_COPY] = "copying a part of",
        [CKPT_OP_UPLOAD_COMPLETE] = "completing the upload of",
        [CKPT_OP_UPLOAD_ABORT] = "aborting the upload of",
        [CKPT_OP_UPLOAD_LIST] = "listing the uploads of",
    };

    return doing[op->kind];
}

void
ckpt_op_complete(ckpt_op *op)
{
    if (op->error)
        ckpt_error_wrap(&op->error, op->error->status, "%s %s%s", ckpt_op_activity(op), op->url,
                        op->kind == CKPT_OP_DELETE && op->count == 1 ? op->names[0] : "");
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
    op->received = 0;
    op->object = (ckpt_object){0};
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
