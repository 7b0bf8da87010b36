/* The manifest: lists a checkpoint's objects, so that tools need not parse the host's metadata. */
#ifndef CKPT_CHECKPOINT_FORMAT_MANIFEST_H
#define CKPT_CHECKPOINT_FORMAT_MANIFEST_H

#include "base/digest.h"
#include "base/text.h"
#include "checkpoint/format/handle.h"
#include "store/op.h"

/* Room for over a million objects. */
#define CKPT_MANIFEST_SIZE_LIMIT (256 * CKPT_MIB)

typedef struct {
    ckpt_handle *handle;
    char *path; /* Relative to the checkpoint's folder. NULL if at its scope's default URL. */

    /* Not stored. The location that is being committed uploaded it itself, or it was declared with
     * a checkpoint as its origin. */
    bool is_fresh;
    bool has_origin;
} ckpt_reference;

/* Starts zeroed. */
typedef struct {
    char token[CKPT_TOKEN_SIZE];
    int64_t id;
    bool savepoint;
    int64_t time_us; /* When its commit began, on the store's clock. 0 if that is not recorded. */
    ckpt_handle *metadata;
    char metadata_sha256[CKPT_SHA256_HEX];
    bool declared; /* `references` is complete. If not, what the checkpoint needs is unknown. */
    CKPT_ARRAY(ckpt_reference) references;
} ckpt_manifest;

/* Takes a reference to `handle`, and a copy of `path`, which may be NULL. */
ckpt_status ckpt_manifest_add(ckpt_manifest *manifest, ckpt_handle *handle, const char *path,
                              ckpt_error **error);

/* Drops the references from `count` on. */
void ckpt_manifest_truncate(ckpt_manifest *manifest, size_t count);

/* Sorts the references by object and offset, and drops those that another covers. The
 * functions below require a sorted manifest. */
void ckpt_manifest_sort(ckpt_manifest *manifest);

/* Any one of the references to the object that contains `extent`, or NULL. */
const ckpt_reference *ckpt_manifest_find(const ckpt_manifest *manifest, const ckpt_extent *extent);

/* The index after the last reference to the same object as the one at `first`. */
size_t ckpt_manifest_next_object(const ckpt_manifest *manifest, size_t first);

/* The sizes that the object of reference `first` may have. A pack has no upper bound, since it may
 * continue past the referenced ranges. */
ckpt_size_bounds ckpt_manifest_object_size(const ckpt_manifest *manifest, size_t first);

/* Appends the manifest's JSON to `bytes`. The CRCs of all its handles must already be known.
 * CKPT_TOO_LARGE if ckpt_manifest_parse() would refuse it. */
ckpt_status ckpt_manifest_render(const ckpt_manifest *manifest, const char *token,
                                 ckpt_buffer *bytes, ckpt_error **error);

/* `text` must be NUL-terminated. Fails with CKPT_DAMAGED, or CKPT_UNSUPPORTED for a later format.
 * The manifest comes back sorted. Clear it even after a failure. */
ckpt_status ckpt_manifest_parse(const char *text, size_t length, ckpt_manifest *manifest,
                                ckpt_error **error);

void ckpt_manifest_clear(ckpt_manifest *manifest);

#endif
