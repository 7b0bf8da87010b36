#include "checkpoint/collect/verdict.h"

#include "checkpoint/collect/purge.h"
#include "checkpoint/format/layout.h"
#include "checkpoint/format/names.h"
#include "store/folder.h"

#include <stdlib.h>
#include <string.h>

static const char NO_CHECKPOINT[] = "its job has no complete checkpoint";
static const char OBSTRUCTED[] = "an obstacle stops all deletion";
static const char HELD[] = "it is in a folder that a checkpoint references";
static const char FOREIGN[] = "neither ckpt nor Flink makes such a name";
static const char POSSIBLE_COPY[] = "it may be a copy of an object that a checkpoint references";

const char ckpt_verdict_garbage[] = "nothing references it";
const char ckpt_verdict_unreported[] = "(not reported)";

typedef enum { UNKNOWN, IN_LOCATION, IN_SHARED, IN_TASK_OWNED, IN_CHANGELOG, IN_BOOKKEEPING } area;

typedef struct {
    area area;
    const ckpt_job_marks *job; /* NULL if the job has no complete checkpoint. */
    const ckpt_folder_marks *folder;
    const char *rest; /* The part of the key below the area's folder. */
    bool is_held;     /* It is under one of the host's folder references. */
} key_position;

static area
area_named(const char *segment)
{
    if (ckpt_checkpoint_id(segment, "") >= 0 || ckpt_is_savepoint_name(segment))
        return IN_LOCATION;
    if (strcmp(segment, CKPT_SHARED) == 0)
        return IN_SHARED;
    if (strcmp(segment, CKPT_TASK_OWNED) == 0)
        return IN_TASK_OWNED;
    if (strcmp(segment, CKPT_CHANGELOG) == 0)
        return IN_CHANGELOG;
    bool ours = strcmp(segment, CKPT_CLAIMS) == 0 || strcmp(segment, CKPT_TASKS) == 0 ||
                strcmp(segment, CKPT_SNAPSHOTS) == 0;
    return ours ? IN_BOOKKEEPING : UNKNOWN;
}

const ckpt_job_marks *
ckpt_sweep_owner(ckpt_sweep *gc, const char *folder)
{
    const ckpt_job_marks *owner = ckpt_index_get(&gc->marks.jobs, folder);
    const char *place = ckpt_url_place(folder);
    char plain[CKPT_LONGEST_URL];

    for (const char *slash = strchr(place, '/'); !owner && slash; slash = strchr(slash + 1, '/')) {
        if (snprintf(plain, sizeof plain, "%.*s%s", (int)(slash - folder), folder,
                     strchrnul(slash + 1, '/')) >= (int)sizeof plain)
            break;
        owner = ckpt_index_get(&gc->marks.jobs, plain);
        if (owner && !ckpt_entropy_explains(&owner->entropy, place, (size_t)(slash - place)))
            owner = NULL;
    }
    return owner;
}

/* Finds the area of the layout that gc->url is in. The deepest folder with a layout name decides: a
 * job may lie under a folder that happens to be called `shared`, for example, and its objects must
 * not be taken for shared state. */
static key_position
locate(ckpt_sweep *gc)
{
    key_position found = {UNKNOWN};
    char *url = gc->url.data;
    char *start = url + strlen(gc->marks.url);
    const char *name = start + 1;
    bool is_held = ckpt_index_get(&gc->marks.held_folders, "") != NULL;

    for (char *end; (end = strchr(start + 1, '/')); start = end) {
        *end = '\0';
        const ckpt_folder_marks *folder = ckpt_index_get(&gc->marks.folders, url);
        area named = folder ? IN_LOCATION : area_named(start + 1);

        bool is_job = ckpt_index_get(&gc->marks.jobs, url) != NULL;

        is_held |= ckpt_index_get(&gc->marks.held_folders, name) != NULL;
        *start = '\0';
        if (is_job)
            found = (key_position){UNKNOWN};
        else if (named != UNKNOWN)
            found = (key_position){named, ckpt_sweep_owner(gc, url), folder, end + 1, false};
        *start = *end = '/';
    }
    /* When the URL is itself a checkpoint's folder, its files are not worth reporting. */
    if (found.area == UNKNOWN && ckpt_index_get(&gc->marks.folders, gc->marks.url))
        found.area = IN_BOOKKEEPING;
    found.is_held = is_held;
    return found;
}

