#include "aws/endpoint.h"

#include "base/text.h"
#include "http/fields.h"

#include <curl/curl.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define HOST_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789-"

enum { LONGEST_LABEL = 63 };

/* Re-encodes the path as keys are encoded, since the store checks the signature against that. */
static CURLUcode
take_path(const char *decoded, ckpt_endpoint *endpoint)
{
    ckpt_buffer path = {0};

    ckpt_percent_encode(&path, decoded, "/");

    bool out_of_memory = path.failed;
    bool valid = !strstr(decoded, "//") &&
                 ckpt_text_copy(endpoint->path, sizeof endpoint->path, ckpt_buffer_text(&path));
    if (ckpt_ends_with(endpoint->path, "/"))
        endpoint->path[strlen(endpoint->path) - 1] = '\0';
    ckpt_buffer_free(&path);
    return out_of_memory ? CURLUE_OUT_OF_MEMORY : valid ? CURLUE_OK : CURLUE_MALFORMED_INPUT;
}

static CURLUcode
take_parts(CURLU *url, ckpt_endpoint *endpoint)
{
    enum { SCHEME, HOST, PORT, PATH, ZONE, PART_COUNT };
    static const CURLUPart names[] = {CURLUPART_SCHEME, CURLUPART_HOST, CURLUPART_PORT,
                                      CURLUPART_PATH, CURLUPART_ZONEID};
    char *parts[PART_COUNT] = {0};

    /* Track out-of-memory separately, or a missing port would be taken for the default port. */
    bool out_of_memory = false;
    for (int i = 0; i < PART_COUNT && !out_of_memory; i++)
        out_of_memory = curl_url_get(url, names[i], &parts[i],
                                     CURLU_NO_DEFAULT_PORT | (i == PATH ? CURLU_URLDECODE : 0)) ==
                        CURLUE_OUT_OF_MEMORY;

    bool valid = !out_of_memory && parts[SCHEME] && parts[HOST] && parts[PATH] && !parts[ZONE] &&
                 (strcmp(parts[SCHEME], "http") == 0 || strcmp(parts[SCHEME], "https") == 0) &&
                 ckpt_text_copy(endpoint->host, sizeof endpoint->host, parts[HOST]) &&
                 snprintf(endpoint->authority, sizeof endpoint->authority, "%s%s%s", parts[HOST],
                          parts[PORT] ? ":" : "",
                          parts[PORT] ? parts[PORT] : "") < (int)sizeof endpoint->authority;
    CURLUcode code = out_of_memory ? CURLUE_OUT_OF_MEMORY : CURLUE_MALFORMED_INPUT;
    if (valid) {
        endpoint->secure = strcmp(parts[SCHEME], "https") == 0;
        endpoint->numeric_host =
            parts[HOST][0] == '[' || parts[HOST][strspn(parts[HOST], "0123456789.")] == '\0';
        code = take_path(parts[PATH], endpoint);
    }
    for (int i = 0; i < PART_COUNT; i++)
        curl_free(parts[i]);
    return code;
}

ckpt_status
ckpt_endpoint_parse(const char *text, ckpt_endpoint *endpoint, ckpt_error **error)
{
    char *whole = ckpt_format("%s%s", strstr(text, "://") ? "" : "https://", text);
    CURLU *url = curl_url();
    bool may_hold_secret = strpbrk(text, "@?#") != NULL;
    ckpt_status status = CKPT_OK;

    /* libcurl reports some failed allocations as a malformed URL, so check errno too. */
    errno = 0;
    CURLUcode code =
        whole && url ? curl_url_set(url, CURLUPART_URL, whole, 0) : CURLUE_OUT_OF_MEMORY;
    if (code == CURLUE_OK)
        code = may_hold_secret ? CURLUE_MALFORMED_INPUT : take_parts(url, endpoint);

    if (code == CURLUE_OUT_OF_MEMORY || (code != CURLUE_OK && errno == ENOMEM))
        status = ckpt_no_memory(error);
    else if (code != CURLUE_OK)
        status = ckpt_fail(error, CKPT_INVALID,
                           "the endpoint '%s' is not of the form [http[s]://]host[:port][/path]",
                           may_hold_secret ? "(not shown: it may hold a secret)" : text);
    endpoint->custom = true;
    curl_url_cleanup(url);
    free(whole);
    return status;
}

/* The domain of the partition that a region is in. */
static const char *
domain_of(const char *region)
{
    static const char *const partitions[][2] = {
        {"cn-", "amazonaws.com.cn"},    {"eusc-", "amazonaws.eu"},
        {"us-iso-", "c2s.ic.gov"},      {"us-isob-", "sc2s.sgov.gov"},
        {"us-isof-", "csp.hci.ic.gov"}, {"eu-isoe-", "cloud.adc-e.uk"},
    };

    for (size_t i = 0; i < CKPT_COUNT(partitions); i++) {
        if (ckpt_starts_with(region, partitions[i][0]))
            return partitions[i][1];
    }
    return "amazonaws.com";
}

