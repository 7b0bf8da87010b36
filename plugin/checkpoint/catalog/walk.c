#include "checkpoint/catalog/walk.h"

#include "checkpoint/format/layout.h"
#include "store/folder.h"

#include <stdlib.h>
#include <string.h>

enum { DEEPEST_JOB = 4, STABLE_LISTINGS = 2, LISTED_AT_A_TIME = 256 };

typedef CKPT_ARRAY(int64_t) id_list;

typedef enum {
    FOLDER_PLAIN,
    FOLDER_JOB,
    FOLDER_POINTER,  /* A root that is itself a checkpoint, or is named like one. */
    FOLDER_SAVEPOINT /* Below a root, and named like one. It is never listed whole. */
} folder_kind;

typedef struct {
    const char *url;
    folder_kind kind;
    int depth;
    bool is_in_job; /* A job does not see the jobs below it, only savepoints. */
    bool needs_listing;
    bool needs_probe;
    bool may_gain_savepoints;
    ckpt_candidate candidate;

    /* Of a job. */
    bool has_claims;
    id_list ids; /* Highest first. */
    size_t tried;
    int stable_listings;
} folder;

static bool
is_among(const char *url, const char *const *urls, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (ckpt_url_equal(url, urls[i]))
            return true;
    }
    return false;
}

static bool
is_dropped(const ckpt_walk *walk, const char *url)
{
    return is_among(url, (const char *const *)walk->dropped.items, walk->dropped.count);
}

/* Takes `url`, which is NULL when out of memory. */
static ckpt_status
set_candidate(ckpt_walk *walk, folder *at, char *url, ckpt_claims_hint claims)
{
    ckpt_candidate_clear(&at->candidate);
    at->candidate = (ckpt_candidate){.folder = url, .claims = claims};
    at->needs_probe = url && !is_dropped(walk, url);
    return url ? CKPT_OK : ckpt_no_memory(walk->prober.error);
}

/* Sets *added to NULL if the folder is known already. */
static ckpt_status
add_folder(ckpt_walk *walk, const char *url, folder **added)
{
    ckpt_index_node *node = ckpt_index_add(&walk->folders, url);

    *added = NULL;
    if (node && node->value)
        return CKPT_OK;
    if (!node || !(*added = node->value = calloc(1, sizeof(folder))))
        return ckpt_no_memory(walk->prober.error);
    (*added)->url = node->key;
    return CKPT_OK;
}

ckpt_status
ckpt_walk_add_root(ckpt_walk *walk, const char *root)
{
    folder *added = NULL;

    if (is_among(root, walk->roots.items, walk->roots.count))
        return CKPT_OK;

    ckpt_status status = add_folder(walk, root, &added);
    if (!added)
        return status;

    const char **slot = ckpt_array_push(&walk->roots);
    if (!slot)
        return ckpt_no_memory(walk->prober.error);
    *slot = added->url;

    /* Try the URL itself first, to avoid listing a checkpoint's folder, which may be large. */
    added->needs_listing = !ckpt_is_checkpoint_folder(root);
    if (added->needs_listing)
        return CKPT_OK;
    added->kind = FOLDER_POINTER;
    return set_candidate(walk, added, strdup(root), CKPT_CLAIMS_UNKNOWN);
}

/* Whether `name`, with its slash, is one of the folders that a job keeps for itself. */
static bool
is_jobs_own(const char *name)
{
    static const char *const names[] = {CKPT_SHARED "/", CKPT_TASK_OWNED "/", CKPT_CHANGELOG "/",
                                        CKPT_TASKS "/", CKPT_SNAPSHOTS "/"};

    for (size_t i = 0; i < CKPT_COUNT(names); i++) {
        if (strcmp(name, names[i]) == 0)
            return true;
    }
    return ckpt_starts_with(name, CKPT_CHECKPOINT_PREFIX);
}

static ckpt_status
add_child(ckpt_walk *walk, folder *parent, const char *name, const char *url)
{
    bool is_job = parent->kind == FOLDER_JOB;
    bool is_savepoint = ckpt_is_savepoint_name(ckpt_url_name(url));
    bool is_in_job = is_job || parent->is_in_job || ckpt_starts_with(name, CKPT_SAVEPOINT_PREFIX);
    folder *added = NULL;

    if ((is_in_job && !walk->seeks_savepoints) || strcmp(name, CKPT_CLAIMS "/") == 0 ||
        ((is_job || ckpt_is_flink_job_id(ckpt_url_name(parent->url))) && is_jobs_own(name)) ||
        (!is_savepoint && parent->depth == DEEPEST_JOB) || (!is_in_job && !walk->may_descend))
        return CKPT_OK;
    parent->may_gain_savepoints |= is_savepoint;

    /* A root is walked as such, however it is spelt and whatever other root holds it. */
    ckpt_status status = is_among(url, walk->roots.items, walk->roots.count)
                             ? CKPT_OK
                             : add_folder(walk, url, &added);
    if (!added)
        return status;
    added->depth = parent->depth + 1;
    added->is_in_job = is_in_job;
    added->needs_listing = !is_savepoint;
    added->kind = is_savepoint ? FOLDER_SAVEPOINT : FOLDER_PLAIN;
    return is_savepoint ? set_candidate(walk, added, strdup(url), CKPT_CLAIMS_ABSENT) : CKPT_OK;
}

