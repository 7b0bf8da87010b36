#include "checkpoint/collect/reclaim.h"

#include "checkpoint/claim/pins.h"
#include "checkpoint/collect/purge.h"
#include "checkpoint/collect/scan.h"
#include "checkpoint/collect/siblings.h"
#include "checkpoint/format/layout.h"
#include "checkpoint/format/names.h"
#include "store/folder.h"

#include <stdlib.h>
#include <string.h>

/* A store dates an object before it shows it, and S3 in whole seconds. So a saver that claims just
 * after a commit's date may still find the checkpoint before it. */
enum { COMMIT_LAG_US = 2000000 };

typedef struct {
    const ckpt_reclaim_plan *plan;
    ckpt_marks marks;
    uint64_t *held_back_bytes;

    bool is_linked; /* Other jobs may keep their state in the same folder. */
    const ckpt_error *obstacle;
    int64_t reusable_until_us; /* A saver may still reuse objects up to this time. */
    int64_t writing_since_us;  /* Uploads from this time on may be a live saver's. */
} reclaim_run;

void
ckpt_retention_report(const ckpt_retention *retention, int32_t kind, const char *url,
                      uint64_t bytes, int64_t time_us, const char *reason)
{
    ckpt_finding finding = {
        sizeof finding,
        url,
        bytes,
        time_us / 1000,
        kind,
        !reason,
        reason ? reason : "it is no longer needed",
    };

    if (retention->report)
        retention->report(retention->context, &finding);
}

/* Whether the checkpoint that was the latest when the writer claimed may have been disposed since.
 * That does not matter for this storage's next checkpoint, once its pins say what it needs. */
static bool
is_overtaken(reclaim_run *run, const ckpt_live_writer *writer)
{
    const ckpt_reclaim_plan *plan = run->plan;
    const ckpt_job_marks *job = ckpt_index_get(&run->marks.jobs, plan->job);
    bool is_our_next =
        writer->id > plan->highest_id && ckpt_pins_are_known(plan->storage, &writer->claim);

    return !writer->is_scanned && !is_our_next &&
           (job ? job->oldest_us + COMMIT_LAG_US > writer->claimed_us : plan->highest_id >= 0);
}

static void
consider_writers(reclaim_run *run)
{
    run->writing_since_us = INT64_MAX;
    for (size_t i = 0; i < run->marks.writers.count; i++) {
        const ckpt_live_writer *writer = &run->marks.writers.items[i];
        bool is_of_job = ckpt_url_equal(writer->job, run->plan->job);

        /* A saver of release 1.0.0 checks nothing, so all that it might use has to stay. */
        if (!writer->claim.has_epoch && !writer->is_scanned)
            run->reusable_until_us = INT64_MAX;

        /* A saver opens its base soon after it claims. One that takes longer than a tenth of its
         * lease risks a failed commit, so that one that is stuck cannot fill the store. */
        int64_t opened_us = writer->claimed_us + (int64_t)writer->claim.lease_ms * 1000 / 10;
        if (is_of_job && is_overtaken(run, writer) && opened_us > run->reusable_until_us)
            run->reusable_until_us = opened_us;
        if (is_of_job && writer->claimed_us < run->writing_since_us)
            run->writing_since_us = writer->claimed_us;
    }
}

/* Only a manifest can lead a handle into another job's folder, so other jobs' checkpoints with
 * unknown references do not matter. Damaged ones are the purge's concern. */
static void
find_obstacle(reclaim_run *run)
{
    for (size_t i = 0; i < run->marks.obstacles.count; i++) {
        const ckpt_obstacle *obstacle = &run->marks.obstacles.items[i];
        const char *name = ckpt_url_below(obstacle->url, run->plan->job);

        if (name && ckpt_checkpoint_id(name, "") >= 0 &&
            obstacle->error->status == CKPT_UNSUPPORTED)
            run->obstacle = obstacle->error;
    }
}

/* The name of the object that a listed path is for, if that is one of ours. Else NULL. */
static const char *
own_name(const char *path)
{
    const char *name =
        path + (ckpt_starts_with(path, CKPT_UPLOAD_RECORD) ? strlen(CKPT_UPLOAD_RECORD) : 0);

    return ckpt_name_is_ours(name) ? name : NULL;
}