bool
ckpt_is_region(const char *text)
{
    size_t length = strspn(text, HOST_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ_");

    return length > 0 && length < CKPT_REGION_SIZE && text[length] == '\0';
}

/* Whether `name` is exactly "<region>.<that region's domain>". Extracts the region. */
static bool
is_regional_domain(const char *name, char region[CKPT_REGION_SIZE])
{
    size_t length = strspn(name, HOST_LETTERS);

    /* Require two hyphens: "s3-accelerate" and "s3-external-1" do not name regions. */
    ckpt_text_copy(region, ckpt_min(length + 1, CKPT_REGION_SIZE), name);
    return length < CKPT_REGION_SIZE && name[length] == '.' &&
           strchr(region, '-') != strrchr(region, '-') && !ckpt_starts_with(region, "fips") &&
           strcmp(name + length + 1, domain_of(region)) == 0;
}

/* Whether `host` is exactly "s3.<region>.<domain>" or an older form. Extracts the region. */
static bool
is_plain_s3_host(const char *host, char region[CKPT_REGION_SIZE])
{
    if (strcmp(host, "s3.amazonaws.com") == 0)
        return ckpt_text_copy(region, CKPT_REGION_SIZE, "us-east-1");
    return (ckpt_starts_with(host, "s3.") || ckpt_starts_with(host, "s3-")) &&
           is_regional_domain(host + strlen("s3."), region);
}

bool
ckpt_region_in_host(const char *host, char region[CKPT_REGION_SIZE])
{
    for (; *host; host += *host == '.') {
        bool is_variant =
            ckpt_starts_with(host, "s3-fips.") || ckpt_starts_with(host, "dualstack.");

        if (is_variant ? is_regional_domain(strchr(host, '.') + 1, region)
                       : is_plain_s3_host(host, region))
            return true;
        host = strchrnul(host, '.');
    }
    return false;
}

bool
ckpt_endpoint_recognize(ckpt_endpoint *endpoint, char region[CKPT_REGION_SIZE])
{
    const char *host = endpoint->authority;
    const char *rest = strchrnul(host, '.');
    bool fips = ckpt_starts_with(host, "s3-fips.");
    bool dual_stack =
        (fips || ckpt_starts_with(host, "s3.")) && ckpt_starts_with(rest, ".dualstack.");

    if (dual_stack)
        rest = strchr(rest + 1, '.');
    endpoint->custom =
        *endpoint->path || !(fips || dual_stack ? is_regional_domain(rest + 1, region)
                                                : is_plain_s3_host(host, region));
    endpoint->fips = fips && !endpoint->custom;
    endpoint->dual_stack = dual_stack && !endpoint->custom;
    return !endpoint->custom;
}

/* Host names ignore case, so a bucket name with a capital would address a different bucket. */
static bool
fits_host_name(const char *bucket)
{
    return bucket[strspn(bucket, HOST_LETTERS ".")] == '\0' && strlen(bucket) <= LONGEST_LABEL &&
           !strchr(".-", *bucket) && !strchr(".-", bucket[strlen(bucket) - 1]) &&
           !strstr(bucket, "..");
}

static bool
bucket_goes_in_host(const ckpt_endpoint *endpoint, const char *bucket)
{
    /* These hosts of AWS take no bucket in the path. */
    if (endpoint->fips || ckpt_starts_with(endpoint->host, "s3-accelerate."))
        return fits_host_name(bucket) && !strchr(bucket, '.');
    if (endpoint->addressing == CKPT_ADDRESSING_PATH || endpoint->numeric_host ||
        !fits_host_name(bucket))
        return false;

    /* A dot in the name would not match the wildcard in AWS's certificate. */
    return endpoint->custom ? endpoint->addressing == CKPT_ADDRESSING_VIRTUAL
                            : !strchr(bucket, '.');
}

void
ckpt_endpoint_locate(const ckpt_endpoint *endpoint, const char *region, const char *bucket,
                     ckpt_buffer *host, ckpt_buffer *path)
{
    const char *fips = endpoint->fips ? "-fips" : "";
    ckpt_bucket_name name;

    (void)ckpt_bucket_name_parse(bucket, &name, NULL);
    ckpt_buffer_add_text(path, endpoint->path);

    const char *label = name.kind == CKPT_BUCKET_ACCESS_POINT ? name.label : bucket;
    if (name.kind == CKPT_BUCKET_ORDINARY ? bucket_goes_in_host(endpoint, bucket)
                                          : !endpoint->numeric_host) {
        ckpt_buffer_printf(host, "%s.", label);
    } else {
        ckpt_buffer_add_text(path, "/");
        ckpt_percent_encode(path, label, "");
    }

    if (endpoint->custom)
        ckpt_buffer_add_text(host, endpoint->authority);
    else if (name.kind == CKPT_BUCKET_DIRECTORY)
        ckpt_buffer_printf(host, "s3express%s-%s", fips, name.label);
    else
        ckpt_buffer_printf(host, "s3%s%s", name.kind == CKPT_BUCKET_ORDINARY ? "" : "-accesspoint",
                           fips);
    if (!endpoint->custom)
        ckpt_buffer_printf(host, "%s.%s.%s", endpoint->dual_stack ? ".dualstack" : "", region,
                           domain_of(region));
}

void
ckpt_endpoint_locate_sts(const ckpt_endpoint *endpoint, const char *region, ckpt_buffer *host)
{
    /* GovCloud's usual host is its FIPS one. */
    bool fips = endpoint->fips && !ckpt_starts_with(region, "us-gov-");
    const char *domain = domain_of(region);

    if (endpoint->dual_stack && strcmp(domain, "amazonaws.com") == 0)
        domain = "api.aws";
    if (endpoint->custom)
        ckpt_buffer_add_text(host, endpoint->authority);
    else
        ckpt_buffer_printf(host, "sts%s.%s.%s", fips ? "-fips" : "", region, domain);
}
