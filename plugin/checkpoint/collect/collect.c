#include "checkpoint/collect/collect.h"

#include "checkpoint/catalog/dispose.h"
#include "checkpoint/claim/epoch.h"
#include "checkpoint/collect/purge.h"
#include "checkpoint/collect/scan.h"
#include "checkpoint/format/layout.h"
#include "checkpoint/format/names.h"
#include "store/folder.h"

#include <stdlib.h>
#include <string.h>

#define DEFAULT_GRACE_MS (24 * 3600000ULL)

static const char NO_CHECKPOINT[] = "its job has no complete checkpoint";
static const char OBSTRUCTED[] = "an obstacle stops all deletion";
static const char HELD[] = "it is in a folder that a checkpoint references";
static const char FOREIGN[] = "neither ckpt nor Flink makes such a name";
static const char POSSIBLE_COPY[] = "it may be a copy of an object that a checkpoint references";

/* A verdict is the reason for keeping an object, or one of these two. Compared by address. */
static const char GARBAGE[] = "nothing references it";
static const char NOT_REPORTED[] = "(not reported)";

typedef enum { UNKNOWN, IN_LOCATION, IN_SHARED, IN_TASK_OWNED, IN_CHANGELOG, IN_BOOKKEEPING } area;

typedef struct {
    ckpt_marks marks;
    int64_t cutoff_us; /* Anything from this time on is in its grace period. */
    bool deleting;
    ckpt_buffer url; /* The URL being classified. */
} sweep;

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

/* The job that owns the state in `folder`: the job at that URL, or one whose entropy injection
 * leads there. NULL if there is none. */
static const ckpt_job_marks *
owner_of(sweep *gc, const char *folder)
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
locate(sweep *gc)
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
            found = (key_position){named, owner_of(gc, url), folder, end + 1, false};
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
classify_age(const sweep *gc, const ckpt_job_marks *owner, bool is_failed_save, int64_t time_us)
{
    if (!owner && !is_failed_save)
        return NO_CHECKPOINT;
    if (time_us >= gc->cutoff_us)
        return "it is younger than the grace period";
    if (owner && time_us >= owner->newest_us)
        return "it is not older than its job's newest checkpoint";
    return gc->marks.obstacles.count > 0 ? OBSTRUCTED : GARBAGE;
}

static bool
is_forst_working_file(const char *name)
{
    const char *slash = strchr(name, '/');

    return ckpt_starts_with(name, "op_") && slash && ckpt_starts_with(slash, "/db/");
}

static bool
has_external_name(sweep *gc)
{
    return ckpt_index_get(&gc->marks.external_names, ckpt_url_name(gc->url.data)) != NULL;
}

/* Whether `rest`, at gc->url in a `shared` folder, was written for a save of that job which is
 * over. */
static bool
is_of_past_save(const sweep *gc, const char *rest)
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

/* Gives the verdict on the unreferenced object, or the upload, at gc->url. */
static const char *
classify_key(sweep *gc, bool is_upload, int64_t time_us)
{
    const char *url = gc->url.data;
    key_position place = locate(gc);
    bool is_debris = is_upload || ckpt_is_upload_record(url);

    /* sweep_locations() classifies an incomplete location as a whole. */
    if (place.area == IN_LOCATION && place.folder && !place.folder->complete)
        return NOT_REPORTED;
    if (place.is_held)
        return HELD;
    switch (place.area) {
    case IN_LOCATION:
        if (is_debris && ckpt_is_location_path(place.rest))
            return classify_age(gc, place.job, false, time_us);
        if (strcmp(place.rest, CKPT_METADATA) == 0 || strcmp(place.rest, CKPT_MANIFEST) == 0)
            return NOT_REPORTED;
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
        return NOT_REPORTED;
    default:
        return "it is not part of the layout";
    }
}