static int
highest_first(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left;
    int64_t b = *(const int64_t *)right;

    return (a < b) - (a > b);
}

static ckpt_status
read_ids(const ckpt_listing *children, id_list *ids, ckpt_error **error)
{
    for (size_t i = 0; i < children->entries.count; i++) {
        int64_t id = ckpt_checkpoint_id(children->entries.items[i].name, "/");
        int64_t *slot = id < 0 ? NULL : ckpt_array_push(ids);

        if (slot)
            *slot = id;
        else if (id >= 0)
            return ckpt_no_memory(error);
    }
    if (ids->count > 1)
        qsort(ids->items, ids->count, sizeof *ids->items, highest_first);
    return CKPT_OK;
}

/* Moves on to the job's next id. Between our reads of two folders, a saver can commit the newer and
 * dispose the older, so that we miss both. So a job has none only after its ids have stayed the
 * same for STABLE_LISTINGS listings. */
static ckpt_status
try_next_id(ckpt_walk *walk, folder *job)
{
    ckpt_status status = CKPT_OK;

    if (job->stable_listings >= STABLE_LISTINGS)
        return CKPT_OK;
    while (status == CKPT_OK && !job->needs_probe && job->tried < job->ids.count)
        status =
            set_candidate(walk, job, ckpt_checkpoint_url(job->url, job->ids.items[job->tried++]),
                          job->has_claims ? CKPT_CLAIMS_PRESENT : CKPT_CLAIMS_ABSENT);
    job->needs_listing = !job->needs_probe;
    return status;
}

static ckpt_status
take_ids(ckpt_walk *walk, folder *at, const ckpt_listing *children)
{
    id_list ids = {0};
    ckpt_status status = read_ids(children, &ids, walk->prober.error);
    bool is_same =
        at->kind == FOLDER_JOB && ids.count == at->ids.count &&
        (ids.count == 0 || memcmp(ids.items, at->ids.items, ids.count * sizeof *ids.items) == 0);

    free(at->ids.items);
    at->ids = ids;
    at->has_claims = ckpt_listing_find(children, CKPT_CLAIMS "/") != NULL;
    if (ids.count > 0 || at->has_claims)
        at->kind = FOLDER_JOB;
    if (status != CKPT_OK || at->kind != FOLDER_JOB || at->is_in_job || at->candidate.is_complete)
        return status;
    at->stable_listings = is_same ? at->stable_listings + 1 : 0;
    at->tried = 0;
    at->needs_probe = false;
    return try_next_id(walk, at);
}

static ckpt_status
take_listing(ckpt_walk *walk, folder *at, const ckpt_listing *children)
{
    bool has_metadata = ckpt_listing_find(children, CKPT_METADATA) != NULL;

    at->needs_listing = false;
    if (has_metadata && at->depth == 0 && !at->candidate.folder) {
        at->kind = FOLDER_POINTER;
        return set_candidate(walk, at, strdup(at->url), CKPT_CLAIMS_UNKNOWN);
    }
    at->may_gain_savepoints |= at->depth == 0 || children->entries.count == 0;

    ckpt_status status = take_ids(walk, at, children);

    /* Perhaps a savepoint that was renamed. */
    if (status == CKPT_OK && has_metadata && walk->seeks_savepoints && at->kind == FOLDER_PLAIN &&
        !at->candidate.folder) {
        status = set_candidate(walk, at, strdup(at->url), CKPT_CLAIMS_ABSENT);
        at->candidate.needs_proof = true;
    }
    for (size_t i = 0; status == CKPT_OK && i < children->entries.count; i++) {
        const char *name = children->entries.items[i].name;
        if (!ckpt_ends_with(name, "/") || name[0] == '/')
            continue;

        char *url = ckpt_format("%s/%.*s", at->url, (int)strlen(name) - 1, name);
        status = url ? add_child(walk, at, name, url) : ckpt_no_memory(walk->prober.error);
        free(url);
    }
    return status;
}

/* Lists some of the folders that need it, concurrently. *count is 0 once none does. */
static ckpt_status
list_some(ckpt_walk *walk, size_t *count)
{
    struct {
        folder *folders[LISTED_AT_A_TIME];
        ckpt_listing listings[LISTED_AT_A_TIME];
        ckpt_folder_query queries[LISTED_AT_A_TIME];
    } *group = calloc(1, sizeof *group);
    const ckpt_prober *prober = &walk->prober;

    *count = 0;
    if (!group)
        return ckpt_no_memory(prober->error);
    for (const ckpt_index_node *node = walk->folders.head.next[0];
         node && *count < LISTED_AT_A_TIME; node = node->next[0]) {
        folder *each = node->value;
        if (!each->needs_listing)
            continue;

        group->folders[*count] = each;
        group->queries[*count] =
            (ckpt_folder_query){each->url, CKPT_LIST_CHILDREN, &group->listings[*count], NULL};
        ++*count;
    }

    ckpt_status status = ckpt_folder_list_many(prober->storage->store, group->queries, *count,
                                               prober->deadline, prober->error);
    for (size_t i = 0; i < *count; i++) {
        if (status == CKPT_OK)
            status = take_listing(walk, group->folders[i], &group->listings[i]);
        ckpt_listing_clear(&group->listings[i]);
    }
    free(group);
    return status;
}

