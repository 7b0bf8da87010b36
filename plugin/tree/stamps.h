/* The SHA-256 that a checkpoint recorded for each of its stamped files. */
#ifndef CKPT_TREE_STAMPS_H
#define CKPT_TREE_STAMPS_H

#include "tree/format.h"

/* Start from all zeros. */
typedef struct {
    void *root;
} ckpt_stamp_table;

/* `entry` must have a stamp. False without memory. */
bool ckpt_stamps_add(ckpt_stamp_table *table, const ckpt_tree_entry *entry);

/* The digest, which the table owns, or NULL. */
const unsigned char *ckpt_stamps_find(const ckpt_stamp_table *table, const void *stamp);

/* Leaves it empty. */
void ckpt_stamps_clear(ckpt_stamp_table *table);

#endif
