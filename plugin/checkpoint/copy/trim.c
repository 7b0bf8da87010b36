/*
 * Checkpoints that have manifests get the usual retention, whose purge protects borrowers.
 * Unclaimed ones leave no marks, so the host tells what they and their heirs reference, and a file
 * is known as the mirror's by its name.
 */
#include "checkpoint/copy/trim.h"

#include "checkpoint/catalog/completed.h"
#include "checkpoint/catalog/dispose.h"
#include "checkpoint/collect/reclaim.h"
#include "checkpoint/collect/retention.h"
#include "checkpoint/copy/standby.h"
#include "checkpoint/format/layout.h"
#include "store/folder.h"

#include <stdlib.h>
#include <string.h>

enum { SUFFIX_DIGITS = 20 };

typedef struct {
    ckpt_inquiry inquiry; /* First member, so that the host's pointer can be cast to this. */
    ckpt_standby standby;
    const ckpt_mirror_retention *retention;
    ckpt_retention usual; /* The same, for the usual retention and for reports. */
    size_t newest;        /* The entry of the copy that was announced last. */

    bool *is_old;     /* For each entry of the catalog. */
    bool *is_needed;  /* For each object of the listing. */
    bool is_for_heir; /* Of the inquiry under way. */
    bool is_sound;
    ckpt_status failure;
} trim_run;

static ckpt_status
dispose(trim_run *run, size_t index, ckpt_error **error)
{
    const ckpt_standby *standby = &run->standby;
    const ckpt_catalog_entry *entry = &standby->catalog.entries.items[index];
    ckpt_status status = ckpt_dispose(standby->storage, entry->folder, &(ckpt_disposal){0},
                                      &(uint64_t){0}, standby->deadline, error);

    if (status == CKPT_OK)
        ckpt_retention_report(
            &run->usual, standby->is_complete[index] ? CKPT_FOUND_DISPOSED : CKPT_FOUND_LOCATION,
            entry->folder, entry->bytes, entry->newest_us, NULL);
    return status;
}

static ckpt_status
trim_by_manifests(trim_run *run, ckpt_error **error)
{
    const ckpt_standby *standby = &run->standby;
    ckpt_completed *newest = NULL;
    ckpt_status status =
        ckpt_completed_open(standby->storage, standby->catalog.entries.items[run->newest].folder,
                            standby->deadline, &newest, error);

    for (size_t i = run->newest; status == CKPT_OK && i < standby->catalog.entries.count; i++) {
        if (!standby->is_complete[i])
            status = dispose(run, i, error);
    }
    run->usual.newest = newest;
    if (status == CKPT_OK)
        status =
            ckpt_retain(standby->storage, &run->usual, &(uint64_t){0}, standby->deadline, error);
    ckpt_completed_release(newest);
    return status;
}

/* The end of the listing's objects in `folder`, which start at *first. */
static size_t
find_folder(const ckpt_listing *listing, const char *folder, size_t *first)
{
    char prefix[CKPT_URL_SIZE];

    (void)snprintf(prefix, sizeof prefix, "%s/", folder);
    size_t end = *first = ckpt_listing_seek(listing, prefix);
    while (end < listing->entries.count &&
           ckpt_starts_with(listing->entries.items[end].name, prefix))
        end++;
    return end;
}

static ckpt_status
add_reference(ckpt_inquiry *inquiry, const char *text, uint64_t least, uint64_t most,
              uint32_t flags)
{
    trim_run *run = (trim_run *)inquiry;
    const ckpt_listing *listing = &run->standby.catalog.listing;
    char *url = NULL;

    if (ckpt_url_parse(text, &url, NULL) == CKPT_NO_MEMORY)
        return run->failure = CKPT_NO_MEMORY;

    const char *path = url ? ckpt_url_below(url, run->standby.job) : NULL;
    const ckpt_entry *object = path ? ckpt_listing_find(listing, path) : NULL;
    if (object)
        run->is_needed[object - listing->entries.items] = true;
    if (!flags && (!object || object->is_archived ||
                   !ckpt_size_fits((ckpt_size_bounds){least, most}, object->size)))
        run->is_sound = false;

    /* Only a running job has files in a folder that it does not name yet. */
    if (path && run->is_for_heir && flags & CKPT_REFERENCE_FOLDER) {
        for (size_t i, end = find_folder(listing, path, &i); i < end; i++)
            run->is_needed[i] = true;
    }
    free(url);
    return CKPT_OK;
}

