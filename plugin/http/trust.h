/*
 * Which certificate authorities a connection trusts. libcurl's default is the system's bundle and
 * the system's folder together, but it then parses the bundle for every connection. So a loop
 * begins with the bundle alone, which libcurl parses once, and widens its trust only when a server
 * fails to verify. As in OpenSSL, SSL_CERT_FILE replaces the bundle and SSL_CERT_DIR the folder.
 */
#ifndef CKPT_HTTP_TRUST_H
#define CKPT_HTTP_TRUST_H

#include "http/request.h"

#include <curl/curl.h>

typedef enum { CKPT_TRUST_BUNDLE, CKPT_TRUST_FOLDER, CKPT_TRUST_BOTH } ckpt_trust;

/* A `ca_bundle` in the route replaces the system's authorities. False: out of memory. */
bool ckpt_trust_configure(CURL *curl, const ckpt_http_route *route, ckpt_trust trust);

/* Whether an attempt that ended with `result` might succeed with the next value of `trust`. */
bool ckpt_trust_can_widen(const ckpt_http_route *route, ckpt_trust trust, CURLcode result);

#endif
