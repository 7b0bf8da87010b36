/* Tells a host which settings are in force, and where each came from. */
#include "store/s3/call.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct {
    ckpt_setting_fn visit;
    void *context;
} setting_visitor;

static void
report(const setting_visitor *host, const char *name, const char *value, const char *source)
{
    char shown_value[1024];
    char shown_source[1024];

    if (!value)
        return;
    ckpt_text_copy(shown_value, sizeof shown_value, value);
    ckpt_text_copy(shown_source, sizeof shown_source, source ? source : "default");
    ckpt_text_make_printable(shown_value);
    ckpt_text_make_printable(shown_source);
    host->visit(host->context, name, shown_value, shown_source);
}

static const char *
kind_of_keys(const ckpt_key_source *source)
{
    static const char *const names[] = {
        [CKPT_KEYS_MISSING] = "none",
        [CKPT_KEYS_ANONYMOUS] = "anonymous",
        [CKPT_KEYS_FIXED] = "keys",
        [CKPT_KEYS_HOST] = "host",
        [CKPT_KEYS_WEB_IDENTITY] = "web_identity",
        [CKPT_KEYS_ROLE] = "role",
        [CKPT_KEYS_SSO] = "sso",
        [CKPT_KEYS_PROCESS] = "process",
        [CKPT_KEYS_CONTAINER] = "container",
        [CKPT_KEYS_INSTANCE] = "instance",
    };

    return names[source->kind];
}

static void
report_capabilities(const setting_visitor *host, const ckpt_capabilities *known)
{
    static const char *const words[] = {[CKPT_PRESENT] = "yes", [CKPT_ABSENT] = "no"};
    char name[64];

    for (ckpt_capability each = 0; each < CKPT_CAPABILITY_COUNT; each++) {
        (void)snprintf(name, sizeof name, "ability.%s", ckpt_capability_name(each));
        report(host, name, words[known->answers[each]], "the store's reply");
    }
}

ckpt_status
ckpt_s3_describe(void *state, const char *url, ckpt_setting_fn visit, void *context,
                 ckpt_error **error)
{
    ckpt_s3 *s3 = state;
    const ckpt_aws_settings *settings = &s3->settings;
    const setting_visitor host = {visit, context};
    ckpt_s3_bucket *bucket = ckpt_s3_find_bucket(s3, url);
    ckpt_buffer address = {0};
    ckpt_buffer path = {0};
    char region[CKPT_REGION_SIZE];
    char skew[32];

    if (!bucket)
        return ckpt_no_memory(error);

    ckpt_credentials *credentials = ckpt_credential_cache_peek(s3->credential_cache);
    const char *learnt = ckpt_s3_region(s3, bucket, credentials, region);
    const char *region_source = learnt                               ? learnt
                                : settings->region.value             ? settings->region.source
                                : credentials && credentials->region ? "the instance's metadata"
                                                                     : NULL;
    ckpt_credentials_release(credentials);

    ckpt_buffer_add_text(&address, settings->endpoint.secure ? "https://" : "http://");
    ckpt_endpoint_locate(&settings->endpoint, region, bucket->name, &address, &path);
    ckpt_buffer_add_text(&address, ckpt_buffer_text(&path));
    address.failed |= path.failed;
    (void)snprintf(skew, sizeof skew, "%" PRId64 "s", s3->skew_ms / 1000);

    ckpt_status status = ckpt_buffer_check(&address, error);
    if (status == CKPT_OK) {
        report(&host, "endpoint", address.data, settings->endpoint_url.source);
        report(&host, "region", region, region_source);
        report(&host, "credentials", kind_of_keys(settings->keys), settings->keys->description);
        report(&host, "ca_bundle", settings->ca_bundle.value, settings->ca_bundle.source);
        report(&host, "proxy", settings->proxy.value, settings->proxy.source);
        report(&host, "no_proxy", settings->no_proxy.value, settings->no_proxy.source);
        report(&host, "verify_tls", s3->options->verify_tls ? NULL : "false", "option verify_tls");
        report(&host, "single_writer", s3->options->single_writer ? "true" : NULL,
               "option single_writer");
        report(&host, "upload_checksum",
               bucket->capabilities.answers[CKPT_HAS_CRC32C] != CKPT_ABSENT ? NULL
               : s3->has_md5                                                ? "md5"
                                                                            : "sha256",
               "the store's reply");
        report(&host, "clock_skew", s3->skew_ms ? skew : NULL, "the store's reply");
        report_capabilities(&host, &bucket->capabilities);
    }
    ckpt_buffer_free(&address);
    ckpt_buffer_free(&path);
    return status;
}
