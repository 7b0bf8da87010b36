#include "checkpoint/collect/collect.h"

#include "checkpoint/catalog/dispose.h"
#include "checkpoint/claim/epoch.h"
#include "checkpoint/collect/scan.h"
#include "checkpoint/collect/shared_garbage.h"
#include "checkpoint/collect/verdict.h"
#include "checkpoint/format/layout.h"
#include "checkpoint/format/names.h"
#include "store/folder.h"

#include <stdlib.h>
#include <string.h>

#define DEFAULT_GRACE_MS (24 * 3600000ULL)

static void
report(const ckpt_sweep *gc, const char *url, int32_t kind, uint64_t bytes, int64_t time_us,
       const char *verdict)
{
    const ckpt_collection *collection = gc->marks.collection;
    ckpt_finding finding = {
        sizeof finding, url, bytes, time_us / 1000, kind, verdict == ckpt_verdict_garbage, verdict,
    };

    if (collection->report && verdict != ckpt_verdict_unreported)
        collection->report(collection->context, &finding);
}

static ckpt_status
sweep_uploads(ckpt_sweep *gc, ckpt_error **error)
{
    ckpt_marks *marks = &gc->marks;
    ckpt_status status = CKPT_OK;

    for (size_t i = 0; status == CKPT_OK && i < marks->uploads.entries.count; i++) {
        const ckpt_entry *upload = &marks->uploads.entries.items[i];
        if ((status = ckpt_sweep_set_url(gc, upload, error)) != CKPT_OK)
            break;

        const char *verdict = ckpt_classify_key(gc, true, upload->time_us);
        if (verdict != ckpt_verdict_garbage)
            status = ckpt_marks_keep_upload(marks, upload, error);
        else if (gc->deleting)
            status = ckpt_folder_abort_uploads(marks->storage->store, marks->url, upload, 1,
                                               marks->deadline, error);
        if (status == CKPT_OK)
            report(gc, gc->url.data, CKPT_FOUND_UPLOAD, upload->size, upload->time_us, verdict);
    }
    return status;
}

static ckpt_status
sweep_objects(ckpt_sweep *gc, ckpt_error **error)
{
    ckpt_marks *marks = &gc->marks;
    const ckpt_entry *objects = marks->candidates.listing.entries.items;
    size_t count = marks->candidates.listing.entries.count;
    const char **verdicts = calloc(count + 1, sizeof *verdicts);
    const char **garbage = calloc(count + 1, sizeof *garbage);
    size_t garbage_count = 0;
    ckpt_status status = verdicts && garbage ? CKPT_OK : ckpt_no_memory(error);

    for (size_t i = 0; status == CKPT_OK && i < count; i++) {
        verdicts[i] = ckpt_verdict_unreported;
        if (!marks->referenced[i] &&
            (status = ckpt_sweep_set_url(gc, &objects[i], error)) == CKPT_OK &&
            !ckpt_is_folder_marker(gc->url.data))
            verdicts[i] = ckpt_classify_key(gc, false, objects[i].time_us);
        if (verdicts[i] == ckpt_verdict_garbage &&
            !ckpt_name_is_ours(ckpt_last_segment(objects[i].name)))
            garbage[garbage_count++] = objects[i].name;
    }
    if (status == CKPT_OK)
        status = ckpt_purge_garbage(gc, verdicts, error);
    if (status == CKPT_OK && gc->deleting)
        status = ckpt_folder_delete(marks->storage->store, marks->url, garbage, garbage_count,
                                    marks->deadline, error);
    for (size_t i = 0; status == CKPT_OK && i < count; i++) {
        if (verdicts[i] != ckpt_verdict_unreported &&
            (status = ckpt_sweep_set_url(gc, &objects[i], error)) == CKPT_OK)
            report(gc, gc->url.data, CKPT_FOUND_OBJECT, objects[i].size, objects[i].time_us,
                   verdicts[i]);
    }
    free((void *)verdicts);
    free((void *)garbage);
    return status;
}

typedef struct {
    ckpt_contents inside;
    const char *verdict;
} judged_location;

static ckpt_status
sweep_locations(ckpt_sweep *gc, ckpt_error **error)
{
    ckpt_marks *marks = &gc->marks;
    const ckpt_catalog_entry *entries = marks->candidates.entries.items;
    size_t count = marks->candidates.entries.count;
    judged_location *judged = calloc(count + 1, sizeof *judged);
    CKPT_ARRAY(ckpt_abandoned) garbage = {0};
    ckpt_status status = judged ? CKPT_OK : ckpt_no_memory(error);

    for (size_t i = 0; status == CKPT_OK && i < count; i++) {
        const ckpt_folder_marks *folder = ckpt_index_get(&marks->folders, entries[i].folder);

        judged[i].verdict = ckpt_verdict_unreported;
        if (folder && folder->has_state_outside)
            report(gc, entries[i].folder, CKPT_FOUND_OUTSIDE, 0, entries[i].committed_us,
                   "it has state outside the URL, where garbage is not seen");
        if (folder && !folder->complete &&
            (status = ckpt_find_contents(gc, &entries[i], &judged[i].inside, error)) == CKPT_OK)
            judged[i].verdict = ckpt_classify_location(gc, &entries[i], folder, &judged[i].inside);
        if (!folder || judged[i].verdict != ckpt_verdict_garbage || !gc->deleting)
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
        if (judged[i].verdict == ckpt_verdict_garbage && next < garbage.count &&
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
report_obstacles(const ckpt_sweep *gc, ckpt_error **error)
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
    ckpt_sweep gc = {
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
