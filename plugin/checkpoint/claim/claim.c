#include "checkpoint/claim/claim.h"

#include "base/assert.h"
#include "base/json.h"
#include "base/text.h"
#include "checkpoint/format/layout.h"
#include "store/folder.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

ckpt_status
ckpt_claim_render(const void *lease_ms, const char *token, ckpt_buffer *bytes, ckpt_error **error)
{
    ckpt_buffer_printf(bytes, "{\"format\":\"1\",\"token\":\"%s\",\"lease_ms\":\"%" PRIu64 "\"}\n",
                       token, *(const uint64_t *)lease_ms);
    return ckpt_buffer_check(bytes, error);
}

ckpt_op
ckpt_claim_fetch_op(const char *url)
{
    return (ckpt_op){.kind = CKPT_OP_FETCH, .url = url, .length = CKPT_CLAIM_SIZE_LIMIT};
}

ckpt_status
ckpt_claim_from_op(const ckpt_op *op, ckpt_claim *claim, ckpt_error **error)
{
    cJSON *json = NULL;

    *claim = (ckpt_claim){CKPT_CLAIM_ABSENT};
    if (op->error)
        return op->error->status == CKPT_NOT_FOUND ? CKPT_OK : ckpt_error_copy(op->error, error);
    claim->state = op->data.length == 0 ? CKPT_CLAIM_RELEASED : CKPT_CLAIM_HELD;
    memcpy(claim->etag, op->object.etag, sizeof claim->etag);
    if (claim->state == CKPT_CLAIM_RELEASED)
        return CKPT_OK;

    /* A malformed claim counts as held. It is not an error, which would block a dispose. */
    if (ckpt_json_parse(op->data.data, op->data.length, &json, NULL) == CKPT_NO_MEMORY)
        return ckpt_no_memory(error);
    const char *token = ckpt_json_text(json, "token");
    if (token && token[strspn(token, "0123456789abcdef-")] == '\0')
        ckpt_text_copy(claim->token, sizeof claim->token, token);
    if (!ckpt_json_u64(json, "lease_ms", &claim->lease_ms) || claim->lease_ms > UINT32_MAX)
        claim->lease_ms = 0;
    cJSON_Delete(json);
    return CKPT_OK;
}

ckpt_status
ckpt_claim_read(ckpt_store *store, const char *url, ckpt_claim *claim,
                const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_op op = ckpt_claim_fetch_op(url);
    ckpt_status status = ckpt_store_run_all(store, &op, 1, deadline, error);

    if (status == CKPT_OK)
        status = ckpt_claim_from_op(&op, claim, error);
    ckpt_op_clear(&op);
    return status;
}

ckpt_status
ckpt_claim_overwrite(ckpt_store *store, const char *url, ckpt_claim *claim,
                     const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_buffer bytes = {0};

    CKPT_ASSERT(claim->state == CKPT_CLAIM_HELD);
    ckpt_status status = ckpt_claim_render(&claim->lease_ms, claim->token, &bytes, error);
    ckpt_body body = ckpt_body_of(bytes.data, bytes.length);
    ckpt_op op = {.kind = CKPT_OP_PUT, .url = url, .body = &body};

    if (status == CKPT_OK)
        status = ckpt_store_run(store, &op, deadline, error);
    memcpy(claim->etag, op.object.etag, sizeof claim->etag);
    ckpt_op_clear(&op);
    ckpt_buffer_free(&bytes);
    return status;
}

ckpt_status
ckpt_claim_release(ckpt_store *store, const char *url, const ckpt_claim *claim,
                   const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_body empty = ckpt_body_of(NULL, 0);
    ckpt_op op = {.kind = CKPT_OP_PUT, .url = url, .body = &empty, .if_match = claim->etag};

    CKPT_ASSERT(claim->state == CKPT_CLAIM_HELD);

    /* Ignore a conflict: either our own earlier attempt landed, or another writer has the claim. */
    ckpt_status status = ckpt_store_run_all(store, &op, 1, deadline, error);
    ckpt_op_clear(&op);
    return status;
}

ckpt_status
ckpt_claims_list(ckpt_store *store, const char *job, ckpt_listing *claims,
                 const ckpt_deadline *deadline, ckpt_error **error)
{
    char *folder = ckpt_url_child(job, CKPT_CLAIMS);
    ckpt_status status =
        folder ? ckpt_folder_list(store, folder, CKPT_LIST_TREE, claims, deadline, error)
               : ckpt_no_memory(error);

    free(folder);
    return status;
}

/* The id of a listed claim, or -1 if the entry is not a claim. */
static int64_t
claim_entry_id(const ckpt_entry *entry)
{
    int64_t id = -1;
    const char *end = ckpt_scan_id(entry->name, &id);

    return end && *end == '\0' ? id : -1;
}

int64_t
ckpt_claims_highest(const ckpt_listing *claims, bool released_only)
{
    int64_t highest = -1;

    for (size_t i = 0; i < claims->entries.count; i++) {
        const ckpt_entry *entry = &claims->entries.items[i];
        int64_t id = claim_entry_id(entry);

        if (id > highest && (!released_only || entry->size == 0))
            highest = id;
    }
    return highest;
}

static bool
is_obsolete(const ckpt_listing *claims, const ckpt_entry *entry, int64_t highest_released)
{
    char name[24];
    int64_t id = -1;
    const char *suffix = ckpt_scan_id(entry->name, &id);

    if (!suffix || strcmp(suffix, CKPT_LEASE_SUFFIX) != 0)
        return suffix && *suffix == '\0' && entry->size == 0 && id < highest_released;

    (void)snprintf(name, sizeof name, "%" PRId64, id);
    const ckpt_entry *claim = ckpt_listing_find(claims, name);
    return claim ? claim->size == 0 : id < highest_released;
}

ckpt_status
ckpt_claims_tidy(ckpt_store *store, const char *job, const ckpt_deadline *deadline,
                 ckpt_error **error)
{
    ckpt_listing claims = {0};
    char *folder = ckpt_url_child(job, CKPT_CLAIMS);
    ckpt_status status = ckpt_claims_list(store, job, &claims, deadline, error);
    const char **obsolete = calloc(claims.entries.count + 1, sizeof *obsolete);
    int64_t highest_released = ckpt_claims_highest(&claims, true);
    size_t count = 0;

    if (status == CKPT_OK && (!folder || !obsolete))
        status = ckpt_no_memory(error);
    for (size_t i = 0; status == CKPT_OK && i < claims.entries.count; i++) {
        if (is_obsolete(&claims, &claims.entries.items[i], highest_released))
            obsolete[count++] = claims.entries.items[i].name;
    }
    if (status == CKPT_OK)
        status = ckpt_folder_delete(store, folder, obsolete, count, deadline, error);
    free((void *)obsolete);
    free(folder);
    ckpt_listing_clear(&claims);
    return status;
}
