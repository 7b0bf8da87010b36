#include "checkpoint/collect/references.h"

#include "checkpoint/catalog/completed.h"
#include "checkpoint/format/layout.h"
#include "checkpoint/format/resolver.h"
#include "store/batch.h"
#include "store/scheme.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_PAUSE_MS = 64, LAST_PAUSE_MS = 1024 };

static const char MISSES_OBJECT[] = "it misses an object";
static const char UNREADABLE[] = "it cannot be read";
static const char NOT_KNOWN[] = "its references are not known";

typedef struct {
    ckpt_inquiry inquiry; /* Must be first: add_reference() casts its address back. */
    ckpt_error *refusal;  /* Why a reference from the host was refused. */

    ckpt_marks *marks;
    const ckpt_listing *listing;
    const ckpt_catalog_entry *entry;
    ckpt_marking *found;

    /* Stats of the objects that the listing does not confirm. Each op's `offset` and `length` hold
     * the minimum and maximum size allowed. */
    CKPT_ARRAY(ckpt_op) unlisted;
} mark_state;

static ckpt_status
queue_stat(mark_state *state, const char *url, ckpt_size_bounds size, ckpt_error **error)
{
    ckpt_op *op = state->unlisted.count ? &state->unlisted.items[state->unlisted.count - 1] : NULL;

    /* References to one file are consecutive, so comparing with the last op avoids repeats. */
    if (!op || strcmp(op->url, url) != 0) {
        if (!(op = ckpt_array_push(&state->unlisted)) || !(op->url = strdup(url)))
            return ckpt_no_memory(error);
        op->kind = CKPT_OP_STAT;
        op->length = UINT64_MAX;
    }
    op->offset = ckpt_max(op->offset, size.least);
    op->length = ckpt_min(op->length, size.most);
    return CKPT_OK;
}

/* Marks the object as in use. If it `must_exist` and the listing does not show it with a valid
 * size, queues a stat for check_unlisted(). */
static ckpt_status
mark(mark_state *state, const char *url, ckpt_size_bounds size, bool must_exist, ckpt_error **error)
{
    ckpt_marks *marks = state->marks;
    const char *name = ckpt_url_below(url, marks->url);
    const char *candidate_name = marks->only_in ? ckpt_url_below(url, marks->only_in) : name;
    const ckpt_entry *candidate =
        candidate_name ? ckpt_listing_find(&marks->candidates.listing, candidate_name) : NULL;
    const ckpt_entry *listed = name ? ckpt_listing_find(state->listing, name) : NULL;

    if (marks->watcher &&
        marks->watcher->object(marks->watcher->context, state->entry, url, error) != CKPT_OK)
        return CKPT_NO_MEMORY;
    if (candidate)
        marks->referenced[candidate - marks->candidates.listing.entries.items] = true;
    state->found->needs_archived |= must_exist && listed && listed->is_archived;
    if (!must_exist || marks->only_in || (listed && ckpt_size_fits(size, listed->size)))
        return CKPT_OK;
    return queue_stat(state, url, size, error);
}

static ckpt_status
mark_manifest(mark_state *state, const ckpt_stored *stored, ckpt_error **error)
{
    const ckpt_catalog_entry *entry = state->entry;
    const ckpt_manifest *manifest = &stored->manifest;
    ckpt_resolver resolver = {.folder = entry->folder, .job = entry->job, .manifest = manifest};
    ckpt_status status = CKPT_OK;

    state->found->are_known = manifest->declared;
    for (size_t i = 0; status == CKPT_OK && i < manifest->references.count;
         i = ckpt_manifest_next_object(manifest, i)) {
        char *url = NULL;

        status = ckpt_resolver_url(&resolver, &manifest->references.items[i].handle->extent, &url,
                                   error);
        if (status == CKPT_OK && (stored->complete || !ckpt_url_below(url, entry->folder)))
            status =
                mark(state, url, ckpt_manifest_object_size(manifest, i), stored->complete, error);
        if (status == CKPT_DAMAGED) {
            state->found->obstacle = MISSES_OBJECT;
            ckpt_error_copy(*error, &state->found->cause);
            status = CKPT_OK;
        }
        free(url);
    }
    return status;
}

