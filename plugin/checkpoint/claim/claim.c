#include "checkpoint/claim/claim.h"

#include "base/assert.h"
#include "base/digest.h"
#include "base/json.h"
#include "base/text.h"
#include "checkpoint/format/layout.h"
#include "store/folder.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define WEEK_MS (7 * 86400000LL)

/* S3 gives its times in whole seconds. */
#define TIME_GRAIN_US 1000000

static const char REVOKED[] = "revoked";
static const char DISPOSING[] = "disposing";

ckpt_status
ckpt_claim_render(const void *subject, const char *token, ckpt_buffer *bytes, ckpt_error **error)
{
    const ckpt_claim *claim = subject;
    bool is_held = claim->state < CKPT_CLAIM_REVOKED;

    /* A holder of any release knows that it has lost its claim when `token` has changed. */
    ckpt_buffer_printf(bytes, "{\"format\":\"1\",\"token\":\"%s\",\"lease_ms\":\"%" PRIu64 "\"",
                       is_held ? token : claim->nonce, claim->lease_ms);
    if (claim->has_epoch)
        ckpt_buffer_printf(bytes, ",\"epoch\":\"%" PRIu64 "\"", claim->epoch);
    if (claim->process[0])
        ckpt_buffer_printf(bytes, ",\"process\":\"%s\"", claim->process);
    if (claim->nonce[0])
        ckpt_buffer_printf(bytes, ",\"nonce\":\"%s\"", claim->nonce);
    if (!is_held)
        ckpt_buffer_printf(bytes, ",\"state\":\"%s\",\"holder\":\"%s\"",
                           claim->state == CKPT_CLAIM_REVOKED ? REVOKED : DISPOSING, token);
    if (claim->state == CKPT_CLAIM_DISPOSING && claim->is_deferred)
        ckpt_buffer_add_text(bytes, ",\"deferred\":true");
    ckpt_buffer_add_text(bytes, "}\n");
    return ckpt_buffer_check(bytes, error);
}

ckpt_op
ckpt_claim_fetch_op(const char *url)
{
    return (ckpt_op){.kind = CKPT_OP_FETCH, .url = url, .length = CKPT_CLAIM_SIZE_LIMIT};
}

/* Takes only text that can be written back as it is. */
static void
take_text(const cJSON *json, const char *name, char *target, size_t size)
{
    const char *text = ckpt_json_text(json, name);

    if (text && text[strspn(text, "0123456789abcdef-.")] == '\0')
        ckpt_text_copy(target, size, text);
}

ckpt_status
ckpt_claim_from_op(const ckpt_op *op, ckpt_claim *claim, ckpt_error **error)
{
    cJSON *json = NULL;

    *claim = (ckpt_claim){CKPT_CLAIM_ABSENT};
    if (op->error)
        return op->error->status == CKPT_NOT_FOUND ? CKPT_OK : ckpt_error_copy(op->error, error);
    claim->state = op->data.length == 0 ? CKPT_CLAIM_RELEASED : CKPT_CLAIM_HELD;
    claim->object = op->object;
    if (claim->state == CKPT_CLAIM_RELEASED)
        return CKPT_OK;

    /* A malformed claim counts as held. It is not an error, which would block a dispose. */
    if (ckpt_json_parse(op->data.data, op->data.length, &json, NULL) == CKPT_NO_MEMORY)
        return ckpt_no_memory(error);
    const char *state = ckpt_json_text(json, "state");
    if (state)
        claim->state = strcmp(state, DISPOSING) == 0 ? CKPT_CLAIM_DISPOSING : CKPT_CLAIM_REVOKED;
    take_text(json, state ? "holder" : "token", claim->token, sizeof claim->token);
    take_text(json, "process", claim->process, sizeof claim->process);
    take_text(json, "nonce", claim->nonce, sizeof claim->nonce);
    claim->is_deferred = cJSON_IsTrue(cJSON_GetObjectItemCaseSensitive(json, "deferred"));
    if (!(claim->has_epoch = ckpt_json_u64(json, "epoch", &claim->epoch)))
        claim->epoch = 0;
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
ckpt_claim_move(ckpt_storage *storage, const char *url, ckpt_claim *claim, ckpt_claim_state state,
                const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_claim moved = *claim;
    ckpt_buffer bytes = {0};

    /* A delayed duplicate of a write over an absent or empty claim can land at any time. */
    CKPT_ASSERT(state == CKPT_CLAIM_REVOKED || ckpt_claim_is_taken(claim));
    moved.state = state;
    if (state == CKPT_CLAIM_DISPOSING || !claim->token[0]) {
        moved.lease_ms = storage->options.claim_lease_ms;
        memcpy(moved.process, storage->identity, sizeof moved.process);
    }
    ckpt_status status = ckpt_random_hex(moved.nonce, CKPT_NONCE_DIGITS, error);
    if (status == CKPT_OK)
        status = ckpt_claim_render(&moved, moved.token, &bytes, error);

    ckpt_body body = ckpt_body_of(bytes.data, bytes.length);
    ckpt_op op = {
        .kind = CKPT_OP_PUT,
        .url = url,
        .body = &body,
        .if_absent = claim->state == CKPT_CLAIM_ABSENT,
        .if_match = claim->state == CKPT_CLAIM_ABSENT ? NULL : claim->object.etag,
    };
    if (status == CKPT_OK)
        status = ckpt_store_run(storage->store, &op, deadline, error);
    memcpy(moved.object.etag, op.object.etag, CKPT_ETAG_SIZE);

    /* The refusal may be of our retry, after the first attempt landed. */
    if (status == CKPT_CONFLICT || status == CKPT_NOT_FOUND) {
        ckpt_claim found;

        status = ckpt_claim_read(storage->store, url, &found, deadline, error);
        if (status == CKPT_OK && strcmp(found.nonce, moved.nonce) != 0)
            status = ckpt_fail(error, CKPT_CONFLICT, "the claim %s has changed", url);
        moved = found;
    }
    if (status == CKPT_OK)
        *claim = moved;
    ckpt_op_clear(&op);
    ckpt_buffer_free(&bytes);
    return status;
}

ckpt_status
ckpt_claim_release(ckpt_store *store, const char *url, const ckpt_claim *claim,
                   const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_body empty = ckpt_body_of(NULL, 0);
    ckpt_op op = {.kind = CKPT_OP_PUT, .url = url, .body = &empty, .if_match = claim->object.etag};

    CKPT_ASSERT(ckpt_claim_is_taken(claim));

    /* Ignore a conflict: either our own earlier attempt landed, or another writer has the claim. */
    ckpt_status status = ckpt_store_run_all(store, &op, 1, deadline, error);
    ckpt_op_clear(&op);
    return status;
}

bool
ckpt_claim_is_abandoned(const ckpt_storage *storage, const ckpt_claim *claim, int64_t renewed_us,
                        int64_t now_us)
{
    /* For a claim that cannot be parsed, assume the maximum of the option claim_lease. */
    int64_t lease_us = (claim->lease_ms ? (int64_t)claim->lease_ms : WEEK_MS) * 1000;
    int64_t since_us = claim->object.time_us > renewed_us ? claim->object.time_us : renewed_us;

    return ckpt_claim_is_taken(claim) &&
           (since_us + lease_us + TIME_GRAIN_US < now_us ||
            ckpt_identity_has_ended(claim->process, storage->identity));
}

ckpt_status
ckpt_claim_retire(ckpt_store *store, const char *job, int64_t id, bool forever,
                  const ckpt_deadline *deadline, ckpt_error **error)
{
    static const char content[] = "forever\n";
    ckpt_body body = ckpt_body_of(content, forever ? strlen(content) : 0);
    ckpt_op op = {.kind = CKPT_OP_PUT,
                  .url = ckpt_retired_url(job, id),
                  .body = &body,
                  .if_absent = !forever};
    ckpt_status status =
        op.url ? ckpt_store_run_all(store, &op, 1, deadline, error) : ckpt_no_memory(error);

    ckpt_ops_release(&op, 1);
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

const ckpt_entry *
ckpt_claims_find(const ckpt_listing *claims, int64_t id, const char *suffix)
{
    char name[48];

    (void)snprintf(name, sizeof name, "%" PRId64 "%s", id, suffix);
    return ckpt_listing_find(claims, name);
}

int64_t
ckpt_claims_id(const ckpt_entry *entry)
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
        int64_t id = ckpt_claims_id(entry);

        if (id > highest && (!released_only || entry->size == 0))
            highest = id;
    }
    return highest;
}

