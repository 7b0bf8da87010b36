/*
 * Creating a claim or a manifest. A request can land arbitrarily late, even after what it wrote
 * was deleted. So no two attempts are alike: each carries its own token, "<writer>-<attempt>",
 * and only the one that was seen to land counts. A late one cannot bring it back.
 */
#ifndef CKPT_CHECKPOINT_CLAIM_TOKEN_H
#define CKPT_CHECKPOINT_CLAIM_TOKEN_H

#include "store/store.h"

enum { CKPT_WRITER_DIGITS = 32 };

typedef struct {
    char writer[CKPT_WRITER_DIGITS + 1]; /* Random, and the same for a location's two tokens. */
    unsigned attempts;
    char landed[CKPT_TOKEN_SIZE];     /* Of the attempt that landed; empty until then. */
    char superseded[CKPT_TOKEN_SIZE]; /* Of an earlier run's attempt that is to be replaced. */
} ckpt_token;

/* Writes the object's bytes, which must have `token` in them as a JSON string. */
typedef ckpt_status (*ckpt_render_fn)(const void *subject, const char *token, ckpt_buffer *bytes,
                                      ckpt_error **error);

typedef struct {
    const char *url;
    ckpt_render_fn render;
    const void *subject;
    uint64_t size_limit;
    /* Gets another's object that is in the way, as fetched. CKPT_OK has that one replaced.
     * With NULL, none is. */
    ckpt_status (*check_replaceable)(const void *subject, const ckpt_op *found,
                                     const ckpt_deadline *deadline, ckpt_error **error);
} ckpt_token_object;

/* CKPT_CONFLICT when another writer's object is there. It can be called again after a failure. */
ckpt_status ckpt_token_put(ckpt_store *store, const ckpt_token_object *object, ckpt_token *token,
                           const ckpt_deadline *deadline, ckpt_error **error);

/* For a copy, whose writer starts with 16 digits of `mark`. If `found`, the token in the way,
 * is that of an earlier run of it, the token goes on from there. */
ckpt_status ckpt_token_for_copy(const char *mark, const char *found, ckpt_token *token,
                                ckpt_error **error);

bool ckpt_same_writer(const char *token, const char *other_token);

#endif
