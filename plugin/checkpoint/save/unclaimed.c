/* Decides who owns the folder of a checkpoint that takes no claim. */
#include "checkpoint/save/unclaimed.h"

#include "checkpoint/claim/claim.h"
#include "checkpoint/claim/epoch.h"
#include "checkpoint/format/layout.h"
#include "checkpoint/restore/reader.h"
#include "objects/objects.h"
#include "store/batch.h"
#include "store/scheme.h"

#include <stdlib.h>
#include <string.h>

enum { COMPARE_BYTES = 16384 };

/* On disk, a commit whose fsync failed leaves a `_metadata` that a crash could still lose. */
static ckpt_status
make_durable(ckpt_store *store, const char *url, const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_op op = {.kind = CKPT_OP_STAT, .url = url, .settles_doubt = true};
    ckpt_status status = ckpt_store_run(store, &op, deadline, error);

    ckpt_op_clear(&op);
    return status;
}

/* Compares the stored `_metadata` with ours, and makes it durable if they are the same.
 * CKPT_NOT_FOUND if the folder has none. */
static ckpt_status
compare_metadata(const ckpt_unclaimed *checkpoint, const ckpt_deadline *deadline, bool *is_same,
                 ckpt_error **error)
{
    char *url = ckpt_url_child(checkpoint->folder, CKPT_METADATA);
    ckpt_reader *reader = NULL;
    char piece[COMPARE_BYTES];
    ckpt_status status =
        url ? ckpt_reader_open_object(checkpoint->storage, url, 0, 0, deadline, &reader, error)
            : ckpt_no_memory(error);

    *is_same = status == CKPT_OK && reader->prefetcher.source.length == checkpoint->size;
    for (size_t at = 0, count = 0; *is_same && at < checkpoint->size; at += count) {
        status = ckpt_reader_read(reader, piece, sizeof piece, deadline, &count, error);
        *is_same =
            status == CKPT_OK && memcmp(piece, (const char *)checkpoint->metadata + at, count) == 0;
    }
    if (reader)
        ckpt_reader_close(reader);
    if (*is_same)
        status = make_durable(checkpoint->storage->store, url, deadline, error);
    free(url);
    return status;
}

static int
compare_names(const void *first, const void *second)
{
    return strcmp(*(const char *const *)first, *(const char *const *)second);
}

typedef struct {
    const char **own_names; /* Sorted, and relative to the folder. */
    size_t count;
    bool is_found;
} foreign_search;

static int
find_foreign(void *context, const ckpt_object_info *info)
{
    foreign_search *search = context;
    const char *name = info->name;

    /* Probes and Hadoop's folder markers do not show that anyone is writing a checkpoint. */
    bool is_state = name[0] != '_' && !strstr(name, "_$folder$");

    search->is_found = strcmp(name, CKPT_MANIFEST) == 0 || strcmp(name, CKPT_PENDING) == 0 ||
                       (is_state && !bsearch((const void *)&name, (const void *)search->own_names,
                                             search->count, sizeof name, compare_names));
    return search->is_found;
}

static ckpt_status
look_for_foreign_objects(const ckpt_unclaimed *checkpoint, char *const *files, size_t count,
                         const ckpt_deadline *deadline, bool *is_found, ckpt_error **error)
{
    foreign_search search = {.own_names = (const char **)calloc(count + 1, sizeof(char *))};

    if (!search.own_names)
        return ckpt_no_memory(error);
    for (size_t i = 0; i < count; i++) {
        const char *name = ckpt_url_below(files[i], checkpoint->folder);

        if (name)
            search.own_names[search.count++] = name;
    }
    qsort((void *)search.own_names, search.count, sizeof(char *), compare_names);

    ckpt_status status = ckpt_object_list(checkpoint->storage->store, checkpoint->folder, true,
                                          find_foreign, &search, deadline, error);
    free((void *)search.own_names);
    *is_found = search.is_found;
    return status;
}

/* A saver takes its claim before it writes anything, so an empty folder may be in use. A retired id
 * counts as in use too. */
static ckpt_status
look_for_claim(const ckpt_unclaimed *checkpoint, const ckpt_deadline *deadline, bool *is_found,
               ckpt_error **error)
{
    int64_t id = ckpt_checkpoint_id(ckpt_url_name(checkpoint->folder), "");
    if (id < 0)
        return CKPT_OK;

    char *job = ckpt_url_parent(checkpoint->folder);
    ckpt_listing claims = {0};
    ckpt_status status =
        job ? ckpt_claims_list(checkpoint->storage->store, job, &claims, deadline, error)
            : ckpt_no_memory(error);
    const ckpt_entry *claim = ckpt_claims_find(&claims, id, "");

    /* A released claim is empty. */
    *is_found = (claim && claim->size > 0) || ckpt_claims_find(&claims, id, CKPT_RETIRED_SUFFIX);
    if (status == CKPT_OK && ckpt_listing_find(&claims, CKPT_EPOCH))
        status = ckpt_epoch_check(checkpoint->storage, job, deadline, error);
    ckpt_listing_clear(&claims);
    free(job);
    return status;
}

