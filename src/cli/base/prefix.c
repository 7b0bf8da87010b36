/* Steps through a URL's folders by shortening a length. */
#include "cli/base/prefix.h"

#include "cli/base/url.h"

#include <string.h>

static size_t
path_start(url_prefix folder)
{
    return (size_t)(url_path(folder.url) - folder.url);
}

const char *
prefix_last_name(url_prefix folder, size_t *length)
{
    size_t start = folder.length;

    while (start > path_start(folder) && folder.url[start - 1] != '/')
        start--;
    *length = folder.length - start;
    return folder.url + start;
}

bool
prefix_step_up(url_prefix *folder)
{
    size_t length;

    if (folder->length <= path_start(*folder))
        return false;
    prefix_last_name(*folder, &length);
    folder->length -= length + (length < folder->length);
    return true;
}

bool
prefix_step_up_in_store(url_prefix *folder)
{
    url_prefix above = *folder;

    if (!prefix_step_up(&above) || prefix_path_length(above) < url_bucket_length(above.url))
        return false;
    *folder = above;
    return true;
}

size_t
prefix_path_length(url_prefix folder)
{
    return folder.length > path_start(folder) ? folder.length - path_start(folder) : 0;
}

bool
prefix_equals(url_prefix a, url_prefix b)
{
    return url_same_kind(a.url, b.url) && prefix_path_length(a) == prefix_path_length(b) &&
           memcmp(url_path(a.url), url_path(b.url), prefix_path_length(a)) == 0;
}
