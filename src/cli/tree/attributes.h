/* Gives restored entries their permission bits and modification times. */
#ifndef CLI_TREE_ATTRIBUTES_H
#define CLI_TREE_ATTRIBUTES_H

#include "cli/tree/format.h"

#include <stdatomic.h>
#include <sys/stat.h>

/* The errno values with which a file system refused modes and times, or 0. Start from all zeros. */
typedef struct attribute_refusals {
    atomic_int modes;
    atomic_int times;
} attribute_refusals;

tree_attributes attributes_of(const struct stat *found);

/* The mode that a restore gives to `file`. Owners are not restored, so a file whose owner or group
 * differs loses its set-ID bit, or it would run with the restorer's rights. */
mode_t attributes_mode(const tree_attributes *attributes, const struct stat *file);

/* Both return 0, or -1 with errno set. A refusal is no failure, and is only noted. */

/* For an open file or folder. */
int attributes_apply(int fd, const tree_attributes *attributes, attribute_refusals *refusals);

/* For a symbolic link, which has a time but no mode. */
int attributes_apply_to_link(int folder_fd, const char *path, const tree_attributes *attributes,
                             attribute_refusals *refusals);

bool attributes_were_refused(const attribute_refusals *refusals);

/* Print one warning if any were. */
void attributes_warn(const attribute_refusals *refusals);

#endif
