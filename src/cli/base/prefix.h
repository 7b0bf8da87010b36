/* Walks up the folders of a URL without copying it. */
#ifndef CLI_BASE_PREFIX_H
#define CLI_BASE_PREFIX_H

#include <stdbool.h>
#include <stddef.h>

/* The folder that the first `length` bytes of a borrowed URL name. */
typedef struct url_prefix {
    const char *url;
    size_t length;
} url_prefix;

/* The folder's last segment, which has *length bytes and may not end in a NUL. */
const char *prefix_last_name(url_prefix folder, size_t *length);

/* Drop the last segment, even if it is the bucket. False if there is none left. */
bool prefix_step_up(url_prefix *folder);

/* As prefix_step_up(), but false instead of dropping the bucket. */
bool prefix_step_up_in_store(url_prefix *folder);

/* How many bytes of url_path() belong to the folder. */
size_t prefix_path_length(url_prefix folder);

/* Whether both name one folder, however their schemes are spelt. */
bool prefix_equals(url_prefix a, url_prefix b);

#endif
