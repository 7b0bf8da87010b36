#include "checkpoint/collect/prune_heirs.h"

#include "checkpoint/claim/borrower.h"
#include "checkpoint/collect/prune_jobs.h"
#include "checkpoint/collect/siblings.h"
#include "checkpoint/format/layout.h"
#include "store/folder.h"

#include <stdlib.h>
#include <string.h>

typedef enum {
    BORROWERS, /* Of `job`. */
    SIBLINGS,  /* Of the root, in `folder`. */
    HOMES      /* In `folder`, which is a guess. */
} search_kind;

typedef struct {
    search_kind kind;
    const ckpt_prune_job *job;
    const char *folder;
    ckpt_index found; /* A set of URLs. */
} search;

typedef struct {
    ckpt_prune_run *run;
    ckpt_index folders; /* Owns the searches' folders. */
    CKPT_ARRAY(search) searches;
} search_plan;

static ckpt_status
add_search(search_plan *plan, search_kind kind, const ckpt_prune_job *job, const char *folder,
           ckpt_error **error)
{
    ckpt_index_node *node = ckpt_index_add(&plan->folders, folder);

    if (node && node->value && kind == HOMES)
        return CKPT_OK;

    search *slot = node ? ckpt_array_push(&plan->searches) : NULL;
    if (!slot)
        return ckpt_no_memory(error);
    *slot = (search){kind, job, .folder = node->key};
    node->value = kind == BORROWERS ? node->value : plan;
    return CKPT_OK;
}

/* If a segment of the root's own URL is the injected entropy, the job's checkpoints lie in the
 * folder that lacks that segment. */
static ckpt_status
guess_homes(search_plan *plan, const ckpt_prune_job *job, ckpt_error **error)
{
    const char *root = plan->run->url;
    const char *name = ckpt_url_name(job->url);
    ckpt_status status = CKPT_OK;

    for (const char *segment = ckpt_url_key(root); status == CKPT_OK && *segment;) {
        size_t at = (size_t)(segment - root);
        size_t length = strcspn(segment, "/");
        const char *after = job->url + at + length;
        char *copy = strndup(segment, length);
        char *folder = after < name ? ckpt_format("%.*s%.*s", (int)at - 1, job->url,
                                                  (int)(name - 1 - after), after)
                                    : NULL;

        if (!copy || (after < name && !folder))
            status = ckpt_no_memory(error);
        else if (folder && ckpt_may_be_entropy(copy) && !ckpt_is_flink_job_id(copy))
            status = add_search(plan, HOMES, job, folder, error);
        segment += length + (segment[length] == '/');
        free(folder);
        free(copy);
    }
    return status;
}

static ckpt_status
plan_searches(search_plan *plan, const ckpt_prune_job *job, ckpt_error **error)
{
    bool is_root = !*job->path && *ckpt_url_name(job->url);
    ckpt_status status = CKPT_OK;

    if (job->has_borrowers || (is_root && job->has_untagged))
        status = add_search(plan, BORROWERS, job, job->url, error);
    if (status == CKPT_OK && is_root && job->has_flink_state) {
        char *parent = ckpt_url_parent(job->url);

        status = parent ? add_search(plan, SIBLINGS, job, parent, error) : ckpt_no_memory(error);
        free(parent);
    }
    return status == CKPT_OK && job->has_flink_state && job->family->home_count == 0
               ? guess_homes(plan, job, error)
               : status;
}

static ckpt_status
find_borrowers(const ckpt_prune_run *run, search *each, ckpt_error **error)
{
    ckpt_store *store = run->storage->store;
    const ckpt_prune_job *job = each->job;
    ckpt_listing claims = {0};
    ckpt_status status = ckpt_claims_list(store, job->url, &claims, run->deadline, error);

    if (status == CKPT_OK)
        status = ckpt_borrowers_read(store, job->url, &claims, &each->found, run->deadline, error);
    if (status == CKPT_OK && !*job->path && job->has_untagged)
        status = ckpt_find_old_borrowers(store, job->url, &claims, true, &each->found,
                                         run->deadline, error);
    ckpt_listing_clear(&claims);
    return status;
}

