#include "checkpoint/catalog/candidate.h"

#include "checkpoint/format/layout.h"
#include "store/folder.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

enum { LOADED_AT_A_TIME = 32 };

/* Every version of Flink's `_metadata` starts with a magic number, the version and the id. */
enum { FLINK_ID_AT = 8, FLINK_HEADER_SIZE = 16 };
static const unsigned char FLINK_MAGIC[] = {0x49, 0x60, 0x67, 0x2d};

/* The start of both `_manifest` and `_metadata`. It keeps a large folder's listing short. */
static const char COMMIT_PREFIX[] = "_m";

ckpt_status
ckpt_candidates_add(ckpt_candidates *list, ckpt_candidate *candidate, ckpt_error **error)
{
    ckpt_candidate **slot = ckpt_array_push(list);

    if (!slot)
        return ckpt_no_memory(error);
    *slot = candidate;
    return CKPT_OK;
}

static ckpt_status
select_where(const ckpt_candidates *list, bool (*is_wanted)(const ckpt_candidate *),
             ckpt_candidates *selected, ckpt_error **error)
{
    ckpt_status status = CKPT_OK;

    selected->count = 0;
    for (size_t i = 0; status == CKPT_OK && i < list->count; i++) {
        if (is_wanted(list->items[i]))
            status = ckpt_candidates_add(selected, list->items[i], error);
    }
    return status;
}

static void
take_listing(ckpt_candidate *candidate, const ckpt_listing *listing)
{
    const ckpt_entry *metadata = ckpt_listing_find(listing, CKPT_METADATA);

    if (!metadata)
        return;
    candidate->listed_us = metadata->time_us;
    if (candidate->is_complete)
        return;
    candidate->is_complete = true;
    candidate->has_manifest = ckpt_listing_find(listing, CKPT_MANIFEST) != NULL;
    candidate->metadata_bytes = metadata->size;
    candidate->is_archived = metadata->is_archived;
}

static ckpt_status
list_commits(const ckpt_prober *prober, const ckpt_candidates *list)
{
    ckpt_folder_query *queries = calloc(list->count + 1, sizeof *queries);
    ckpt_listing *listings = calloc(list->count + 1, sizeof *listings);
    ckpt_status status = queries && listings ? CKPT_OK : ckpt_no_memory(prober->error);

    for (size_t i = 0; status == CKPT_OK && i < list->count; i++)
        queries[i] = (ckpt_folder_query){list->items[i]->folder, CKPT_LIST_CHILDREN, &listings[i],
                                         COMMIT_PREFIX};
    if (status == CKPT_OK)
        status = ckpt_folder_list_many(prober->storage->store, queries, list->count,
                                       prober->deadline, prober->error);
    for (size_t i = 0; listings && i < list->count; i++) {
        if (status == CKPT_OK)
            take_listing(list->items[i], &listings[i]);
        ckpt_listing_clear(&listings[i]);
    }
    free(listings);
    free(queries);
    return status;
}

static void
take_stored(ckpt_candidate *candidate, const ckpt_stored *stored)
{
    const ckpt_object *metadata = &stored->metadata;

    candidate->is_complete = stored->complete;
    candidate->has_manifest = stored->has_manifest || stored->damage;
    candidate->metadata_bytes = metadata->size;
    candidate->is_archived = metadata->is_archived;
    candidate->stat_us = metadata->time_us;
    if (!stored->has_manifest)
        return;
    candidate->recorded_us = stored->manifest.time_us;
    if (candidate->id < 0)
        candidate->id = stored->manifest.id;

    /* A copy that passes through a client drops the labels. */
    candidate->has_time_of_copy =
        !candidate->recorded_us && !metadata->labels.manifest[0] && !metadata->lacks_labels;
}

