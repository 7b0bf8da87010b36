/* What a handle's name is relative to: the folder of a location or of a completed checkpoint. */
#ifndef CKPT_CHECKPOINT_FORMAT_RESOLVER_H
#define CKPT_CHECKPOINT_FORMAT_RESOLVER_H

#include "checkpoint/format/manifest.h"
#include "storage/storage.h"

/* All of it is borrowed. */
typedef struct {
    ckpt_storage *storage;
    const char *folder; /* NULL for a job as a whole, or if not persistent. */
    const char *job;    /* The folder above, with `shared` in it; NULL if not persistent. */
    const ckpt_manifest *manifest; /* May be NULL. */
    const char *metadata_etag;     /* NULL for a location. */
} ckpt_resolver;

ckpt_resolver ckpt_resolver_of_job(ckpt_storage *storage);

/* The pointer of a location's or a checkpoint's resolver. */
const char *ckpt_resolver_pointer(const ckpt_resolver *resolver);

/* Tells state written for this resolver from state written for another, without naming a path. */
uint32_t ckpt_resolver_home(const ckpt_resolver *resolver, ckpt_scope scope);

/* Whether the storage of `resolver` finds the objects of `other` at their URLs. */
bool ckpt_resolver_shares_store(const ckpt_resolver *resolver, const ckpt_resolver *other);

/* Where its scope alone puts the object. NULL when out of memory. */
char *ckpt_resolver_default_url(const ckpt_resolver *resolver, const ckpt_extent *extent);

/* Where the object is, by the manifest if that has a word on it. */
ckpt_status ckpt_resolver_url(const ckpt_resolver *resolver, const ckpt_extent *extent, char **url,
                              ckpt_error **error);

ckpt_status ckpt_resolver_locate(const ckpt_resolver *resolver, const ckpt_extent *extent,
                                 ckpt_place *place, ckpt_error **error);

#endif
