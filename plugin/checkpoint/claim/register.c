#include "checkpoint/claim/register.h"

#include "base/clock.h"
#include "base/digest.h"
#include "objects/envelope.h"
#include "store/batch.h"

#include <string.h>

enum { NONCE_DIGITS = 32, CONTENT_AT = CKPT_ENVELOPE_HEAD_BYTES + NONCE_DIGITS };

ckpt_status
ckpt_register_accept(ckpt_store *store, ckpt_op *fetch, const char *letters,
                     const ckpt_deadline *deadline, ckpt_cursor *content, ckpt_error **error)
{
    ckpt_status status = ckpt_envelope_accept(store, fetch, letters, deadline, content, error);

    if (status == CKPT_OK && !ckpt_cursor_bytes(content, NONCE_DIGITS))
        status = ckpt_fail_at(error, CKPT_DAMAGED, fetch->url, "is too short");
    if (status != CKPT_OK)
        *content = (ckpt_cursor){0};
    return status == CKPT_NOT_FOUND ? CKPT_OK : status;
}

static ckpt_status
load(ckpt_register *stored, const ckpt_deadline *deadline, ckpt_cursor *content, ckpt_error **error)
{
    ckpt_status status =
        stored->is_current ? CKPT_OK
                           : ckpt_store_run_all(stored->store, &stored->fetch, 1, deadline, error);

    if (status == CKPT_OK)
        status = ckpt_register_accept(stored->store, &stored->fetch, stored->letters, deadline,
                                      content, error);
    return status == CKPT_DAMAGED && stored->resets_if_damaged && !stored->fetch.error ? CKPT_OK
                                                                                       : status;
}

/* On success, stored->fetch takes over `bytes`, which saves a read before the next change. */
static ckpt_status
swap(ckpt_register *stored, ckpt_buffer *bytes, const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_op *fetch = &stored->fetch;
    ckpt_body body = ckpt_body_of(bytes->data, bytes->length);
    ckpt_op op = {
        .kind = CKPT_OP_PUT,
        .url = fetch->url,
        .body = &body,
        .if_absent = fetch->error != NULL,
        .if_match = fetch->error ? NULL : fetch->object.etag,
    };
    ckpt_status status = ckpt_store_run(stored->store, &op, deadline, error);

    if (status == CKPT_OK) {
        ckpt_op_clear(fetch);
        fetch->object = op.object;
        fetch->data = *bytes;
        *bytes = (ckpt_buffer){0};
    }
    ckpt_op_clear(&op);
    return status == CKPT_NOT_FOUND ? CKPT_CONFLICT : status;
}

static ckpt_status
try_change(ckpt_register *stored, ckpt_change_fn change, void *context,
           char nonce[NONCE_DIGITS + 1], const ckpt_deadline *deadline, bool *is_done,
           ckpt_error **error)
{
    const ckpt_buffer *found = &stored->fetch.data;
    ckpt_cursor old = {0};
    ckpt_buffer next = {0};
    ckpt_status status = load(stored, deadline, &old, error);

    *is_done = true;
    if (status != CKPT_OK ||
        (old.at && memcmp(found->data + CKPT_ENVELOPE_HEAD_BYTES, nonce, NONCE_DIGITS) == 0))
        return status;

    status = ckpt_random_hex(nonce, NONCE_DIGITS, error);
    ckpt_envelope_begin(&next, stored->letters);
    ckpt_buffer_add(&next, nonce, NONCE_DIGITS);
    if (status == CKPT_OK)
        status = change(context, &(ckpt_cursor){old.at, old.left, false}, &next, error);

    bool is_same = !next.failed && next.length - CONTENT_AT == old.left &&
                   (!old.at || memcmp(next.data + CONTENT_AT, old.at, old.left) == 0);
    ckpt_buffer_add_crc(&next);
    if (status == CKPT_OK)
        status = ckpt_buffer_check(&next, error);
    if (status == CKPT_OK && !is_same) {
        status = swap(stored, &next, deadline, error);
        *is_done = status != CKPT_CONFLICT;
    } else if (status == CKPT_OK) {
        /* Only a write would have shown that our copy is stale. */
        *is_done = !stored->is_current;
    }
    ckpt_buffer_free(&next);
    return *is_done ? status : CKPT_OK;
}

ckpt_status
ckpt_register_update(ckpt_register *stored, ckpt_change_fn change, void *context,
                     const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_deadline pauses = {ckpt_store_give_up_ms(stored->store, deadline->at_ms),
                            deadline->cancel};
    char nonce[NONCE_DIGITS + 1] = "";
    ckpt_status status = stored->fetch.url ? CKPT_OK : ckpt_no_memory(error);
    bool is_done = false;

    for (unsigned losses = 0; status == CKPT_OK && !is_done; losses++) {
        if (losses > 1 &&
            (status = ckpt_sleep(ckpt_backoff_ms(losses / 2), &pauses, error)) != CKPT_OK)
            return ckpt_error_wrap(error, status, "others keep changing %s", stored->fetch.url);
        status = try_change(stored, change, context, nonce, deadline, &is_done, error);
        stored->is_current = status == CKPT_OK && is_done;
    }
    return status;
}

void
ckpt_register_clear(ckpt_register *stored)
{
    ckpt_ops_release(&stored->fetch, 1);
}
