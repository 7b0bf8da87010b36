/* Finds out whether a condition also holds for an upload in parts. Ceph ignores both, moto one. */
#ifndef CKPT_TRANSFER_UPLOAD_PROBE_H
#define CKPT_TRANSFER_UPLOAD_PROBE_H

#include "transfer/upload/upload.h"

/* An ETag that no object has. */
#define CKPT_PROBE_ETAG "\"00000000000000000000000000000000\""

/* Sends nothing if that is known already. Otherwise it uses a temporary object beside the plan's.
 */
ckpt_status ckpt_probe_conditional_complete(ckpt_uploader *uploader, const ckpt_upload_plan *plan,
                                            const ckpt_deadline *deadline, bool *holds,
                                            ckpt_error **error);

/* A new URL in `folder` for a probe's temporary object. */
ckpt_status ckpt_probe_url(const char *folder, char **url, ckpt_error **error);

#endif