static ckpt_status
hold_folder(const mark_state *state, const char *url, ckpt_error **error)
{
    ckpt_marks *marks = state->marks;
    const char *name = ckpt_url_below(url, marks->url);

    if (marks->watcher && marks->watcher->folder &&
        marks->watcher->folder(marks->watcher->context, state->entry, url, error) != CKPT_OK)
        return CKPT_NO_MEMORY;
    if (ckpt_url_equal(url, marks->url) || ckpt_url_below(marks->url, url))
        name = "";
    return name ? ckpt_index_put_key(&marks->held_folders, name, error) : CKPT_OK;
}

static ckpt_status
mark_hosts_object(mark_state *state, const char *url, ckpt_size_bounds size, bool is_optional,
                  ckpt_error **error)
{
    ckpt_marks *marks = state->marks;
    const ckpt_catalog_entry *entry = state->entry;
    ckpt_job_marks *job = ckpt_index_get(&marks->jobs, entry->job);

    /* A neighbouring job is scanned only to mark what it uses under marks->url. */
    bool is_neighbour = !ckpt_starts_with(entry->folder, marks->url);
    bool must_exist = !is_optional && !is_neighbour;
    ckpt_status status = mark(state, url, size, must_exist, error);

    state->found->has_state_outside |= must_exist && !ckpt_url_below(url, marks->url);
    if (status != CKPT_OK || ckpt_url_below(url, entry->job))
        return status;
    if (job && must_exist)
        ckpt_entropy_learn(&job->entropy, entry->job, url);

    /* Keep every object with this file name. The tree may be a copy, or be reached through a link,
     * while the host's references still use the original paths. */
    return ckpt_index_put_key(&marks->external_names, ckpt_url_name(url), error);
}

static ckpt_status
add_reference(ckpt_inquiry *inquiry, const char *text, uint64_t least, uint64_t most,
              uint32_t flags)
{
    mark_state *state = (mark_state *)inquiry;
    ckpt_error **error = &state->refusal;
    char *url = NULL;

    if (state->refusal)
        return state->refusal->status;
    if (!text || (flags & ~(uint32_t)(CKPT_REFERENCE_OPTIONAL | CKPT_REFERENCE_FOLDER)))
        return ckpt_fail(error, CKPT_INVALID, "a reference of %s has no URL, or an unknown flag",
                         inquiry->pointer);

    ckpt_status status = ckpt_url_parse(text, &url, error);
    if (status == CKPT_OK && (flags & CKPT_REFERENCE_FOLDER)) {
        status = hold_folder(state, url, error);
    } else if (status == CKPT_OK) {
        status = mark_hosts_object(state, url, (ckpt_size_bounds){least, most}, flags != 0, error);
    } else if (status == CKPT_INVALID && (flags & CKPT_REFERENCE_OPTIONAL)) {
        ckpt_error_clear(error);
        status = CKPT_OK;
    } else if (status != CKPT_NO_MEMORY) {
        status = ckpt_error_wrap(error, CKPT_UNSUPPORTED, "a reference of %s cannot be followed",
                                 inquiry->pointer);
    }
    free(url);
    return status;
}

static ckpt_status
ask_host(mark_state *state, const ckpt_stored *stored, ckpt_error **error)
{
    const ckpt_collection *collection = state->marks->collection;
    const char *folder = state->entry->folder;
    ckpt_inquiry *inquiry = &state->inquiry;
    ckpt_marking *found = state->found;
    ckpt_completed *completed = NULL;

    if (stored->content && !(completed = ckpt_completed_of_foreign(state->marks->storage, stored)))
        return ckpt_no_memory(error);
    *inquiry = (ckpt_inquiry){
        .size = sizeof *inquiry, .pointer = folder, .add = add_reference, .completed = completed};
    ckpt_status status = collection->references
                             ? collection->references(collection->context, inquiry)
                             : CKPT_UNSUPPORTED;

    ckpt_completed_release(completed);
    inquiry->message[sizeof inquiry->message - 1] = '\0';
    ckpt_text_make_printable(inquiry->message);
    if (state->refusal)
        status = ckpt_error_copy(state->refusal, &found->cause);
    else if (status != CKPT_OK)
        ckpt_error_set(&found->cause, status, "what %s references is not known%s%s", folder,
                       inquiry->message[0] ? ": " : "", inquiry->message);

    if (status == CKPT_OK)
        found->are_known = true;
    else if (status == CKPT_NOT_FOUND)
        found->has_vanished = true;
    else if (status == CKPT_DAMAGED || status == CKPT_UNSUPPORTED)
        found->obstacle = status == CKPT_DAMAGED ? UNREADABLE : NOT_KNOWN;
    else
        return ckpt_error_copy(found->cause, error);
    return CKPT_OK;
}