/* Takes the contents of `stored`. NULL when out of memory. */
static ckpt_completed *
make_completed(ckpt_storage *storage, ckpt_stored *stored)
{
    ckpt_completed *made = ckpt_completed_new(storage, stored->folder);

    if (!made)
        return NULL;
    free(stored->folder);
    stored->folder = made->stored.folder;
    made->stored = *stored;
    *stored = (ckpt_stored){0};
    ckpt_completed_describe(made);
    return made;
}

static ckpt_status
keep_if_newest(ckpt_prober *prober, ckpt_stored *stored)
{
    if (!stored->complete ||
        (prober->kept && prober->kept->stored.manifest.time_us > stored->manifest.time_us))
        return CKPT_OK;
    ckpt_completed_release(prober->kept);
    prober->kept = make_completed(prober->storage, stored);
    return prober->kept ? CKPT_OK : ckpt_no_memory(prober->error);
}

static ckpt_stored
stored_of(const ckpt_candidate *candidate)
{
    return (ckpt_stored){.folder = strdup(candidate->folder),
                         .has_no_claim = candidate->claims == CKPT_CLAIMS_ABSENT};
}

static ckpt_status
load(ckpt_prober *prober, const ckpt_candidates *list)
{
    ckpt_status status = CKPT_OK;

    for (size_t first = 0; status == CKPT_OK && first < list->count; first += LOADED_AT_A_TIME) {
        ckpt_stored loaded[LOADED_AT_A_TIME];
        size_t count = ckpt_min(LOADED_AT_A_TIME, list->count - first);

        for (size_t i = 0; i < count; i++)
            loaded[i] = stored_of(list->items[first + i]);
        status = ckpt_stored_load_many(prober->storage->store, loaded, count, prober->deadline,
                                       prober->error);
        for (size_t i = 0; i < count; i++) {
            if (status == CKPT_OK) {
                take_stored(list->items[first + i], &loaded[i]);
                status = keep_if_newest(prober, &loaded[i]);
            }
            ckpt_stored_clear(&loaded[i]);
        }
    }
    return status;
}

static ckpt_status
copy_header(void *header, uint64_t position, const void *data, size_t size, ckpt_error **error)
{
    (void)error;
    if (position + size <= FLINK_HEADER_SIZE)
        memcpy((char *)header + position, data, size);
    return CKPT_OK;
}

static void
take_header(ckpt_candidate *candidate, const unsigned char header[FLINK_HEADER_SIZE])
{
    uint64_t id;

    memcpy(&id, header + FLINK_ID_AT, sizeof id);
    candidate->lacks_flink_header = memcmp(header, FLINK_MAGIC, sizeof FLINK_MAGIC) != 0;
    if (!candidate->lacks_flink_header && candidate->id < 0 && be64toh(id) <= INT64_MAX)
        candidate->id = (int64_t)be64toh(id);
}

ckpt_status
ckpt_candidates_read_headers(ckpt_prober *prober, const ckpt_candidates *list)
{
    unsigned char(*headers)[FLINK_HEADER_SIZE] = calloc(list->count + 1, sizeof *headers);
    ckpt_op *ops = calloc(list->count + 1, sizeof *ops);
    ckpt_status status = headers && ops ? CKPT_OK : ckpt_no_memory(prober->error);
    size_t count = 0;

    for (size_t i = 0; status == CKPT_OK && i < list->count; i++) {
        if (list->items[i]->metadata_bytes < FLINK_HEADER_SIZE)
            continue;
        ops[count] = (ckpt_op){.kind = CKPT_OP_READ,
                               .url = ckpt_url_child(list->items[i]->folder, CKPT_METADATA),
                               .length = FLINK_HEADER_SIZE,
                               .consume = copy_header,
                               .context = headers[i]};
        if (!ops[count++].url)
            status = ckpt_no_memory(prober->error);
    }
    if (status == CKPT_OK)
        status =
            ckpt_store_run_all(prober->storage->store, ops, count, prober->deadline, prober->error);
    for (size_t i = 0, next = 0; status == CKPT_OK && i < list->count; i++) {
        list->items[i]->is_header_read = true;
        if (list->items[i]->metadata_bytes < FLINK_HEADER_SIZE || !ops[next++].error)
            take_header(list->items[i], headers[i]);
    }
    ckpt_ops_release(ops, count);
    free(ops);
    free(headers);
    return status;
}

