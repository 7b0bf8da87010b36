/* Blocking work on a folder of a store: whole listings, and deletes of any size. */
#ifndef CKPT_STORE_FOLDER_H
#define CKPT_STORE_FOLDER_H

#include "store/pages.h"

/*
 * While a multipart upload of "<folder>/<name>" is open, an empty object "<folder>/_upload.<name>"
 * records it. MinIO lists uploads only by exact key, so we could not find it otherwise.
 */
#define CKPT_UPLOAD_RECORD "_upload."

bool ckpt_is_upload_record(const char *name);

/* The upload record's path for a URL or a listed name. NULL when out of memory. */
char *ckpt_upload_record_of(const char *path);

typedef enum { CKPT_LIST_CHILDREN, CKPT_LIST_TREE } ckpt_list_depth;

/* Fills an empty listing, sorted. Clear it even on failure. */
ckpt_status ckpt_folder_list(ckpt_store *store, const char *folder, ckpt_list_depth depth,
                             ckpt_listing *listing, const ckpt_deadline *deadline,
                             ckpt_error **error);

typedef struct {
    const char *folder;
    ckpt_list_depth depth;
    ckpt_listing *listing;
    const char *start; /* If not NULL, list only the names with this prefix. */
} ckpt_folder_query;

ckpt_status ckpt_folder_list_by(ckpt_store *store, const ckpt_folder_query *query,
                                const ckpt_deadline *deadline, ckpt_error **error);

/* Lists two folders concurrently: one round trip, if each fits in a page. */
ckpt_status ckpt_folder_list_both(ckpt_store *store, const ckpt_folder_query queries[2],
                                  const ckpt_deadline *deadline, ckpt_error **error);

/* Lists any number of folders. Their first pages are fetched concurrently. */
ckpt_status ckpt_folder_list_many(ckpt_store *store, const ckpt_folder_query *queries, size_t count,
                                  const ckpt_deadline *deadline, ckpt_error **error);

/* Listings of one or two folders, in two halves, so that they overlap other requests. */
typedef struct {
    ckpt_batch batch;
    ckpt_folder_query queries[2];
    ckpt_op ops[2];
    size_t count;
} ckpt_folder_request;

/* `count` may be 0. A query whose folder is NULL counts as having run out of memory. */
void ckpt_folder_list_begin(ckpt_store *store, const ckpt_folder_query *queries, size_t count,
                            const ckpt_deadline *deadline, ckpt_folder_request *request);

/* `status` is that of the work in between. A failure is returned as it is. */
ckpt_status ckpt_folder_list_end(ckpt_folder_request *request, ckpt_status status,
                                 const ckpt_deadline *deadline, ckpt_error **error);

/*
 * Lists a folder's unfinished uploads. `objects` is the listing of its tree, for the records. If
 * the store or its policy forbids that, it lists what it can and logs a warning, once for each
 * storage.
 */
ckpt_status ckpt_folder_list_uploads(ckpt_store *store, const char *folder,
                                     const ckpt_listing *objects, ckpt_listing *uploads,
                                     const ckpt_deadline *deadline, ckpt_error **error);

ckpt_status ckpt_folder_abort_uploads(ckpt_store *store, const char *folder,
                                      const ckpt_entry *uploads, size_t count,
                                      const ckpt_deadline *deadline, ckpt_error **error);

/* `names` are relative to `folder`, and may contain slashes. */
ckpt_status ckpt_folder_delete(ckpt_store *store, const char *folder, const char *const *names,
                               size_t count, const ckpt_deadline *deadline, ckpt_error **error);

/*
 * Removes the tree that `objects` lists: unfinished uploads, then objects, then upload records. In
 * that order it can be repeated after any failure. Adds the count to *removed.
 */
ckpt_status ckpt_folder_remove(ckpt_store *store, const char *folder, const ckpt_listing *objects,
                               uint64_t *removed, const ckpt_deadline *deadline,
                               ckpt_error **error);

typedef bool (*ckpt_name_fn)(const char *name);

/*
 * Lists and removes the whole tree. If `is_ours` is set, an upload with no record stays unless that
 * accepts its name. If `first` is set, objects with that name go first. If `folder` is a symbolic
 * link, only the link is removed.
 */
ckpt_status ckpt_folder_remove_all(ckpt_store *store, const char *folder, const char *first,
                                   ckpt_name_fn is_ours, uint64_t *removed,
                                   const ckpt_deadline *deadline, ckpt_error **error);

/* Whether `folder` is itself a symbolic link. Sends no request to a store that has none. */
ckpt_status ckpt_folder_is_link(ckpt_store *store, const char *folder, bool *is_link,
                                const ckpt_deadline *deadline, ckpt_error **error);

/*
 * Makes later listings of `folder` carry the store's own time, as a caller that deletes by age
 * needs. That may take a write, so nothing is learnt in a read-only folder.
 */
ckpt_status ckpt_folder_read_clock(ckpt_store *store, const char *folder,
                                   const ckpt_deadline *deadline, ckpt_error **error);

/* Deletes the one object at `url`. */
ckpt_status ckpt_store_delete(ckpt_store *store, const char *url, const ckpt_deadline *deadline,
                              ckpt_error **error);

#endif
