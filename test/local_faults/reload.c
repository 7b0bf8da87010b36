/*
 * Loads, uses and unloads the plugin at $CKPT_PLUGIN 100 times, in a host that starts, uses and
 * cleans up libcurl itself. It is a program of its own because the test runner pins the plugin.
 */
#include <curl/curl.h>
#include <dlfcn.h>
#include <stdlib.h>

#include "support/host.h"
#include "support/inspector.h"
#include "support/isolation.h"
#include "support/process.h"

enum { LOADS = 100 };

static void
load_transfer_and_unload(void)
{
    fixture f = {0};
    ckpt_entry_fn entry = NULL;

    assert_int_equal(curl_global_init(CURL_GLOBAL_DEFAULT), CURLE_OK);
    void *library = dlopen(s3_setting("CKPT_PLUGIN"), RTLD_NOW | RTLD_LOCAL);
    assert_non_null(library);
    *(void **)&entry = dlsym(library, CKPT_ENTRY_NAME);
    ckpt = entry();

    /* The inspector's requests are the host's own use of libcurl. */
    fixture_start(&f, STORE_S3);
    bytes state = small_state(&f, 1);
    write_state(&f, join_location(&f, f.storage, 1), state);
    assert_same_bytes(stored_get(&f, state_key(&f, "job/chk-1/")), state);
    fixture_end(&f);

    assert_int_equal(dlclose(library), 0);
    curl_global_cleanup();
}

static void
reloading_leaves_no_thread_or_descriptor(void **state)
{
    (void)state;
    s3_setting("AWS_ENDPOINT_URL");
    s3_setting("CKPT_TEST_S3_URL");
    size_t descriptors = count_descriptors();

    /* Count threads after a first load, since a sanitizer may start one of its own then. */
    load_transfer_and_unload();
    size_t threads = count_threads();

    for (int i = 1; i < LOADS; i++)
        load_transfer_and_unload();
    assert_int_equal(count_descriptors(), descriptors);
    assert_eventually(count_threads() <= threads);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(reloading_leaves_no_thread_or_descriptor)};

    isolate_from_aws(1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
