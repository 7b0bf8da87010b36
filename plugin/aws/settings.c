#include "aws/settings.h"

#include "base/text.h"

#include <curl/curl.h>
#include <errno.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

static bool
ignores_urls(ckpt_aws_environment *environment)
{
    return ckpt_aws_switch(environment, "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS",
                           "ignore_configured_endpoint_urls");
}

static ckpt_status
find_url_in_profile(ckpt_aws_environment *environment, const char *services_key, ckpt_setting *url,
                    ckpt_error **error)
{
    ckpt_setting services = {0};
    ckpt_status status = ckpt_aws_check_section(environment, environment->section, NULL, error);
    if (status == CKPT_OK &&
        ckpt_from_section(environment, environment->section, "services", &services)) {
        const char *section =
            ckpt_profiles_section(&environment->profiles, "services", services.value);

        status = ckpt_aws_check_section(environment, section, services.source, error);
        ckpt_from_section(environment, section, services_key, url);
    }
    ckpt_from_section(environment, environment->section, "endpoint_url", url);
    return status;
}

/* For a service that issues credentials. The variables describe the source of a copy, so a target
 * with a profile, or with a server and keys of its own, ignores them. */
static ckpt_status
find_url(ckpt_aws_environment *environment, const char *variable, const char *services_key,
         ckpt_setting *url, ckpt_error **error)
{
    const ckpt_options *options = environment->options;

    if (url->value || ignores_urls(environment))
        return CKPT_OK;
    if (!options->own.profile && !(options->own.endpoint && options->own.keys) &&
        (ckpt_from_variable(environment, variable, url) ||
         ckpt_from_variable(environment, "AWS_ENDPOINT_URL", url)))
        return CKPT_OK;
    return find_url_in_profile(environment, services_key, url, error);
}

/* For a target, *is_sources tells that it names no endpoint, and has got the source's. */
static ckpt_status
find_s3_url(ckpt_aws_environment *environment, ckpt_setting *url, bool *is_sources,
            ckpt_error **error)
{
    const ckpt_options *options = environment->options;
    ckpt_status status = CKPT_OK;

    if (options->own.profile && !options->own.endpoint && !ignores_urls(environment))
        status = find_url_in_profile(environment, "s3.endpoint_url", url, error);

    bool is_own = url->value || options->own.endpoint;
    if (!ckpt_from_option(environment, "endpoint", options->endpoint, url) && !is_own &&
        status == CKPT_OK && !ignores_urls(environment) &&
        !ckpt_from_variable(environment, "AWS_ENDPOINT_URL_S3", url) &&
        !ckpt_from_variable(environment, "AWS_ENDPOINT_URL", url))
        status = find_url_in_profile(environment, "s3.endpoint_url", url, error);
    *is_sources = url->value && !is_own;
    return status;
}

static ckpt_status
make_endpoint(ckpt_aws_environment *environment, const ckpt_setting *url, ckpt_endpoint *endpoint,
              ckpt_error **error)
{
    *endpoint = (ckpt_endpoint){.secure = true};
    if (url->value) {
        ckpt_status status = ckpt_endpoint_parse(url->value, endpoint, error);

        return status == CKPT_OK ? status : ckpt_error_wrap(error, status, "%s", url->source);
    }
    endpoint->fips = ckpt_aws_switch(environment, "AWS_USE_FIPS_ENDPOINT", "use_fips_endpoint");
    endpoint->dual_stack =
        ckpt_aws_switch(environment, "AWS_USE_DUALSTACK_ENDPOINT", "use_dualstack_endpoint");
    return CKPT_OK;
}

static uint64_t
find_addressing(ckpt_aws_environment *environment)
{
    ckpt_setting style = {0};

    if (environment->options->addressing != CKPT_ADDRESSING_AUTO ||
        !ckpt_from_section(environment, environment->section, "s3.addressing_style", &style))
        return environment->options->addressing;
    return strcasecmp(style.value, "path") == 0      ? CKPT_ADDRESSING_PATH
           : strcasecmp(style.value, "virtual") == 0 ? CKPT_ADDRESSING_VIRTUAL
                                                     : CKPT_ADDRESSING_AUTO;
}

