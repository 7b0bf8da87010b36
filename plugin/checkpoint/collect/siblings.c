#include "checkpoint/collect/siblings.h"

#include "checkpoint/catalog/catalog.h"
#include "checkpoint/claim/borrower.h"
#include "checkpoint/format/layout.h"
#include "checkpoint/format/resolver.h"
#include "store/folder.h"

#include <stdlib.h>
#include <string.h>

#define SEARCHED "siblings-searched"

typedef struct {
    const char *lender;
    bool borrows;
} search;

static ckpt_status
look_for_loan(void *context, const ckpt_catalog_entry *entry, const ckpt_stored *stored, bool *stop,
              ckpt_error **error)
{
    search *state = context;
    const ckpt_manifest *manifest = &stored->manifest;
    const ckpt_resolver resolver = {
        .folder = entry->folder, .job = entry->job, .manifest = manifest};

    for (size_t i = 0; !state->borrows && i < manifest->references.count;
         i = ckpt_manifest_next_object(manifest, i)) {
        const ckpt_reference *reference = &manifest->references.items[i];
        char *url = NULL;

        if (reference->path &&
            ckpt_resolver_url(&resolver, &reference->handle->extent, &url, NULL) == CKPT_NO_MEMORY)
            return ckpt_no_memory(error);
        state->borrows = url && ckpt_url_below(url, state->lender);
        free(url);
    }
    *stop = state->borrows;
    return CKPT_OK;
}

/* A sibling that we may not read is passed over. */
static ckpt_status
search_sibling(ckpt_store *store, const char *job, const char *sibling, ckpt_index *borrowers,
               const ckpt_deadline *deadline, ckpt_error **error)
{
    search state = {job, false};
    ckpt_catalog catalog = {0};
    ckpt_status status = ckpt_catalog_load_job(store, sibling, &catalog, deadline, error);

    if (status == CKPT_OK)
        status = ckpt_catalog_visit(store, &catalog, look_for_loan, &state, deadline, error);
    if (status == CKPT_OK && state.borrows)
        status = ckpt_index_put_key(borrowers, sibling, error);
    ckpt_catalog_clear(&catalog);
    return status == CKPT_DENIED ? CKPT_OK : status;
}

static ckpt_status
search_siblings(ckpt_store *store, const char *job, ckpt_index *borrowers,
                const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_listing children = {0};
    char *parent = ckpt_url_parent(job);
    ckpt_status status =
        parent ? ckpt_folder_list(store, parent, CKPT_LIST_CHILDREN, &children, deadline, error)
               : ckpt_no_memory(error);

    for (size_t i = 0; status == CKPT_OK && i < children.entries.count; i++) {
        const char *name = children.entries.items[i].name;
        if (name[0] == '/' || !ckpt_ends_with(name, "/"))
            continue;

        char *sibling = ckpt_format("%s/%.*s", parent, (int)strlen(name) - 1, name);
        if (!sibling)
            status = ckpt_no_memory(error);
        else if (strcmp(sibling, job) != 0)
            status = search_sibling(store, job, sibling, borrowers, deadline, error);
        free(sibling);
    }
    ckpt_listing_clear(&children);
    free(parent);
    return status == CKPT_DENIED ? CKPT_OK : status;
}

static ckpt_status
record_search(ckpt_store *store, const char *job, const ckpt_index *borrowers,
              const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_body empty = ckpt_body_of(NULL, 0);
    ckpt_op op = {.kind = CKPT_OP_PUT,
                  .url = ckpt_format("%s/" CKPT_CLAIMS "/" SEARCHED, job),
                  .body = &empty};
    ckpt_status status = op.url ? CKPT_OK : ckpt_no_memory(error);

    for (const ckpt_index_node *node = borrowers->head.next[0]; status == CKPT_OK && node;
         node = node->next[0])
        status = ckpt_borrower_mark(store, job, node->key, false, deadline, error);
    if (status == CKPT_OK)
        status = ckpt_store_run(store, &op, deadline, error);
    ckpt_ops_release(&op, 1);
    return status;
}

ckpt_status
ckpt_find_old_borrowers(ckpt_store *store, const char *job, const ckpt_listing *claims, bool is_dry,
                        ckpt_index *borrowers, const ckpt_deadline *deadline, ckpt_error **error)
{
    if (ckpt_listing_find(claims, SEARCHED) || !*ckpt_url_name(job))
        return CKPT_OK;

    ckpt_status status = search_siblings(store, job, borrowers, deadline, error);
    if (status != CKPT_OK || is_dry)
        return status;

    /* A full store is searched again next time. */
    status = record_search(store, job, borrowers, deadline, error);
    return status != CKPT_OK && (*error)->details.is_full ? CKPT_OK : status;
}

ckpt_status
ckpt_mark_borrowing_siblings(ckpt_store *store, const char *job, const ckpt_deadline *deadline,
                             ckpt_error **error)
{
    ckpt_index borrowers = {0};
    ckpt_status status = search_siblings(store, job, &borrowers, deadline, error);

    if (status == CKPT_OK && borrowers.head.next[0])
        status = record_search(store, job, &borrowers, deadline, error);
    ckpt_index_clear(&borrowers, false);
    return status;
}
