#include "store/scheme.h"

#include "base/buffer.h"
#include "base/text.h"
#include "common/slip.h"
#include "store/store.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_KEY = 1024 };

#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

/* Stores interpret unusual keys differently, so reject those before anything is written. */
static ckpt_status
parse_bucket_url(const ckpt_backend *backend, const char *scheme, const char *place,
                 ckpt_buffer *url, ckpt_error **error)
{
    size_t root_length = ckpt_root_length(place);
    char root[CKPT_ROOT_SIZE];
    size_t length = strlen(place);

    while (length > root_length && place[length - 1] == '/')
        length--;
    if (strchr(place, '@') && strcspn(place, ":@") < root_length &&
        !ckpt_starts_with(place, "arn:"))
        return ckpt_fail(error, CKPT_INVALID,
                         "a URL cannot hold credentials; give them as options or variables");
    if (root_length >= CKPT_ROOT_SIZE)
        return ckpt_fail(error, CKPT_INVALID, "the URL's bucket is over %d bytes long",
                         CKPT_ROOT_SIZE - 1);
    ckpt_text_copy(root, root_length + 1, place);
    if (strchr(root, ':') && backend->check_qualified_name) {
        ckpt_status status = backend->check_qualified_name(root, error);
        if (status != CKPT_OK)
            return status;
    } else if (ckpt_is_dots(root, root_length) || root[strspn(root, LETTERS_AND_DIGITS "._-")]) {
        return ckpt_fail(error, CKPT_INVALID,
                         "'%s://%s' does not name a bucket; write %s://bucket/folder, and give a "
                         "server's address as the endpoint",
                         scheme, place, scheme);
    }
    if (length - root_length > LONGEST_KEY + 1)
        return ckpt_fail(error, CKPT_INVALID, "the URL's key is over %d bytes long", LONGEST_KEY);
    if (!ckpt_text_is_printable(place))
        return ckpt_fail(error, CKPT_INVALID, "'%s://%s' has a control code or is not UTF-8",
                         scheme, place);
    for (size_t at = root_length + 1; at < length; at += strcspn(place + at, "/") + 1) {
        if (ckpt_is_dots(place + at, strcspn(place + at, "/")))
            return ckpt_fail(error, CKPT_INVALID, "'%s://%s' has an empty, '.' or '..' segment",
                             scheme, place);
    }
    ckpt_buffer_printf(url, "%s://%.*s", scheme, (int)length, place);
    return CKPT_OK;
}

/* Use realpath(): "." depends on the working directory, and ".." on symbolic links. */
static ckpt_status
resolve_folder(ckpt_buffer *path, const char *last, ckpt_error **error)
{
    char resolved[PATH_MAX];

    ckpt_buffer_add_text(path, last);
    if (path->failed)
        return ckpt_no_memory(error);
    if (!realpath(path->data, resolved))
        return ckpt_fail_errno(error, errno, "finding the folder %s", path->data);
    ckpt_buffer_reset(path);
    ckpt_buffer_add_text(path, resolved[1] ? resolved : "");
    return CKPT_OK;
}

static ckpt_status
parse_path(const char *text, ckpt_buffer *url, ckpt_error **error)
{
    ckpt_buffer path = {0};
    ckpt_status status = *text == '/' ? CKPT_OK : resolve_folder(&path, ".", error);

    while (status == CKPT_OK && *text) {
        size_t length = strcspn(text, "/");

        if (!ckpt_is_dots(text, length))
            ckpt_buffer_printf(&path, "/%.*s", (int)length, text);
        else if (length == 2)
            status = resolve_folder(&path, "/..", error);
        text += length + (text[length] == '/');
    }
    if (status == CKPT_OK && path.length >= PATH_MAX)
        status = ckpt_fail(error, CKPT_INVALID, "the path is over %d bytes long", PATH_MAX - 1);
    ckpt_buffer_printf(url, "file://%s", ckpt_buffer_text(&path));
    url->failed |= path.failed;
    ckpt_buffer_free(&path);
    return status;
}

