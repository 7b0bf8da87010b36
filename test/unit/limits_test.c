/* The limits in docs/limits.md that need no server: each is tested at the limit and one past it. */
#include "unit.h"

#include "base/json.h"
#include "checkpoint/save/location.h"
#include "store/folder.h"
#include "store/s3/document.h"
#include "store/scheme.h"

#include <stdlib.h>
#include <string.h>

static ckpt_error *error;
static ckpt_buffer input;

/* Sets `input` to `head`, `count` copies of `middle`, and `tail`. */
static const char *
repeat(const char *head, const char *middle, size_t count, const char *tail)
{
    ckpt_buffer_reset(&input);
    ckpt_buffer_add_text(&input, head);
    while (count-- > 0)
        ckpt_buffer_add_text(&input, middle);
    ckpt_buffer_add_text(&input, tail);
    return input.data;
}

static void
assert_refused(ckpt_status status, ckpt_status expected, const char *words)
{
    assert_int_equal(status, expected);
    if (!strstr(error->message, words))
        fail_msg("\"%s\" lacks \"%s\"", error->message, words);
    ckpt_error_clear(&error);
}

#define assert_limit(attempt, limit, status, words)                                                \
    do {                                                                                           \
        assert_int_equal(attempt(limit), CKPT_OK);                                                 \
        assert_refused(attempt((limit) + 1), status, words);                                       \
    } while (0)

static ckpt_status
parse_json(void)
{
    cJSON *json;
    ckpt_status status = ckpt_json_parse(input.data, input.length, &json, &error);

    cJSON_Delete(json);
    return status;
}

static ckpt_status
json_of_levels(size_t levels)
{
    repeat("", "{\"[\\\"\":", levels, "0");
    while (levels-- > 0)
        ckpt_buffer_add_text(&input, "}");
    return parse_json();
}

static ckpt_status
json_of_members(size_t members)
{
    repeat("{\"a,\":[0", ",0", members - 2, "]}");
    return parse_json();
}

static void
json_is_limited(void **state)
{
    (void)state;
    assert_limit(json_of_levels, 32, CKPT_TOO_LARGE, "32 levels");
    assert_limit(json_of_members, 100000, CKPT_TOO_LARGE, "100000 members");
}

static void *
parse_deep_json(void *status)
{
    *(ckpt_status *)status = json_of_levels(CJSON_NESTING_LIMIT);
    return NULL;
}

static void
deep_json_does_not_overflow_a_small_stack(void **state)
{
    pthread_attr_t attributes;
    pthread_t thread;
    ckpt_status status = CKPT_OK;

    (void)state;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, ckpt_max(32 * CKPT_KIB, (size_t)PTHREAD_STACK_MIN));
    assert_int_equal(pthread_create(&thread, &attributes, parse_deep_json, &status), 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
    assert_refused(status, CKPT_TOO_LARGE, "32 levels");
}

static ckpt_status
xml_with_path_of(size_t length)
{
    ckpt_s3_document document = {0};

    repeat("<a><b><", "c", length - strlen("/a/b/"), "/></b></a>");
    ckpt_status status = ckpt_s3_document_parse(input.data, input.length, &document, &error);
    ckpt_s3_document_clear(&document);
    return status;
}

static void
xml_is_limited(void **state)
{
    (void)state;
    assert_limit(xml_with_path_of, 255, CKPT_DAMAGED, "255 bytes");
}

static ckpt_status
parse_url(const char *text)
{
    char *url;
    ckpt_status status = ckpt_url_parse(text, &url, &error);

    free(url);
    return status;
}

#define url_of(length) parse_url(repeat("s3://b", "/", (length)-6, ""))
#define bucket_of(length) parse_url(repeat("s3://", "b", length, "/k"))
#define key_of(length) parse_url(repeat("s3://b/", "k", length, ""))
#define path_of(length) parse_url(repeat("file:///", "p", (length)-1, ""))

static void
urls_are_limited(void **state)
{
    (void)state;
    assert_limit(url_of, 8192, CKPT_INVALID, "8192 bytes");
    assert_limit(bucket_of, 255, CKPT_INVALID, "255 bytes");
    assert_limit(key_of, 1024, CKPT_INVALID, "1024 bytes");
    assert_limit(path_of, 4095, CKPT_INVALID, "4095 bytes");
}

static ckpt_status
option_of(size_t length)
{
    const char *pairs[] = {"session_token", repeat("", "t", length, ""), NULL};
    ckpt_options options;
    ckpt_status status = ckpt_options_parse(NULL, pairs, &options, &error);

    ckpt_options_clear(&options);
    return status;
}

static void
option_values_are_limited(void **state)
{
    (void)state;
    assert_limit(option_of, 16384, CKPT_INVALID, "session_token is over 16384 bytes");
}

static ckpt_status
reference_of(size_t size)
{
    static const char head[] = "\x05\x5f\x3f\x18mem://store/savepoint";
    ckpt_storage storage = {.references = 1};
    ckpt_location *location = NULL;

    repeat(head, "/", size - strlen(head), "");
    ckpt_status status =
        ckpt_location_from_reference(&storage, 1, input.data, size, &location, &error);
    ckpt_location_release(location);
    return status;
}

