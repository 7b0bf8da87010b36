/* Temporary keys from STS's GetSessionToken, for a host to hand to its other processes. */
#ifndef CKPT_STORE_S3_SESSION_KEYS_H
#define CKPT_STORE_S3_SESSION_KEYS_H

#include "base/observer.h"
#include "base/wait.h"
#include "config/options.h"

/* Signs with the credentials that `options` lead to. Calls `take` once, if it succeeds. */
ckpt_status ckpt_s3_session_keys(const ckpt_options *options, ckpt_observer *observer,
                                 ckpt_session_keys_fn take, void *context,
                                 const ckpt_deadline *deadline, ckpt_error **error);

#endif
