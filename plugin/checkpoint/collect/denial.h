/* Lets a scan that deletes nothing go on past what it is not allowed to read. */
#ifndef CKPT_CHECKPOINT_COLLECT_DENIAL_H
#define CKPT_CHECKPOINT_COLLECT_DENIAL_H

#include "checkpoint/catalog/catalog.h"

typedef ckpt_status (*ckpt_visit_all_fn)(void *context, const ckpt_catalog *catalog,
                                         ckpt_error **error);

/* Calls `visit_all` on the catalog, and after CKPT_DENIED on each half of it, so an entry may be
 * visited again. An entry that is denied by itself goes to `visit_denied`, with the refusal as its
 * damage. `error` is not NULL. */
ckpt_status ckpt_visit_despite_denial(const ckpt_catalog *catalog, ckpt_visit_all_fn visit_all,
                                      ckpt_catalog_fn visit_denied, void *context,
                                      ckpt_error **error);

#endif