static ckpt_status
ask(trim_run *run, ckpt_status (*host)(void *, ckpt_inquiry *), const char *pointer,
    ckpt_error **error)
{
    run->inquiry =
        (ckpt_inquiry){sizeof run->inquiry, pointer, add_reference, .message = "it is not known"};
    run->is_sound = true;

    ckpt_status status = host ? host(run->retention->context, &run->inquiry) : CKPT_UNSUPPORTED;
    if (run->failure != CKPT_OK)
        return ckpt_no_memory(error);
    run->inquiry.message[sizeof run->inquiry.message - 1] = '\0';
    ckpt_text_make_printable(run->inquiry.message);
    return status == CKPT_OK ? CKPT_OK
                             : ckpt_fail(error, status, "cannot tell what is needed of %s: %s",
                                         pointer, run->inquiry.message);
}

/* Marks the files of a checkpoint that stays. One that cannot be read is of no use, and keeps none.
 */
static ckpt_status
keep(trim_run *run, const ckpt_catalog_entry *entry, ckpt_error **error)
{
    ckpt_status status = ask(run, run->retention->references, entry->folder, error);

    if (status != CKPT_OK && status != CKPT_DAMAGED && status != CKPT_NOT_FOUND)
        return status;
    run->is_sound &= status == CKPT_OK;
    if (!run->is_sound && status != CKPT_NOT_FOUND)
        ckpt_retention_report(&run->usual, CKPT_FOUND_DAMAGED, entry->folder, entry->bytes,
                              entry->committed_us,
                              status == CKPT_OK ? "a file is missing, archived or of another size"
                                                : run->inquiry.message);
    return CKPT_OK;
}

static ckpt_status
choose_old(trim_run *run, ckpt_error **error)
{
    const ckpt_standby *standby = &run->standby;
    ckpt_status status = CKPT_OK;
    uint64_t sound = 0;

    for (size_t i = 0; status == CKPT_OK && i < standby->catalog.entries.count; i++) {
        run->is_old[i] =
            i > run->newest && (!standby->is_complete[i] || sound >= run->retention->count);
        if (!run->is_old[i] && standby->is_complete[i]) {
            status = keep(run, &standby->catalog.entries.items[i], error);
            sound += run->is_sound;
        }
    }
    return status;
}

/* Whether `path`, from the job's folder, is a mirror's shared file or the record of its upload. */
static bool
is_mirrored_file(const char *path)
{
    const char *suffix = strrchr(path, '-');

    return (ckpt_starts_with(path, CKPT_SHARED "/") ||
            ckpt_starts_with(path, CKPT_TASK_OWNED "/")) &&
           suffix && ckpt_starts_with(suffix + 1, CKPT_MIRROR_TAG) &&
           strspn(suffix + 1, "0123456789abcdef") == SUFFIX_DIGITS && !suffix[1 + SUFFIX_DIGITS];
}

static bool
is_spare(const trim_run *run, size_t index)
{
    return !run->is_needed[index] &&
           is_mirrored_file(run->standby.catalog.listing.entries.items[index].name);
}

static bool
has_work(const trim_run *run)
{
    const ckpt_catalog *catalog = &run->standby.catalog;
    bool has_any = false;

    for (size_t i = 0; i < catalog->entries.count; i++)
        has_any |= run->is_old[i];
    for (size_t i = 0; i < catalog->listing.entries.count; i++)
        has_any |= is_spare(run, i);
    return has_any;
}

static bool
holds_needed(const trim_run *run, const ckpt_catalog_entry *entry)
{
    const ckpt_listing *listing = &run->standby.catalog.listing;

    for (size_t i, end = find_folder(listing, ckpt_url_name(entry->folder), &i); i < end; i++) {
        if (run->is_needed[i])
            return true;
    }
    return false;
}

/* Oldest first, so that `latest` never falls back midway. */
static ckpt_status
dispose_old(trim_run *run, ckpt_error **error)
{
    const ckpt_catalog *catalog = &run->standby.catalog;
    ckpt_status status = CKPT_OK;

    for (size_t i = catalog->entries.count; status == CKPT_OK && i-- > 0;) {
        const ckpt_catalog_entry *entry = &catalog->entries.items[i];

        if (run->is_old[i])
            status = holds_needed(run, entry) ? keep(run, entry, error) : dispose(run, i, error);
    }
    return status;
}

