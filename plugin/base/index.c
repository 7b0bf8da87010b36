#include "base/index.h"

#include "base/crc.h"

#include <stdlib.h>
#include <string.h>

/* Finds, on each level, the last node before `key`, and returns the node of `key` if it has one. */
static ckpt_index_node *
descend(ckpt_index *index, const char *key, ckpt_index_node *before[CKPT_INDEX_LEVELS])
{
    ckpt_index_node *node = &index->head;

    for (int level = CKPT_INDEX_LEVELS - 1; level >= 0; level--) {
        while (node->next[level] && strcmp(node->next[level]->key, key) < 0)
            node = node->next[level];
        before[level] = node;
    }
    return node->next[0] && strcmp(node->next[0]->key, key) == 0 ? node->next[0] : NULL;
}

ckpt_index_node *
ckpt_index_seek(ckpt_index *index, const char *key)
{
    ckpt_index_node *before[CKPT_INDEX_LEVELS];

    descend(index, key, before);
    return before[0]->next[0];
}

void *
ckpt_index_get(ckpt_index *index, const char *key)
{
    ckpt_index_node *before[CKPT_INDEX_LEVELS];
    ckpt_index_node *node = descend(index, key, before);

    return node ? node->value : NULL;
}

ckpt_index_node *
ckpt_index_add(ckpt_index *index, const char *key)
{
    ckpt_index_node *before[CKPT_INDEX_LEVELS];
    ckpt_index_node *node = descend(index, key, before);
    size_t size = strlen(key) + 1;

    if (node || !(node = calloc(1, sizeof *node + size)))
        return node;
    node->key = memcpy(node + 1, key, size);

    /* The key's CRC serves as the random number. One node in four rises to each next level. */
    uint32_t random_bits = ckpt_crc(0, key, size);
    for (int level = 0; level < CKPT_INDEX_LEVELS; level++, random_bits >>= 2) {
        node->next[level] = before[level]->next[level];
        before[level]->next[level] = node;
        if (random_bits & 3)
            break;
    }
    return node;
}

ckpt_status
ckpt_index_put_key(ckpt_index *index, const char *key, ckpt_error **error)
{
    ckpt_index_node *node = ckpt_index_add(index, key);

    if (!node)
        return ckpt_no_memory(error);
    node->value = index;
    return CKPT_OK;
}

void *
ckpt_index_remove(ckpt_index *index, const char *key)
{
    ckpt_index_node *before[CKPT_INDEX_LEVELS];
    ckpt_index_node *node = descend(index, key, before);

    if (!node)
        return NULL;
    for (int level = 0; level < CKPT_INDEX_LEVELS && before[level]->next[level] == node; level++)
        before[level]->next[level] = node->next[level];

    void *value = node->value;
    free(node);
    return value;
}

void
ckpt_index_clear(ckpt_index *index, bool free_values)
{
    for (ckpt_index_node *node = index->head.next[0], *next; node; node = next) {
        next = node->next[0];
        free(free_values ? node->value : NULL);
        free(node);
    }
    *index = (ckpt_index){0};
}
