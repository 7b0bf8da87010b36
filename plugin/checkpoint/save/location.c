#include "checkpoint/save/location.h"

#include "base/assert.h"
#include "base/clock.h"
#include "checkpoint/catalog/dispose.h"
#include "checkpoint/claim/epoch.h"
#include "checkpoint/format/layout.h"

#include <stdlib.h>
#include <string.h>

static const char REFERENCE_MAGIC[] = {0x05, 0x5f, 0x3f, 0x18};

static void
destroy(ckpt_location *location)
{
    ckpt_packer_close(location->packer);
    for (ckpt_index_node *node = location->copied_packs.head.next[0]; node; node = node->next[0])
        ckpt_handle_release(node->value);
    ckpt_index_clear(&location->copied_packs, false);
    pthread_mutex_destroy(&location->mutex);
    ckpt_pins_clear(location->resolver.storage, &location->pins);
    ckpt_lease_free(location->lease);
    free(location->pending_url);
    ckpt_buffer_free(&location->reference);
    free((char *)location->resolver.folder);
    free((char *)location->resolver.job);
    ckpt_storage_release(location->resolver.storage);
    free(location);
}

ckpt_status
ckpt_location_new(ckpt_storage *storage, int64_t id, const char *folder, bool savepoint,
                  ckpt_location **location, ckpt_error **error)
{
    ckpt_location *made = calloc(1, sizeof *made);

    if (!made)
        return ckpt_no_memory(error);
    made->references = 1;
    made->resolver.storage = ckpt_storage_retain(storage);
    made->resolver.folder = folder ? strdup(folder) : NULL;
    made->resolver.job = folder ? ckpt_url_parent(folder) : NULL;
    made->id = id;
    made->started_us = ckpt_clock_us();
    made->discards = storage->discards;
    made->owner = ++storage->last_owner;
    made->packer = ckpt_packer_new(&made->resolver, made->owner);
    pthread_mutex_init(&made->mutex, NULL);
    if (folder && savepoint) {
        ckpt_buffer_add(&made->reference, REFERENCE_MAGIC, sizeof REFERENCE_MAGIC);
        ckpt_buffer_add_text(&made->reference, folder);
    }
    if (!made->packer ||
        (folder && (!made->resolver.folder || !made->resolver.job || made->reference.failed))) {
        destroy(made);
        return ckpt_no_memory(error);
    }
    *location = made;
    return CKPT_OK;
}

ckpt_status
ckpt_location_new_for_checkpoint(ckpt_storage *storage, int64_t id, ckpt_location **location,
                                 ckpt_error **error)
{
    char *folder = storage->job_url ? ckpt_checkpoint_url(storage->job_url, id) : NULL;
    ckpt_status status = folder || !storage->job_url
                             ? ckpt_location_new(storage, id, folder, false, location, error)
                             : ckpt_no_memory(error);

    free(folder);
    return status;
}

ckpt_status
ckpt_location_from_reference(ckpt_storage *storage, int64_t id, const void *reference, size_t size,
                             ckpt_location **location, ckpt_error **error)
{
    ckpt_status status = ckpt_check_id(id, error);
    char *url = NULL;

    if (status != CKPT_OK || size == 0)
        return status == CKPT_OK ? ckpt_location_new_for_checkpoint(storage, id, location, error)
                                 : status;
    if (size > sizeof REFERENCE_MAGIC + CKPT_LONGEST_URL)
        return ckpt_fail(error, CKPT_TOO_LARGE, "a reference may have at most %zu bytes",
                         sizeof REFERENCE_MAGIC + CKPT_LONGEST_URL);
    if (size <= sizeof REFERENCE_MAGIC ||
        memcmp(reference, REFERENCE_MAGIC, sizeof REFERENCE_MAGIC) != 0 ||
        memchr(reference, 0, size))
        return ckpt_fail(error, CKPT_INVALID, "these bytes are not a location's reference");

    char *text =
        strndup((const char *)reference + sizeof REFERENCE_MAGIC, size - sizeof REFERENCE_MAGIC);
    if (!text)
        status = ckpt_no_memory(error);
    else if (text[0] != '/' && !strstr(text, ":/"))
        status = ckpt_fail(error, CKPT_INVALID, "the reference does not hold an absolute URL");
    else
        status = ckpt_url_parse(text, &url, error);
    if (status == CKPT_OK && !*ckpt_url_key(url))
        status = ckpt_fail(error, CKPT_INVALID, "the reference names a whole store, not a folder");
    if (status == CKPT_OK)
        status = ckpt_location_new(storage, id, url, true, location, error);
    free(text);
    free(url);
    return status;
}