static ckpt_status
check_unlisted(mark_state *state, ckpt_error **error)
{
    ckpt_marks *marks = state->marks;
    ckpt_marking *found = state->found;
    ckpt_op *ops = state->unlisted.items;
    ckpt_status status = ckpt_store_run_all(marks->storage->store, ops, state->unlisted.count,
                                            marks->deadline, error);

    for (size_t i = 0; status == CKPT_OK && !found->obstacle && i < state->unlisted.count; i++) {
        ckpt_size_bounds size = {ops[i].offset, ops[i].length};

        found->needs_archived |= !ops[i].error && ops[i].object.is_archived;
        if (!ops[i].error && ckpt_size_fits(size, ops[i].object.size))
            continue;
        found->obstacle = MISSES_OBJECT;
        ckpt_error_set(&found->cause, CKPT_DAMAGED, "%s needs %s, which %s", state->entry->folder,
                       ops[i].url, ops[i].error ? "is missing" : "has the wrong size");
    }
    return status;
}

/* A checkpoint that looks damaged may be in the middle of being deleted: returns CKPT_NOT_FOUND if
 * it has gone. A dispose deletes `_metadata` first, but Flink deletes it after the files, so wait
 * up to two seconds for Flink to finish. */
static ckpt_status
confirm_damage(const mark_state *state, const ckpt_stored *stored, ckpt_error **error)
{
    const ckpt_marks *marks = state->marks;
    bool should_wait = state->found->obstacle == MISSES_OBJECT && !stored->has_manifest &&
                       marks->obstacles.count == 0;

    for (uint64_t pause_ms = FIRST_PAUSE_MS;; pause_ms *= 2) {
        ckpt_status status = ckpt_stored_confirm(marks->storage->store, state->entry->folder,
                                                 stored->metadata.etag, marks->deadline, error);

        if (status != CKPT_OK || !should_wait || pause_ms > LAST_PAUSE_MS)
            return status;
        if ((status = ckpt_sleep(pause_ms, marks->deadline, error)) != CKPT_OK)
            return status;
    }
}

ckpt_status
ckpt_mark_references(ckpt_marks *marks, const ckpt_listing *listing,
                     const ckpt_catalog_entry *entry, const ckpt_stored *stored,
                     ckpt_marking *found, ckpt_error **error)
{
    mark_state state = {.marks = marks, .listing = listing, .entry = entry, .found = found};

    /* A savepoint references nothing outside its own folder. */
    if (stored->has_lost_manifest && ckpt_is_savepoint_name(ckpt_url_name(entry->folder)))
        return CKPT_OK;
    if (stored->damage && !(marks->only_in && stored->has_manifest)) {
        found->obstacle = UNREADABLE;
        ckpt_error_copy(stored->damage, &found->cause);
        return CKPT_OK;
    }

    /* Mark from a manifest even if there is no `_metadata` yet: the commit may be in flight. */
    ckpt_status status = stored->complete && !stored->manifest.declared
                             ? ask_host(&state, stored, error)
                             : mark_manifest(&state, stored, error);
    if (status == CKPT_OK && !found->obstacle && !found->has_vanished)
        status = check_unlisted(&state, error);
    if (status == CKPT_OK && found->obstacle && found->obstacle != NOT_KNOWN)
        status = confirm_damage(&state, stored, error);
    if (status == CKPT_NOT_FOUND) {
        found->has_vanished = true;
        found->obstacle = NULL;
        status = CKPT_OK;
    }
    ckpt_ops_release(state.unlisted.items, state.unlisted.count);
    free(state.unlisted.items);
    ckpt_error_free(state.refusal);
    return status;
}
