#include "store/url.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum { LONGEST_SEGMENT = 255 };

bool
ckpt_is_dots(const char *segment, size_t length)
{
    return length <= 2 && strspn(segment, ".") >= length;
}

bool
ckpt_is_segment(const char *name)
{
    size_t length = strlen(name);

    return !ckpt_is_dots(name, length) && length <= LONGEST_SEGMENT && !strchr(name, '/') &&
           ckpt_text_is_printable(name);
}

const char *
ckpt_url_place(const char *url)
{
    return url + strcspn(url, ":") + 3;
}

size_t
ckpt_root_length(const char *place)
{
    static const char resource[] = ":accesspoint/";
    size_t length = strcspn(place, "/");

    if (ckpt_starts_with(place, "arn:") && length >= strlen(resource) &&
        ckpt_starts_with(place + length + 1 - strlen(resource), resource))
        length += 1 + strcspn(place + length + 1, "/");
    return length;
}

bool
ckpt_url_same_root(const char *a, const char *b)
{
    size_t length = ckpt_root_length(ckpt_url_place(a));

    return length == ckpt_root_length(ckpt_url_place(b)) &&
           memcmp(ckpt_url_place(a), ckpt_url_place(b), length) == 0;
}

void
ckpt_url_root(const char *url, char root[CKPT_ROOT_SIZE])
{
    const char *place = ckpt_url_place(url);

    ckpt_text_copy(root, ckpt_min(ckpt_root_length(place) + 1, CKPT_ROOT_SIZE), place);
}

const char *
ckpt_url_key(const char *url)
{
    const char *place = ckpt_url_place(url);
    const char *slash = place + ckpt_root_length(place);

    return slash + (*slash == '/');
}

const char *
ckpt_last_segment(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

const char *
ckpt_url_name(const char *url)
{
    return ckpt_last_segment(ckpt_url_key(url));
}

char *
ckpt_url_child(const char *folder, const char *name)
{
    return ckpt_format("%s/%s", folder, name);
}

char *
ckpt_url_parent(const char *url)
{
    const char *place = ckpt_url_place(url);
    const char *slash = strrchr(place + ckpt_root_length(place), '/');

    return slash ? strndup(url, (size_t)(slash - url)) : strdup(url);
}
