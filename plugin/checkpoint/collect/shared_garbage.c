#include "checkpoint/collect/shared_garbage.h"

#include "base/parallel.h"
#include "checkpoint/claim/borrower.h"
#include "checkpoint/collect/purge.h"
#include "checkpoint/format/layout.h"
#include "checkpoint/format/names.h"

#include <stdlib.h>
#include <string.h>

enum { MANIFEST_BYTES_AT_A_TIME = 8 << 20 };

typedef struct {
    char *url;
    ckpt_purge_item *items;
    size_t count;
} job_garbage;

typedef struct {
    ckpt_marks *marks;
    ckpt_purge_plan plan;
    CKPT_ARRAY(job_garbage) jobs;
} all_garbage;

/* The length of "<job>/shared/" if `path` is one of our names in such a folder, or else 0. */
static size_t
shared_folder_length(const char *path)
{
    const char *name = ckpt_last_segment(path);

    return ckpt_name_is_ours(name) ? (size_t)(name - path) : 0;
}

/* Whether the scan has read the manifest of each claim of the job, and it has no borrower's mark.
 * False when out of memory. */
static bool
has_only_scanned_claims(ckpt_marks *marks, const char *job)
{
    const ckpt_listing *listing = &marks->candidates.listing;
    const char *path = ckpt_url_below(job, marks->url);
    char *prefix = ckpt_format("%s%s" CKPT_CLAIMS "/", path ? path : "", path ? "/" : "");
    bool holds = prefix != NULL;

    for (size_t i = holds ? ckpt_listing_seek(listing, prefix) : 0;
         holds && i < listing->entries.count &&
         ckpt_starts_with(listing->entries.items[i].name, prefix);
         i++) {
        ckpt_entry claim = listing->entries.items[i];

        claim.name += strlen(prefix);
        holds = !ckpt_is_borrower_mark(claim.name);
        if (claim.size == 0 || ckpt_claims_id(&claim) < 0)
            continue;

        char *url = ckpt_checkpoint_url(job, ckpt_claims_id(&claim));
        const ckpt_folder_marks *folder = url ? ckpt_index_get(&marks->folders, url) : NULL;
        holds = folder && folder->complete && folder->is_declared;
        free(url);
    }
    free(prefix);
    return holds;
}

/* Whether a purge would read only what the scan has read, and spare nothing more. A dry run can
 * then leave it out. The scan covers the job's siblings unless the job is all of the URL. */
static bool
is_settled_by_scan(ckpt_marks *marks, const char *job)
{
    return !marks->has_borrower && ckpt_url_below(job, marks->url) &&
           has_only_scanned_claims(marks, job);
}

/* Takes ownership of job.url. */
static ckpt_status
add_job(all_garbage *all, job_garbage job, ckpt_error **error)
{
    if (job.url && all->plan.is_dry && is_settled_by_scan(all->marks, job.url)) {
        free(job.url);
        return CKPT_OK;
    }

    job_garbage *added = job.url ? ckpt_array_push(&all->jobs) : NULL;
    if (!added) {
        free(job.url);
        return ckpt_no_memory(error);
    }
    *added = job;
    return CKPT_OK;
}

/* `items` has room for every candidate. */
static ckpt_status
group_by_job(all_garbage *all, const char **verdicts, ckpt_purge_item *items, ckpt_error **error)
{
    const ckpt_listing *objects = &all->marks->candidates.listing;
    ckpt_status status = CKPT_OK;

    for (size_t i = 0; status == CKPT_OK && i < objects->entries.count;) {
        const char *first = objects->entries.items[i].name;
        size_t length = verdicts[i] == ckpt_verdict_garbage ? shared_folder_length(first) : 0;
        size_t count = 0;

        for (i += length == 0; length > 0 && i < objects->entries.count &&
                               strncmp(objects->entries.items[i].name, first, length) == 0;
             i++) {
            const char *path = objects->entries.items[i].name;

            if (verdicts[i] == ckpt_verdict_garbage && shared_folder_length(path) == length)
                items[count++] = (ckpt_purge_item){path + length, &verdicts[i]};
        }
        if (count == 0)
            continue;

        char *job =
            ckpt_format("%s/%.*s", all->marks->url, (int)(length - strlen(CKPT_SHARED "/")), first);
        if (job)
            job[strlen(job) - 1] = '\0';
        status = add_job(all, (job_garbage){job, items, count}, error);
        items += count;
    }
    return status;
}

static ckpt_status
purge_job(void *context, size_t index, ckpt_error **error)
{
    const all_garbage *all = context;
    const job_garbage *job = &all->jobs.items[index];

    return ckpt_purge_shared(&all->plan, job->url, job->items, job->count, error);
}

size_t
ckpt_purge_width(const ckpt_marks *marks)
{
    const ckpt_catalog_entry *entries = marks->candidates.entries.items;
    uint64_t most_bytes = 1;
    uint64_t bytes = 0;

    if (!ckpt_store_traits(marks->url).remote)
        return 1;
    for (size_t i = 0; i < marks->candidates.entries.count; i++) {
        bool is_same_job = i > 0 && strcmp(entries[i].job, entries[i - 1].job) == 0;

        bytes = (is_same_job ? bytes : 0) + entries[i].manifest_bytes;
        most_bytes = ckpt_max(most_bytes, bytes);
    }
    return ckpt_max(MANIFEST_BYTES_AT_A_TIME / most_bytes, 1);
}

ckpt_status
ckpt_purge_garbage(ckpt_sweep *gc, const char **verdicts, ckpt_error **error)
{
    ckpt_marks *marks = &gc->marks;
    const ckpt_listing *objects = &marks->candidates.listing;
    all_garbage all = {.marks = marks,
                       .plan = {marks->storage, CKPT_AS_OPERATOR, objects->store_time_us,
                                !gc->deleting, !marks->has_unscanned_writer, marks->deadline}};
    ckpt_purge_item *items = calloc(objects->entries.count + 1, sizeof *items);
    ckpt_status status = items ? group_by_job(&all, verdicts, items, error) : ckpt_no_memory(error);

    if (status == CKPT_OK)
        status = ckpt_parallel(all.jobs.count, ckpt_purge_width(marks), purge_job, &all, error);
    for (size_t i = 0; i < all.jobs.count; i++)
        free(all.jobs.items[i].url);
    free(all.jobs.items);
    free(items);
    return status;
}