static ckpt_status
find_s3_endpoint(ckpt_aws_environment *environment, ckpt_aws_settings *settings, bool *is_sources,
                 ckpt_error **error)
{
    ckpt_setting *url = &settings->endpoint_url;
    char region[CKPT_REGION_SIZE];

    ckpt_status status = find_s3_url(environment, url, is_sources, error);
    if (status == CKPT_OK)
        status = make_endpoint(environment, url, &settings->endpoint, error);
    settings->endpoint.addressing = find_addressing(environment);

    const char *dual_stack =
        ckpt_aws_value(environment, environment->section, "s3.use_dualstack_endpoint");
    settings->endpoint.dual_stack |=
        !url->value && dual_stack && strcasecmp(dual_stack, "true") == 0;

    /* Take the region from the host name, unless that is the global s3.amazonaws.com. */
    if (status == CKPT_OK && url->value && ckpt_endpoint_recognize(&settings->endpoint, region) &&
        strstr(url->value, region))
        settings->region = (ckpt_setting){ckpt_arena_copy(&settings->arena, region), url->source};
    return status;
}

/* `url` is set if an option names the endpoint. */
static ckpt_status
find_service(ckpt_aws_environment *environment, const char *variable, const char *services_key,
             ckpt_setting url, ckpt_aws_service *service, ckpt_error **error)
{
    ckpt_status status = find_url(environment, variable, services_key, &url, error);

    service->variable = variable;
    service->source = url.source;
    return status == CKPT_OK ? make_endpoint(environment, &url, &service->endpoint, error) : status;
}

/* Only those in use, so that a wrong setting for another does no harm. */
static ckpt_status
find_issuers(ckpt_aws_environment *environment, ckpt_aws_settings *settings, ckpt_error **error)
{
    const ckpt_key_source *base = settings->keys;
    ckpt_setting sts = {0};
    ckpt_status status = CKPT_OK;

    ckpt_from_option(environment, "sts_endpoint", environment->options->sts_endpoint, &sts);
    if (base->role_arn || settings->needs_sts)
        status = find_service(environment, "AWS_ENDPOINT_URL_STS", "sts.endpoint_url", sts,
                              &settings->sts, error);
    while (base->base)
        base = base->base;
    if (status == CKPT_OK && base->kind == CKPT_KEYS_SSO)
        status = find_service(environment, "AWS_ENDPOINT_URL_SSO", "sso.endpoint_url",
                              (ckpt_setting){0}, &settings->sso, error);
    if (status == CKPT_OK && base->sso.can_refresh)
        status = find_service(environment, "AWS_ENDPOINT_URL_SSO_OIDC", "sso_oidc.endpoint_url",
                              (ckpt_setting){0}, &settings->sso_oidc, error);
    return status;
}

/* The AWS CLI takes aws-global, fips-REGION and REGION-fips for regions. */
static void
resolve_pseudo_region(ckpt_aws_settings *settings)
{
    const char *name = settings->region.value;

    if (!name || settings->endpoint.custom)
        return;
    if (strcmp(name, "aws-global") == 0) {
        settings->region.value = "us-east-1";
    } else if (ckpt_starts_with(name, "fips-") || ckpt_ends_with(name, "-fips")) {
        settings->region.value =
            ckpt_arena_format(&settings->arena, "%.*s", (int)(strlen(name) - strlen("fips-")),
                              name + (ckpt_starts_with(name, "fips-") ? strlen("fips-") : 0));
        settings->endpoint.fips = settings->sts.endpoint.fips = true;
    }
}

static ckpt_status
find_region(ckpt_aws_environment *environment, ckpt_setting *region, ckpt_error **error)
{
    ckpt_status status = CKPT_OK;

    if (!ckpt_from_option(environment, "region", environment->options->region, region) &&
        !(environment->options->own.profile &&
          ckpt_from_section(environment, environment->section, "region", region)) &&
        !ckpt_from_variable(environment, "AWS_REGION", region) &&
        !ckpt_from_variable(environment, "AWS_DEFAULT_REGION", region))
        status = ckpt_aws_check_section(environment, environment->section, NULL, error);
    if (status == CKPT_OK &&
        ckpt_from_section(environment, environment->section, "region", region) &&
        !ckpt_is_region(region->value))
        return ckpt_fail(error, CKPT_INVALID, "%s: '%s' is not a region, such as eu-west-1",
                         region->source, region->value);
    return status;
}

