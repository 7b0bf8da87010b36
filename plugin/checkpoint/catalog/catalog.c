#include "checkpoint/catalog/catalog.h"

#include "checkpoint/format/layout.h"
#include "store/folder.h"

#include <stdlib.h>
#include <string.h>

/* Both bound what is loaded at a time, though a larger manifest is loaded too, alone. */
enum { RECORDS_AT_A_TIME = 32, MANIFEST_BYTES_AT_A_TIME = 4 << 20 };

static int64_t
later(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static void
merge(ckpt_spot *spot, const ckpt_spot *other)
{
    spot->has_metadata |= other->has_metadata;
    spot->has_manifest |= other->has_manifest;
    spot->bytes += other->bytes;
    spot->manifest_bytes += other->manifest_bytes;
    spot->newest_us = later(spot->newest_us, other->newest_us);
    spot->committed_us = later(spot->committed_us, other->committed_us);
    spot->claimed_us = later(spot->claimed_us, other->claimed_us);
}

/* Takes over `folder`. Most objects follow another of the same folder, and need no new spot. */
static ckpt_status
note(ckpt_survey *survey, char *folder, const ckpt_spot *facts, ckpt_error **error)
{
    ckpt_spot *spot = survey->spots.count ? &survey->spots.items[survey->spots.count - 1] : NULL;

    if (folder && spot && strcmp(spot->folder, folder) == 0) {
        free(folder);
    } else {
        char *job = folder ? ckpt_url_parent(folder) : NULL;

        if (!job || !(spot = ckpt_array_push(&survey->spots))) {
            free(folder);
            free(job);
            return ckpt_no_memory(error);
        }
        *spot = (ckpt_spot){.folder = folder, .job = job};
        spot->id = ckpt_checkpoint_id(ckpt_url_name(folder), "");
    }
    merge(spot, facts);
    return CKPT_OK;
}

static ckpt_status
note_claim(ckpt_survey *survey, char *claims, const ckpt_entry *entry, const char *name,
           ckpt_error **error)
{
    int64_t id = -1;
    const char *suffix = ckpt_scan_id(name, &id);
    ckpt_spot facts = {.newest_us = entry->time_us, .claimed_us = entry->time_us};

    if (!suffix || *suffix || entry->size == 0)
        return CKPT_OK;

    char *renewal_name = ckpt_format("%s" CKPT_LEASE_SUFFIX, entry->name);
    if (!renewal_name)
        return ckpt_no_memory(error);
    const ckpt_entry *renewal = ckpt_listing_find(&survey->listing, renewal_name);
    free(renewal_name);
    if (renewal)
        facts.claimed_us = later(facts.claimed_us, renewal->time_us);

    claims[strlen(claims) - strlen("/" CKPT_CLAIMS)] = '\0';
    return note(survey, ckpt_checkpoint_url(claims, id), &facts, error);
}

static ckpt_status
note_entry(ckpt_survey *survey, const char *url, const ckpt_entry *entry, ckpt_error **error)
{
    const char *name = ckpt_last_segment(entry->name);
    int path_length = (int)(name - entry->name);
    char *folder =
        path_length ? ckpt_format("%s/%.*s", url, path_length - 1, entry->name) : strdup(url);
    ckpt_spot facts = {
        .has_metadata = strcmp(name, CKPT_METADATA) == 0,
        .has_manifest = strcmp(name, CKPT_MANIFEST) == 0,
        .bytes = strcmp(name, CKPT_PENDING) == 0 ? 0 : entry->size,
        .newest_us = entry->time_us,
    };
    ckpt_status status = CKPT_OK;

    if (!folder)
        return ckpt_no_memory(error);
    facts.committed_us = facts.has_metadata ? entry->time_us : 0;
    facts.manifest_bytes = facts.has_manifest ? entry->size : 0;
    if (facts.has_metadata || ckpt_is_checkpoint_folder(folder))
        return note(survey, folder, &facts, error);

    char *metadata = ckpt_format("%.*s" CKPT_METADATA, path_length, entry->name);
    bool beside_metadata = metadata && ckpt_listing_find(&survey->listing, metadata);
    if (!metadata)
        status = ckpt_no_memory(error);
    free(metadata);
    if (beside_metadata)
        return note(survey, folder, &facts, error);

    if (status == CKPT_OK && strcmp(ckpt_url_name(folder), CKPT_CLAIMS) == 0)
        status = note_claim(survey, folder, entry, name, error);
    free(folder);
    return status;
}

static int
compare_spots(const void *left, const void *right)
{
    const ckpt_spot *a = left;
    const ckpt_spot *b = right;
    int order = strcmp(a->job, b->job);

    if (order == 0)
        order = (a->id > b->id) - (a->id < b->id);
    return order ? order : strcmp(a->folder, b->folder);
}

static ckpt_status
take(ckpt_store *store, const char *url, const char *start, ckpt_survey *survey,
     const ckpt_deadline *deadline, ckpt_error **error)
{
    const ckpt_folder_query query = {url, CKPT_LIST_TREE, &survey->listing, start};
    ckpt_status status = ckpt_folder_list_by(store, &query, deadline, error);

    for (size_t i = 0; status == CKPT_OK && i < survey->listing.entries.count; i++)
        status = note_entry(survey, url, &survey->listing.entries.items[i], error);
    if (status != CKPT_OK || survey->spots.count == 0)
        return status;

    ckpt_spot *spots = survey->spots.items;
    size_t kept = 1;
    qsort(spots, survey->spots.count, sizeof *spots, compare_spots);
    for (size_t i = 1; i < survey->spots.count; i++) {
        if (strcmp(spots[kept - 1].folder, spots[i].folder) != 0) {
            spots[kept++] = spots[i];
            continue;
        }
        merge(&spots[kept - 1], &spots[i]);
        free(spots[i].folder);
        free(spots[i].job);
    }
    survey->spots.count = kept;
    return CKPT_OK;
}

ckpt_status
ckpt_survey_take(ckpt_store *store, const char *url, ckpt_survey *survey,
                 const ckpt_deadline *deadline, ckpt_error **error)
{
    return take(store, url, NULL, survey, deadline, error);
}

ckpt_status
ckpt_survey_take_job(ckpt_store *store, const char *job, ckpt_survey *survey,
                     const ckpt_deadline *deadline, ckpt_error **error)
{
    return take(store, job, CKPT_CHECKPOINT_PREFIX, survey, deadline, error);
}

static bool
has_record(const ckpt_spot *spot)
{
    return spot->has_metadata || spot->has_manifest;
}

/* The index after the spots that are loaded together with the one at `first`. */
static size_t
end_of_group(const ckpt_survey *survey, size_t first)
{
    const ckpt_spot *spots = survey->spots.items;
    size_t most = ckpt_min(first + RECORDS_AT_A_TIME, survey->spots.count);
    uint64_t bytes = spots[first].manifest_bytes;
    size_t end = first + 1;

    while (end < most && (bytes += spots[end].manifest_bytes) <= MANIFEST_BYTES_AT_A_TIME)
        end++;
    return end;
}

ckpt_status
ckpt_survey_visit(ckpt_store *store, const ckpt_survey *survey, ckpt_spot_fn visit, void *context,
                  const ckpt_deadline *deadline, ckpt_error **error)
{
    const ckpt_spot *spots = survey->spots.items;
    ckpt_status status = CKPT_OK;
    bool stop = false;

    for (size_t first = 0, end; status == CKPT_OK && !stop && first < survey->spots.count;
         first = end) {
        ckpt_record records[RECORDS_AT_A_TIME];
        size_t count = 0;

        end = end_of_group(survey, first);
        for (size_t i = first; i < end; i++) {
            if (has_record(&spots[i]))
                records[count++] = (ckpt_record){.folder = strdup(spots[i].folder)};
        }
        status = ckpt_records_load(store, records, count, deadline, error);
        for (size_t i = first, next = 0; status == CKPT_OK && !stop && i < end; i++) {
            ckpt_record empty = {.folder = spots[i].folder};
            status = visit(context, &spots[i], has_record(&spots[i]) ? &records[next++] : &empty,
                           &stop, error);
        }
        while (count > 0)
            ckpt_record_clear(&records[--count]);
    }
    return status;
}

void
ckpt_survey_clear(ckpt_survey *survey)
{
    for (size_t i = 0; i < survey->spots.count; i++) {
        free(survey->spots.items[i].folder);
        free(survey->spots.items[i].job);
    }
    free(survey->spots.items);
    ckpt_listing_clear(&survey->listing);
    *survey = (ckpt_survey){0};
}

typedef struct {
    ckpt_checkpoint_fn visit;
    void *context;
} host_visitor;

static ckpt_status
report(void *context, const ckpt_spot *spot, const ckpt_record *record, bool *stop,
       ckpt_error **error)
{
    const host_visitor *host = context;
    ckpt_checkpoint_info info = ckpt_record_describe(record, spot->job);

    (void)error;
    if (!(info.flags & CKPT_CHECKPOINT_DECLARED))
        info.bytes = ckpt_max(info.bytes, spot->bytes);
    if (!record->complete)
        info.time_ms = spot->newest_us / 1000;
    else if (spot->committed_us)
        info.time_ms = spot->committed_us / 1000;
    *stop = host->visit(host->context, &info) != 0;
    return CKPT_OK;
}

ckpt_status
ckpt_list_checkpoints(ckpt_store *store, const char *url, ckpt_checkpoint_fn visit, void *context,
                      const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_survey survey = {0};
    ckpt_status status = ckpt_survey_take(store, url, &survey, deadline, error);

    if (status == CKPT_OK)
        status = ckpt_survey_visit(store, &survey, report, &(host_visitor){visit, context},
                                   deadline, error);
    ckpt_survey_clear(&survey);
    return status;
}
