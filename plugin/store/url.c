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

void
ckpt_url_root(const char *url, char root[CKPT_ROOT_SIZE])
{
    const char *place = ckpt_url_place(url);

    ckpt_text_copy(root, ckpt_min(strcspn(place, "/") + 1, CKPT_ROOT_SIZE), place);
}

const char *
ckpt_url_key(const char *url)
{
    const char *slash = strchrnul(ckpt_url_place(url), '/');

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
    const char *slash = strrchr(ckpt_url_place(url), '/');

    return slash ? strndup(url, (size_t)(slash - url)) : strdup(url);
}