static ckpt_status
find_ca_bundle(ckpt_aws_environment *environment, ckpt_aws_settings *settings, ckpt_error **error)
{
    ckpt_setting *bundle = &settings->ca_bundle;

    if (!ckpt_from_option(environment, "ca_bundle", environment->options->ca_bundle, bundle) &&
        !(environment->options->own.profile &&
          ckpt_from_section(environment, environment->section, "ca_bundle", bundle)))
        *bundle = ckpt_aws_setting(environment, "AWS_CA_BUNDLE", "ca_bundle");
    settings->route.ca_bundle = bundle->value;
    if (!bundle->value || access(bundle->value, R_OK) == 0)
        return CKPT_OK;
    ckpt_error_set_errno(error, errno, "cannot read the CA bundle %s", bundle->value);
    return ckpt_error_wrap(error, CKPT_INVALID, "%s", bundle->source);
}

/* Adds a default scheme and validates the URL. libcurl's own error would quote the password. */
static ckpt_status
complete_proxy(ckpt_arena *arena, ckpt_setting *proxy, ckpt_setting *shown, ckpt_error **error)
{
    if (!strstr(proxy->value, "://"))
        proxy->value = ckpt_arena_format(arena, "http://%s", proxy->value);
    if (arena->failed)
        return ckpt_no_memory(error);

    CURLU *url = curl_url();
    char *text = NULL;
    CURLUcode result =
        url ? curl_url_set(url, CURLUPART_URL, proxy->value, CURLU_NON_SUPPORT_SCHEME)
            : CURLUE_OUT_OF_MEMORY;

    if (result == CURLUE_OK) {
        curl_url_set(url, CURLUPART_USER, NULL, 0);
        curl_url_set(url, CURLUPART_PASSWORD, NULL, 0);
        result = curl_url_get(url, CURLUPART_URL, &text, 0);
    }
    if (shown)
        *shown = (ckpt_setting){ckpt_arena_copy(arena, text), proxy->source};

    /* A remaining '@' means that an unescaped '/', '?' or '#' made the password parse as a port. */
    bool known = text && !strchr(text, '@') &&
                 (ckpt_starts_with(text, "http://") || ckpt_starts_with(text, "https://") ||
                  ckpt_starts_with(text, "socks5://") || ckpt_starts_with(text, "socks5h://"));
    curl_free(text);
    curl_url_cleanup(url);
    if (result == CURLUE_OUT_OF_MEMORY)
        return ckpt_no_memory(error);
    return known ? CKPT_OK
                 : ckpt_fail(error, CKPT_INVALID,
                             "%s is not of the form [http://][user:password@]host[:port], with the "
                             "password percent-encoded",
                             proxy->source);
}

/* Rewrites "*.example.com" and "example.com:9000", which other tools accept but libcurl ignores. */
static const char *
normalize_no_proxy(ckpt_arena *arena, const char *list)
{
    char *result = ckpt_arena_allocate(arena, strlen(list) + 2);
    char *end = result;

    for (size_t length; result && *(list += strspn(list, ", |")); list += length) {
        list += ckpt_starts_with(list, "*.") || *list == '[';
        length = strcspn(list, ", |");

        size_t host_length = strcspn(list, "], |");
        const char *colon = memchr(list, ':', host_length);
        if (colon && colon == memrchr(list, ':', host_length))
            host_length = (size_t)(colon - list);
        if (host_length == 1 && *list == '*')
            return "*";
        end = mempcpy(end, list, host_length);
        *end++ = ',';
    }
    return result ? result : "";
}

