/*
 * The input is a URL or a pointer, optionally followed by a line break and a second URL. Accepted
 * URLs must be normalized, and the relative path from the first must lead to the second.
 */
#include "support/fuzz.h"

#include "checkpoint/format/layout.h"

static void
require_final_form(const char *url)
{
    char *again = NULL;
    char *parent = ckpt_url_parent(url);
    int64_t id = ckpt_checkpoint_id(ckpt_url_name(url), "");
    char *by_id = ckpt_checkpoint_url(parent, id);

    /* The root of the file system is the one URL that a host must write with a slash. */
    REQUIRE(ckpt_url_parse(strcmp(url, "file://") == 0 ? "/" : url, &again, NULL) == CKPT_OK);
    REQUIRE(strcmp(again, url) == 0);
    REQUIRE(!*ckpt_url_key(url) ||
            (fuzz_is_plain_path(ckpt_url_key(url)) && ckpt_url_below(url, parent)));
    REQUIRE(id < 0 || strcmp(by_id, url) == 0);
    free(by_id);
    free(parent);
    free(again);
}

static void
require_path_between(const char *folder, const char *url)
{
    char *path = ckpt_url_relative(folder, url);
    char *reached = NULL;

    REQUIRE(ckpt_url_follow(folder, path, &reached, NULL) == CKPT_OK);
    REQUIRE(ckpt_url_equal(reached, url));
    free(reached);
    free(path);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ckpt_buffer text = fuzz_copy(data, size);
    char *second = strchrnul(text.data, '\n');
    char *folder = NULL;
    char *url = NULL;
    ckpt_error *error = NULL;

    if (*second)
        *second++ = '\0';
    if (fuzz_succeeded(ckpt_pointer_parse(text.data, &folder, &error), &error))
        require_final_form(folder);
    if (fuzz_succeeded(ckpt_url_parse(second, &url, &error), &error))
        require_final_form(url);
    if (folder && url && *ckpt_url_key(url))
        require_path_between(folder, url);
    free(folder);
    free(url);
    ckpt_buffer_free(&text);
    return 0;
}
