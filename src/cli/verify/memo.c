/* Keeps objects by URL, and pieces by key, in two search trees. */
#include "cli/verify/memo.h"

#include "cli/base/url.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

static int
compare_urls(const void *left, const void *right)
{
    return url_compare(((const object_lookup *)left)->url, ((const object_lookup *)right)->url);
}

/* A piece_outcome starts with its key. */
static int
compare_keys(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(piece_key));
}

/* Takes ownership of `entry`. False without memory. */
static bool
insert(void **tree, void *entry, int (*compare)(const void *, const void *))
{
    void **node = tsearch(entry, tree, compare);

    if (node == NULL || *node != entry)
        free(entry);
    return node != NULL;
}

static void
copy_facts(object_lookup *to, const object_lookup *from)
{
    object_lookup merged = *from;

    merged.url = to->url;
    merged.is_modified |= to->is_modified;
    *to = merged;
}

bool
memo_recall_object(verify_memo *memo, object_lookup *object)
{
    pthread_mutex_lock(&memo->lock);

    object_lookup **known = tfind(object, &memo->objects, compare_urls);
    if (known != NULL)
        copy_facts(object, *known);
    pthread_mutex_unlock(&memo->lock);
    return known != NULL;
}

bool
memo_note_object(verify_memo *memo, const object_lookup *object)
{
    size_t url_size = strlen(object->url) + 1;
    object_lookup *entry;

    pthread_mutex_lock(&memo->lock);

    object_lookup **known = tfind(object, &memo->objects, compare_urls);
    bool is_noted = known != NULL;
    if (is_noted) {
        copy_facts(*known, object);
    } else if ((entry = malloc(sizeof *entry + url_size)) != NULL) {
        *entry = *object;
        entry->url = memcpy(entry + 1, object->url, url_size);
        is_noted = insert(&memo->objects, entry, compare_urls);
    }
    pthread_mutex_unlock(&memo->lock);
    return is_noted;
}

const piece_outcome *
memo_recall_piece(const verify_memo *memo, const piece_key *key)
{
    piece_outcome **known = tfind(key, &memo->pieces, compare_keys);

    return known != NULL ? *known : NULL;
}

void
memo_note_piece(verify_memo *memo, const piece_key *key, bool is_missing, const char *reason)
{
    size_t reason_size = reason != NULL ? strlen(reason) + 1 : 0;
    piece_outcome *entry = malloc(sizeof *entry + reason_size);

    if (entry == NULL)
        return;
    *entry = (piece_outcome){*key, reason == NULL, is_missing};
    if (reason != NULL)
        memcpy(entry->reason, reason, reason_size);
    insert(&memo->pieces, entry, compare_keys);
}

void
memo_clear(verify_memo *memo)
{
    tdestroy(memo->objects, free);
    tdestroy(memo->pieces, free);
    memo->objects = memo->pieces = NULL;
}