/* A job with no checkpoint may have been removed while a job outside the URL uses its files. So
 * only what `is_failed_save` goes there, since ckpt's borrowers leave marks. */
static const char *
classify_age(const ckpt_sweep *gc, const ckpt_job_marks *owner, bool is_failed_save,
             int64_t time_us)
{
    if (!owner && !is_failed_save)
        return NO_CHECKPOINT;
    if (time_us >= gc->cutoff_us)
        return "it is younger than the grace period";
    if (owner && time_us >= owner->newest_us)
        return "it is not older than its job's newest checkpoint";
    return gc->marks.obstacles.count > 0 ? OBSTRUCTED : ckpt_verdict_garbage;
}

static bool
is_forst_working_file(const char *name)
{
    const char *slash = strchr(name, '/');

    return ckpt_starts_with(name, "op_") && slash && ckpt_starts_with(slash, "/db/");
}

static bool
has_external_name(ckpt_sweep *gc)
{
    return ckpt_index_get(&gc->marks.external_names, ckpt_url_name(gc->url.data)) != NULL;
}

/* Whether `rest`, at gc->url in a `shared` folder, was written for a save of that job which is
 * over. */
static bool
is_of_past_save(const ckpt_sweep *gc, const char *rest)
{
    char job[CKPT_LONGEST_URL];
    const char *name = rest + (ckpt_is_upload_record(rest) ? strlen(CKPT_UPLOAD_RECORD) : 0);

    (void)snprintf(job, sizeof job, "%.*s",
                   (int)((size_t)(rest - gc->url.data) - strlen("/" CKPT_SHARED "/")),
                   gc->url.data);
    for (size_t i = 0; i < gc->marks.writers.count; i++) {
        if (strcmp(gc->marks.writers.items[i].job, job) == 0)
            return false;
    }
    return ckpt_name_is_ours(name) && ckpt_name_has_job(name, job);
}

const char *
ckpt_classify_key(ckpt_sweep *gc, bool is_upload, int64_t time_us)
{
    const char *url = gc->url.data;
    key_position place = locate(gc);
    bool is_debris = is_upload || ckpt_is_upload_record(url);

    /* sweep_locations() classifies an incomplete location as a whole. */
    if (place.area == IN_LOCATION && place.folder && !place.folder->complete)
        return ckpt_verdict_unreported;
    if (place.is_held)
        return HELD;
    switch (place.area) {
    case IN_LOCATION:
        if (is_debris && ckpt_is_location_path(place.rest))
            return classify_age(gc, place.job, false, time_us);
        if (strcmp(place.rest, CKPT_METADATA) == 0 || strcmp(place.rest, CKPT_MANIFEST) == 0)
            return ckpt_verdict_unreported;
        return "it is a stray in a checkpoint's folder";
    case IN_SHARED:
        if (is_forst_working_file(place.rest))
            return "it is in a working folder of ForSt";
        if (has_external_name(gc))
            return POSSIBLE_COPY;
        if (!ckpt_is_shared_path(place.rest))
            return FOREIGN;
        if (!place.job && !is_of_past_save(gc, place.rest))
            return NO_CHECKPOINT;
        if (gc->marks.has_unscanned_writer && gc->marks.obstacles.count == 0)
            return ckpt_kept_for_writer;
        return classify_age(gc, place.job, true, time_us);
    case IN_TASK_OWNED:
        return "it is owned by a task";
    case IN_CHANGELOG:
        return "it is part of a changelog, which its tasks own";
    case IN_BOOKKEEPING:
        return ckpt_verdict_unreported;
    default:
        return "it is not part of the layout";
    }
}