/* Why an unreferenced object or an upload stays, or NULL. */
static const char *
judge(reclaim_run *run, const char *name, bool is_upload, int64_t time_us)
{
    const ckpt_reclaim_plan *plan = run->plan;
    const ckpt_job_marks *job = ckpt_index_get(&run->marks.jobs, plan->job);
    int64_t grace_us = (int64_t)plan->storage->options.retention_grace_ms * 1000;
    bool is_tagged = ckpt_name_has_job(name, plan->job);

    if (run->is_linked && !is_tagged)
        return "it is in a linked folder, and another job may have written it";
    if (run->obstacle)
        return "a checkpoint with unknown references may use it";
    if (time_us <= run->reusable_until_us || (is_upload && time_us >= run->writing_since_us))
        return ckpt_kept_for_writer;
    for (size_t i = 0; i < run->marks.writers.count; i++) {
        const ckpt_live_writer *writer = &run->marks.writers.items[i];

        if ((ckpt_name_has_id(name, writer->id) && ckpt_url_equal(writer->job, plan->job)) ||
            ckpt_pins_have(plan->storage, &writer->claim, name))
            return ckpt_kept_for_writer;
    }
    if (grace_us && time_us >= run->marks.candidates.listing.store_time_us - grace_us)
        return "it is younger than the grace period";

    /* Without a tag, only its age shows that the save which wrote it is over. */
    if (!is_tagged && (!job || time_us >= job->newest_us))
        return "it is not older than its job's newest checkpoint";
    return NULL;
}

static ckpt_status
report(reclaim_run *run, int32_t kind, const ckpt_entry *entry, const char *reason,
       ckpt_error **error)
{
    char *url = ckpt_url_child(run->marks.only_in, entry->name);

    if (!url)
        return ckpt_no_memory(error);
    if (reason != ckpt_kept_referenced) {
        *run->held_back_bytes += reason ? entry->size : 0;
        ckpt_retention_report(run->plan->retention, kind, url, entry->size, entry->time_us, reason);
    }
    free(url);
    return CKPT_OK;
}

static ckpt_status
sweep_uploads(reclaim_run *run, ckpt_error **error)
{
    ckpt_marks *marks = &run->marks;
    ckpt_status status = CKPT_OK;

    for (size_t i = 0; status == CKPT_OK && i < marks->uploads.entries.count; i++) {
        const ckpt_entry *upload = &marks->uploads.entries.items[i];
        if (!ckpt_name_is_ours(upload->name))
            continue;

        const char *reason = judge(run, upload->name, true, upload->time_us);
        if (reason)
            status = ckpt_marks_keep_upload(marks, upload, error);
        else
            status = ckpt_folder_abort_uploads(marks->storage->store, marks->only_in, upload, 1,
                                               marks->deadline, error);
        if (status == CKPT_OK)
            status = report(run, CKPT_FOUND_UPLOAD, upload, reason, error);
    }
    return status;
}

static ckpt_status
sweep_objects(reclaim_run *run, ckpt_error **error)
{
    ckpt_marks *marks = &run->marks;
    const ckpt_listing *listing = &marks->candidates.listing;
    const ckpt_purge_plan purge = {
        marks->storage, CKPT_AS_WRITER, listing->store_time_us, false, marks->writers.count == 0,
        marks->deadline};
    const char **reasons = calloc(listing->entries.count + 1, sizeof *reasons);
    const char **records = calloc(listing->entries.count + 1, sizeof *records);
    ckpt_purge_item *items = calloc(listing->entries.count + 1, sizeof *items);
    ckpt_status status = reasons && records && items ? CKPT_OK : ckpt_no_memory(error);
    size_t record_count = 0;
    size_t item_count = 0;

    for (size_t i = 0; status == CKPT_OK && i < listing->entries.count; i++) {
        const ckpt_entry *object = &listing->entries.items[i];
        const char *name = own_name(object->name);

        reasons[i] = !name || marks->referenced[i]
                         ? ckpt_kept_referenced
                         : judge(run, name, name != object->name, object->time_us);
        if (!reasons[i] && name != object->name)
            records[record_count++] = object->name;
        else if (!reasons[i])
            items[item_count++] = (ckpt_purge_item){name, &reasons[i]};
    }
    if (status == CKPT_OK)
        status = ckpt_purge_shared(&purge, run->plan->job, items, item_count, error);
    if (status == CKPT_OK)
        status = ckpt_folder_delete(marks->storage->store, marks->only_in, records, record_count,
                                    marks->deadline, error);
    for (size_t i = 0; status == CKPT_OK && i < listing->entries.count; i++) {
        if (ckpt_name_is_ours(listing->entries.items[i].name) && !marks->referenced[i])
            status = report(run, CKPT_FOUND_OBJECT, &listing->entries.items[i], reasons[i], error);
    }
    free(items);
    free((void *)records);
    free((void *)reasons);
    return status;
}

