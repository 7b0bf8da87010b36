/*
 * Caches the credentials that a storage's requests share. The first request to find them near
 * expiry starts one background renewal. Requests keep using the old credentials while they last.
 */
#ifndef CKPT_AWS_PROVIDERS_CACHE_H
#define CKPT_AWS_PROVIDERS_CACHE_H

#include "aws/providers/provider.h"

typedef struct ckpt_credential_cache ckpt_credential_cache;

/* The first four arguments must outlive the cache. */
ckpt_status ckpt_credential_cache_new(const ckpt_options *options,
                                      const ckpt_aws_settings *settings, ckpt_http_client *client,
                                      ckpt_observer *observer, ckpt_credential_cache **cache,
                                      ckpt_error **error);

/*
 * Does not block. CKPT_OK with NULL *credentials means that they are still being fetched: ask again
 * later. The caller releases *credentials.
 */
ckpt_status ckpt_credential_cache_get(ckpt_credential_cache *cache, ckpt_credentials **credentials,
                                      ckpt_error **error);

/* The most recent credentials, even if expired, or NULL. The caller releases them. */
ckpt_credentials *ckpt_credential_cache_peek(ckpt_credential_cache *cache);

/* Discards credentials that the store reported as expired. Returns whether they are renewable. */
bool ckpt_credential_cache_reject(ckpt_credential_cache *cache,
                                  const ckpt_credentials *credentials);

/*
 * The same after a refusal that may or may not be about the keys: it discards them only if they
 * came from a file that has changed since. That takes one stat().
 */
bool ckpt_credential_cache_reject_if_rotated(ckpt_credential_cache *cache,
                                             const ckpt_credentials *credentials);

/* Cancels any renewal in progress, and waits for it. */
void ckpt_credential_cache_free(ckpt_credential_cache *cache);

#endif