/* Without claims it is probably Flink's, and one listing tells what a load needs three for. */
static bool
is_listed_first(const ckpt_candidate *candidate)
{
    return candidate->claims == CKPT_CLAIMS_ABSENT;
}

static bool
needs_load(const ckpt_candidate *candidate)
{
    return !is_listed_first(candidate) || candidate->has_manifest;
}

bool
ckpt_candidate_needs_header(const ckpt_candidate *candidate)
{
    return candidate->is_complete && candidate->id < 0 && !candidate->has_manifest &&
           !candidate->is_archived && !candidate->is_header_read;
}

static bool
is_unproven(const ckpt_candidate *candidate)
{
    return candidate->needs_proof && ckpt_candidate_needs_header(candidate);
}

ckpt_status
ckpt_candidates_probe(ckpt_prober *prober, const ckpt_candidates *list)
{
    ckpt_candidates some = {0};

    for (size_t i = 0; i < list->count; i++) {
        ckpt_candidate *each = list->items[i];
        int64_t id = ckpt_checkpoint_id(ckpt_url_name(each->folder), "");

        *each = (ckpt_candidate){each->folder, each->claims, each->needs_proof,
                                 .is_savepoint = id < 0, .id = id};
    }

    ckpt_status status = select_where(list, is_listed_first, &some, prober->error);
    if (status == CKPT_OK)
        status = list_commits(prober, &some);
    if (status == CKPT_OK &&
        (status = select_where(list, needs_load, &some, prober->error)) == CKPT_OK)
        status = load(prober, &some);
    if (status == CKPT_OK &&
        (status = select_where(list, is_unproven, &some, prober->error)) == CKPT_OK)
        status = ckpt_candidates_read_headers(prober, &some);
    for (size_t i = 0; status == CKPT_OK && i < some.count; i++)
        some.items[i]->is_complete = !some.items[i]->lacks_flink_header;
    free((void *)some.items);
    return status;
}

static bool
is_undated(const ckpt_candidate *candidate)
{
    return !candidate->listed_us;
}

ckpt_status
ckpt_candidates_date(ckpt_prober *prober, const ckpt_candidates *list)
{
    ckpt_candidates undated = {0};
    ckpt_status status = select_where(list, is_undated, &undated, prober->error);

    if (status == CKPT_OK)
        status = list_commits(prober, &undated);
    free((void *)undated.items);
    return status;
}

ckpt_status
ckpt_candidate_open(ckpt_prober *prober, const ckpt_candidate *candidate,
                    ckpt_completed **completed)
{
    if (prober->kept && strcmp(prober->kept->stored.folder, candidate->folder) == 0) {
        *completed = prober->kept;
        prober->kept = NULL;
        return CKPT_OK;
    }

    ckpt_stored stored = stored_of(candidate);
    ckpt_status status =
        ckpt_stored_load_many(prober->storage->store, &stored, 1, prober->deadline, prober->error);

    if (status == CKPT_OK && !stored.complete)
        status = ckpt_fail(prober->error, CKPT_NOT_FOUND, "%s was removed", candidate->folder);
    if (status == CKPT_OK && !(*completed = make_completed(prober->storage, &stored)))
        status = ckpt_no_memory(prober->error);
    ckpt_stored_clear(&stored);
    return status;
}

int64_t
ckpt_candidate_time_us(const ckpt_candidate *candidate)
{
    if (candidate->recorded_us)
        return candidate->recorded_us;
    return candidate->listed_us ? candidate->listed_us : candidate->stat_us;
}

void
ckpt_candidate_clear(ckpt_candidate *candidate)
{
    free(candidate->folder);
    *candidate = (ckpt_candidate){0};
}