static void
report(const sweep *gc, const char *url, int32_t kind, uint64_t bytes, int64_t time_us,
       const char *verdict)
{
    const ckpt_collection *collection = gc->marks.collection;
    ckpt_finding finding = {
        sizeof finding, url, bytes, time_us / 1000, kind, verdict == GARBAGE, verdict,
    };

    if (collection->report && verdict != NOT_REPORTED)
        collection->report(collection->context, &finding);
}

static ckpt_status
set_current_url(sweep *gc, const ckpt_entry *entry, ckpt_error **error)
{
    ckpt_buffer_reset(&gc->url);
    ckpt_buffer_printf(&gc->url, "%s/%s", gc->marks.url, entry->name);
    return ckpt_buffer_check(&gc->url, error);
}

static ckpt_status
sweep_uploads(sweep *gc, ckpt_error **error)
{
    ckpt_marks *marks = &gc->marks;
    ckpt_status status = CKPT_OK;

    for (size_t i = 0; status == CKPT_OK && i < marks->uploads.entries.count; i++) {
        const ckpt_entry *upload = &marks->uploads.entries.items[i];
        if ((status = set_current_url(gc, upload, error)) != CKPT_OK)
            break;

        const char *verdict = classify_key(gc, true, upload->time_us);
        if (verdict != GARBAGE)
            status = ckpt_marks_keep_upload(marks, upload, error);
        else if (gc->deleting)
            status = ckpt_folder_abort_uploads(marks->storage->store, marks->url, upload, 1,
                                               marks->deadline, error);
        if (status == CKPT_OK)
            report(gc, gc->url.data, CKPT_FOUND_UPLOAD, upload->size, upload->time_us, verdict);
    }
    return status;
}

/* The length of "<job>/shared/" if `path` is one of our names in such a folder, or else 0. */
static size_t
shared_folder_length(const char *path)
{
    const char *name = ckpt_last_segment(path);

    return ckpt_name_is_ours(name) ? (size_t)(name - path) : 0;
}

/* Purges the garbage that has our names, a job at a time. That may change its verdicts. */
static ckpt_status
purge_our_garbage(sweep *gc, const char **verdicts, ckpt_error **error)
{
    ckpt_marks *marks = &gc->marks;
    const ckpt_listing *objects = &marks->candidates.listing;
    const ckpt_purge_plan plan = {marks->storage,
                                  CKPT_AS_OPERATOR,
                                  objects->store_time_us,
                                  !gc->deleting,
                                  !marks->has_unscanned_writer,
                                  marks->deadline};
    ckpt_purge_item *items = calloc(objects->entries.count + 1, sizeof *items);
    ckpt_status status = items ? CKPT_OK : ckpt_no_memory(error);

    for (size_t i = 0; status == CKPT_OK && i < objects->entries.count;) {
        const char *first = objects->entries.items[i].name;
        size_t length = verdicts[i] == GARBAGE ? shared_folder_length(first) : 0;
        size_t count = 0;

        for (i += length == 0; length > 0 && i < objects->entries.count &&
                               strncmp(objects->entries.items[i].name, first, length) == 0;
             i++) {
            const char *path = objects->entries.items[i].name;

            if (verdicts[i] == GARBAGE && shared_folder_length(path) == length)
                items[count++] = (ckpt_purge_item){path + length, &verdicts[i]};
        }
        if (count == 0)
            continue;

        char *job =
            ckpt_format("%s/%.*s", marks->url, (int)(length - strlen(CKPT_SHARED "/")), first);
        if (job)
            job[strlen(job) - 1] = '\0';
        status = job ? ckpt_purge_shared(&plan, job, items, count, error) : ckpt_no_memory(error);
        free(job);
    }
    free(items);
    return status;
}

