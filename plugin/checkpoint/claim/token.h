/*
 * Creates a claim or a manifest so that delayed requests do no harm. A PUT can land arbitrarily
 * late, even after the object was deleted. So each attempt carries its own token,
 * "<writer>-<attempt>", and only the token that was seen to land is valid. A late PUT may recreate
 * the object, but not with that token.
 */
#ifndef CKPT_CHECKPOINT_CLAIM_TOKEN_H
#define CKPT_CHECKPOINT_CLAIM_TOKEN_H

#include "store/store.h"

enum { CKPT_WRITER_DIGITS = 32 };

typedef struct {
    char writer[CKPT_WRITER_DIGITS + 1]; /* Random; shared by a location's claim and manifest. */
    unsigned attempts;
    char landed[CKPT_TOKEN_SIZE];     /* The token that was stored; empty until then. */
    char etag[CKPT_ETAG_SIZE];        /* Of the object that has it. */
    char superseded[CKPT_TOKEN_SIZE]; /* An earlier copy run's token, to be replaced. */

    /* For a new claim: each attempt ends the writer differently, and the one that lands decides it.
     * A late attempt then does not look like the claim of that writer's `_metadata`. */
    bool varies_writer;
} ckpt_token;

/* Writes the object's bytes, which must be JSON with `token` as its member "token". */
typedef ckpt_status (*ckpt_render_fn)(const void *subject, const char *token, ckpt_buffer *bytes,
                                      ckpt_error **error);

typedef struct {
    const char *url;
    ckpt_render_fn render;
    const void *subject;
    uint64_t size_limit;
    /* Called with the fetch of another writer's object at `url`. Return CKPT_OK to replace that
     * object. If this is NULL, such an object is always a conflict. */
    ckpt_status (*check_replaceable)(const void *subject, const ckpt_op *found,
                                     const ckpt_deadline *deadline, ckpt_error **error);
} ckpt_token_object;

/* Creates the object and sets token->landed. CKPT_CONFLICT if another writer's object is there.
 * Safe to call again after a failure. */
ckpt_status ckpt_token_put(ckpt_store *store, const ckpt_token_object *object, ckpt_token *token,
                           const ckpt_deadline *deadline, ckpt_error **error);

/* Initializes the token of a copy, whose writer starts with the first 16 digits of `mark`. `found`
 * is the token already stored, or "". If it is from an earlier run of the same copy, the new token
 * keeps that writer and continues its count of attempts. */
ckpt_status ckpt_token_for_copy(const char *mark, const char *found, ckpt_token *token,
                                ckpt_error **error);

bool ckpt_same_writer(const char *token, const char *other_token);

#endif
