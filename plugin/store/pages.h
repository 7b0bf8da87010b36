/* The later pages of a listing. Those of a folder of many jobs are fetched side by side. */
#ifndef CKPT_STORE_PAGES_H
#define CKPT_STORE_PAGES_H

#include "store/batch.h"

/* Fills the empty `listing` with the page that `op` has fetched and with all that follows, sorted.
 */
ckpt_status ckpt_pages_follow(ckpt_store *store, ckpt_op *op, ckpt_listing *listing,
                              const ckpt_deadline *deadline, ckpt_error **error);

/* After a listing's first page, fetches further pages into `op` until one has an entry or is the
 * last. A page can be empty though more follow. */
ckpt_status ckpt_folder_skip_empty_pages(ckpt_store *store, ckpt_op *op,
                                         const ckpt_deadline *deadline, ckpt_error **error);

#endif
