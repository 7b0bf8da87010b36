#include "http/trust.h"

#include <pthread.h>

/* libcurl's defaults. Either may be NULL. */
static const char *system_bundle;
static const char *system_folder;

static void
find_defaults(void)
{
    const curl_version_info_data *curl = curl_version_info(CURLVERSION_NOW);

    system_bundle = curl->cainfo;
    system_folder = curl->capath;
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
        return true;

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
