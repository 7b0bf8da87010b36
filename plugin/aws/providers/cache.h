/*
 * The credentials that a storage's requests share. The first request to find them getting old
 * starts one renewal in the background, and all go on with the old ones for as long as those last.
 */
#ifndef CKPT_AWS_PROVIDERS_CACHE_H
#define CKPT_AWS_PROVIDERS_CACHE_H

#include "aws/providers/provider.h"

typedef struct ckpt_credential_cache ckpt_credential_cache;

/* All that it is given must outlive it. */
ckpt_status ckpt_credential_cache_new(const ckpt_options *options,
                                      const ckpt_aws_settings *settings, ckpt_http_client *client,
                                      ckpt_observer *observer, ckpt_credential_cache **cache,
                                      ckpt_error **error);

/* Does not block. With CKPT_OK and no credentials, they are on their way: ask again later. The
 * caller releases them. */
ckpt_status ckpt_credential_cache_get(ckpt_credential_cache *cache, ckpt_credentials **credentials,
                                      ckpt_error **error);

/* The last ones that it got, however old, or NULL. The caller releases them. */
ckpt_credentials *ckpt_credential_cache_peek(ckpt_credential_cache *cache);

/* For credentials that the store calls expired. Returns whether there may be others. */
bool ckpt_credential_cache_reject(ckpt_credential_cache *cache,
                                  const ckpt_credentials *credentials);

/* Ends a renewal that is going on. */
void ckpt_credential_cache_free(ckpt_credential_cache *cache);

#endif
