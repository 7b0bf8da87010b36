#include "checkpoint/collect/usage_loans.h"

#include "checkpoint/claim/borrower.h"
#include "checkpoint/collect/siblings.h"
#include "checkpoint/format/layout.h"
#include "checkpoint/format/names.h"
#include "store/folder.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    ckpt_ledger *ledger;
    const char *url;
    ckpt_ledger_job *job;
} lender;

/* Puts in `prefix` the start of the listed names in a folder of the lender. */
static ckpt_status
name_prefix(const lender *from, const char *folder, char **prefix, ckpt_error **error)
{
    const char *job = ckpt_url_below(from->url, from->ledger->sweep.marks.url);

    *prefix = ckpt_format("%s%s%s/", job ? job : "", job ? "/" : "", folder);
    return *prefix ? CKPT_OK : ckpt_no_memory(error);
}

/* Matches by name alone, as a purge does. */
static ckpt_status
note_loans(void *context, const ckpt_catalog_entry *entry, const ckpt_stored *stored, bool *stop,
           ckpt_error **error)
{
    const lender *from = context;
    const ckpt_listing *objects = &from->ledger->sweep.marks.candidates.listing;
    const ckpt_manifest *manifest = &stored->manifest;
    char *shared = NULL;
    ckpt_status status = name_prefix(from, CKPT_SHARED, &shared, error);

    (void)entry, (void)stop;
    from->job->has_unread_borrower |= stored->damage && !stored->has_manifest;
    for (size_t i = 0; status == CKPT_OK && stored->has_manifest && i < manifest->references.count;
         i = ckpt_manifest_next_object(manifest, i)) {
        const ckpt_reference *reference = &manifest->references.items[i];
        if (!reference->path || strcmp(reference->path, reference->handle->extent.name) == 0)
            continue;

        char *name = ckpt_format("%s%s", shared, reference->handle->extent.name);
        const ckpt_entry *object = name ? ckpt_listing_find(objects, name) : NULL;
        if (!name)
            status = ckpt_no_memory(error);
        else if (object)
            from->ledger->needed_by[object - objects->entries.items] |= 1 << CKPT_USE_LENT;
        free(name);
    }
    free(shared);
    return status;
}

/* `status` is that of finding the `borrowers`, which this empties. The scan has read those that are
 * under the URL. */
static ckpt_status
read_borrowers(lender *from, ckpt_index *borrowers, ckpt_status status, ckpt_error **error)
{
    const ckpt_marks *marks = &from->ledger->sweep.marks;

    for (const ckpt_index_node *node = borrowers->head.next[0]; status == CKPT_OK && node;
         node = node->next[0]) {
        ckpt_catalog catalog = {0};

        if (ckpt_ledger_covers(from->ledger, node->key))
            continue;
        status = ckpt_catalog_load_job(marks->storage->store, node->key, &catalog, marks->deadline,
                                       error);
        if (status == CKPT_OK)
            status = ckpt_catalog_visit(marks->storage->store, &catalog, note_loans, from,
                                        marks->deadline, error);
        ckpt_catalog_clear(&catalog);
    }
    ckpt_index_clear(borrowers, false);
    if (status != CKPT_DENIED && status != CKPT_DAMAGED && status != CKPT_UNSUPPORTED)
        return status;
    from->job->has_unread_borrower = true;
    ckpt_error_clear(error);
    return CKPT_OK;
}

typedef CKPT_ARRAY(ckpt_op) op_array;

