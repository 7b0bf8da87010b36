#include "checkpoint/save/rivals.h"

#include "base/clock.h"
#include "checkpoint/format/layout.h"
#include "checkpoint/save/unclaimed.h"
#include "store/folder.h"
#include "store/scheme.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* An older mark is one that a killed remover left. */
#define MARK_LIFE_US (INT64_C(10) * 60 * 1000000)

/* One name for each storage, so that a repeated removal takes its earlier mark away. */
static char *
mark_url(const ckpt_storage *storage, const char *folder)
{
    uint32_t process = ckpt_crc(0, storage->identity, strlen(storage->identity));

    return ckpt_format("%s/" CKPT_REMOVING "%08" PRIx32 "%08" PRIx32, folder, process,
                       ckpt_crc(process, (const void *)&storage, sizeof(void *)));
}

static bool
is_live_mark(const ckpt_entry *entry, const ckpt_listing *listing)
{
    return ckpt_starts_with(entry->name, CKPT_REMOVING) &&
           entry->time_us > listing->store_time_us - MARK_LIFE_US;
}

/* Takes out of the listing what must not be deleted with the state. Each remover deletes its own
 * mark, and last. A `_metadata` is deleted once, since a rival's may follow ours. */
static void
keep_only_state(ckpt_listing *objects, const char *own_mark)
{
    size_t kept = 0;

    for (size_t i = 0; i < objects->entries.count; i++) {
        ckpt_entry entry = objects->entries.items[i];

        if (is_live_mark(&entry, objects) || strcmp(entry.name, ckpt_url_name(own_mark)) == 0 ||
            strcmp(entry.name, CKPT_METADATA) == 0)
            free(entry.name);
        else
            objects->entries.items[kept++] = entry;
    }
    objects->entries.count = kept;
}

/* A full store takes no mark, but no rival's `_metadata` either. */
static ckpt_status
write_mark(ckpt_store *store, const char *url, const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_body body = ckpt_body_of(NULL, 0);
    ckpt_op op = {.kind = CKPT_OP_PUT, .url = url, .body = &body};
    ckpt_status status = ckpt_store_run(store, &op, deadline, error);

    if (op.error && op.error->details.is_full) {
        ckpt_error_clear(error);
        status = CKPT_OK;
    }
    ckpt_op_clear(&op);
    return status;
}

/* A policy written for another client may not allow aborting uploads. Their records then stay. */
static ckpt_status
remove_contents(ckpt_store *store, const char *folder, const ckpt_listing *objects,
                const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_error *failure = NULL;
    ckpt_status status =
        ckpt_folder_remove(store, folder, objects, &(uint64_t){0}, deadline, &failure);

    if (status != CKPT_DENIED) {
        status = ckpt_error_copy(failure, error);
        ckpt_error_free(failure);
        return status;
    }

    const char **names = (const char **)calloc(objects->entries.count + 1, sizeof *names);
    size_t count = 0;
    for (size_t i = 0; names && i < objects->entries.count; i++) {
        if (!ckpt_is_upload_record(objects->entries.items[i].name))
            names[count++] = objects->entries.items[i].name;
    }
    status = names ? ckpt_folder_delete(store, folder, names, count, deadline, error)
                   : ckpt_no_memory(error);
    if (status == CKPT_OK)
        ckpt_log(store->observer, CKPT_LOG_WARNING, "unfinished uploads may remain: %s",
                 failure->message);
    free((void *)names);
    ckpt_error_free(failure);
    return status;
}

ckpt_status
ckpt_unclaimed_remove(ckpt_storage *storage, const char *folder, ckpt_output *output,
                      const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_store *store = storage->store;
    char *mark = mark_url(storage, folder);
    ckpt_listing objects = {0};
    ckpt_status status = mark
                             ? ckpt_unclaimed_check_remove(storage, folder, output, deadline, error)
                             : ckpt_no_memory(error);

    if (status == CKPT_OK)
        status = ckpt_folder_list(store, folder, CKPT_LIST_TREE, &objects, deadline, error);

    bool marks = status == CKPT_OK && objects.entries.count > 0;
    bool has_metadata = ckpt_listing_find(&objects, CKPT_METADATA) != NULL;

    /* No delete may be sent once rivals could take the mark for a dead remover's. */
    ckpt_deadline marked = ckpt_deadline_by(deadline, ckpt_clock_ms() + MARK_LIFE_US / 2000);
    if (marks)
        keep_only_state(&objects, mark);
    if (marks && (status = write_mark(store, mark, deadline, error)) == CKPT_OK)
        status = ckpt_unclaimed_check_remove(storage, folder, output, deadline, error);
    if (status == CKPT_OK && has_metadata)
        status = ckpt_folder_delete(store, folder, (const char *const[]){CKPT_METADATA}, 1,
                                    deadline, error);
    if (status == CKPT_OK)
        status = remove_contents(store, folder, &objects, &marked, error);

    /* After any other failure, a delete may yet land. */
    if (marks && status == CKPT_OK)
        status = ckpt_store_delete(store, mark, deadline, error);
    else if (marks && (status == CKPT_CONFLICT || status == CKPT_DENIED))
        ckpt_store_delete(store, mark, deadline, NULL);
    ckpt_listing_clear(&objects);
    free(mark);
    return status;
}

static bool
is_whole(const ckpt_listing *objects, const char *folder, char *const *files, size_t count)
{
    for (size_t i = 0; i < objects->entries.count; i++) {
        if (is_live_mark(&objects->entries.items[i], objects))
            return false;
    }
    for (size_t i = 0; i < count; i++) {
        const char *name = ckpt_url_below(files[i], folder);

        if (name && !ckpt_listing_find(objects, name))
            return false;
    }
    return ckpt_listing_find(objects, CKPT_METADATA) != NULL;
}

ckpt_status
ckpt_unclaimed_confirm(ckpt_storage *storage, const char *folder, char *const *files, size_t count,
                       const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_listing objects = {0};
    size_t first = 0;

    while (first < count && !ckpt_url_below(files[first], folder))
        first++;
    if (first == count)
        return CKPT_OK;

    ckpt_status status =
        ckpt_folder_list(storage->store, folder, CKPT_LIST_TREE, &objects, deadline, error);
    if (status == CKPT_OK && !is_whole(&objects, folder, files, count)) {
        status = ckpt_folder_delete(storage->store, folder, (const char *const[]){CKPT_METADATA}, 1,
                                    deadline, error);
        if (status == CKPT_OK)
            status = ckpt_fail_at(
                error, CKPT_CONFLICT, folder,
                "has lost files to another writer, whose checkpoint with the same id failed");
    }
    ckpt_listing_clear(&objects);
    return status;
}