static void
references_are_limited(void **state)
{
    (void)state;
    assert_limit(reference_of, 8196, CKPT_TOO_LARGE, "8196 bytes");
}

/* Its state is zeros, which take no memory until they are copied. */
static ckpt_status
handle_of(size_t size)
{
    ckpt_buffer bytes = {calloc(size + 1, 1), size - 4, size + 1, false};
    ckpt_handle *handle = NULL;

    assert_non_null(bytes.data);
    ckpt_text_copy(bytes.data, size, "CKH\1");
    ckpt_buffer_add_crc(&bytes);
    ckpt_status status = ckpt_handle_decode(bytes.data, size, &handle, &error);
    ckpt_handle_release(handle);
    ckpt_buffer_free(&bytes);
    return status;
}

static void
handles_are_limited(void **state)
{
    (void)state;
    assert_limit(handle_of, CKPT_GIB + 9, CKPT_TOO_LARGE, "1 GiB and 9 bytes");
}

/* Each range counts as 1 MiB: 128 bytes, the name and the path. */
static ckpt_status
manifest_of_ranges(size_t count)
{
    ckpt_manifest manifest = {0};

    repeat("{\"format\":\"1\",\"token\":\"t\",\"id\":\"1\","
           "\"metadata\":{\"sha256\":\"\",\"crcs\":\"\",\"size\":\"0\"},\"objects\":[\n"
           "{\"name\":\"n\",\"scope\":\"shared\",\"home\":\"0\",\"path\":\"",
           "p", CKPT_MIB - 129, "\",\"ranges\":[");
    for (size_t i = 0; i < count; i++)
        ckpt_buffer_printf(&input, "\"%zu 0 \"%s", i, i + 1 < count ? "," : "]}\n]");
    ckpt_buffer_printf(&input, ",\"crc32c\":\"%08x\"}\n", ckpt_crc(0, input.data, input.length));

    ckpt_status status = ckpt_manifest_parse(input.data, input.length, &manifest, &error);
    ckpt_manifest_clear(&manifest);
    return status;
}

static void
the_handles_of_a_manifest_are_limited(void **state)
{
    (void)state;
    assert_limit(manifest_of_ranges, 512, CKPT_TOO_LARGE, "512 MiB");
}

/* A fake paged listing: page N leads to N + 1, and the last to `loop_to` if that is set. */
static struct script {
    size_t pages;
    size_t loop_to;
    size_t name_length; /* Of each page's one entry; 0 for empty pages. */
    size_t served;
} script;

void serve_page(ckpt_store *store, ckpt_op *op) __asm__("__wrap_ckpt_store_submit");

void
serve_page(ckpt_store *store, ckpt_op *op)
{
    size_t page = op->cursor ? strtoul(op->cursor, NULL, 10) : 1;

    (void)store;
    if (script.name_length > 0)
        ckpt_listing_add(&op->listing, input.data, script.name_length);
    if (page < script.pages || script.loop_to)
        op->next_cursor = ckpt_format("%zu", page < script.pages ? page + 1 : script.loop_to);
    script.served++;
    ckpt_op_complete(op);
}

static ckpt_status
list(struct script pages)
{
    ckpt_listing listing = {0};

    script = pages;
    repeat("", "n", script.name_length, "");
    ckpt_status status =
        ckpt_folder_list(NULL, "s3://b/f", CKPT_LIST_TREE, &listing, &(ckpt_deadline){0}, &error);
    ckpt_listing_clear(&listing);
    return status;
}

#define listing_of_mib(count) list((struct script){count, .name_length = CKPT_MIB - 64})
#define empty_pages(count) list((struct script){.pages = (count) + 1})

static void
listings_are_limited(void **state)
{
    (void)state;
    assert_limit(listing_of_mib, 1024, CKPT_TOO_LARGE, "1 GiB");
    assert_limit(empty_pages, 10000, CKPT_TOO_LARGE, "10000 empty pages");
}

static void
a_listing_that_goes_in_circles_ends_within_three_rounds(void **state)
{
    (void)state;
    for (size_t pages = 1; pages < 20; pages++) {
        for (size_t loop_to = 1; loop_to <= pages; loop_to++) {
            assert_refused(list((struct script){pages, loop_to, .name_length = 1}), CKPT_REJECTED,
                           "does not advance");
            assert_in_range(script.served, pages, 3 * pages);
        }
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(json_is_limited),
        cmocka_unit_test(deep_json_does_not_overflow_a_small_stack),
        cmocka_unit_test(xml_is_limited),
        cmocka_unit_test(urls_are_limited),
        cmocka_unit_test(option_values_are_limited),
        cmocka_unit_test(references_are_limited),
        cmocka_unit_test(handles_are_limited),
        cmocka_unit_test(the_handles_of_a_manifest_are_limited),
        cmocka_unit_test(listings_are_limited),
        cmocka_unit_test(a_listing_that_goes_in_circles_ends_within_three_rounds),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
