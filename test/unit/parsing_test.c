/* URLs, quantities, times and S3's replies. */
#include "unit.h"

#include "base/clock.h"
#include "base/text.h"
#include "common/quantity.h"
#include "store/s3/document.h"
#include "store/scheme.h"

#include <stdlib.h>
#include <string.h>

static void
urls_are_brought_into_one_form(void **state)
{
    static const char *const cases[][2] = {
        {"S3://b/job//", "s3://b/job"},
        {"s3p://b", "s3p://b"},
        {"s3://b/50%25 +", "s3://b/50%25 +"},
        {"file:/a//b/./c/", "file:///a/b/c"},
        {"/usr/../a", "file:///a"},
        {"/", "file://"},
        {"s3://", NULL},
        {"s3:/b", NULL},
        {"s3://b/a//c", NULL},
        {"s3://b/../c", NULL},
        {"s3://host:9000/b", NULL},
        {"s3://b/\xff", NULL},
        {"http://b/c", NULL},
        {"file://host/a", NULL},
    };

    (void)state;
    for (size_t i = 0; i < CKPT_COUNT(cases); i++) {
        char *url;
        assert_int_equal(ckpt_url_parse(cases[i][0], &url, NULL),
                         cases[i][1] ? CKPT_OK : CKPT_INVALID);
        if (cases[i][1])
            assert_string_equal(url, cases[i][1]);
        free(url);
    }
}

static void
a_relative_path_leads_back_to_its_url(void **state)
{
    static const char *const cases[][3] = {
        {"s3://b/jobs/new/chk-1", "s3a://b/jobs/old/shared/x", "../../old/shared/x"},
        {"s3://b/job/chk-1", "s3://b/job1/shared/x", "../../job1/shared/x"},
        {"s3://b/job/chk-1", "s3://bb/job/shared/x", "s3://bb/job/shared/x"},
        {"file:///a/chk-1", "file:///b/shared/x", "../../b/shared/x"},
    };
    char *url;

    (void)state;
    for (size_t i = 0; i < CKPT_COUNT(cases); i++) {
        char *path = ckpt_url_relative(cases[i][0], cases[i][1]);
        assert_string_equal(path, cases[i][2]);
        assert_int_equal(ckpt_url_follow(cases[i][0], path, &url, NULL), CKPT_OK);
        assert_true(ckpt_url_equal(url, cases[i][1]));
        free(url);
        free(path);
    }
    assert_int_equal(ckpt_url_follow("s3://b/job", "../../x", &url, NULL), CKPT_INVALID);
}

static void
quantities_are_read_as_people_type_them(void **state)
{
    static const char *const eight_mib[] = {"8MiB", "8 mb", " 8M ", "8388608", "8192k"};
    static const char *const not_sizes[] = {"",       "MiB",     "-1",       "1.5",
                                            "8,5MiB", "8 MiB x", "99999999T"};
    uint64_t value;

    (void)state;
    for (size_t i = 0; i < CKPT_COUNT(eight_mib); i++)
        assert_true(ckpt_parse_size(eight_mib[i], &value) && value == 8 * CKPT_MIB);
    for (size_t i = 0; i < CKPT_COUNT(not_sizes); i++)
        assert_false(ckpt_parse_size(not_sizes[i], &value));
    assert_true(ckpt_parse_size("1.5G", &value) && value == 1536 * CKPT_MIB);
    assert_true(ckpt_parse_duration_ms("2 Minutes", &value) && value == 120000);
    assert_true(ckpt_parse_duration_ms("0.25s", &value) && value == 250);
    assert_false(ckpt_parse_duration_ms("30", &value));
}

