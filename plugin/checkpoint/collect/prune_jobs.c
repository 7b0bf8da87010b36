#include "checkpoint/collect/prune_jobs.h"

#include "checkpoint/collect/prune_paths.h"
#include "checkpoint/format/layout.h"
#include "checkpoint/format/names.h"

#include <stdlib.h>
#include <string.h>

const char ckpt_prune_changed[] = "it has changed since prune began";

/* The job whose path is the first `length` bytes of `path`, or NULL. */
static ckpt_prune_job *
find_job(ckpt_prune_run *run, const char *path, size_t length)
{
    char key[CKPT_LONGEST_URL];

    if (length >= sizeof key)
        return NULL;
    ckpt_text_copy(key, length + 1, path);
    return ckpt_index_get(&run->jobs_by_path, key);
}

ckpt_prune_job *
ckpt_prune_job_at(ckpt_prune_run *run, const char *url)
{
    const char *path = ckpt_url_equal(url, run->url) ? "" : ckpt_url_below(url, run->url);

    return path ? ckpt_index_get(&run->jobs_by_path, path) : NULL;
}

/* The deepest job above the first `length` bytes of `path`, or NULL. */
static ckpt_prune_job *
find_enclosing(ckpt_prune_run *run, const char *path, size_t length)
{
    ckpt_prune_job *job = NULL;

    while (!job && length > 0) {
        const char *slash = memrchr(path, '/', length);

        length = slash ? (size_t)(slash - path) : 0;
        job = find_job(run, path, length);
    }
    return job;
}

/* NULL when out of memory. */
static ckpt_prune_job *
add_job(ckpt_prune_run *run, const char *path, size_t length)
{
    ckpt_prune_job *job = find_job(run, path, length);
    if (job)
        return job;

    char *url = length ? ckpt_format("%s/%.*s", run->url, (int)length, path) : strdup(run->url);
    ckpt_index_node *node =
        url ? ckpt_index_add(&run->jobs_by_path, url + strlen(url) - length) : NULL;
    ckpt_index_node *family = node ? ckpt_index_add(&run->families, ckpt_url_name(url)) : NULL;

    if (!family || (!family->value && !(family->value = calloc(1, sizeof(ckpt_family)))) ||
        node->value || !(job = node->value = malloc(sizeof *job))) {
        free(url);
        return NULL;
    }
    *job = (ckpt_prune_job){url, node->key, family->value, .highest_id = -1, .pruned_id = -1};
    return job;
}

static void
learn_from_claims(ckpt_prune_job *job, const char *name)
{
    int64_t id = -1;

    job->is_home = true;
    job->has_borrowers |= ckpt_starts_with(name, "borrower.");
    if (!ckpt_starts_with(name, CKPT_PRUNED))
        job->has_claims = true;
    else if (ckpt_scan_id(name + strlen(CKPT_PRUNED), &id) && id > job->pruned_id)
        job->pruned_id = id;
}

static void
learn_from_state(ckpt_prune_job *job, const ckpt_position *position)
{
    const char *name = position->rest;
    bool is_manifest = strcmp(name, CKPT_MANIFEST) == 0;

    /* The checkpoints that need a changelog are often in another folder, perhaps outside the root.
     */
    if (position->area == CKPT_AREA_CHANGELOG)
        job->family->has_changelog = true;
    else
        job->is_proven |= ckpt_is_flink_job_id(ckpt_url_name(job->url));

    if (is_manifest || strcmp(name, CKPT_METADATA) == 0) {
        job->is_home = true;
    } else if (position->area == CKPT_AREA_SHARED && ckpt_name_is_ours(name)) {
        job->is_proven |= ckpt_name_has_job(name, job->url);
        job->has_untagged |= !ckpt_name_has_job(name, job->url);
    } else if (*name && !ckpt_path_is_ours(name)) {
        job->has_flink_state = true;
    }
}

static ckpt_status
discover(ckpt_prune_run *run, ckpt_prune_item *item, ckpt_error **error)
{
    const char *path = item->entry->name;
    ckpt_position position = ckpt_position_of(path);

    run->has_old_metadata |= ckpt_is_old_metadata(path);
    if ((item->area = position.area) == CKPT_AREA_FOREIGN)
        return CKPT_OK;

    ckpt_prune_job *job = item->job = add_job(run, path, position.job_length);
    if (!job)
        return ckpt_no_memory(error);
    if (position.id > job->highest_id)
        job->highest_id = position.id;
    if (position.area == CKPT_AREA_CLAIMS)
        learn_from_claims(job, position.rest);
    else
        learn_from_state(job, &position);
    return CKPT_OK;
}

static void
add_activity(ckpt_activity *total, ckpt_activity more)
{
    total->has_changed |= more.has_changed;
    if (more.written_us > total->written_us)
        total->written_us = more.written_us;
}