ckpt_status
ckpt_sweep_set_url(ckpt_sweep *gc, const ckpt_entry *entry, ckpt_error **error)
{
    ckpt_buffer_reset(&gc->url);
    ckpt_buffer_printf(&gc->url, "%s/%s", gc->marks.url, entry->name);
    return ckpt_buffer_check(&gc->url, error);
}

/* Adds the entries under `prefix` to `found`. `referenced` has a flag per entry, or is NULL. */
static ckpt_status
add_contents(ckpt_sweep *gc, const ckpt_listing *listing, const bool *referenced,
             const char *prefix, ckpt_contents *found, ckpt_error **error)
{
    const ckpt_entry *entries = listing->entries.items;

    for (size_t i = ckpt_listing_seek(listing, prefix);
         i < listing->entries.count && ckpt_starts_with(entries[i].name, prefix); i++) {
        if (ckpt_sweep_set_url(gc, &entries[i], error) != CKPT_OK)
            return CKPT_NO_MEMORY;
        if (referenced && referenced[i])
            found->in_use = "a checkpoint references an object in it";
        else if (!found->in_use && locate(gc).is_held)
            found->in_use = HELD;
        else if (!found->in_use && has_external_name(gc))
            found->in_use = POSSIBLE_COPY;
        found->has_foreign_name |= !ckpt_is_location_path(entries[i].name + strlen(prefix));
        /* The catalog entry has counted the objects directly in the folder. */
        if (strchr(entries[i].name + strlen(prefix), '/'))
            found->bytes += entries[i].size;
        if (entries[i].time_us > found->newest_us)
            found->newest_us = entries[i].time_us;
    }
    return CKPT_OK;
}

ckpt_status
ckpt_find_contents(ckpt_sweep *gc, const ckpt_catalog_entry *entry, ckpt_contents *found,
                   ckpt_error **error)
{
    ckpt_marks *marks = &gc->marks;
    const char *name = ckpt_url_below(entry->folder, marks->url);
    char *prefix = name ? ckpt_url_child(name, "") : strdup("");
    ckpt_status status = prefix ? CKPT_OK : ckpt_no_memory(error);

    *found = (ckpt_contents){NULL, entry->bytes, entry->newest_us, false};
    if (status == CKPT_OK)
        status =
            add_contents(gc, &marks->candidates.listing, marks->referenced, prefix, found, error);
    if (status == CKPT_OK)
        status = add_contents(gc, &marks->uploads, NULL, prefix, found, error);
    free(prefix);
    return status;
}

const char *
ckpt_classify_location(ckpt_sweep *gc, const ckpt_catalog_entry *entry,
                       const ckpt_folder_marks *folder, const ckpt_contents *inside)
{
    const ckpt_job_marks *owner = ckpt_sweep_owner(gc, entry->job);

    if (folder->claim_is_live)
        return "its claim has not expired";
    if (inside->in_use)
        return inside->in_use;

    /* A claim shows that the folder is a failed save's, and its dispose leaves such names. */
    if (inside->has_foreign_name && !ckpt_claim_is_taken(&folder->abandoned))
        return "it holds a name that neither ckpt nor Flink makes";
    if (entry->id < 0)
        return "it is an unfinished savepoint or copy, which nothing shows to be abandoned";

    /* Flink takes no claims, and may have several checkpoints pending. */
    if (owner && !ckpt_claim_is_taken(&folder->abandoned) && entry->id > owner->highest_id &&
        !entry->has_manifest && !entry->has_metadata)
        return "it may be pending, being above its job's newest checkpoint";
    return classify_age(gc, owner, ckpt_claim_is_taken(&folder->abandoned), inside->newest_us);
}