/* Adds a fetch of each of the lender's marks. Its `context` is the lender's node in `jobs`. */
static ckpt_status
add_fetches(ckpt_ledger *ledger, ckpt_index_node *job, op_array *ops, ckpt_error **error)
{
    const ckpt_listing *objects = &ledger->sweep.marks.candidates.listing;
    const ckpt_entry *entries = objects->entries.items;
    char *claims = NULL;
    ckpt_status status =
        name_prefix(&(lender){ledger, job->key, NULL}, CKPT_CLAIMS, &claims, error);

    for (size_t i = status == CKPT_OK ? ckpt_listing_seek(objects, claims) : 0;
         status == CKPT_OK && i < objects->entries.count &&
         ckpt_starts_with(entries[i].name, claims);
         i++) {
        const char *name = entries[i].name + strlen(claims);
        if (!ckpt_is_borrower_mark(name))
            continue;

        ckpt_op *op = ckpt_array_push(ops);
        if (op) {
            *op = ckpt_borrower_fetch_op(job->key, name);
            op->context = job;
        }
        if (!op || !op->url)
            status = ckpt_no_memory(error);
    }
    free(claims);
    return status;
}

static ckpt_status
follow_marks(ckpt_ledger *ledger, ckpt_error **error)
{
    const ckpt_marks *marks = &ledger->sweep.marks;
    ckpt_store *store = marks->storage->store;
    op_array ops = {0};
    ckpt_status status = CKPT_OK;

    for (ckpt_index_node *job = ledger->jobs.head.next[0]; status == CKPT_OK && job;
         job = job->next[0]) {
        if (ckpt_ledger_covers(ledger, job->key))
            status = add_fetches(ledger, job, &ops, error);
    }
    if (status == CKPT_OK)
        status = ckpt_store_run_all(store, ops.items, ops.count, marks->deadline, error);

    /* One refusal cancels the other fetches, so each is then sent again by itself. */
    bool was_denied = status == CKPT_DENIED;
    if (was_denied) {
        ckpt_error_clear(error);
        status = CKPT_OK;
    }
    for (size_t i = 0; status == CKPT_OK && i < ops.count; i++) {
        const ckpt_index_node *job = ops.items[i].context;
        ckpt_index borrowers = {0};

        if (was_denied)
            status = ckpt_store_run_all(store, &ops.items[i], 1, marks->deadline, error);
        if (status == CKPT_OK)
            status = ckpt_borrower_from_op(store, job->key, &ops.items[i], &borrowers,
                                           marks->deadline, error);
        status = read_borrowers(&(lender){ledger, job->key, job->value}, &borrowers, status, error);
    }
    ckpt_ops_release(ops.items, ops.count);
    free(ops.items);
    return status;
}

static bool
has_unreferenced_untagged(const ckpt_marks *marks)
{
    const ckpt_listing *objects = &marks->candidates.listing;
    const ckpt_entry *entries = objects->entries.items;

    for (size_t i = ckpt_listing_seek(objects, CKPT_SHARED "/");
         i < objects->entries.count && ckpt_starts_with(entries[i].name, CKPT_SHARED "/"); i++) {
        const char *name = entries[i].name + strlen(CKPT_SHARED "/");

        if (!marks->referenced[i] && ckpt_name_is_ours(name) &&
            !ckpt_name_has_job(name, marks->url))
            return true;
    }
    return false;
}

/* Release 1.0.0 left no marks. If the URL is itself a job, the scan did not read those beside it.
 */
static ckpt_status
search_beside(ckpt_ledger *ledger, ckpt_error **error)
{
    const ckpt_marks *marks = &ledger->sweep.marks;
    lender from = {ledger, marks->url, ckpt_index_get(&ledger->jobs, marks->url)};
    ckpt_listing claims = {0};
    ckpt_index borrowers = {0};

    if (!from.job || !has_unreferenced_untagged(marks))
        return CKPT_OK;

    ckpt_status status =
        ckpt_claims_list(marks->storage->store, marks->url, &claims, marks->deadline, error);
    if (status == CKPT_OK)
        status = ckpt_find_old_borrowers(marks->storage->store, marks->url, &claims, true,
                                         &borrowers, marks->deadline, error);
    ckpt_listing_clear(&claims);
    return read_borrowers(&from, &borrowers, status, error);
}

ckpt_status
ckpt_ledger_find_loans(ckpt_ledger *ledger, ckpt_error **error)
{
    ckpt_status status = follow_marks(ledger, error);

    return status == CKPT_OK ? search_beside(ledger, error) : status;
}