static bool
is_due(const folder *each, bool includes_savepoints)
{
    return each->needs_probe && (includes_savepoints || each->kind != FOLDER_SAVEPOINT);
}

static ckpt_status
take_probe(ckpt_walk *walk, folder *at)
{
    at->needs_probe = false;
    if (at->candidate.is_complete)
        return CKPT_OK;
    if (at->kind == FOLDER_POINTER) {
        at->kind = FOLDER_PLAIN;
        at->needs_listing = true;
    }
    return at->kind == FOLDER_JOB ? try_next_id(walk, at) : CKPT_OK;
}

/* Probes the folders that need it, concurrently, and counts them. */
static ckpt_status
probe_all(ckpt_walk *walk, bool includes_savepoints, size_t *count)
{
    const ckpt_index_node *first = walk->folders.head.next[0];
    ckpt_candidates due = {0};
    ckpt_status status = CKPT_OK;

    for (const ckpt_index_node *node = first; status == CKPT_OK && node; node = node->next[0]) {
        folder *each = node->value;

        if (is_due(each, includes_savepoints))
            status = ckpt_candidates_add(&due, &each->candidate, walk->prober.error);
    }
    if (status == CKPT_OK && due.count > 0)
        status = ckpt_candidates_probe(&walk->prober, &due);
    for (const ckpt_index_node *node = first; status == CKPT_OK && node; node = node->next[0]) {
        if (is_due(node->value, includes_savepoints))
            status = take_probe(walk, node->value);
    }
    *count = due.count;
    free((void *)due.items);
    return status;
}

static ckpt_status
settle(ckpt_walk *walk, bool includes_savepoints)
{
    ckpt_status status = CKPT_OK;

    for (size_t count = 1; status == CKPT_OK && count > 0;) {
        status = list_some(walk, &count);
        if (status == CKPT_OK && count == 0)
            status = probe_all(walk, includes_savepoints, &count);
    }
    return status;
}

/* `flink stop` commits a savepoint and then deletes the checkpoints. So savepoints are looked for
 * after the jobs are settled, or the walk could miss both. */
static void
look_again_for_savepoints(ckpt_walk *walk)
{
    for (const ckpt_index_node *node = walk->folders.head.next[0]; node; node = node->next[0]) {
        folder *each = node->value;

        each->needs_listing = each->may_gain_savepoints;
        if (each->kind == FOLDER_SAVEPOINT && each->candidate.folder)
            each->needs_probe =
                !each->candidate.is_complete && !is_dropped(walk, each->candidate.folder);
    }
}

ckpt_status
ckpt_walk_run(ckpt_walk *walk, ckpt_candidates *found)
{
    ckpt_status status = settle(walk, false);

    if (status == CKPT_OK && walk->seeks_savepoints) {
        look_again_for_savepoints(walk);
        status = settle(walk, true);
    }
    found->count = 0;
    for (const ckpt_index_node *node = walk->folders.head.next[0]; status == CKPT_OK && node;
         node = node->next[0]) {
        folder *each = node->value;

        if (each->candidate.is_complete)
            status = ckpt_candidates_add(found, &each->candidate, walk->prober.error);
    }
    return status;
}

ckpt_status
ckpt_walk_drop(ckpt_walk *walk, const ckpt_candidate *candidate)
{
    char *url = strdup(candidate->folder);
    char **slot = url ? ckpt_array_push(&walk->dropped) : NULL;

    if (!slot) {
        free(url);
        return ckpt_no_memory(walk->prober.error);
    }
    *slot = url;
    for (const ckpt_index_node *node = walk->folders.head.next[0]; node; node = node->next[0]) {
        folder *each = node->value;
        if (!each->candidate.is_complete || !ckpt_url_equal(each->candidate.folder, url))
            continue;

        /* It may be on its way out, and then has a successor that the last listing missed. */
        each->candidate.is_complete = false;
        each->needs_listing = each->kind == FOLDER_JOB;
        each->ids.count = 0;
        each->stable_listings = 0;
    }
    return CKPT_OK;
}

void
ckpt_walk_clear(ckpt_walk *walk)
{
    for (const ckpt_index_node *node = walk->folders.head.next[0]; node; node = node->next[0]) {
        folder *each = node->value;

        if (each) {
            ckpt_candidate_clear(&each->candidate);
            free(each->ids.items);
        }
    }
    ckpt_index_clear(&walk->folders, true);
    while (walk->dropped.count > 0)
        free(walk->dropped.items[--walk->dropped.count]);
    free((void *)walk->dropped.items);
    free((void *)walk->roots.items);
    ckpt_completed_release(walk->prober.kept);
}