/* These go before their records, without which they could not be found again. */
static ckpt_status
abort_uploads(const trim_run *run, ckpt_error **error)
{
    const ckpt_standby *standby = &run->standby;
    ckpt_store *store = standby->storage->store;
    ckpt_listing uploads = {0};
    ckpt_status status = ckpt_folder_list_uploads(store, standby->job, &standby->catalog.listing,
                                                  &uploads, standby->deadline, error);

    for (size_t i = 0; status == CKPT_OK && i < uploads.entries.count; i++) {
        if (is_mirrored_file(uploads.entries.items[i].name))
            status = ckpt_folder_abort_uploads(store, standby->job, &uploads.entries.items[i], 1,
                                               standby->deadline, error);
    }
    ckpt_listing_clear(&uploads);
    return status;
}

static ckpt_status
delete_spare(trim_run *run, ckpt_error **error)
{
    const ckpt_standby *standby = &run->standby;
    const ckpt_listing *listing = &standby->catalog.listing;
    const char **names = calloc(listing->entries.count + 1, sizeof *names);
    size_t count = 0;

    if (!names)
        return ckpt_no_memory(error);
    for (size_t i = 0; i < listing->entries.count; i++) {
        if (is_spare(run, i))
            names[count++] = listing->entries.items[i].name;
    }

    ckpt_status status = ckpt_folder_delete(standby->storage->store, standby->job, names, count,
                                            standby->deadline, error);
    for (size_t i = 0; status == CKPT_OK && i < listing->entries.count; i++) {
        const ckpt_entry *object = &listing->entries.items[i];
        char url[CKPT_URL_SIZE];

        (void)snprintf(url, sizeof url, "%s/%s", standby->job, object->name);
        if (is_spare(run, i))
            ckpt_retention_report(&run->usual, CKPT_FOUND_OBJECT, url, object->size,
                                  object->time_us, NULL);
    }
    free((void *)names);
    return status;
}

static ckpt_status
trim_unclaimed(trim_run *run, ckpt_error **error)
{
    const ckpt_catalog *catalog = &run->standby.catalog;

    run->is_old = calloc(catalog->entries.count + 1, sizeof(bool));
    run->is_needed = calloc(catalog->listing.entries.count + 1, sizeof(bool));

    ckpt_status status =
        run->is_old && run->is_needed ? choose_old(run, error) : ckpt_no_memory(error);
    if (status != CKPT_OK || !has_work(run))
        return status;

    run->is_for_heir = true;
    if (run->retention->heirs)
        status = ask(run, run->retention->heirs, run->standby.job, error);
    run->is_for_heir = false;
    if (status == CKPT_OK)
        status = dispose_old(run, error);
    if (status == CKPT_OK)
        status = abort_uploads(run, error);
    return status == CKPT_OK ? delete_spare(run, error) : status;
}

/* False while the copy that was announced last is not complete: its files may be arriving, or be
 * of use to the next. */
static bool
find_newest(trim_run *run)
{
    const ckpt_standby *standby = &run->standby;
    const ckpt_ledger *ledger = &standby->ledger;

    for (size_t i = 0; ledger->entries.count > 0 && i < standby->catalog.entries.count; i++) {
        if (standby->catalog.entries.items[i].id ==
            ledger->entries.items[ledger->entries.count - 1].id) {
            run->newest = i;
            return standby->is_complete[i];
        }
    }
    return false;
}

ckpt_status
ckpt_standby_trim(ckpt_storage *storage, const char *job, const ckpt_mirror_retention *retention,
                  const ckpt_deadline *deadline, ckpt_error **error)
{
    trim_run run = {
        .standby = {storage, job, .deadline = deadline},
        .retention = retention,
        .usual = {sizeof run.usual, NULL, retention->count, retention->context, retention->report},
    };
    ckpt_status status = ckpt_standby_load(&run.standby, error);

    if (status == CKPT_OK && find_newest(&run))
        status = run.standby.catalog.entries.items[run.newest].has_manifest
                     ? trim_by_manifests(&run, error)
                     : trim_unclaimed(&run, error);
    free(run.is_old);
    free(run.is_needed);
    ckpt_standby_clear(&run.standby);
    return status;
}
