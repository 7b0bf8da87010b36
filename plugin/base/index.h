/* An ordered map from strings to pointers: a skip list, in byte order. */
#ifndef CKPT_BASE_INDEX_H
#define CKPT_BASE_INDEX_H

#include "base/error.h"

enum { CKPT_INDEX_LEVELS = 12 };

typedef struct ckpt_index_node {
    struct ckpt_index_node *next[CKPT_INDEX_LEVELS]; /* next[0] is the following key. */
    void *value;
    const char *key;
} ckpt_index_node;

/* Starts zeroed. */
typedef struct {
    ckpt_index_node head;
} ckpt_index;

/* The first node whose key is not below `key`, or NULL. */
ckpt_index_node *ckpt_index_seek(ckpt_index *index, const char *key);
void *ckpt_index_get(ckpt_index *index, const char *key);

/* The node of `key`, added with a NULL value if it is new. NULL when out of memory. */
ckpt_index_node *ckpt_index_add(ckpt_index *index, const char *key);

/* For an index used as a set: adds `key` with a non-NULL dummy value, which must not be freed. */
ckpt_status ckpt_index_put_key(ckpt_index *index, const char *key, ckpt_error **error);

/* Returns the value that it had, or NULL. */
void *ckpt_index_remove(ckpt_index *index, const char *key);

/* Empties it, and frees each value if `free_values`. */
void ckpt_index_clear(ckpt_index *index, bool free_values);

#endif