static bool
is_legal_move(ckpt_location_state from, ckpt_location_state to)
{
    switch (to) {
    case CKPT_LOCATION_OPEN:
        return from == CKPT_LOCATION_WRITING_METADATA;
    case CKPT_LOCATION_WRITING_METADATA:
        return from == CKPT_LOCATION_OPEN;
    case CKPT_LOCATION_FINALIZING:
        return from == CKPT_LOCATION_WRITING_METADATA || from == CKPT_LOCATION_UNSETTLED;
    case CKPT_LOCATION_UNSETTLED:
        return from == CKPT_LOCATION_FINALIZING;
    case CKPT_LOCATION_FINALIZED:
        return from == CKPT_LOCATION_UNSETTLED;
    case CKPT_LOCATION_DISPOSED:
        /* An unsettled commit may have succeeded, so finalize must settle it first. */
        return from != CKPT_LOCATION_UNSETTLED;
    }
    return false;
}

bool
ckpt_location_move(ckpt_location *location, ckpt_location_state from, ckpt_location_state to)
{
    CKPT_ASSERT(location->is_holder);
    CKPT_ASSERT(is_legal_move(from, to));
    return atomic_compare_exchange_strong(&location->state, &from, to);
}

ckpt_status
ckpt_location_check_open(const ckpt_location *location, ckpt_error **error)
{
    if (location->state != CKPT_LOCATION_DISPOSED)
        return CKPT_OK;
    return ckpt_fail(error, CKPT_CONFLICT, "%s has been disposed",
                     ckpt_resolver_pointer(&location->resolver));
}

ckpt_status
ckpt_location_check_holder(const ckpt_location *location, const char *action, ckpt_error **error)
{
    if (location->is_holder)
        return CKPT_OK;
    return ckpt_fail(error, CKPT_CONFLICT, "%s was opened from a reference; only its holder can %s",
                     ckpt_resolver_pointer(&location->resolver), action);
}

ckpt_status
ckpt_location_check_claim(const ckpt_location *location, const ckpt_deadline *deadline,
                          ckpt_error **error)
{
    const ckpt_lease *lease = location->lease;
    ckpt_claim claim;

    /* A persistent location's holder has a lease or a `_pending`, never both. */
    CKPT_ASSERT(location->is_holder && (lease != NULL) != (location->pending_url != NULL));
    ckpt_status status = ckpt_claim_read(location->resolver.storage->store,
                                         lease ? ckpt_lease_url(lease) : location->pending_url,
                                         &claim, deadline, error);

    if (status == CKPT_OK && lease)
        return ckpt_lease_compare(lease, &claim, error);
    if (status == CKPT_OK && strcmp(claim.token, location->pending.landed) != 0)
        return ckpt_fail(error, CKPT_CONFLICT, "%s has been disposed by another",
                         location->resolver.folder);
    return status;
}

ckpt_status
ckpt_location_explain(const ckpt_location *location, ckpt_status status,
                      const ckpt_deadline *deadline, ckpt_error **error)
{
    const ckpt_resolver *resolver = &location->resolver;

    return ckpt_epoch_explain(resolver->storage,
                              ckpt_location_is_savepoint(location) ? NULL : resolver->job, status,
                              deadline, error);
}

void
ckpt_location_publish_pins(ckpt_location *location)
{
    ckpt_pins_publish(location->resolver.storage, location->lease, &location->pins);
}

void
ckpt_location_count_failure(ckpt_location *location)
{
    if (location->is_holder && !location->has_committed &&
        !atomic_exchange(&location->has_failed, true))
        location->resolver.storage->observer.failed_commits++;
}

ckpt_status
ckpt_location_dispose(ckpt_location *location, const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_storage *storage = location->resolver.storage;
    ckpt_status status = ckpt_location_check_holder(location, "dispose it", error);

    ckpt_location_count_failure(location);

    for (bool moved = false; status == CKPT_OK && !moved;) {
        ckpt_location_state state = location->state;

        if (state == CKPT_LOCATION_UNSETTLED)
            status = ckpt_fail(error, CKPT_OUTCOME_UNKNOWN,
                               "%s may have been committed, so nothing was removed; call finalize "
                               "again to settle that",
                               location->resolver.folder);
        else
            moved = ckpt_location_move(location, state, CKPT_LOCATION_DISPOSED);
    }
    if (status == CKPT_OK)
        status = ckpt_uploader_abort(&storage->uploader, location->owner, deadline, error);
    if (status != CKPT_OK || !location->resolver.folder)
        return status;

    ckpt_disposal disposal = {
        .authority = CKPT_AS_WRITER,
        .lease = location->lease,
        .is_repeated = location->has_disposed,
        .has_committed = location->has_committed,
    };
    ckpt_lease_stop(location->lease);
    status = ckpt_dispose(storage, location->resolver.folder, &disposal, &(uint64_t){0}, deadline,
                          error);
    if (status != CKPT_CONFLICT)
        location->has_disposed = true;
    return ckpt_location_explain(location, status, deadline, error);
}

ckpt_location *
ckpt_location_retain(ckpt_location *location)
{
    location->references++;
    return location;
}

void
ckpt_location_release(ckpt_location *location)
{
    if (location && --location->references == 0)
        destroy(location);
}
