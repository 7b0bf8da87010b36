/* Finds out whether a store's conditions also hold for an upload in parts. Ceph ignores them. */
#ifndef CKPT_TRANSFER_UPLOAD_PROBE_H
#define CKPT_TRANSFER_UPLOAD_PROBE_H

#include "transfer/upload/upload.h"

/* Sends nothing if that is known already. Otherwise it uses a temporary object beside `url`. */
ckpt_status ckpt_probe_conditional_complete(ckpt_uploader *uploader, const char *url,
                                            const ckpt_deadline *deadline, bool *holds,
                                            ckpt_error **error);

/* A new URL in `folder` for a probe's temporary object. */
ckpt_status ckpt_probe_url(const char *folder, char **url, ckpt_error **error);

#endif