static ckpt_status
sweep_objects(sweep *gc, ckpt_error **error)
{
    ckpt_marks *marks = &gc->marks;
    const ckpt_entry *objects = marks->candidates.listing.entries.items;
    size_t count = marks->candidates.listing.entries.count;
    const char **verdicts = calloc(count + 1, sizeof *verdicts);
    const char **garbage = calloc(count + 1, sizeof *garbage);
    size_t garbage_count = 0;
    ckpt_status status = verdicts && garbage ? CKPT_OK : ckpt_no_memory(error);

    for (size_t i = 0; status == CKPT_OK && i < count; i++) {
        verdicts[i] = NOT_REPORTED;
        if (!marks->referenced[i] &&
            (status = set_current_url(gc, &objects[i], error)) == CKPT_OK &&
            !ckpt_is_folder_marker(gc->url.data))
            verdicts[i] = classify_key(gc, false, objects[i].time_us);
        if (verdicts[i] == GARBAGE && shared_folder_length(objects[i].name) == 0)
            garbage[garbage_count++] = objects[i].name;
    }
    if (status == CKPT_OK)
        status = purge_our_garbage(gc, verdicts, error);
    if (status == CKPT_OK && gc->deleting)
        status = ckpt_folder_delete(marks->storage->store, marks->url, garbage, garbage_count,
                                    marks->deadline, error);
    for (size_t i = 0; status == CKPT_OK && i < count; i++) {
        if (verdicts[i] != NOT_REPORTED &&
            (status = set_current_url(gc, &objects[i], error)) == CKPT_OK)
            report(gc, gc->url.data, CKPT_FOUND_OBJECT, objects[i].size, objects[i].time_us,
                   verdicts[i]);
    }
    free((void *)verdicts);
    free((void *)garbage);
    return status;
}

/* A summary of everything that disposing a location would delete, at any depth. */
typedef struct {
    const char *in_use; /* Why some of it has to stay, or NULL. */
    uint64_t bytes;
    int64_t newest_us;
    bool has_foreign_name;
} contents;