/* A folder with no checkpoint may be part of the job that it lies in. */
static void
note_activity(ckpt_prune_run *run, ckpt_prune_job *job, ckpt_activity activity)
{
    for (; job; job = job->is_home ? NULL : find_enclosing(run, job->path, strlen(job->path))) {
        add_activity(&job->activity, activity);
        add_activity(&job->family->of_all, activity);
        if (!job->is_home)
            add_activity(&job->family->of_homeless, activity);
    }
}

ckpt_activity
ckpt_prune_activity(const ckpt_prune_job *job)
{
    ckpt_activity activity = job->activity;

    add_activity(&activity, job->is_home ? job->family->of_homeless : job->family->of_all);
    return activity;
}

static ckpt_status
list_jobs(ckpt_prune_run *run, ckpt_error **error)
{
    for (const ckpt_index_node *node = run->jobs_by_path.head.next[0]; node; node = node->next[0]) {
        ckpt_prune_job *job = node->value;
        ckpt_prune_job **slot = ckpt_array_push(&run->jobs);

        if (!slot)
            return ckpt_no_memory(error);
        *slot = job;
        job->family->home_count += job->is_home;
        if (!job->family->first || (job->is_home && !job->family->first->is_home))
            job->family->first = job;
    }
    return CKPT_OK;
}

static void
fill_location(ckpt_prune_run *run, ckpt_prune_location *location, const char *path)
{
    const ckpt_listing *listing = &run->marks.candidates.listing;
    char prefix[CKPT_LONGEST_URL];
    size_t length = (size_t)snprintf(prefix, sizeof prefix, "%s/", path);

    location->is_ours = location->entry->claimed_us || location->entry->has_manifest;
    for (size_t i = ckpt_listing_seek(listing, prefix);
         i < listing->entries.count && ckpt_starts_with(listing->entries.items[i].name, prefix);
         i++) {
        const char *name = listing->entries.items[i].name + ckpt_min(length, sizeof prefix - 1);

        if (strchr(name, '/')) {
            location->has_subfolder = true;
        } else {
            run->items[i].location = location;
            location->is_ours |= ckpt_path_is_ours(name);
        }
    }
    listing = &run->marks.uploads;
    for (size_t i = ckpt_listing_seek(listing, prefix);
         i < listing->entries.count && ckpt_starts_with(listing->entries.items[i].name, prefix);
         i++)
        run->items[run->item_count - listing->entries.count + i].location = location;
}

/* The catalog has a job's entries next to each other, and those with no id first. */
static ckpt_status
find_locations(ckpt_prune_run *run, ckpt_error **error)
{
    const ckpt_catalog *catalog = &run->marks.candidates;

    for (size_t i = 0; i < catalog->entries.count; i++) {
        const ckpt_catalog_entry *entry = &catalog->entries.items[i];
        const char *path = ckpt_url_below(entry->folder, run->url);
        ckpt_prune_job *job = ckpt_prune_job_at(run, entry->job);

        /* It is a savepoint, finished or not, or else somebody renamed it in order to keep it. */
        if (entry->id < 0 &&
            ckpt_index_put_key(&run->held_folders, path ? path : "", error) != CKPT_OK)
            return CKPT_NO_MEMORY;
        if (entry->id < 0 || !job || !path)
            continue;
        run->locations[i].entry = entry;
        if (job->location_count++ == 0)
            job->locations = &run->locations[i];
        fill_location(run, &run->locations[i], path);
    }
    return CKPT_OK;
}

static void
assign(ckpt_prune_run *run, ckpt_prune_item *item)
{
    const char *path = item->entry->name;
    ckpt_position position = ckpt_position_of(path);

    if (!item->job && !(item->job = find_enclosing(run, path, strlen(path))))
        return;
    if (ckpt_is_sign_of_life(&position, item->job->pruned_id))
        note_activity(run, item->job, (ckpt_activity){item->entry->time_us, false});

    const ckpt_family *family = item->job->family;
    bool is_part = !item->job->is_home &&
                   (family->home_count == 1 ||
                    (family->home_count == 0 && item->job->is_proven && family->first->is_proven));
    ckpt_prune_job *owner = is_part ? family->first : item->job;
    item->next = owner->items;
    owner->items = item;
}

ckpt_status
ckpt_prune_find_jobs(ckpt_prune_run *run, ckpt_error **error)
{
    const ckpt_listing *objects = &run->marks.candidates.listing;
    const ckpt_listing *uploads = &run->marks.uploads;
    size_t count = objects->entries.count + uploads->entries.count;

    run->items = calloc(count + 1, sizeof *run->items);
    run->locations = calloc(run->marks.candidates.entries.count + 1, sizeof *run->locations);
    ckpt_status status = run->items && run->locations ? CKPT_OK : ckpt_no_memory(error);

    for (size_t i = 0; status == CKPT_OK && i < count; i++) {
        ckpt_prune_item *item = &run->items[run->item_count++];

        item->is_upload = i >= objects->entries.count;
        item->entry = item->is_upload ? &uploads->entries.items[i - objects->entries.count]
                                      : &objects->entries.items[i];
        status = discover(run, item, error);
    }
    if (status == CKPT_OK)
        status = list_jobs(run, error);
    if (status == CKPT_OK)
        status = find_locations(run, error);

    /* Backwards, so that each job's list comes out in order. */
    for (size_t i = count; status == CKPT_OK && i-- > 0;)
        assign(run, &run->items[i]);
    return status;
}

