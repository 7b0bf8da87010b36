/* What a handle's name is relative to: the folder of a location or of a completed checkpoint. */
#ifndef CKPT_CHECKPOINT_FORMAT_RESOLVER_H
#define CKPT_CHECKPOINT_FORMAT_RESOLVER_H

#include "checkpoint/format/manifest.h"
#include "transfer/range.h"

/* All of it is borrowed. */
typedef struct {
    ckpt_storage *storage;
    const char *folder; /* NULL for a job as a whole, or if not persistent. */
    const char *job;    /* The folder above, with `shared` in it; NULL if not persistent. */
    const ckpt_manifest *manifest; /* May be NULL. */
    const char *metadata_etag;     /* NULL for a location. */
} ckpt_site;

ckpt_site ckpt_site_of_job(ckpt_storage *storage);

/* The pointer of a location's or a checkpoint's site. */
const char *ckpt_site_pointer(const ckpt_site *site);

/* Tells state written for this site from state written for another, without naming a path. */
uint32_t ckpt_site_home(const ckpt_site *site, ckpt_scope scope);

/* Whether the storage of `site` finds the objects of `other` at their URLs. */
bool ckpt_site_shares_store(const ckpt_site *site, const ckpt_site *other);

/* Where its scope alone puts the object. NULL when out of memory. */
char *ckpt_site_default_url(const ckpt_site *site, const ckpt_extent *extent);

/* Where the object is, by the manifest if that has a word on it. */
ckpt_status ckpt_site_url(const ckpt_site *site, const ckpt_extent *extent, char **url,
                          ckpt_error **error);

ckpt_status ckpt_site_locate(const ckpt_site *site, const ckpt_extent *extent, ckpt_place *place,
                             ckpt_error **error);

/* Waits until the handle is durable and says where its bytes are. The caller frees the URL. */
ckpt_status ckpt_site_source(const ckpt_site *site, const ckpt_handle *handle,
                             const ckpt_deadline *deadline, ckpt_source *source,
                             ckpt_error **error);

/* Gives the meaning of a failed read: missing or wrong bytes are CKPT_DAMAGED, but CKPT_NOT_FOUND
 * when the whole checkpoint has gone. */
ckpt_status ckpt_site_explain(const ckpt_site *site, ckpt_status status,
                              const ckpt_deadline *deadline, ckpt_error **error);

ckpt_status ckpt_site_read_into(const ckpt_site *site, ckpt_handle *const *handles, size_t count,
                                const ckpt_sink *sink, const ckpt_deadline *deadline,
                                ckpt_error **error);
ckpt_status ckpt_site_discard(const ckpt_site *site, const ckpt_handle *handle,
                              const ckpt_deadline *deadline, ckpt_error **error);

#endif
