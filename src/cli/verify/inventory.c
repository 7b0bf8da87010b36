/* Collects a checkpoint's references and merges them into one entry for each object. */
#include "cli/verify/inventory.h"

#include "cli/base/stored.h"
#include "cli/base/url.h"

#include <stdlib.h>
#include <string.h>

static ckpt_status
make_room(inventory *found, size_t count, cli_failure *failure)
{
    found->is_known = true;
    found->pieces = calloc(count + 1, sizeof *found->pieces);
    found->files = calloc(count + 1, sizeof *found->files);
    return found->pieces != NULL && found->files != NULL ? CKPT_OK : fail_no_memory(failure);
}

static ckpt_status
add_piece(inventory *found, state_piece piece, cli_failure *failure)
{
    if (piece.url == NULL)
        return fail_no_memory(failure);
    found->pieces[found->piece_count++] = piece;
    return CKPT_OK;
}

static ckpt_status
add_handles(inventory *found, cli_failure *failure)
{
    const ckpt_origin origin = {.size = sizeof origin, .completed = found->completed};
    size_t count = ckpt->completed->handle_count(found->completed);
    ckpt_status status = make_room(found, count, failure);

    for (size_t i = 0; status == CKPT_OK && i < count; i++) {
        ckpt_place place = {.size = sizeof place};
        ckpt_handle *handle = NULL;

        status = ckpt->completed->handle_at(found->completed, i, &handle, &failure->cause);
        if (status == CKPT_OK)
            status = ckpt->handle->locate(handle, &origin, &place, &failure->cause);
        if (status == CKPT_OK) {
            uint64_t length = ckpt->handle->length(handle);
            state_piece piece = {.url = strdup(place.url),
                                 .index = i,
                                 .offset = place.offset,
                                 .length = length,
                                 .min_size = place.offset + length,
                                 .max_size = place.is_packed ? UINT64_MAX : length,
                                 .is_shared = url_below(place.url, found->info.pointer) == NULL};

            status = add_piece(found, piece, failure);
        }
        ckpt->handle->free(handle);
    }
    return status;
}

static ckpt_status
add_references(inventory *found, cli_failure *failure)
{
    const flink_metadata *metadata = &found->flink.metadata;
    ckpt_status status = make_room(found, metadata->reference_count, failure);

    found->info.id = metadata->checkpoint_id;
    for (size_t i = 0; status == CKPT_OK && i < metadata->reference_count; i++) {
        const flink_reference *reference = &metadata->references[i];
        if (reference->kind == FLINK_MERGING_FOLDER)
            continue;

        state_piece piece = {.url = flink_checkpoint_url(&found->flink, reference),
                             .index = i,
                             .offset = reference->start,
                             .length = reference->length < 0 ? 0 : (uint64_t)reference->length,
                             .min_size = reference->min_size,
                             .max_size = reference->max_size};

        /* A file in this checkpoint's folder is deleted with it, so it is not shared, whatever
         * Flink says. */
        piece.is_shared = reference->is_shared && piece.url != NULL &&
                          url_below(piece.url, found->info.pointer) == NULL;
        status = add_piece(found, piece, failure);
    }
    return status;
}

static int
compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

/* Pieces at one offset sort longest first, and then in their original order. */
static int
compare_pieces(const void *left, const void *right)
{
    const state_piece *a = left;
    const state_piece *b = right;
    int order = url_compare(a->url, b->url);

    if (order == 0)
        order = compare_numbers(a->offset, b->offset);
    if (order == 0)
        order = compare_numbers(b->length, a->length);
    return order != 0 ? order : compare_numbers(a->index, b->index);
}

static void
merge_pieces(inventory *found)
{
    state_file *file = NULL;

    qsort(found->pieces, found->piece_count, sizeof *found->pieces, compare_pieces);
    for (size_t i = 0; i < found->piece_count; i++) {
        state_piece *piece = &found->pieces[i];

        if (file == NULL || url_compare(file->object.url, piece->url) != 0) {
            file = &found->files[found->file_count++];
            *file = (state_file){.object.url = piece->url, .pieces = piece, .max_size = UINT64_MAX};
        } else if (piece[-1].offset == piece->offset) {
            piece->length = 0;
        }
        file->piece_count++;
        file->is_shared |= piece->is_shared;
        if (piece->min_size > file->min_size)
            file->min_size = piece->min_size;
        if (piece->max_size < file->max_size)
            file->max_size = piece->max_size;
        *(piece->is_shared ? &found->shared_bytes : &found->exclusive_bytes) += piece->length;
    }
    found->info.bytes = found->metadata_size + found->shared_bytes + found->exclusive_bytes;
}

static ckpt_status
add_undeclared(cli_session *session, inventory *found, cli_failure *failure)
{
    ckpt_status status = flink_checkpoint_open(session, found->completed, &found->flink, failure);

    return status == CKPT_OK && found->flink.bytes != NULL ? add_references(found, failure)
                                                           : status;
}

ckpt_status
inventory_take(cli_session *session, const ckpt_completed *completed, inventory *found,
               cli_failure *failure)
{
    ckpt_handle *metadata = NULL;
    ckpt_status status = ckpt->completed->metadata(completed, &metadata, &failure->cause);

    *found = (inventory){.completed = completed, .info = *ckpt->completed->info(completed)};
    if (status != CKPT_OK)
        return status;
    found->metadata_size = ckpt->handle->length(metadata);
    ckpt->handle->free(metadata);

    if ((found->info.flags & CKPT_CHECKPOINT_DECLARED) != 0)
        status = add_handles(found, failure);
    else
        status = add_undeclared(session, found, failure);
    if (status == CKPT_OK && found->is_known)
        merge_pieces(found);
    return status;
}

void
inventory_clear(inventory *found)
{
    for (size_t i = 0; i < found->piece_count; i++)
        free(found->pieces[i].url);
    free(found->pieces);
    free(found->files);
    flink_checkpoint_close(&found->flink);
    *found = (inventory){0};
}

ckpt_status
inventory_look_up(cli_session *session, verify_memo *memo, inventory *found, bool is_every_file,
                  cli_failure *failure)
{
    object_lookup **objects = calloc(found->file_count + 1, sizeof(object_lookup *));
    size_t count = 0;

    if (objects == NULL)
        return fail_no_memory(failure);
    for (size_t i = 0; i < found->file_count; i++) {
        if (is_every_file || found->files[i].max_size == UINT64_MAX)
            objects[count++] = &found->files[i].object;
    }

    bool needs_times = is_every_file && (found->info.flags & CKPT_CHECKPOINT_DECLARED) != 0;
    ckpt_status status = lookup_objects(session, memo, objects, count,
                                        needs_times ? LOOKUP_TIMES : LOOKUP_SIZES, failure);
    free(objects);
    return status;
}

ckpt_status
inventory_correct_info(cli_session *session, const ckpt_completed *completed,
                       ckpt_checkpoint_info *info, bool *is_readable, cli_failure *failure)
{
    inventory found;

    *is_readable = true;
    if ((info->flags & CKPT_CHECKPOINT_MANIFEST) != 0)
        return CKPT_OK;

    ckpt_status status = inventory_take(session, completed, &found, failure);
    if (status == CKPT_OK && found.is_known) {
        info->id = found.info.id;
        info->bytes = found.info.bytes;
    } else if (status == CKPT_OK || stored_is_unreadable(status)) {
        *is_readable = false;
        if (status == CKPT_DAMAGED)
            info->flags |= CKPT_CHECKPOINT_DAMAGED;
        status = failure_dismiss(failure);
    }
    inventory_clear(&found);
    return status;
}