bool
ckpt_needs_neighbours(const ckpt_reclaim_plan *plan)
{
    const ckpt_storage *storage = plan->storage;

    /* A mirror retains every job in each round, and none of its copies borrows. */
    return !storage->is_target && storage->checkpoint_url &&
           ckpt_url_below(plan->job, storage->checkpoint_url) &&
           (plan->has_untagged || !storage->trusts_marks ||
            strcmp(plan->job, storage->job_url) != 0);
}

/* Makes up for missing marks, after which they are enough, unless a saver that leaves none runs. */
static ckpt_status
come_to_trust_marks(const reclaim_run *run, ckpt_error **error)
{
    const ckpt_reclaim_plan *plan = run->plan;
    ckpt_storage *storage = plan->storage;

    if (storage->trusts_marks || run->marks.has_old_writer || !ckpt_needs_neighbours(plan) ||
        strcmp(plan->job, storage->job_url) != 0)
        return CKPT_OK;

    ckpt_status status =
        run->marks.has_borrower
            ? ckpt_mark_borrowing_siblings(storage->store, plan->job, plan->deadline, error)
            : CKPT_OK;
    storage->trusts_marks = status == CKPT_OK;
    return status != CKPT_OK && (*error)->details.is_full ? CKPT_OK : status;
}

/* A link hides this job from a listing of its neighbours. */
static ckpt_status
choose_scope(reclaim_run *run, ckpt_error **error)
{
    const ckpt_reclaim_plan *plan = run->plan;
    ckpt_store *store = plan->storage->store;
    const char *jobs = plan->storage->checkpoint_url;
    bool is_hidden = !ckpt_needs_neighbours(plan);
    ckpt_status status =
        ckpt_folder_is_link(store, run->marks.only_in, &run->is_linked, plan->deadline, error);

    if (status == CKPT_OK && !is_hidden)
        status = ckpt_folder_is_link(store, plan->job, &is_hidden, plan->deadline, error);
    run->marks.url = is_hidden ? plan->job : jobs;
    return status;
}

ckpt_status
ckpt_reclaim_shared(const ckpt_reclaim_plan *plan, uint64_t *held_back_bytes, ckpt_error **error)
{
    static const ckpt_collection no_callbacks;
    char *shared = ckpt_url_child(plan->job, CKPT_SHARED);
    reclaim_run run = {
        plan,
        {.storage = plan->storage,
         .collection = &no_callbacks,
         .deadline = plan->deadline,
         .only_in = shared},
        .held_back_bytes = held_back_bytes,
    };
    ckpt_status status = shared ? choose_scope(&run, error) : ckpt_no_memory(error);

    if (status == CKPT_OK)
        status = ckpt_marks_scan(&run.marks, error);
    if (status == CKPT_OK) {
        consider_writers(&run);
        find_obstacle(&run);
        status = sweep_uploads(&run, error);
    }
    if (status == CKPT_OK)
        status = sweep_objects(&run, error);
    if (status == CKPT_OK)
        status = come_to_trust_marks(&run, error);
    if (status == CKPT_OK && run.obstacle)
        status = ckpt_error_wrap(error, ckpt_error_copy(run.obstacle, error),
                                 "no shared state is freed");
    ckpt_marks_clear(&run.marks);
    free(shared);
    return status;
}