static bool
was_listed(const ckpt_listing *first, const char *path, const ckpt_entry *entry)
{
    const ckpt_entry *entries = first->entries.items;

    /* One key can have several uploads, and their times may be made up. */
    for (size_t i = ckpt_listing_seek(first, path);
         i < first->entries.count && strcmp(entries[i].name, path) == 0; i++) {
        if (entry->upload_id && entries[i].upload_id
                ? strcmp(entries[i].upload_id, entry->upload_id) == 0
                : entries[i].time_us == entry->time_us && entries[i].version == entry->version)
            return true;
    }
    return false;
}

static void
notice_write(ckpt_prune_run *run, const ckpt_entry *entry)
{
    const ckpt_activity write = {entry->time_us, true};
    const char *path = entry->name;
    ckpt_position position = ckpt_position_of(path);
    ckpt_prune_job *job = find_enclosing(run, path, strlen(path));
    char folder[CKPT_LONGEST_URL];

    if (!ckpt_is_sign_of_life(&position, job ? job->highest_id : -1))
        return;
    note_activity(run, job, write);
    if (position.area == CKPT_AREA_FOREIGN || find_job(run, path, position.job_length))
        return;

    /* Entropy injection makes a new folder for each file. */
    ckpt_text_copy(folder, ckpt_min(position.job_length + 1, sizeof folder), path);
    ckpt_family *family = ckpt_index_get(&run->families, ckpt_last_segment(folder));
    if (family) {
        add_activity(&family->of_all, write);
        add_activity(&family->of_homeless, write);
    }
}

void
ckpt_prune_notice_changes(ckpt_prune_run *run, const ckpt_listing *objects,
                          const ckpt_listing *uploads)
{
    const ckpt_listing *firsts[] = {&run->marks.candidates.listing, &run->marks.uploads};
    const ckpt_listing *laters[] = {objects, uploads};

    for (size_t kind = 0; kind < CKPT_COUNT(laters); kind++) {
        for (size_t i = 0; i < laters[kind]->entries.count; i++) {
            const ckpt_entry *entry = &laters[kind]->entries.items[i];

            if (!was_listed(firsts[kind], entry->name, entry))
                notice_write(run, entry);
        }
    }
    for (size_t i = 0; i < firsts[0]->entries.count; i++) {
        const ckpt_prune_item *item = &run->items[i];

        if (item->location && item->location->kept &&
            strcmp(ckpt_last_segment(item->entry->name), CKPT_METADATA) == 0 &&
            !ckpt_listing_find(objects, item->entry->name))
            note_activity(run, item->job, (ckpt_activity){0, true});
    }
}

bool
ckpt_prune_job_has_woken(const ckpt_prune_run *run, const ckpt_prune_job *job,
                         const ckpt_listing *tree)
{
    for (size_t i = 0; i < tree->entries.count; i++) {
        const ckpt_entry *entry = &tree->entries.items[i];
        ckpt_position position = ckpt_position_of(entry->name);
        char path[CKPT_LONGEST_URL];

        (void)snprintf(path, sizeof path, "%s%s%s", job->path, *job->path ? "/" : "", entry->name);
        if (position.job_length == 0 && ckpt_is_sign_of_life(&position, job->highest_id) &&
            !was_listed(&run->marks.candidates.listing, path, entry))
            return true;
    }
    return false;
}

static const char *
judge_job(const ckpt_prune_run *run, const ckpt_prune_job *job)
{
    ckpt_activity activity = ckpt_prune_activity(job);

    if (activity.has_changed)
        return ckpt_prune_changed;
    if (activity.written_us >= run->cutoff_us)
        return "it was written to recently";
    if (job->has_live_claim)
        return "a checkpoint of it is being written";
    if (!job->is_home && job->family->has_home_outside)
        return "its checkpoints may lie outside the URL";
    return job->is_home || job->is_proven || job->family->home_count > 0
               ? NULL
               : "nothing under the URL shows that it is a job";
}

void
ckpt_prune_judge_jobs(ckpt_prune_run *run)
{
    for (size_t i = 0; i < run->jobs.count; i++) {
        if (!run->jobs.items[i]->spared)
            run->jobs.items[i]->spared = judge_job(run, run->jobs.items[i]);
    }
}

void
ckpt_prune_clear_jobs(ckpt_prune_run *run)
{
    for (const ckpt_index_node *node = run->jobs_by_path.head.next[0]; node; node = node->next[0]) {
        if (node->value)
            free(((ckpt_prune_job *)node->value)->url);
    }
    ckpt_index_clear(&run->jobs_by_path, true);
    ckpt_index_clear(&run->families, true);
    free((void *)run->jobs.items);
    free(run->locations);
    free(run->items);
}
