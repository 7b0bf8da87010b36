/* Finds the shared state that jobs outside the URL have borrowed. A purge would spare it. */
#ifndef CKPT_CHECKPOINT_COLLECT_USAGE_LOANS_H
#define CKPT_CHECKPOINT_COLLECT_USAGE_LOANS_H

#include "checkpoint/collect/usage_ledger.h"

/* Notes those objects as lent, and sets `has_unread_borrower` of a job whose borrowers' references
 * cannot all be read. `error` is not NULL. */
ckpt_status ckpt_ledger_find_loans(ckpt_ledger *ledger, ckpt_error **error);

#endif
