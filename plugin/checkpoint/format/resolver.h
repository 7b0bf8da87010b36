/* Resolves handles to URLs, relative to a location, a completed checkpoint or a job. */
#ifndef CKPT_CHECKPOINT_FORMAT_RESOLVER_H
#define CKPT_CHECKPOINT_FORMAT_RESOLVER_H

#include "checkpoint/format/manifest.h"
#include "storage/storage.h"

/* Borrows all its fields. */
typedef struct {
    ckpt_storage *storage;
    const char *folder; /* NULL for a job as a whole, or if not persistent. */
    const char *job;    /* The parent of `folder`; holds `shared`. NULL if not persistent. */
    const ckpt_manifest *manifest; /* May be NULL. */
    const char *metadata_etag;     /* NULL for a location. */
} ckpt_resolver;

ckpt_resolver ckpt_resolver_of_job(ckpt_storage *storage);

/* The pointer that hosts see: `folder`, or CKPT_NO_POINTER if there is none. */
const char *ckpt_resolver_pointer(const ckpt_resolver *resolver);

/* Hashes the folder that state of `scope` is written to. Handles store the hash, so state that was
 * written elsewhere can be recognised without storing a path. */
uint32_t ckpt_resolver_home(const ckpt_resolver *resolver, ckpt_scope scope);

/* Whether both use the same back end and endpoint, so that a URL means the same to both. */
bool ckpt_resolver_shares_store(const ckpt_resolver *resolver, const ckpt_resolver *other);

/* The object's URL by its scope alone, ignoring the manifest. NULL when out of memory. */
char *ckpt_resolver_default_url(const ckpt_resolver *resolver, const ckpt_extent *extent);

/* The object's URL: the manifest's `path` if it has one, else the default. The caller frees it. */
ckpt_status ckpt_resolver_url(const ckpt_resolver *resolver, const ckpt_extent *extent, char **url,
                              ckpt_error **error);

ckpt_status ckpt_resolver_locate(const ckpt_resolver *resolver, const ckpt_extent *extent,
                                 ckpt_place *place, ckpt_error **error);

#endif
