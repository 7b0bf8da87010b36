/* Whether two storages reach the same objects. Two servers may have the same bucket and key. */
#ifndef CKPT_CHECKPOINT_COPY_OVERLAP_H
#define CKPT_CHECKPOINT_COPY_OVERLAP_H

#include "storage/storage.h"

/* Whether `url` is spelt as `folder`, or as something inside it. */
bool ckpt_url_is_within(const char *url, const char *folder);

/* Whether both have one address for `url`. Sends no request, so it misses an alias. */
ckpt_status ckpt_same_server(ckpt_storage *one, ckpt_storage *other, const char *url, bool *is_same,
                             ckpt_error **error);

/* Implements check_apart() of the mirror table. */
ckpt_status ckpt_check_apart(ckpt_storage *source, ckpt_storage *target,
                             const ckpt_deadline *deadline, ckpt_error **error);

#endif
