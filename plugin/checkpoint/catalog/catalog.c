#include "checkpoint/catalog/catalog.h"

#include "checkpoint/catalog/completed.h"
#include "checkpoint/format/layout.h"
#include "store/folder.h"

#include <stdlib.h>
#include <string.h>

/* Limits on what a visit loads at once. The first group is small, since a visitor may stop early. A
 * larger manifest is loaded on its own, and a larger foreign `_metadata` is not read ahead. */
enum {
    FIRST_CHECKPOINTS = 32,
    CHECKPOINTS_AT_A_TIME = 256,
    MANIFEST_BYTES_AT_A_TIME = 4 << 20,
    FOREIGN_BYTES_AT_A_TIME = 16 << 20,
};

static int64_t
later(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static void
merge(ckpt_catalog_entry *entry, const ckpt_catalog_entry *other)
{
    entry->has_metadata |= other->has_metadata;
    entry->has_manifest |= other->has_manifest;
    entry->metadata = other->metadata ? other->metadata : entry->metadata;
    entry->claim = other->claim ? other->claim : entry->claim;
    entry->bytes += other->bytes;
    entry->manifest_bytes += other->manifest_bytes;
    entry->newest_us = later(entry->newest_us, other->newest_us);
    entry->committed_us = later(entry->committed_us, other->committed_us);
    entry->claimed_us = later(entry->claimed_us, other->claimed_us);
    entry->renewed_us = later(entry->renewed_us, other->renewed_us);
}

/* Merges `facts` into the last entry if that is for `folder`, as it usually is in a sorted listing.
 * Otherwise adds an entry. Takes ownership of `folder`. */
static ckpt_status
add_to_entry(ckpt_catalog *catalog, char *folder, const ckpt_catalog_entry *facts,
             ckpt_error **error)
{
    ckpt_catalog_entry *entry =
        catalog->entries.count ? &catalog->entries.items[catalog->entries.count - 1] : NULL;

    if (folder && entry && strcmp(entry->folder, folder) == 0) {
        free(folder);
    } else {
        char *job = folder ? ckpt_url_parent(folder) : NULL;

        if (!job || !(entry = ckpt_array_push(&catalog->entries))) {
            free(folder);
            free(job);
            return ckpt_no_memory(error);
        }
        *entry = (ckpt_catalog_entry){.folder = folder, .job = job};
        entry->id = ckpt_checkpoint_id(ckpt_url_name(folder), "");
    }
    merge(entry, facts);
    return CKPT_OK;
}

static ckpt_status
add_claim(ckpt_catalog *catalog, char *claims, const ckpt_entry *object, const char *name,
          ckpt_error **error)
{
    int64_t id = -1;
    const char *suffix = ckpt_scan_id(name, &id);
    ckpt_catalog_entry facts = {
        .claim = object, .newest_us = object->time_us, .claimed_us = object->time_us};

    if (!suffix || *suffix || object->size == 0)
        return CKPT_OK;

    char *renewal_name = ckpt_format("%s" CKPT_LEASE_SUFFIX, object->name);
    if (!renewal_name)
        return ckpt_no_memory(error);
    const ckpt_entry *renewal = ckpt_listing_find(&catalog->listing, renewal_name);
    free(renewal_name);
    facts.renewed_us = later(facts.claimed_us, renewal ? renewal->time_us : 0);

    claims[strlen(claims) - strlen("/" CKPT_CLAIMS)] = '\0';
    return add_to_entry(catalog, ckpt_checkpoint_url(claims, id), &facts, error);
}

static ckpt_status
add_object(ckpt_catalog *catalog, const char *url, const ckpt_entry *object, ckpt_error **error)
{
    const char *name = ckpt_last_segment(object->name);
    int path_length = (int)(name - object->name);
    char *folder =
        path_length ? ckpt_format("%s/%.*s", url, path_length - 1, object->name) : strdup(url);
    ckpt_catalog_entry facts = {
        .has_metadata = strcmp(name, CKPT_METADATA) == 0,
        .has_manifest = strcmp(name, CKPT_MANIFEST) == 0,
        .bytes = strcmp(name, CKPT_PENDING) == 0 ? 0 : object->size,
        .newest_us = object->time_us,
    };
    ckpt_status status = CKPT_OK;

    if (!folder)
        return ckpt_no_memory(error);
    facts.metadata = facts.has_metadata ? object : NULL;
    facts.committed_us = facts.has_metadata ? object->time_us : 0;
    facts.manifest_bytes = facts.has_manifest ? object->size : 0;
    if (facts.has_metadata || ckpt_is_checkpoint_folder(folder))
        return add_to_entry(catalog, folder, &facts, error);

    char *metadata = ckpt_format("%.*s" CKPT_METADATA, path_length, object->name);
    bool beside_metadata = metadata && ckpt_listing_find(&catalog->listing, metadata);
    if (!metadata)
        status = ckpt_no_memory(error);
    free(metadata);
    if (beside_metadata)
        return add_to_entry(catalog, folder, &facts, error);

    if (status == CKPT_OK && strcmp(ckpt_url_name(folder), CKPT_CLAIMS) == 0)
        status = add_claim(catalog, folder, object, name, error);
    free(folder);
    return status;
}

static int
compare_entries(const void *left, const void *right)
{
    const ckpt_catalog_entry *a = left;
    const ckpt_catalog_entry *b = right;
    int order = strcmp(a->job, b->job);

    if (order == 0)
        order = (a->id > b->id) - (a->id < b->id);
    return order ? order : strcmp(a->folder, b->folder);
}

static ckpt_status
load_entries(ckpt_store *store, const char *url, const char *start, ckpt_catalog *catalog,
             const ckpt_deadline *deadline, ckpt_error **error)
{
    const ckpt_folder_query query = {url, CKPT_LIST_TREE, &catalog->listing, start};
    ckpt_status status = ckpt_folder_list_by(store, &query, deadline, error);

    catalog->shows_claims = !start && !ckpt_is_checkpoint_folder(url);
    for (size_t i = 0; status == CKPT_OK && i < catalog->listing.entries.count; i++)
        status = add_object(catalog, url, &catalog->listing.entries.items[i], error);
    if (status != CKPT_OK || catalog->entries.count == 0)
        return status;

    ckpt_catalog_entry *entries = catalog->entries.items;
    size_t kept = 1;
    qsort(entries, catalog->entries.count, sizeof *entries, compare_entries);
    for (size_t i = 1; i < catalog->entries.count; i++) {
        if (strcmp(entries[kept - 1].folder, entries[i].folder) != 0) {
            entries[kept++] = entries[i];
            continue;
        }
        merge(&entries[kept - 1], &entries[i]);
        free(entries[i].folder);
        free(entries[i].job);
    }
    catalog->entries.count = kept;
    return CKPT_OK;
}

ckpt_status
ckpt_catalog_load(ckpt_store *store, const char *url, ckpt_catalog *catalog,
                  const ckpt_deadline *deadline, ckpt_error **error)
{
    return load_entries(store, url, NULL, catalog, deadline, error);
}

ckpt_status
ckpt_catalog_load_job(ckpt_store *store, const char *job, ckpt_catalog *catalog,
                      const ckpt_deadline *deadline, ckpt_error **error)
{
    return load_entries(store, job, CKPT_CHECKPOINT_PREFIX, catalog, deadline, error);
}

static bool
is_stored(const ckpt_catalog_entry *entry)
{
    return entry->has_metadata || entry->has_manifest;
}

static ckpt_status
read_claims(ckpt_store *store, const ckpt_catalog *catalog, bool skips_stored, ckpt_index *known,
            ckpt_claim **claims, const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_op *ops = calloc(catalog->entries.count + 1, sizeof *ops);
    size_t count = 0;

    *claims = calloc(catalog->entries.count + 1, sizeof **claims);
    ckpt_status status = ops && *claims ? CKPT_OK : ckpt_no_memory(error);
    for (size_t i = 0; status == CKPT_OK && i < catalog->entries.count; i++) {
        const ckpt_catalog_entry *entry = &catalog->entries.items[i];
        if (!entry->claimed_us || (skips_stored && is_stored(entry)))
            continue;

        const ckpt_claim *before = known ? ckpt_index_get(known, entry->folder) : NULL;
        if (before && ckpt_entry_has_etag(entry->claim, before->object.etag)) {
            (*claims)[i] = *before;
            continue;
        }
        ops[count] = ckpt_claim_fetch_op(ckpt_claim_url(entry->job, entry->id));
        ops[count].context = &(*claims)[i];
        if (!ops[count++].url)
            status = ckpt_no_memory(error);
    }
    if (status == CKPT_OK)
        status = ckpt_store_run_all(store, ops, count, deadline, error);
    for (size_t i = 0; status == CKPT_OK && i < count; i++)
        status = ckpt_claim_from_op(&ops[i], ops[i].context, error);
    ckpt_ops_release(ops, count);
    free(ops);
    return status;
}

ckpt_status
ckpt_catalog_read_claims(ckpt_store *store, const ckpt_catalog *catalog, ckpt_claim **claims,
                         const ckpt_deadline *deadline, ckpt_error **error)
{
    return read_claims(store, catalog, false, NULL, claims, deadline, error);
}

ckpt_status
ckpt_catalog_update_claims(ckpt_store *store, const ckpt_catalog *catalog, ckpt_index *known,
                           ckpt_claim **claims, const ckpt_deadline *deadline, ckpt_error **error)
{
    return read_claims(store, catalog, false, known, claims, deadline, error);
}

static int
highest_first(const void *left, const void *right)
{
    return compare_entries(right, left);
}

void
ckpt_catalog_keep_job(ckpt_catalog *catalog, const char *job)
{
    ckpt_catalog_entry *entries = catalog->entries.items;
    size_t kept = 0;

    for (size_t i = 0; i < catalog->entries.count; i++) {
        if (entries[i].id >= 0 && strcmp(entries[i].job, job) == 0) {
            entries[kept++] = entries[i];
            continue;
        }
        free(entries[i].folder);
        free(entries[i].job);
    }
    catalog->entries.count = kept;
    if (kept > 1)
        qsort(entries, kept, sizeof *entries, highest_first);
}

/* What the listing tells about the checkpoint, as ckpt_stored_load_many() takes it. */
static ckpt_stored
as_listed(const ckpt_catalog *catalog, const ckpt_catalog_entry *entry)
{
    ckpt_stored stored = {.has_no_claim = catalog->shows_claims && !entry->claimed_us};

    if (stored.has_no_claim && !entry->has_manifest && entry->metadata &&
        entry->metadata->version) {
        stored.foreign = entry->metadata;
        stored.wants_content =
            catalog->reads_foreign && entry->metadata->size <= FOREIGN_BYTES_AT_A_TIME;
    }
    return stored;
}

/* The index after the entries that are loaded together with the one at `first`. */
static size_t
end_of_group(const ckpt_catalog *catalog, size_t first)
{
    size_t most = ckpt_min(first + (first == 0 ? FIRST_CHECKPOINTS : CHECKPOINTS_AT_A_TIME),
                           catalog->entries.count);
    uint64_t manifest_bytes = 0;
    uint64_t foreign_bytes = 0;

    for (size_t end = first; end < most; end++) {
        const ckpt_catalog_entry *entry = &catalog->entries.items[end];

        manifest_bytes += entry->manifest_bytes;
        foreign_bytes += as_listed(catalog, entry).wants_content ? entry->metadata->size : 0;
        if (manifest_bytes > MANIFEST_BYTES_AT_A_TIME || foreign_bytes > FOREIGN_BYTES_AT_A_TIME)
            return ckpt_max(end, first + 1);
    }
    return most;
}

/* As ckpt_catalog_fn, but it may take a complete checkpoint's `stored`, and leave that zeroed. */
typedef ckpt_status (*taking_fn)(void *context, const ckpt_catalog_entry *entry,
                                 ckpt_stored *stored, bool *stop, ckpt_error **error);

static ckpt_status
load_in_groups(ckpt_store *store, const ckpt_catalog *catalog, taking_fn visit, void *context,
               const ckpt_deadline *deadline, ckpt_error **error)
{
    const ckpt_catalog_entry *entries = catalog->entries.items;
    ckpt_stored *loaded =
        calloc(ckpt_min(catalog->entries.count, CHECKPOINTS_AT_A_TIME) + 1, sizeof *loaded);
    ckpt_status status = loaded ? CKPT_OK : ckpt_no_memory(error);
    bool stop = false;

    for (size_t first = 0, end; status == CKPT_OK && !stop && first < catalog->entries.count;
         first = end) {
        size_t count = 0;

        end = end_of_group(catalog, first);
        for (size_t i = first; i < end; i++) {
            if (!is_stored(&entries[i]))
                continue;
            loaded[count] = as_listed(catalog, &entries[i]);
            loaded[count++].folder = strdup(entries[i].folder);
        }
        status = ckpt_stored_load_many(store, loaded, count, deadline, error);
        for (size_t i = first, next = 0; status == CKPT_OK && !stop && i < end; i++) {
            ckpt_stored empty = {.folder = entries[i].folder};
            status = visit(context, &entries[i], is_stored(&entries[i]) ? &loaded[next++] : &empty,
                           &stop, error);
        }
        while (count > 0)
            ckpt_stored_clear(&loaded[--count]);
    }
    free(loaded);
    return status;
}

typedef struct {
    ckpt_catalog_fn visit;
    void *context;
} borrowing_visitor;

static ckpt_status
lend(void *context, const ckpt_catalog_entry *entry, ckpt_stored *stored, bool *stop,
     ckpt_error **error)
{
    const borrowing_visitor *visitor = context;

    return visitor->visit(visitor->context, entry, stored, stop, error);
}

ckpt_status
ckpt_catalog_visit(ckpt_store *store, const ckpt_catalog *catalog, ckpt_catalog_fn visit,
                   void *context, const ckpt_deadline *deadline, ckpt_error **error)
{
    return load_in_groups(store, catalog, lend, &(borrowing_visitor){visit, context}, deadline,
                          error);
}

void
ckpt_catalog_clear(ckpt_catalog *catalog)
{
    for (size_t i = 0; i < catalog->entries.count; i++) {
        free(catalog->entries.items[i].folder);
        free(catalog->entries.items[i].job);
    }
    free(catalog->entries.items);
    ckpt_listing_clear(&catalog->listing);
    *catalog = (ckpt_catalog){0};
}

/* Has one of the two functions. */
typedef struct {
    ckpt_storage *storage;
    ckpt_checkpoint_fn visit;
    ckpt_opened_fn visit_opened;
    void *context;
} host_visitor;

static ckpt_status
report(void *context, const ckpt_catalog_entry *entry, ckpt_stored *stored, bool *stop,
       ckpt_error **error)
{
    const host_visitor *host = context;
    ckpt_checkpoint_info info = ckpt_stored_describe(stored, entry->job);
    ckpt_completed *completed = NULL;

    info.pointer = entry->folder; /* It outlives `completed`, which the host may free at once. */
    if (!(info.flags & CKPT_CHECKPOINT_DECLARED))
        info.bytes = ckpt_max(info.bytes, entry->bytes);
    if (!stored->complete)
        info.time_ms = entry->newest_us / 1000;
    else if (entry->committed_us)
        info.time_ms = entry->committed_us / 1000;
    if (host->visit_opened && stored->complete && !stored->damage &&
        !(completed = ckpt_completed_take(host->storage, stored)))
        return ckpt_no_memory(error);
    if (host->visit_opened)
        *stop = host->visit_opened(host->context, &info, completed) != 0;
    else if (host->visit)
        *stop = host->visit(host->context, &info) != 0;
    return CKPT_OK;
}

static ckpt_status
drop_deferred(ckpt_storage *storage, ckpt_catalog *catalog, const ckpt_deadline *deadline,
              ckpt_error **error)
{
    ckpt_catalog_entry *entries = catalog->entries.items;
    ckpt_claim *claims = NULL;
    ckpt_status status = read_claims(storage->store, catalog, true, NULL, &claims, deadline, error);
    size_t kept = 0;

    for (size_t i = 0; i < catalog->entries.count; i++) {
        if (status != CKPT_OK || !claims[i].is_deferred ||
            ckpt_claim_is_abandoned(storage, &claims[i], 0, catalog->listing.store_time_us)) {
            entries[kept++] = entries[i];
            continue;
        }
        free(entries[i].folder);
        free(entries[i].job);
    }
    catalog->entries.count = kept;
    free(claims);

    /* A reader need not be allowed to read claims. */
    return status == CKPT_DENIED ? CKPT_OK : status;
}

static ckpt_status
list_for_host(host_visitor *host, const char *url, const ckpt_deadline *deadline,
              ckpt_error **error)
{
    ckpt_store *store = host->storage->store;
    ckpt_catalog catalog = {.reads_foreign = host->visit_opened != NULL};
    ckpt_status status = ckpt_catalog_load(store, url, &catalog, deadline, error);

    if (status == CKPT_OK)
        status = drop_deferred(host->storage, &catalog, deadline, error);
    if (status == CKPT_OK)
        status = load_in_groups(store, &catalog, report, host, deadline, error);
    ckpt_catalog_clear(&catalog);
    return status;
}

ckpt_status
ckpt_list_checkpoints(ckpt_storage *storage, const char *url, ckpt_checkpoint_fn visit,
                      void *context, const ckpt_deadline *deadline, ckpt_error **error)
{
    return list_for_host(&(host_visitor){storage, visit, NULL, context}, url, deadline, error);
}

ckpt_status
ckpt_list_opened(ckpt_storage *storage, const char *url, ckpt_opened_fn visit, void *context,
                 const ckpt_deadline *deadline, ckpt_error **error)
{
    return list_for_host(&(host_visitor){storage, NULL, visit, context}, url, deadline, error);
}
