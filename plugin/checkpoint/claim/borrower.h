/*
 * A job that references another job's shared state leaves a mark, `_claims/borrower.<hash>`, in the
 * lender's folder. The lender's collectors then read the borrower's manifests, wherever it is.
 */
#ifndef CKPT_CHECKPOINT_CLAIM_BORROWER_H
#define CKPT_CHECKPOINT_CLAIM_BORROWER_H

#include "base/index.h"
#include "store/store.h"

/* A borrower that may only read the lender's folder leaves no mark, which is a failure only if it
 * `is_required`. */
ckpt_status ckpt_borrower_mark(ckpt_store *store, const char *lender, const char *borrower,
                               bool is_required, const ckpt_deadline *deadline, ckpt_error **error);

/* Whether `name`, in a job's `_claims/`, is a borrower's mark. */
bool ckpt_is_borrower_mark(const char *name);

/* Adds the URL of each borrower to the set `jobs`. `claims` is the lender's ckpt_claims_list(). */
ckpt_status ckpt_borrowers_read(ckpt_store *store, const char *lender, const ckpt_listing *claims,
                                ckpt_index *jobs, const ckpt_deadline *deadline,
                                ckpt_error **error);

/* The same in steps, to read many marks at once. `name` is one in the lender's `_claims`. The op's
 * URL is NULL when out of memory. */
ckpt_op ckpt_borrower_fetch_op(const char *lender, const char *name);
ckpt_status ckpt_borrower_from_op(ckpt_store *store, const char *lender, ckpt_op *op,
                                  ckpt_index *jobs, const ckpt_deadline *deadline,
                                  ckpt_error **error);

#endif
