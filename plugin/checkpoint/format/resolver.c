#include "checkpoint/format/resolver.h"

#include "base/crc.h"
#include "checkpoint/format/layout.h"

#include <stdlib.h>
#include <string.h>

ckpt_resolver
ckpt_resolver_of_job(ckpt_storage *storage)
{
    return (ckpt_resolver){.storage = storage, .job = storage->job_url};
}

const char *
ckpt_resolver_pointer(const ckpt_resolver *resolver)
{
    return resolver->folder ? resolver->folder : CKPT_NO_POINTER;
}

uint32_t
ckpt_resolver_home(const ckpt_resolver *resolver, ckpt_scope scope)
{
    const char *key =
        ckpt_url_key(scope == CKPT_SCOPE_EXCLUSIVE ? resolver->folder : resolver->job);
    const char *job_name =
        key + strlen(ckpt_url_key(resolver->job)) - strlen(ckpt_url_name(resolver->job));

    /* Hash only from the job's name on: workers may mount the same tree at different paths. */
    return ckpt_crc(0, job_name, strlen(job_name));
}

bool
ckpt_resolver_shares_store(const ckpt_resolver *resolver, const ckpt_resolver *other)
{
    const char *ours = resolver->storage->options.endpoint;
    const char *theirs = other->storage->options.endpoint;

    if (!resolver->job || !other->job || !ckpt_url_same_backend(resolver->job, other->job))
        return false;
    return !ckpt_store_traits(resolver->job).remote ||
           strcmp(ours ? ours : "", theirs ? theirs : "") == 0;
}

/* For a scope other than exclusive. */
static const char *
folder_of_scope(ckpt_scope scope)
{
    return scope == CKPT_SCOPE_SHARED ? CKPT_SHARED : CKPT_TASK_OWNED;
}

char *
ckpt_resolver_default_url(const ckpt_resolver *resolver, const ckpt_extent *extent)
{
    if (extent->scope == CKPT_SCOPE_EXCLUSIVE)
        return ckpt_url_child(resolver->folder, extent->name);
    return ckpt_format("%s/%s/%s", resolver->job, folder_of_scope(extent->scope), extent->name);
}

/* Validates a manifest's `path`. It may lead into the checkpoint's own folder or to any job's
 * shared or task-owned state, but not to an arbitrary file. */
static bool
is_plausible(const ckpt_resolver *resolver, const ckpt_extent *extent, const char *url)
{
    const char *inside = ckpt_url_below(url, resolver->folder);
    char tail[300];

    (void)snprintf(tail, sizeof tail, "/%s/%s", folder_of_scope(extent->scope), extent->name);
    if (inside)
        return strcmp(inside, extent->name) == 0;
    return extent->scope != CKPT_SCOPE_EXCLUSIVE && ckpt_ends_with(url, tail) &&
           ckpt_url_same_backend(url, resolver->folder);
}

ckpt_status
ckpt_resolver_url(const ckpt_resolver *resolver, const ckpt_extent *extent, char **url,
                  ckpt_error **error)
{
    const ckpt_reference *reference =
        resolver->manifest ? ckpt_manifest_find(resolver->manifest, extent) : NULL;

    if (!(extent->scope == CKPT_SCOPE_EXCLUSIVE ? resolver->folder : resolver->job)) {
        *url = NULL;
        return ckpt_fail(error, CKPT_INVALID,
                         "the origin has no folder for the state '%s'; give its checkpoint",
                         extent->name);
    }
    if (!reference || !reference->path) {
        *url = ckpt_resolver_default_url(resolver, extent);
        return *url ? CKPT_OK : ckpt_no_memory(error);
    }

    ckpt_status status = ckpt_url_follow(resolver->folder, reference->path, url, error);
    if (status == CKPT_NO_MEMORY || (status == CKPT_OK && is_plausible(resolver, extent, *url)))
        return status;
    free(*url);
    *url = NULL;

    char *manifest = ckpt_url_child(resolver->folder, CKPT_MANIFEST);
    if (!manifest)
        return ckpt_no_memory(error);
    ckpt_error_set_at(error, CKPT_DAMAGED, manifest, "has state at '%s', where none can be",
                      reference->path);
    free(manifest);
    return CKPT_DAMAGED;
}

ckpt_status
ckpt_resolver_locate(const ckpt_resolver *resolver, const ckpt_extent *extent, ckpt_place *place,
                     ckpt_error **error)
{
    char *url = NULL;
    ckpt_status status = extent->kind == CKPT_HANDLE_INLINE
                             ? CKPT_OK
                             : ckpt_resolver_url(resolver, extent, &url, error);

    place->offset = extent->offset;
    place->is_packed = extent->kind == CKPT_HANDLE_PACKED;
    if (!ckpt_text_copy(place->url, sizeof place->url, url ? url : ""))
        status =
            ckpt_fail(error, CKPT_TOO_LARGE, "the URL of the state '%s' is too long", extent->name);
    free(url);
    return status;
}
