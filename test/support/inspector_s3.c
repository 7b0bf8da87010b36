/*
 * The inspector for S3, which uses libcurl's own signer. That signer is right only for a URL that
 * is already canonical, so every query here is sorted and escaped, and has a value for each name.
 */
#include "inspector.h"

#include <stdlib.h>
#include <string.h>

#include <curl/curl.h>

enum { REQUEST_TIMEOUT_S = 60 };

const char *
s3_bucket(fixture *f)
{
    const char *start = f->root + strlen("s3://");

    return text(f, "%.*s", (int)strcspn(start, "/"), start);
}

const char *
s3_prefix(fixture *f)
{
    return strchr(f->root + strlen("s3://"), '/') + 1;
}

const char *
s3_setting(const char *variable)
{
    const char *value = getenv(variable);

    assert_non_null(value);
    return value;
}

static char *
take_curl_string(fixture *f, char *string)
{
    assert_non_null(string);
    char *copy = text(f, "%s", string);
    curl_free(string);
    return copy;
}

static const char *
escape(fixture *f, const char *plain)
{
    return take_curl_string(f, curl_easy_escape(NULL, plain, 0));
}

static const char *
unescape(fixture *f, char *escaped)
{
    for (char *plus = escaped; (plus = strchr(plus, '+')) != NULL;)
        *plus = ' ';
    return take_curl_string(f, curl_easy_unescape(NULL, escaped, 0, NULL));
}

static const char *
object_path(fixture *f, const char *key)
{
    char *rest = text(f, "%s/%s", s3_prefix(f), key);
    const char *path = "";

    while (rest != NULL)
        path = text(f, "%s/%s", path, escape(f, strsep(&rest, "/")));
    return path;
}

/* `target` is what follows the bucket in the URL. Anything but a 2xx fails the test. */
static bytes
request(fixture *f, const char *method, const char *target, const bytes *body)
{
    const char *url = text(f, "%s/%s%s", s3_setting("AWS_ENDPOINT_URL"), s3_bucket(f), target);
    struct curl_slist *headers = curl_slist_append(NULL, "x-amz-content-sha256: UNSIGNED-PAYLOAD");
    char *reply = NULL;
    size_t size = 0;
    long status = 0;
    FILE *output = open_memstream(&reply, &size);
    CURL *curl = curl_easy_init();

    /* libcurl would label a body as a form, which moto then takes apart. */
    if (body != NULL)
        assert_non_null(curl_slist_append(headers, "Content-Type: application/octet-stream"));
    assert_true(headers != NULL && output != NULL && curl != NULL);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_AWS_SIGV4, text(f, "aws:amz:%s:s3", s3_setting("AWS_REGION")));
    curl_easy_setopt(curl, CURLOPT_USERNAME, s3_setting("AWS_ACCESS_KEY_ID"));
    curl_easy_setopt(curl, CURLOPT_PASSWORD, s3_setting("AWS_SECRET_ACCESS_KEY"));
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    if (getenv("AWS_CA_BUNDLE") != NULL)
        curl_easy_setopt(curl, CURLOPT_CAINFO, getenv("AWS_CA_BUNDLE"));
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)REQUEST_TIMEOUT_S);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, output);
    if (body != NULL) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body->data);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->size);
    }
    CURLcode result = curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
    assert_int_equal(fclose(output), 0);

    own(f, reply);
    /* rclone cannot list the uploads of a bucket that has never had one. */
    bool has_no_uploads = strcmp(target, "?uploads=") == 0 && strstr(reply, "NoSuchUpload");
    if (result != CURLE_OK || (status / 100 != 2 && !has_no_uploads))
        fail_msg("%s %s: %s, HTTP %ld: %s", method, url, curl_easy_strerror(result), status, reply);
    return (bytes){(uint8_t *)reply, size};
}

static char *
replace_entities(char *xml)
{
    static const char *const entities[][2] = {{"&amp;", "&"},   {"&lt;", "<"},   {"&gt;", ">"},
                                              {"&quot;", "\""}, {"&#34;", "\""}, {"&apos;", "'"},
                                              {"&#39;", "'"}};

    for (char *at = xml; (at = strchr(at, '&')) != NULL; at++) {
        size_t i = 0;
        while (strncmp(at, entities[i][0], strlen(entities[i][0])) != 0)
            assert_true(++i < COUNT(entities));
        const char *rest = at + strlen(entities[i][0]);
        *at = *entities[i][1];
        memmove(at + 1, rest, strlen(rest) + 1);
    }
    return xml;
}

/* The text after the next `tag`, or NULL. */
static char *
next_element(fixture *f, const char **cursor, const char *tag)
{
    const char *start = strstr(*cursor, tag);
    if (start == NULL)
        return NULL;
    *cursor = start + strlen(tag);
    return replace_entities(text(f, "%.*s", (int)strcspn(*cursor, "<"), *cursor));
}

/* Add the keys of one page that lie under the root, and give the page. */
static const char *
list_page(fixture *f, const char *query, key_list *found)
{
    const char *page = (const char *)request(f, "GET", query, NULL).data;
    const char *root = text(f, "%s/", s3_prefix(f));
    const char *cursor = page;
    /* versitygw ignores the request to encode keys, and SeaweedFS claims to when not asked. */
    bool is_encoded = strstr(query, "encoding-type=url") && strstr(page, "<EncodingType>url<");

    for (char *element; (element = next_element(f, &cursor, "<Key>")) != NULL;) {
        const char *key = is_encoded ? unescape(f, element) : element;
        if (strncmp(key, root, strlen(root)) == 0)
            key_list_add(f, found, key + strlen(root));
    }
    return page;
}

static void
list_objects(fixture *f, key_list *found)
{
    const char *query =
        text(f, "encoding-type=url&list-type=2&prefix=%s%%2F", escape(f, s3_prefix(f)));
    const char *page = list_page(f, text(f, "?%s", query), found);

    for (char *token; (token = next_element(f, &page, "<NextContinuationToken>")) != NULL;)
        page = list_page(f, text(f, "?continuation-token=%s&%s", escape(f, token), query), found);
}

static void
list_uploads(fixture *f, key_list *found)
{
    /* MinIO finds nothing under a folder's prefix, so this asks for the whole bucket. */
    assert_lacks(list_page(f, "?uploads=", found), "<IsTruncated>true");
}

static bytes
get_object(fixture *f, const char *key)
{
    return request(f, "GET", object_path(f, key), NULL);
}

static void
put_object(fixture *f, const char *key, bytes content)
{
    request(f, "PUT", object_path(f, key), &content);
}

static void
remove_object(fixture *f, const char *key)
{
    request(f, "DELETE", object_path(f, key), NULL);
}

const inspector s3_inspector = {list_objects, list_uploads, get_object, put_object, remove_object};
