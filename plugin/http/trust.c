#include "http/trust.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Where Debian, Red Hat and Amazon Linux (two places), SUSE and Alpine keep theirs. */
static const char *const USUAL_BUNDLES[] = {
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
};
#define USUAL_FOLDER "/etc/ssl/certs"

/* Either may be NULL. */
static const char *system_bundle;
static const char *system_folder;

/* A copy, since the host may change its environment. */
static const char *
variable_or(const char *name, const char *otherwise, char copy[PATH_MAX])
{
    const char *value = secure_getenv(name);

    if (value == NULL || value[0] == '\0')
        return otherwise;
    (void)snprintf(copy, PATH_MAX, "%s", value);
    return copy;
}

static void
find_defaults(void)
{
    static char named_bundle[PATH_MAX], named_folder[PATH_MAX];
    const curl_version_info_data *curl = curl_version_info(CURLVERSION_NOW);
    const char *bundle = curl->cainfo;
    const char *folder = curl->capath;

    /* The portable build's libcurl belongs to no distribution, so it has no default. */
    if (bundle == NULL && folder == NULL) {
        for (size_t i = 0; bundle == NULL && i < sizeof USUAL_BUNDLES / sizeof *USUAL_BUNDLES;
             i++) {
            if (access(USUAL_BUNDLES[i], R_OK) == 0)
                bundle = USUAL_BUNDLES[i];
        }
        folder = USUAL_FOLDER;
    }
    system_bundle = variable_or("SSL_CERT_FILE", bundle, named_bundle);
    system_folder = variable_or("SSL_CERT_DIR", folder, named_folder);
}

static bool
has_both_defaults(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, find_defaults);
    return system_bundle && system_folder;
}

static bool
set(CURL *curl, CURLoption option, const char *path)
{
    return curl_easy_setopt(curl, option, path) == CURLE_OK;
}

bool
ckpt_trust_configure(CURL *curl, const ckpt_http_route *route, ckpt_trust trust)
{
    if (route->ca_bundle)
        return set(curl, CURLOPT_CAINFO, route->ca_bundle) && set(curl, CURLOPT_CAPATH, NULL) &&
               set(curl, CURLOPT_PROXY_CAINFO, route->ca_bundle);
    if (!has_both_defaults())
        trust = CKPT_TRUST_BOTH;

    const char *bundle = trust == CKPT_TRUST_FOLDER ? NULL : system_bundle;
    const char *folder = trust == CKPT_TRUST_BUNDLE ? NULL : system_folder;
    return set(curl, CURLOPT_CAINFO, bundle) && set(curl, CURLOPT_CAPATH, folder) &&
           set(curl, CURLOPT_PROXY_CAINFO, bundle) && set(curl, CURLOPT_PROXY_CAPATH, folder);
}

bool
ckpt_trust_can_widen(const ckpt_http_route *route, ckpt_trust trust, CURLcode result)
{
    return (result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE) &&
           !route->ca_bundle && trust < CKPT_TRUST_BOTH && has_both_defaults();
}
