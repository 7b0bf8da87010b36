/* Plain objects by URL: stat, list, download and copy. The URLs are already parsed. */
#ifndef CKPT_OBJECTS_OBJECTS_H
#define CKPT_OBJECTS_OBJECTS_H

#include "storage/storage.h"
#include "transfer/download.h"

/* CKPT_INVALID for the root of a store, which is not an object. */
ckpt_status ckpt_object_check_url(const char *url, ckpt_error **error);

/* CKPT_INVALID for an `_upload.` name: uploading another object could overwrite and delete it. */
ckpt_status ckpt_object_check_target(const char *url, ckpt_error **error);

ckpt_status ckpt_object_stat(ckpt_store *store, const char *url, bool folders,
                             const ckpt_deadline *deadline, ckpt_object_info *info,
                             ckpt_error **error);
ckpt_status ckpt_object_list(ckpt_store *store, const char *url, bool recursive,
                             ckpt_object_fn visit, void *context, const ckpt_deadline *deadline,
                             ckpt_error **error);
ckpt_status ckpt_object_download(ckpt_store *store, const ckpt_source *sources, size_t count,
                                 const ckpt_sink *sink, const ckpt_deadline *deadline,
                                 ckpt_error **error);
ckpt_status ckpt_object_copy(ckpt_storage *storage, const char *source, const char *target,
                             const ckpt_deadline *deadline, ckpt_error **error);

#endif
