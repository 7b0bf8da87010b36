#include "aws/sigv4.h"

#include "base/clock.h"
#include "base/digest.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { HARMLESS_SKEW_MS = 120000, SECRET_PIECE_BYTES = 12 };

static const char ALGORITHM[] = "AWS4-HMAC-SHA256";
static const char BLANKS[] = " \t\r\n";

/* Insertion sort, because it is stable: the values of a repeated header must keep their order. */
static void
sort_headers(ckpt_field *headers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        ckpt_field header = headers[i];
        size_t at = i;

        for (char *letter = header.name; *letter; letter++)
            *letter = ckpt_lower(*letter);
        for (; at > 0 && strcmp(headers[at - 1].name, header.name) > 0; at--)
            headers[at] = headers[at - 1];
        headers[at] = header;
    }
}

static void
add_words(ckpt_buffer *buffer, const char *text)
{
    for (text += strspn(text, BLANKS); *text;) {
        size_t length = strcspn(text, BLANKS);

        ckpt_buffer_add(buffer, text, length);
        text += length + strspn(text + length, BLANKS);
        if (*text)
            ckpt_buffer_add_text(buffer, " ");
    }
}

static ckpt_status
hash_canonical_request(const ckpt_sigv4_request *request, ckpt_fields *headers, ckpt_buffer *names,
                       char hash[CKPT_SHA256_HEX], ckpt_error **error)
{
    ckpt_field *each = headers->list.items;
    ckpt_buffer text = {.failed = headers->failed};

    sort_headers(each, headers->list.count);
    ckpt_buffer_printf(&text, "%s\n%s\n%s", request->method, request->path, request->query);
    for (size_t i = 0; i < headers->list.count; i++) {
        if (i > 0 && strcmp(each[i].name, each[i - 1].name) == 0) {
            ckpt_buffer_add_text(&text, ",");
        } else {
            ckpt_buffer_printf(&text, "\n%s:", each[i].name);
            ckpt_buffer_printf(names, "%s%s", i ? ";" : "", each[i].name);
        }
        add_words(&text, each[i].value);
    }
    ckpt_buffer_printf(&text, "\n\n%s\n%s", ckpt_buffer_text(names), request->payload_hash);

    ckpt_status status = text.failed || names->failed
                             ? ckpt_no_memory(error)
                             : ckpt_sha256_hex(text.data, text.length, hash, error);
    ckpt_buffer_free(&text);
    return status;
}

/* HMACs each step with the previous result as the key. The last step is the string to sign. */
static ckpt_status
chain_hmacs(const char *secret, const char *const *steps, size_t count, char hex[CKPT_SHA256_HEX],
            ckpt_error **error)
{
    uint8_t key[CKPT_SHA256_BYTES] = {0};
    ckpt_buffer seed = {0};

    ckpt_buffer_printf(&seed, "AWS4%s", secret);
    ckpt_status status = ckpt_buffer_check(&seed, error);
    if (status == CKPT_OK) {
        status = ckpt_hmac_sha256(seed.data, seed.length, steps[0], key, error);
        explicit_bzero(seed.data, seed.length);
    }
    for (size_t i = 1; status == CKPT_OK && i < count; i++)
        status = ckpt_hmac_sha256(key, sizeof key, steps[i], key, error);
    ckpt_hex_encode(key, sizeof key, hex);
    ckpt_buffer_free(&seed);
    return status;
}

ckpt_status
ckpt_sigv4_sign(const ckpt_sigv4_request *request, const ckpt_credentials *credentials,
                ckpt_fields *headers, ckpt_error **error)
{
    char moment[32];
    char day[9];
    char scope[192];
    char hash[CKPT_SHA256_HEX];
    char to_sign[384];
    char signature[CKPT_SHA256_HEX];
    struct tm fields;
    ckpt_buffer names = {0};
    ckpt_buffer authorization = {0};

    gmtime_r(&(time_t){request->time_s}, &fields);
    (void)strftime(moment, sizeof moment, "%Y%m%dT%H%M%SZ", &fields);
    ckpt_text_copy(day, sizeof day, moment);
    (void)snprintf(scope, sizeof scope, "%s/%s/%s/aws4_request", day, request->region,
                   request->service);
    ckpt_fields_add(headers, "x-amz-date", moment);
    ckpt_fields_add(headers, request->token_header ? request->token_header : "x-amz-security-token",
                    credentials->session_token);

    ckpt_status status = hash_canonical_request(request, headers, &names, hash, error);
    if (status != CKPT_OK)
        goto out;
    (void)snprintf(to_sign, sizeof to_sign, "%s\n%s\n%s\n%s", ALGORITHM, moment, scope, hash);

    const char *steps[] = {day, request->region, request->service, "aws4_request", to_sign};
    status =
        chain_hmacs(credentials->secret_access_key, steps, CKPT_COUNT(steps), signature, error);
    if (status != CKPT_OK)
        goto out;

    ckpt_buffer_printf(&authorization, "%s Credential=%s/%s, SignedHeaders=%s, Signature=%s",
                       ALGORITHM, credentials->access_key_id, scope, names.data, signature);
    ckpt_fields_add(headers, "authorization", authorization.data);
    if (authorization.failed || headers->failed)
        status = ckpt_no_memory(error);
out:
    ckpt_buffer_free(&names);
    ckpt_buffer_free(&authorization);
    return status;
}

bool
ckpt_learn_skew(int64_t server_time_ms, int64_t *skew_ms)
{
    int64_t seen_ms = server_time_ms - ckpt_unix_time_us() / 1000;

    if (server_time_ms == 0 || llabs(seen_ms - *skew_ms) < HARMLESS_SKEW_MS)
        return false;
    *skew_ms = seen_ms;
    return true;
}

bool
ckpt_quotes_secret(const char *text, const char *token)
{
    size_t length = token ? strlen(token) : 0;
    size_t piece = ckpt_min(length, SECRET_PIECE_BYTES);

    /* Search for pieces of the token, since the server may have truncated or encoded it. */
    for (size_t at = 0; piece > 0 && at + piece <= length; at += piece) {
        if (memmem(text, strlen(text), token + at, piece))
            return true;
    }
    return strcasestr(text, "Signature=") != NULL;
}