/* Adds the entries under `prefix` to `found`. `referenced` has a flag per entry, or is NULL. */
static ckpt_status
add_contents(sweep *gc, const ckpt_listing *listing, const bool *referenced, const char *prefix,
             contents *found, ckpt_error **error)
{
    const ckpt_entry *entries = listing->entries.items;

    for (size_t i = ckpt_listing_seek(listing, prefix);
         i < listing->entries.count && ckpt_starts_with(entries[i].name, prefix); i++) {
        if (set_current_url(gc, &entries[i], error) != CKPT_OK)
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

static ckpt_status
find_contents(sweep *gc, const ckpt_catalog_entry *entry, contents *found, ckpt_error **error)
{
    ckpt_marks *marks = &gc->marks;
    const char *name = ckpt_url_below(entry->folder, marks->url);
    char *prefix = name ? ckpt_url_child(name, "") : strdup("");
    ckpt_status status = prefix ? CKPT_OK : ckpt_no_memory(error);

    *found = (contents){NULL, entry->bytes, entry->newest_us, false};
    if (status == CKPT_OK)
        status =
            add_contents(gc, &marks->candidates.listing, marks->referenced, prefix, found, error);
    if (status == CKPT_OK)
        status = add_contents(gc, &marks->uploads, NULL, prefix, found, error);
    free(prefix);
    return status;
}

static const char *
classify_location(sweep *gc, const ckpt_catalog_entry *entry, const ckpt_folder_marks *folder,
                  const contents *inside)
{
    const ckpt_job_marks *owner = owner_of(gc, entry->job);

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

typedef struct {
    contents inside;
    const char *verdict;
} judged_location;

static ckpt_status
sweep_locations(sweep *gc, ckpt_error **error)
{
    ckpt_marks *marks = &gc->marks;
    const ckpt_catalog_entry *entries = marks->candidates.entries.items;
    size_t count = marks->candidates.entries.count;
    judged_location *judged = calloc(count + 1, sizeof *judged);
    CKPT_ARRAY(ckpt_abandoned) garbage = {0};
    ckpt_status status = judged ? CKPT_OK : ckpt_no_memory(error);

    for (size_t i = 0; status == CKPT_OK && i < count; i++) {
        const ckpt_folder_marks *folder = ckpt_index_get(&marks->folders, entries[i].folder);

        judged[i].verdict = NOT_REPORTED;
        if (folder && folder->has_state_outside)
            report(gc, entries[i].folder, CKPT_FOUND_OUTSIDE, 0, entries[i].committed_us,
                   "it has state outside the URL, where garbage is not seen");
        if (folder && !folder->complete &&
            (status = find_contents(gc, &entries[i], &judged[i].inside, error)) == CKPT_OK)
            judged[i].verdict = classify_location(gc, &entries[i], folder, &judged[i].inside);
        if (!folder || judged[i].verdict != GARBAGE || !gc->deleting)
            continue;

        ckpt_abandoned *location = ckpt_array_push(&garbage);
        if (location)
            *location = (ckpt_abandoned){entries[i].folder, folder->abandoned,
                                         judged[i].inside.newest_us, false};
        else
            status = ckpt_no_memory(error);
    }
    if (status == CKPT_OK)
        status = ckpt_dispose_abandoned(marks->storage, garbage.items, garbage.count,
                                        CKPT_AS_OPERATOR, marks->deadline, error);
    for (size_t i = 0, next = 0; status == CKPT_OK && i < count; i++) {
        if (judged[i].verdict == GARBAGE && next < garbage.count &&
            !garbage.items[next++].is_removed)
            judged[i].verdict = "it is in use after all";
        report(gc, entries[i].folder, CKPT_FOUND_LOCATION, judged[i].inside.bytes,
               judged[i].inside.newest_us, judged[i].verdict);
    }
    free(garbage.items);
    free(judged);
    return status;
}

static ckpt_status
report_obstacles(const sweep *gc, ckpt_error **error)
{
    const ckpt_obstacle *obstacles = gc->marks.obstacles.items;
    const ckpt_error *worst = NULL;

    for (size_t i = 0; i < gc->marks.obstacles.count; i++) {
        report(gc, obstacles[i].url, CKPT_FOUND_OBSTACLE, 0, 0, obstacles[i].reason);
        if (!worst || (worst->status != CKPT_DAMAGED && obstacles[i].error->status == CKPT_DAMAGED))
            worst = obstacles[i].error;
    }
    return worst ? ckpt_error_wrap(error, ckpt_error_copy(worst, error), "nothing is collected")
                 : CKPT_OK;
}

ckpt_status
ckpt_collect(ckpt_storage *storage, const char *url, const ckpt_collection *collection,
             const ckpt_deadline *deadline, ckpt_error **error)
{
    uint64_t grace_ms = collection->grace_ms ? collection->grace_ms : DEFAULT_GRACE_MS;
    sweep gc = {
        .marks = {.storage = storage, .url = url, .collection = collection, .deadline = deadline},

        .deleting = collection->flags & CKPT_COLLECT_DELETE,
    };
    ckpt_status status =
        gc.deleting ? ckpt_folder_read_clock(storage->store, url, deadline, error) : CKPT_OK;

    if (status == CKPT_OK)
        status = ckpt_marks_scan(&gc.marks, error);
    if (status == CKPT_OK && gc.deleting)
        status = ckpt_epoch_check(storage, NULL, deadline, error);

    gc.cutoff_us = collection->flags & CKPT_COLLECT_NO_GRACE
                       ? INT64_MAX
                       : gc.marks.candidates.listing.store_time_us -
                             (int64_t)ckpt_min(grace_ms, INT64_MAX / 2000) * 1000;
    if (status == CKPT_OK)
        status = sweep_locations(&gc, error);
    if (status == CKPT_OK)
        status = sweep_uploads(&gc, error);
    if (status == CKPT_OK)
        status = sweep_objects(&gc, error);
    if (status == CKPT_OK)
        status = report_obstacles(&gc, error);
    ckpt_buffer_free(&gc.url);
    ckpt_marks_clear(&gc.marks);
    return status;
}
