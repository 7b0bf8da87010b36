#include "checkpoint/collect/collect.h"

#include "checkpoint/catalog/dispose.h"
#include "checkpoint/collect/scan.h"
#include "checkpoint/format/layout.h"
#include "store/folder.h"

#include <stdlib.h>
#include <string.h>

#define DEFAULT_GRACE_MS (24 * 3600000ULL)

static const char NO_CHECKPOINT[] = "its job has no complete checkpoint";
static const char OBSTRUCTED[] = "an obstacle stops all deletion";
static const char HELD[] = "it is in a folder that a checkpoint references";
static const char POSSIBLE_COPY[] = "it may be a copy of an object that a checkpoint references";

/* A verdict is the reason for keeping an object, or one of these two. Compared by address. */
static const char GARBAGE[] = "nothing references it";
static const char NOT_REPORTED[] = "(not reported)";

typedef enum { UNKNOWN, IN_LOCATION, IN_SHARED, IN_TASK_OWNED, IN_CHANGELOG, IN_BOOKKEEPING } area;

typedef struct {
    ckpt_marks marks;
    const char *only_in;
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

static const char *
classify_age(const sweep *gc, const ckpt_job_marks *owner, int64_t time_us)
{
    if (!owner)
        return NO_CHECKPOINT;
    if (time_us >= gc->cutoff_us)
        return "it is younger than the grace period";
    if (time_us >= owner->newest_us)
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

/* Other tools mark a folder with an empty object. */
static bool
is_folder_marker(const char *name)
{
    return ckpt_ends_with(name, "/") || ckpt_ends_with(name, "_$folder$");
}

/* Gives the verdict on the unreferenced object, or the upload, at gc->url. */
static const char *
classify_key(sweep *gc, bool is_upload, int64_t time_us)
{
    const char *url = gc->url.data;
    key_position place = locate(gc);
    bool is_debris = is_upload || ckpt_is_upload_record(url);

    if (gc->only_in && !ckpt_url_below(url, gc->only_in))
        return NOT_REPORTED;

    /* sweep_locations() classifies an incomplete location as a whole. */
    if (place.area == IN_LOCATION && place.folder && !place.folder->complete)
        return NOT_REPORTED;
    if (place.is_held)
        return HELD;
    switch (place.area) {
    case IN_LOCATION:
        if (is_debris)
            return classify_age(gc, place.job, time_us);
        if (strcmp(place.rest, CKPT_METADATA) == 0 || strcmp(place.rest, CKPT_MANIFEST) == 0)
            return NOT_REPORTED;
        return "it is a stray in a checkpoint's folder";
    case IN_SHARED:
        if (is_forst_working_file(place.rest))
            return "it is in a working folder of ForSt";
        if (has_external_name(gc))
            return POSSIBLE_COPY;
        if (place.job && gc->marks.has_unscanned_writer && gc->marks.obstacles.count == 0)
            return "a checkpoint that is being written may use it";
        return classify_age(gc, place.job, time_us);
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

/* Marks the `_upload.` record of an upload that is kept. Without it, a later run might not find the
 * upload. */
static ckpt_status
keep_upload_record(sweep *gc, const ckpt_entry *upload, ckpt_error **error)
{
    const ckpt_listing *objects = &gc->marks.candidates.listing;
    char *record = ckpt_upload_record_of(upload->name);

    if (!record)
        return ckpt_no_memory(error);
    const ckpt_entry *entry = ckpt_listing_find(objects, record);
    if (entry)
        gc->marks.referenced[entry - objects->entries.items] = true;
    free(record);
    return CKPT_OK;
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
            status = keep_upload_record(gc, upload, error);
        else if (gc->deleting)
            status = ckpt_folder_abort_uploads(marks->store, marks->url, upload, 1, marks->deadline,
                                               error);
        if (status == CKPT_OK)
            report(gc, gc->url.data, CKPT_FOUND_UPLOAD, upload->size, upload->time_us, verdict);
    }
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
            !is_folder_marker(gc->url.data))
            verdicts[i] = classify_key(gc, false, objects[i].time_us);
        if (verdicts[i] == GARBAGE)
            garbage[garbage_count++] = objects[i].name;
    }
    if (status == CKPT_OK && gc->deleting)
        status = ckpt_folder_delete(marks->store, marks->url, garbage, garbage_count,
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

    *found = (contents){NULL, entry->bytes, entry->newest_us};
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
    if (entry->id < 0)
        return "it is an unfinished savepoint or copy, which nothing shows to be abandoned";

    /* Flink takes no claims, and may have several checkpoints pending. */
    if (owner && !folder->expired_token[0] && entry->id > owner->highest_id &&
        !entry->has_manifest && !entry->has_metadata)
        return "it may be pending, being above its job's newest checkpoint";
    return classify_age(gc, owner, inside->newest_us);
}

static ckpt_status
sweep_locations(sweep *gc, ckpt_error **error)
{
    ckpt_marks *marks = &gc->marks;
    const ckpt_catalog_entry *entries = marks->candidates.entries.items;
    size_t count = marks->candidates.entries.count;
    ckpt_status status = CKPT_OK;
    bool released = false;

    for (size_t i = 0; status == CKPT_OK && i < count; i++) {
        const ckpt_folder_marks *folder = ckpt_index_get(&marks->folders, entries[i].folder);
        const char *verdict = NOT_REPORTED;
        contents inside = {0};

        if (folder && folder->has_state_outside)
            report(gc, entries[i].folder, CKPT_FOUND_OUTSIDE, 0, entries[i].committed_us,
                   "it has state outside the URL, where garbage is not seen");
        if (folder && !folder->complete && !gc->only_in &&
            (status = find_contents(gc, &entries[i], &inside, error)) == CKPT_OK)
            verdict = classify_location(gc, &entries[i], folder, &inside);
        if (verdict == GARBAGE && gc->deleting) {
            ckpt_disposal disposal = {.expired_token = folder->expired_token,
                                      .newest_us = inside.newest_us,
                                      .leaves_tidying = true};

            status = ckpt_dispose(marks->store, entries[i].folder, &disposal, &(uint64_t){0},
                                  marks->deadline, error);
            released |= folder->expired_token[0] != '\0';
        }
        if (status == CKPT_CONFLICT || status == CKPT_INVALID) {
            verdict = "it is in use after all";
            status = CKPT_OK;
        }
        if (status == CKPT_OK)
            report(gc, entries[i].folder, CKPT_FOUND_LOCATION, inside.bytes, inside.newest_us,
                   verdict);
        if (status == CKPT_OK && released &&
            (i + 1 == count || strcmp(entries[i].job, entries[i + 1].job) != 0)) {
            status = ckpt_claims_tidy(marks->store, entries[i].job, marks->deadline, error);
            released = false;
        }
    }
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
ckpt_collect(ckpt_store *store, const char *url, const char *only_in,
             const ckpt_collection *collection, const ckpt_deadline *deadline, ckpt_error **error)
{
    uint64_t grace_ms = collection->grace_ms ? collection->grace_ms : DEFAULT_GRACE_MS;
    sweep gc = {
        .marks = {.store = store, .url = url, .collection = collection, .deadline = deadline},
        .only_in = only_in,
        .deleting = collection->flags & CKPT_COLLECT_DELETE,
    };
    ckpt_status status =
        gc.deleting ? ckpt_folder_read_clock(store, url, deadline, error) : CKPT_OK;

    if (status == CKPT_OK)
        status = ckpt_marks_scan(&gc.marks, error);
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
