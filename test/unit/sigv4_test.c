/*
 * The signer against botocore's signatures in sigv4_answers.json. If CKPT_SIGV4_VECTORS names a
 * JSON file of Amazon's test suite, which is not ours to distribute, against that too.
 */
#include "unit.h"

#include "aws/sigv4.h"
#include "base/clock.h"
#include "base/digest.h"
#include "base/json.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static cJSON *
load(const char *path)
{
    static char text[1 << 20];
    FILE *file = fopen(path, "r");
    cJSON *json = NULL;

    assert_non_null(file);
    size_t length = fread(text, 1, sizeof text - 1, file);
    assert_int_equal(fclose(file), 0);
    assert_int_equal(ckpt_json_parse(text, length, &json, NULL), CKPT_OK);
    return json;
}

static void
canonicalize_query(char *text, ckpt_buffer *query)
{
    ckpt_fields fields = {0};

    for (char *pair; (pair = strsep(&text, "&"));) {
        char *name = strsep(&pair, "=");
        assert_true(ckpt_percent_decode(name) && ckpt_percent_decode(pair));
        ckpt_fields_add(&fields, name, pair);
    }
    ckpt_fields_write_query(&fields, query);
    ckpt_fields_clear(&fields);
}

/* A line that starts with a blank continues the header before it. Returns the body. */
static const char *
read_headers(char *text, ckpt_fields *headers)
{
    for (char *fold; (fold = strstr(text, "\n "));)
        *fold = ' ';
    for (char *line; (line = strsep(&text, "\n")) && *line;) {
        const char *name = strsep(&line, ":");
        ckpt_fields_add(headers, name, line);
    }
    return text ? text : "";
}

static void
check_case(const cJSON *vector)
{
    const cJSON *context = cJSON_GetObjectItem(vector, "context");
    const cJSON *keys = cJSON_GetObjectItem(context, "credentials");
    bool signs_token = !cJSON_IsTrue(cJSON_GetObjectItem(context, "omit_session_token"));
    ckpt_credentials credentials = {
        .access_key_id = (char *)ckpt_json_text(keys, "access_key_id"),
        .secret_access_key = (char *)ckpt_json_text(keys, "secret_access_key"),
        .session_token = signs_token ? (char *)ckpt_json_text(keys, "token") : NULL,
    };
    char *rest = (char *)ckpt_json_text(vector, "request");
    const char *method = strsep(&rest, " ");
    char *target = strsep(&rest, "\n");
    ckpt_fields headers = {0};
    ckpt_buffer path = {0};
    ckpt_buffer query = {0};
    char hash[CKPT_SHA256_HEX];
    int64_t time_us;

    target[strlen(target) - strlen(" HTTP/1.1")] = '\0';
    ckpt_percent_encode(&path, strsep(&target, "?"), "/");
    canonicalize_query(target, &query);
    const char *body = read_headers(rest, &headers);
    assert_int_equal(ckpt_sha256_hex(body, strlen(body), hash, NULL), CKPT_OK);
    if (cJSON_IsTrue(cJSON_GetObjectItem(context, "sign_body")))
        ckpt_fields_add(&headers, "x-amz-content-sha256", hash);
    assert_true(ckpt_parse_iso_time(ckpt_json_text(context, "timestamp"), &time_us));

    ckpt_sigv4_request request = {method,
                                  path.data,
                                  ckpt_buffer_text(&query),
                                  hash,
                                  ckpt_json_text(context, "region"),
                                  ckpt_json_text(context, "service"),
                                  time_us / 1000000,
                                  NULL};
    assert_int_equal(ckpt_sigv4_sign(&request, &credentials, &headers, NULL), CKPT_OK);
    const char *authorization = ckpt_fields_get(&headers, "authorization");
    const char *whole = ckpt_json_text(vector, "authorization");
    if (!ckpt_ends_with(authorization, ckpt_json_text(vector, "signature")) ||
        (whole && strcmp(authorization, whole) != 0))
        fail_msg("%s: %s", vector->string, authorization);

    ckpt_fields_clear(&headers);
    ckpt_buffer_free(&path);
    ckpt_buffer_free(&query);
}

static void
check_file(const char *path)
{
    const cJSON *vector;
    int count = 0;

    cJSON *suite = load(path);
    cJSON_ArrayForEach (vector, cJSON_GetObjectItem(suite, "cases")) {
        check_case(vector);
        count++;
    }
    assert_true(count > 0);
    print_message("%d vectors\n", count);
    cJSON_Delete(suite);
}

static void
signatures_equal_botocores(void **state)
{
    (void)state;
    check_file(TEST_SOURCE_DIR "/unit/sigv4_answers.json");
}

static void
signatures_equal_amazons(void **state)
{
    (void)state;
    check_file(getenv("CKPT_SIGV4_VECTORS"));
}

int
main(void)
{
    const struct CMUnitTest ours[] = {cmocka_unit_test(signatures_equal_botocores)};
    const struct CMUnitTest amazons[] = {cmocka_unit_test(signatures_equal_amazons)};
    int failures = cmocka_run_group_tests(ours, NULL, NULL);

    if (getenv("CKPT_SIGV4_VECTORS"))
        failures += cmocka_run_group_tests(amazons, NULL, NULL);
    return failures;
}
