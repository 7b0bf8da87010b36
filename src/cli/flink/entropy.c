/* Splits a folder's URL around a segment that may be random. */
#include "cli/flink/entropy.h"

#include <stdio.h>

bool
entropy_guess_at(url_prefix folder, size_t depth, entropy_guess *guess)
{
    for (size_t i = 0; i < depth; i++) {
        if (!prefix_step_up(&folder))
            return false;
    }
    *guess = (entropy_guess){.base = folder, .rest = folder.length};
    return prefix_step_up(&guess->base);
}

char *
entropy_remove(const entropy_guess *guess)
{
    const char *url = guess->base.url;
    char *plain;

    return asprintf(&plain, "%.*s%s", (int)guess->base.length, url, url + guess->rest) < 0 ? NULL
                                                                                           : plain;
}

bool
entropy_is_miss(ckpt_status status)
{
    /* A wrong guess may name a folder that the caller has no permission to read. */
    return status == CKPT_NOT_FOUND || status == CKPT_INVALID || status == CKPT_DENIED;
}