static ckpt_status
parse(const char *text, ckpt_buffer *url, ckpt_error **error)
{
    size_t length = strspn(text, LETTERS_AND_DIGITS "+.-");
    const char *rest = text + length;
    const char *scheme = NULL;
    const ckpt_backend *backend = *rest == ':' ? ckpt_backend_find(text, length, &scheme) : NULL;
    ckpt_slip slip;

    if (*text == '\0')
        return ckpt_fail(error, CKPT_INVALID, "the URL is empty");
    if (strnlen(text, CKPT_LONGEST_URL + 1) > CKPT_LONGEST_URL)
        return ckpt_fail(error, CKPT_INVALID, "the URL is over %d bytes long", CKPT_LONGEST_URL);
    if (!(backend && ckpt_starts_with(rest, backend->has_buckets ? "://" : ":/")) &&
        ckpt_slip_find(text, &slip)) {
        ckpt_text_make_printable(slip.text);
        return ckpt_fail(error, CKPT_INVALID, "the URL %s", slip.text);
    }
    if (backend && backend->has_buckets) {
        if (!ckpt_starts_with(rest, "://"))
            return ckpt_fail(error, CKPT_INVALID, "the URL must start with %s://", scheme);
        return parse_bucket_url(backend, scheme, rest + 3, url, error);
    }
    /* Flink prints file:/path. */
    if (backend) {
        if (rest[1] != '/' || (rest[2] == '/' && rest[3] != '/'))
            return ckpt_fail(error, CKPT_INVALID, "a file URL is file:///absolute/path");
        return parse_path(rest + 1, url, error);
    }
    if (ckpt_starts_with(rest, ":/") || (strstr(text, "://") && !strchr("./", *text)))
        return ckpt_fail(error, CKPT_INVALID,
                         "unknown scheme '%.*s'; use s3://, file://, mem:// or a plain path",
                         (int)strcspn(text, ":"), text);
    return parse_path(text, url, error);
}

ckpt_status
ckpt_url_parse(const char *text, char **url, ckpt_error **error)
{
    ckpt_buffer parsed = {0};
    ckpt_status status = parse(text, &parsed, error);

    if (status == CKPT_OK)
        status = ckpt_buffer_check(&parsed, error);
    if (status != CKPT_OK)
        ckpt_buffer_free(&parsed);
    *url = parsed.data;
    return status;
}

bool
ckpt_url_same_backend(const char *a, const char *b)
{
    return ckpt_backend_of(a) == ckpt_backend_of(b);
}

bool
ckpt_url_equal(const char *a, const char *b)
{
    return ckpt_url_same_backend(a, b) && strcmp(ckpt_url_place(a), ckpt_url_place(b)) == 0;
}

static const char *
after_folder(const char *place, const char *folder, size_t length)
{
    return strncmp(place, folder, length) == 0 && place[length] == '/' ? place + length + 1 : NULL;
}

const char *
ckpt_url_below(const char *url, const char *folder)
{
    const char *place = ckpt_url_place(folder);

    return ckpt_url_same_backend(url, folder)
               ? after_folder(ckpt_url_place(url), place, strlen(place))
               : NULL;
}

/* Shortens the first `length` bytes of `place` by a segment. False at the root. */
static bool
step_up(const char *place, size_t *length)
{
    const char *slash = memrchr(place, '/', *length);

    if (!slash || slash < place + ckpt_root_length(place))
        return false;
    *length = (size_t)(slash - place);
    return true;
}

char *
ckpt_url_relative(const char *folder, const char *url)
{
    const char *place = ckpt_url_place(folder);
    size_t length = strlen(place);
    ckpt_buffer path = {0};
    const char *rest = NULL;

    if (ckpt_url_same_backend(url, folder)) {
        while (!(rest = after_folder(ckpt_url_place(url), place, length)) &&
               step_up(place, &length))
            ckpt_buffer_add_text(&path, "../");
    }
    if (!rest)
        ckpt_buffer_reset(&path);
    ckpt_buffer_add_text(&path, rest ? rest : url);
    if (path.failed)
        ckpt_buffer_free(&path);
    return path.data;
}

ckpt_status
ckpt_url_follow(const char *folder, const char *path, char **url, ckpt_error **error)
{
    const char *place = ckpt_url_place(folder);
    size_t length = strlen(place);

    *url = NULL;
    if (strstr(path, "://"))
        return ckpt_url_parse(path, url, error);
    for (; ckpt_starts_with(path, "../"); path += 3) {
        if (!step_up(place, &length))
            return ckpt_fail(error, CKPT_INVALID, "the path to %s leads out of the store", path);
    }

    char *joined = ckpt_format("%.*s/%s", (int)(place + length - folder), folder, path);
    ckpt_status status = joined ? ckpt_url_parse(joined, url, error) : ckpt_no_memory(error);
    free(joined);
    return status;
}
