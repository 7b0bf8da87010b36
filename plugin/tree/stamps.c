/* Keeps digests in a search tree, by stamp. */
#include "tree/stamps.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

typedef struct stamped_file {
    unsigned char stamp[TREE_STAMP_SIZE]; /* First, so that a bare stamp serves as a key. */
    unsigned char digest[TREE_DIGEST_SIZE];
} stamped_file;

static int
compare_stamps(const void *left, const void *right)
{
    return memcmp(left, right, TREE_STAMP_SIZE);
}

bool
ckpt_stamps_add(ckpt_stamp_table *table, const ckpt_tree_entry *entry)
{
    stamped_file *file = malloc(sizeof *file);
    stamped_file **found;

    if (file == NULL)
        return false;
    memcpy(file->stamp, entry->stamp, TREE_STAMP_SIZE);
    memcpy(file->digest, entry->digest, TREE_DIGEST_SIZE);
    found = (stamped_file **)tsearch(file, &table->root, compare_stamps);
    if (found == NULL || *found != file)
        free(file);
    return found != NULL;
}

const unsigned char *
ckpt_stamps_find(const ckpt_stamp_table *table, const void *stamp)
{
    stamped_file **found = (stamped_file **)tfind(stamp, &table->root, compare_stamps);

    return found != NULL ? (*found)->digest : NULL;
}

void
ckpt_stamps_clear(ckpt_stamp_table *table)
{
    tdestroy(table->root, free);
    table->root = NULL;
}
