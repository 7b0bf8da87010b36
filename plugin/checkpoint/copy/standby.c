#include "checkpoint/copy/standby.h"

#include "checkpoint/catalog/dispose.h"
#include "checkpoint/claim/epoch.h"
#include "checkpoint/format/layout.h"
#include "checkpoint/restore/reader.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { PIECE_BYTES = 16384 };

typedef struct {
    ckpt_standby *standby;
    const ckpt_claim *claims;
} inspection;

static ckpt_status
hash_metadata(const ckpt_standby *standby, const char *folder, char hex[CKPT_SHA256_HEX],
              ckpt_error **error)
{
    char *url = ckpt_url_child(folder, CKPT_METADATA);
    char piece[PIECE_BYTES];
    uint8_t hash[CKPT_SHA256_BYTES] = {0};
    ckpt_reader *reader = NULL;
    ckpt_digest digest;
    ckpt_status status = url ? ckpt_reader_open_object(standby->storage, url, 0, 0,
                                                       standby->deadline, &reader, error)
                             : ckpt_no_memory(error);

    free(url);
    if (status != CKPT_OK)
        return status;
    ckpt_digest_begin(&digest, CKPT_SHA256);
    for (size_t count = 1; status == CKPT_OK && count > 0;) {
        status = ckpt_reader_read(reader, piece, sizeof piece, standby->deadline, &count, error);
        ckpt_digest_add(&digest, piece, status == CKPT_OK ? count : 0);
    }
    ckpt_reader_close(reader);
    if (status == CKPT_OK)
        status = ckpt_digest_end(&digest, hash, error);
    else
        ckpt_digest_end(&digest, NULL, NULL);
    ckpt_hex_encode(hash, sizeof hash, hex);
    return status;
}

static ckpt_status
refuse_foreign(const char *folder, ckpt_error **error)
{
    return ckpt_fail_at(error, CKPT_CONFLICT, folder,
                        "is not a mirror's copy, so a job may be running there; its job's folder "
                        "is left alone");
}

/* An id in the ledger proves nothing: a job that starts from the standby uses the next id too. */
static ckpt_status
check_entry(void *context, const ckpt_catalog_entry *entry, const ckpt_stored *stored, bool *stop,
            ckpt_error **error)
{
    const inspection *run = context;
    size_t index = (size_t)(entry - run->standby->catalog.entries.items);
    const ckpt_claim *claim = &run->claims[index];
    const ckpt_ledger_entry *own = ckpt_ledger_find(&run->standby->ledger, entry->id);
    char hash[CKPT_SHA256_HEX];
    ckpt_status status = CKPT_OK;
    bool is_own = own != NULL;

    (void)stop;
    run->standby->is_complete[index] = stored->complete;
    if (own && stored->has_manifest) {
        is_own = strcmp(stored->manifest.metadata_sha256, own->sha256) == 0;
    } else if (own && ckpt_claim_is_taken(claim)) {
        is_own =
            !claim->token[0] || strncmp(claim->token, own->sha256, CKPT_WRITER_DIGITS / 2) == 0;
    } else if (own && stored->complete && !stored->damage) {
        status = hash_metadata(run->standby, entry->folder, hash, error);
        is_own = status != CKPT_OK || strcmp(hash, own->sha256) == 0;
    }

    /* A copy that has just gone or is damaged must not stop the one that replaces it. */
    if (status != CKPT_OK && status != CKPT_NOT_FOUND && status != CKPT_DAMAGED)
        return status;
    return is_own ? CKPT_OK : refuse_foreign(entry->folder, error);
}