static ckpt_status
find_proxies(ckpt_aws_environment *environment, ckpt_aws_settings *settings, ckpt_error **error)
{
    static const char *const variables[][2] = {{"http_proxy", "HTTP_PROXY"},
                                               {"https_proxy", "HTTPS_PROXY"}};
    ckpt_setting *exceptions = &settings->no_proxy;
    ckpt_status status = CKPT_OK;

    for (int secure = 0; status == CKPT_OK && secure <= 1; secure++) {
        ckpt_setting proxy = {0};

        if (ckpt_from_option(environment, "proxy", environment->options->proxy, &proxy) ||
            ckpt_from_variable(environment, variables[secure][0], &proxy) ||
            ckpt_from_variable(environment, variables[secure][1], &proxy))
            status = complete_proxy(&settings->arena, &proxy,
                                    secure == settings->endpoint.secure ? &settings->proxy : NULL,
                                    error);
        settings->route.proxies[secure] = proxy.value;
    }
    if (ckpt_from_option(environment, "no_proxy", environment->options->no_proxy, exceptions) ||
        ckpt_from_variable(environment, "no_proxy", exceptions) ||
        ckpt_from_variable(environment, "NO_PROXY", exceptions))
        settings->route.no_proxy = normalize_no_proxy(&settings->arena, exceptions->value);
    return status;
}

/* Keeps the credentials of one end of a copy from the other end's server, unless they are lasting
 * keys. Those only sign, whereas a session token is sent. */
static ckpt_status
keep_tokens_home(const ckpt_options *options, ckpt_aws_settings *settings, bool has_sources_url,
                 ckpt_error **error)
{
    bool lends_keys = !options->own.keys &&
                      (options->own.role ? options->own.sts_endpoint
                                         : options->own.endpoint || options->own.sts_endpoint);
    bool borrows_url = options->own.keys && has_sources_url;
    ckpt_key_source *keys =
        (ckpt_key_source *)(lends_keys && options->own.role && settings->keys->base
                                ? settings->keys->base
                                : settings->keys);

    if (!options->guards_tokens || !(lends_keys || borrows_url))
        return CKPT_OK;
    if (keys->kind <= CKPT_KEYS_FIXED && !keys->keys.session_token) {
        keys->key_file = (ckpt_key_file){0}; /* Rotated keys might come with a token. */
        return CKPT_OK;
    }
    if (lends_keys)
        return ckpt_fail(error, CKPT_INVALID,
                         "it has its own endpoint, to which the source's temporary credentials "
                         "(%s) are not sent; give it a profile or keys",
                         keys->description);
    return ckpt_fail(error, CKPT_INVALID,
                     "it has its own temporary credentials (%s), which are not sent to the "
                     "source's endpoint; give it an endpoint, or an empty one for AWS",
                     keys->description);
}

ckpt_status
ckpt_aws_settings_find(const ckpt_options *options, ckpt_aws_settings *settings, ckpt_error **error)
{
    ckpt_aws_environment environment;
    bool has_sources_url = false;
    ckpt_status status = ckpt_aws_environment_read(&environment, options, &settings->arena, error);

    if (status == CKPT_OK)
        status = find_s3_endpoint(&environment, settings, &has_sources_url, error);
    if (status == CKPT_OK)
        status = find_region(&environment, &settings->region, error);
    if (status == CKPT_OK)
        status = find_ca_bundle(&environment, settings, error);
    if (status == CKPT_OK)
        status = find_proxies(&environment, settings, error);
    if (status == CKPT_OK)
        status = ckpt_chain_choose(&environment, &settings->keys, error);
    if (status == CKPT_OK)
        status = keep_tokens_home(options, settings, has_sources_url, error);
    if (status == CKPT_OK)
        status = find_issuers(&environment, settings, error);
    if (status == CKPT_OK)
        resolve_pseudo_region(settings);

    /* A value that was cut short explains any other failure. */
    if (environment.run_on)
        status = ckpt_profile_check_value(environment.run_on, error);
    ckpt_aws_environment_clear(&environment);
    return settings->arena.failed ? ckpt_no_memory(error) : status;
}

void
ckpt_aws_settings_clear(ckpt_aws_settings *settings)
{
    ckpt_arena_clear(&settings->arena);
}

const char *
ckpt_aws_region(const ckpt_aws_settings *settings, const ckpt_credentials *credentials)
{
    if (settings->region.value)
        return settings->region.value;
    return credentials && credentials->region ? credentials->region : "us-east-1";
}
