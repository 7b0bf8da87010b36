/* The SHA-256 that a checkpoint recorded for each of its stamped files. */
#ifndef CLI_TREE_STAMPS_H
#define CLI_TREE_STAMPS_H

#include "cli/tree/format.h"

/* Start from all zeros. */
typedef struct stamp_table {
    void *root;
} stamp_table;

/* `entry` must have a stamp. False without memory. */
bool stamps_add(stamp_table *table, const tree_entry *entry);

/* The digest, which the table owns, or NULL. */
const unsigned char *stamps_find(const stamp_table *table, const void *stamp);

/* Leaves it empty. */
void stamps_clear(stamp_table *table);

#endif
