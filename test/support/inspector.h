/*
 * Reads and changes the store without the plugin. Keys are relative to the fixture's root, and a
 * folder is "" or ends in a slash. The memory store cannot be inspected this way.
 */
#ifndef TEST_SUPPORT_INSPECTOR_H
#define TEST_SUPPORT_INSPECTOR_H

#include "bytes.h"

typedef struct key_list {
    const char **keys;
    size_t count;
} key_list;

/* The objects under `folder`, at any depth and in no particular order. */
key_list stored_keys(fixture *f, const char *folder);
size_t unfinished_uploads(fixture *f, const char *folder);

bool is_stored(fixture *f, const char *key);
bytes stored_get(fixture *f, const char *key);
void stored_put(fixture *f, const char *key, bytes content);
void stored_delete(fixture *f, const char *key);

/* The key of the one state object under `folder`. */
const char *state_key(fixture *f, const char *folder);

/* Assert that no object and no unfinished upload is under `folder`. On the memory store this uses
 * the plugin's own listing, so `folder` must be a checkpoint's. */
void assert_nothing_stored(fixture *f, const char *folder);

/* For other S3 clients: the root's bucket and prefix, and an AWS_* variable, which must be set. */
const char *s3_bucket(fixture *f);
const char *s3_prefix(fixture *f);
const char *s3_setting(const char *variable);

/* ---- For the back ends ----------------------------------------------------------------------- */

typedef struct inspector {
    void (*list_objects)(fixture *f, key_list *found);
    void (*list_uploads)(fixture *f, key_list *found);
    bytes (*get)(fixture *f, const char *key);
    void (*put)(fixture *f, const char *key, bytes content);
    void (*remove)(fixture *f, const char *key);
} inspector;

extern const inspector file_inspector;
extern const inspector s3_inspector;

void key_list_add(fixture *f, key_list *list, const char *key);

#endif