ckpt_status
ckpt_unclaimed_check_write(const ckpt_unclaimed *checkpoint, char *const *files, size_t count,
                           const ckpt_deadline *deadline, int32_t *found, ckpt_error **error)
{
    bool is_same = false;
    bool is_in_use = false;
    ckpt_status status = compare_metadata(checkpoint, deadline, &is_same, error);

    if (status == CKPT_OK)
        *found = is_same ? CKPT_FOLDER_COMMITTED : CKPT_FOLDER_TAKEN;
    if (status != CKPT_NOT_FOUND)
        return status;

    ckpt_error_clear(error);
    status = look_for_foreign_objects(checkpoint, files, count, deadline, &is_in_use, error);
    if (status == CKPT_OK && !is_in_use)
        status = look_for_claim(checkpoint, deadline, &is_in_use, error);
    if (status == CKPT_OK)
        *found = is_in_use ? CKPT_FOLDER_IN_USE : CKPT_FOLDER_FREE;
    return status;
}

static ckpt_status
refuse_taken(const char *folder, ckpt_error **error)
{
    return ckpt_fail_at(error, CKPT_CONFLICT, folder, "holds another checkpoint");
}

static ckpt_status
create_metadata(const ckpt_unclaimed *checkpoint, const ckpt_deadline *deadline, ckpt_error **error)
{
    char *url = ckpt_url_child(checkpoint->folder, CKPT_METADATA);
    ckpt_output *output = NULL;
    ckpt_status status =
        url ? ckpt_output_create(checkpoint->storage, url, CKPT_OBJECT_EXCLUSIVE, &output, error)
            : ckpt_no_memory(error);

    free(url);
    if (status != CKPT_OK)
        return status;
    status = ckpt_output_write(output, checkpoint->metadata, checkpoint->size, deadline, error);
    if (status == CKPT_OK)
        status = ckpt_output_publish(output, true, deadline, error);
    ckpt_output_close(output);
    return status;
}

ckpt_status
ckpt_unclaimed_commit(const ckpt_unclaimed *checkpoint, const ckpt_deadline *deadline,
                      ckpt_error **error)
{
    bool is_same = false;
    ckpt_status status = create_metadata(checkpoint, deadline, error);

    if (status != CKPT_CONFLICT)
        return status;

    /* An earlier attempt, or another process with the same checkpoint, may have been first. */
    ckpt_error_clear(error);
    status = compare_metadata(checkpoint, deadline, &is_same, error);
    if (status == CKPT_NOT_FOUND || (status == CKPT_OK && !is_same))
        return refuse_taken(checkpoint->folder, error);
    return status;
}

static bool
is_metadata_of(const ckpt_output *output, const ckpt_storage *storage, const char *folder)
{
    const char *name = output->storage == storage ? ckpt_url_below(output->url, folder) : NULL;

    return name && strcmp(name, CKPT_METADATA) == 0;
}

/* The ETag is compared because a rival may have committed since our `_metadata` was removed. */
static bool
has_published(const ckpt_output *output, const ckpt_object *metadata)
{
    return output &&
           (output->state == CKPT_OUTPUT_PUBLISHED || output->state == CKPT_OUTPUT_FINISHED) &&
           strcmp(ckpt_upload_etag(output->writer.upload), metadata->etag) == 0;
}

ckpt_status
ckpt_unclaimed_check_remove(ckpt_storage *storage, const char *folder, ckpt_output *output,
                            const ckpt_deadline *deadline, ckpt_error **error)
{
    char *url = ckpt_url_child(folder, CKPT_METADATA);
    ckpt_op op = {.kind = CKPT_OP_STAT, .url = url};
    ckpt_status status = url ? CKPT_OK : ckpt_no_memory(error);

    if (status == CKPT_OK && output && !is_metadata_of(output, storage, folder))
        status = ckpt_fail(error, CKPT_INVALID, "the output is not this storage's for %s", url);
    if (status == CKPT_OK && output && output->publish_status == CKPT_OUTCOME_UNKNOWN)
        status = ckpt_output_publish(output, true, deadline, error);
    if (status == CKPT_OK)
        status = ckpt_store_run_all(storage->store, &op, 1, deadline, error);
    if (status == CKPT_OK && ckpt_op_status(&op) != CKPT_NOT_FOUND) {
        status = ckpt_error_copy(op.error, error);
        if (status == CKPT_OK && !has_published(output, &op.object))
            status = refuse_taken(folder, error);
    }
    ckpt_op_clear(&op);
    free(url);
    return status;
}