ckpt_status
ckpt_claims_within(const ckpt_listing *tree, ckpt_listing *claims, ckpt_error **error)
{
    static const char prefix[] = CKPT_CLAIMS "/";
    const ckpt_entry *entries = tree->entries.items;

    for (size_t i = ckpt_listing_seek(tree, prefix);
         i < tree->entries.count && ckpt_starts_with(entries[i].name, prefix); i++) {
        ckpt_entry *entry = ckpt_array_push(&claims->entries);

        if (!entry)
            return ckpt_no_memory(error);
        *entry = entries[i];
        entry->name += strlen(prefix);
    }
    return CKPT_OK;
}

ckpt_status
ckpt_claims_may_have_dropped(ckpt_store *store, const char *job, int64_t id,
                             const ckpt_listing *claims, const ckpt_deadline *deadline,
                             bool *may_have, ckpt_error **error)
{
    enum { MAX_READS = 64 };
    ckpt_op *ops = NULL;
    size_t count = 0;
    ckpt_status status = CKPT_OK;

    *may_have = ckpt_claims_highest(claims, true) > id;
    for (size_t i = 0; status == CKPT_OK && !*may_have && i < claims->entries.count; i++) {
        int64_t other = ckpt_claims_id(&claims->entries.items[i]);

        if (other <= id || (*may_have = count == MAX_READS))
            continue;
        if (ops || (ops = calloc(MAX_READS, sizeof *ops)))
            ops[count++] = ckpt_claim_fetch_op(ckpt_claim_url(job, other));
        if (!ops || !ops[count - 1].url)
            status = ckpt_no_memory(error);
    }
    if (status == CKPT_OK && !*may_have)
        status = ckpt_store_run_all(store, ops, count, deadline, error);
    for (size_t i = 0; status == CKPT_OK && !*may_have && i < count; i++) {
        ckpt_claim claim;

        status = ckpt_claim_from_op(&ops[i], &claim, error);
        *may_have = claim.state != CKPT_CLAIM_HELD && claim.state != CKPT_CLAIM_REVOKED;
    }
    ckpt_ops_release(ops, count);
    free(ops);
    return status;
}

static bool
is_obsolete(const ckpt_listing *claims, const ckpt_entry *entry, int64_t highest_released)
{
    int64_t id = -1;
    const char *suffix = ckpt_scan_id(entry->name, &id);

    if (suffix && strcmp(suffix, CKPT_RETIRED_SUFFIX) == 0)
        return entry->size == 0 && entry->time_us < claims->store_time_us - WEEK_MS * 1000;
    if (!suffix || strcmp(suffix, CKPT_LEASE_SUFFIX) != 0)
        return suffix && *suffix == '\0' && entry->size == 0 && id < highest_released;

    const ckpt_entry *claim = ckpt_claims_find(claims, id, "");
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
