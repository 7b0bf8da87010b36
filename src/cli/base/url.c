/* Splits URLs into a kind of store and a path, to compare them. */
#include "cli/base/url.h"

#include <string.h>
#include <strings.h>

typedef struct store_kind {
    const char *name;
    size_t length;
} store_kind;

static size_t
scheme_length(const char *url)
{
    size_t length = strcspn(url, ":/");

    return url[length] == ':' ? length : 0;
}

static store_kind
kind_of(const char *url)
{
    size_t length = scheme_length(url);

    if (length == 0)
        return (store_kind){"file", strlen("file")};
    if (strncasecmp(url, "s3a:", 4) == 0 || strncasecmp(url, "s3p:", 4) == 0)
        length--;
    return (store_kind){url, length};
}

static int
compare_kinds(const char *a, const char *b)
{
    store_kind first = kind_of(a);
    store_kind second = kind_of(b);

    if (first.length != second.length)
        return first.length < second.length ? -1 : 1;
    return strncasecmp(first.name, second.name, first.length);
}

const char *
url_path(const char *url)
{
    size_t length = scheme_length(url);
    const char *rest = length > 0 ? url + length + 1 : url;

    return rest + strspn(rest, "/");
}

size_t
url_bucket_length(const char *url)
{
    const char *path = url_path(url);
    const char *resource = strstr(path, ":accesspoint/");
    size_t length = strcspn(path, "/");

    if (url_is_local(url))
        return 0;
    if (strncmp(path, "arn:", strlen("arn:")) == 0 && resource != NULL && resource < path + length)
        length += 1 + strcspn(path + length + 1, "/");
    return length;
}

bool
url_is_local(const char *url)
{
    return url_same_kind(url, "file:");
}

bool
url_same_kind(const char *a, const char *b)
{
    return compare_kinds(a, b) == 0;
}

int
url_compare(const char *a, const char *b)
{
    int order = compare_kinds(a, b);

    return order != 0 ? order : strcmp(url_path(a), url_path(b));
}

const char *
url_below(const char *url, const char *folder)
{
    const char *place = url_path(url);
    size_t length = strlen(url_path(folder));

    if (!url_same_kind(url, folder) || strncmp(place, url_path(folder), length) != 0)
        return NULL;
    if (length == 0)
        return place;
    return place[length] == '/' ? place + length + 1 : NULL;
}

char *
url_cut_name(char *url)
{
    char *slash = strrchr(url, '/');

    *(slash != NULL ? slash : url) = '\0';
    return url;
}