static void
a_duration_may_have_several_units(void **state)
{
    static const char *const ninety_minutes[] = {"1h30m", "1H30M", "1.5 hrs", " 1 hour, 30 min ",
                                                 "0w 0d 1h 29m 59s 1000ms"};
    static const char *const not_durations[] = {
        "1h30", "30m1h", "1h1h", "1h,", "1,5h", "1h-30m", "1mo", "1y", "30500568904w 7d"};
    uint64_t value;

    (void)state;
    for (size_t i = 0; i < CKPT_COUNT(ninety_minutes); i++) {
        assert_true(ckpt_parse_duration_ms(ninety_minutes[i], &value) && value == 5400000);
        assert_true(ckpt_parse_age_ms(ninety_minutes[i], &value) && value == 5400000);
    }
    for (size_t i = 0; i < CKPT_COUNT(not_durations); i++)
        assert_false(ckpt_parse_duration_ms(not_durations[i], &value));
    assert_true(ckpt_parse_age_ms("2 weeks", &value) && value == 14 * 86400000ULL);
    assert_true(ckpt_parse_duration_ms("1M", &value) && value == 60000);
    assert_false(ckpt_parse_age_ms("1M", &value));
}

static void
times_keep_their_fraction_and_zone(void **state)
{
    int64_t time_us;

    (void)state;
    assert_true(ckpt_parse_iso_time("1970-01-02T00:00:00.25Z", &time_us));
    assert_int_equal(time_us, 86400250000);
    assert_true(ckpt_parse_iso_time("1970-01-01T02:00:01+02:00", &time_us));
    assert_int_equal(time_us, 1000000);
    assert_false(ckpt_parse_iso_time("yesterday", &time_us));
}

static ckpt_status
parse(const char *xml, ckpt_s3_document *document)
{
    ckpt_s3_document_clear(document);
    return ckpt_s3_document_parse(xml, strlen(xml), document, NULL);
}

#define PAGE(rest)                                                                                 \
    "<ListBucketResult><Contents><Key>a+b%2B</Key><Size>7</Size></Contents>" rest                  \
    "</ListBucketResult>"

static void
keys_are_decoded_only_if_the_reply_says_so(void **state)
{
    ckpt_s3_document document = {0};

    (void)state;
    assert_int_equal(parse(PAGE("<EncodingType>url</EncodingType>"), &document), CKPT_OK);
    assert_string_equal(document.listing.entries.items[0].name, "a b+");
    assert_int_equal(parse(PAGE(""), &document), CKPT_OK);
    assert_string_equal(document.listing.entries.items[0].name, "a+b%2B");
    assert_int_equal(document.listing.entries.items[0].size, 7);
    ckpt_s3_document_clear(&document);
}

static void
a_reply_that_is_not_whole_is_refused(void **state)
{
    ckpt_s3_document document = {0};

    (void)state;
    assert_int_equal(parse(PAGE("<IsTruncated>true</IsTruncated>"), &document), CKPT_DAMAGED);
    assert_int_equal(parse("<CopyObjectResult><ETag>x</ETag>", &document), CKPT_DAMAGED);
    assert_int_equal(parse("  \n", &document), CKPT_DAMAGED);
    assert_int_equal(parse("<!DOCTYPE a [<!ENTITY b 'c'>]><a>&b;</a>", &document), CKPT_DAMAGED);
    ckpt_s3_document_clear(&document);
}

static void
a_batch_delete_names_its_first_real_failure(void **state)
{
    ckpt_s3_document document = {0};

    (void)state;
    assert_int_equal(parse(" \n<?xml version='1.0'?><DeleteResult>"
                           "<Error><Key>a</Key><Code>NoSuchKey</Code></Error>"
                           "<Error><Key>b</Key><Code>AccessDenied</Code></Error>"
                           "<Error><Key>c</Key><Code>NoSuchKey</Code></Error></DeleteResult>",
                           &document),
                     CKPT_OK);
    assert_string_equal(document.code, "AccessDenied");
    assert_string_equal(document.failed_key, "b");
    ckpt_s3_document_clear(&document);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(urls_are_brought_into_one_form),
        cmocka_unit_test(a_relative_path_leads_back_to_its_url),
        cmocka_unit_test(quantities_are_read_as_people_type_them),
        cmocka_unit_test(a_duration_may_have_several_units),
        cmocka_unit_test(times_keep_their_fraction_and_zone),
        cmocka_unit_test(keys_are_decoded_only_if_the_reply_says_so),
        cmocka_unit_test(a_reply_that_is_not_whole_is_refused),
        cmocka_unit_test(a_batch_delete_names_its_first_real_failure),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