static ckpt_status
find_children(const ckpt_prune_run *run, search *each, ckpt_error **error)
{
    bool takes_any = each->kind == SIBLINGS && !ckpt_is_flink_job_id(ckpt_url_name(run->url));
    ckpt_listing children = {0};
    ckpt_status status = ckpt_folder_list(run->storage->store, each->folder, CKPT_LIST_CHILDREN,
                                          &children, run->deadline, error);

    for (size_t i = 0; status == CKPT_OK && i < children.entries.count; i++) {
        const char *name = children.entries.items[i].name;
        char *url = ckpt_format("%s/%.*s", each->folder, (int)strcspn(name, "/"), name);

        if (!url)
            status = ckpt_no_memory(error);
        else if (ckpt_is_flink_job_id(ckpt_url_name(url)) ||
                 (takes_any && name[0] != '/' && ckpt_ends_with(name, "/")))
            status = ckpt_index_put_key(&each->found, url, error);
        free(url);
    }
    ckpt_listing_clear(&children);

    /* Nobody is given access to one random folder alone, so a refusal shows a wrong guess. */
    if (each->kind == HOMES &&
        (status == CKPT_DENIED || (status == CKPT_IO && !ckpt_store_traits(run->url).remote)))
        return CKPT_OK;
    return status == CKPT_DENIED
               ? ckpt_error_wrap(error, status, "a job beside %s may need its files", run->url)
               : status;
}

static ckpt_status
run_search(void *context, size_t index, ckpt_error **error)
{
    search_plan *plan = context;
    search *each = &plan->searches.items[index];

    return (each->kind == BORROWERS ? find_borrowers : find_children)(plan->run, each, error);
}

static ckpt_status
take_results(ckpt_prune_run *run, const search *each, ckpt_index *heirs, ckpt_error **error)
{
    ckpt_status status = CKPT_OK;

    for (const ckpt_index_node *node = each->found.head.next[0]; status == CKPT_OK && node;
         node = node->next[0]) {
        ckpt_family *family = ckpt_index_get(&run->families, ckpt_url_name(node->key));

        if (ckpt_url_equal(node->key, run->url) || ckpt_prune_job_at(run, node->key))
            continue;
        if (family && each->kind == HOMES)
            family->has_home_outside = true;
        status = ckpt_index_put_key(heirs, node->key, error);
    }
    return status;
}

/* A listing shows a symbolic link as a file, and nothing of the job behind it. */
static ckpt_status
add_linked_jobs(ckpt_prune_run *run, ckpt_index *heirs, ckpt_error **error)
{
    ckpt_status status = CKPT_OK;

    for (size_t i = 0; status == CKPT_OK && i < run->item_count; i++) {
        const char *path = run->items[i].entry->name;
        if (run->items[i].job || !ckpt_is_flink_job_id(ckpt_last_segment(path)))
            continue;

        char *url = ckpt_url_child(run->url, path);
        status = url ? ckpt_index_put_key(heirs, url, error) : ckpt_no_memory(error);
        free(url);
    }
    return status;
}

ckpt_status
ckpt_prune_find_heirs(ckpt_prune_run *run, ckpt_index *heirs, ckpt_error **error)
{
    search_plan plan = {.run = run};
    ckpt_status status =
        ckpt_store_traits(run->url).has_links ? add_linked_jobs(run, heirs, error) : CKPT_OK;

    for (size_t i = 0; status == CKPT_OK && i < run->jobs.count; i++) {
        if (!run->jobs.items[i]->spared)
            status = plan_searches(&plan, run->jobs.items[i], error);
    }
    if (status == CKPT_OK)
        status =
            ckpt_parallel(plan.searches.count, ckpt_prune_width(run), run_search, &plan, error);
    for (size_t i = 0; i < plan.searches.count; i++) {
        if (status == CKPT_OK)
            status = take_results(run, &plan.searches.items[i], heirs, error);
        ckpt_index_clear(&plan.searches.items[i].found, false);
    }
    free(plan.searches.items);
    ckpt_index_clear(&plan.folders, false);
    return status;
}