ckpt_status
ckpt_standby_load(ckpt_standby *standby, ckpt_error **error)
{
    ckpt_store *store = standby->storage->store;
    ckpt_catalog *catalog = &standby->catalog;
    ckpt_claim *claims = NULL;
    ckpt_status status = ckpt_catalog_load(store, standby->job, catalog, standby->deadline, error);

    ckpt_catalog_keep_job(catalog, standby->job);
    if (status == CKPT_OK && ckpt_listing_find(&catalog->listing, CKPT_CLAIMS "/" CKPT_EPOCH))
        return ckpt_fail_at(error, CKPT_CONFLICT, standby->job,
                            "has been acquired by an owner, and is left alone");
    if (status == CKPT_OK)
        status = ckpt_ledger_read(store, standby->job, &standby->ledger, standby->deadline, error);
    if (status == CKPT_OK)
        status = ckpt_catalog_read_claims(store, catalog, &claims, standby->deadline, error);
    if (status == CKPT_OK &&
        !(standby->is_complete = calloc(catalog->entries.count + 1, sizeof(bool))))
        status = ckpt_no_memory(error);
    if (status == CKPT_OK)
        status = ckpt_catalog_visit(store, catalog, check_entry, &(inspection){standby, claims},
                                    standby->deadline, error);
    free(claims);
    return status;
}

void
ckpt_standby_clear(ckpt_standby *standby)
{
    ckpt_catalog_clear(&standby->catalog);
    ckpt_ledger_clear(&standby->ledger);
    free(standby->is_complete);
}

/* A source that has gone back, or started anew, must not displace what it had before. */
static ckpt_status
make_room(const ckpt_standby *standby, int64_t id, bool is_announced, ckpt_error **error)
{
    for (size_t i = 0; i < standby->catalog.entries.count; i++) {
        const ckpt_catalog_entry *entry = &standby->catalog.entries.items[i];
        bool is_rival = entry->id == id && !is_announced;

        if (standby->is_complete[i] && (entry->id > id || is_rival))
            return ckpt_fail_at(
                error, CKPT_CONFLICT, entry->folder,
                "is a copy of %s checkpoint than the source's chk-%" PRId64
                "; if the source has started anew, remove the standby's checkpoints",
                is_rival ? "another" : "a later", id);
        if (is_rival)
            return ckpt_dispose(standby->storage, entry->folder, &(ckpt_disposal){0},
                                &(uint64_t){0}, standby->deadline, error);
    }
    return CKPT_OK;
}

ckpt_status
ckpt_standby_announce(ckpt_storage *storage, const char *folder, const char *source_job,
                      const char *sha256, const ckpt_deadline *deadline, ckpt_error **error)
{
    char *job = ckpt_url_parent(folder);
    ckpt_standby standby = {storage, job, .deadline = deadline};
    ckpt_ledger_entry entry = {.id = ckpt_checkpoint_id(ckpt_url_name(folder), "")};
    const char *place = ckpt_url_place(source_job);
    char source[CKPT_SHA256_HEX];
    ckpt_status status =
        job ? ckpt_sha256_hex(place, strlen(place), source, error) : ckpt_no_memory(error);

    ckpt_text_copy(entry.sha256, sizeof entry.sha256, sha256);
    if (status == CKPT_OK)
        status = ckpt_standby_load(&standby, error);
    if (status == CKPT_OK && standby.ledger.source[0] && strcmp(standby.ledger.source, source) != 0)
        status = ckpt_fail_at(error, CKPT_CONFLICT, job, "is the standby of another job than %s",
                              source_job);

    const ckpt_ledger_entry *known = ckpt_ledger_find(&standby.ledger, entry.id);
    bool is_announced = known && strcmp(known->sha256, entry.sha256) == 0;
    if (status == CKPT_OK)
        status = make_room(&standby, entry.id, is_announced, error);

    /* The last entry tells a retention which copy may be under way. */
    if (status == CKPT_OK &&
        !(is_announced && known == &standby.ledger.entries.items[standby.ledger.entries.count - 1]))
        status =
            ckpt_ledger_add(storage->store, job, source, &entry, &standby.catalog, deadline, error);
    ckpt_standby_clear(&standby);
    free(job);
    return status;
}
