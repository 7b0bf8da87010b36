/*
 * A register: a small object that several processes change by compare-and-swap. It is an envelope
 * whose content starts with a random nonce, so that no ETag recurs and a writer can recognize its
 * own write after a lost reply. It is never deleted, since a delete cannot be conditional.
 */
#ifndef CKPT_CHECKPOINT_CLAIM_REGISTER_H
#define CKPT_CHECKPOINT_CLAIM_REGISTER_H

#include "store/store.h"

typedef struct {
    ckpt_store *store;
    const char *letters;
    bool resets_if_damaged; /* Damage counts as an empty register, and not as a failure. */
    /* Set to the register's fetch, with a URL that the register frees. NULL means out of memory. */
    ckpt_op fetch;
    bool is_current; /* `fetch` holds what was last read or written. */
} ckpt_register;

/* Gives a cursor over the content that a finished fetch got. It is empty if there is no object. */
ckpt_status ckpt_register_accept(ckpt_store *store, ckpt_op *fetch, const char *letters,
                                 const ckpt_deadline *deadline, ckpt_cursor *content,
                                 ckpt_error **error);

/* Appends the new content to `next`, given the old. It is called again if a rival wins. */
typedef ckpt_status (*ckpt_change_fn)(void *context, ckpt_cursor *old, ckpt_buffer *next,
                                      ckpt_error **error);

/* Applies `change` atomically. If that leaves the content as it is, nothing is written. A change
 * whose reply is lost and that a rival then builds on is applied a second time. */
ckpt_status ckpt_register_update(ckpt_register *stored, ckpt_change_fn change, void *context,
                                 const ckpt_deadline *deadline, ckpt_error **error);

void ckpt_register_clear(ckpt_register *stored);

#endif
